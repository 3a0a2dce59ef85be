//! A tool's input schema: what it declares, and whether arguments fit it.
//!
//! A place in the arguments is given as the steps of a [`Selector`].

mod nodes;
mod nullable;
mod repair;
mod subschemas;
mod validation;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use byleave_wire::Json;

use crate::selector::{Selector, Step};
use crate::text::{joined, nearest};
use repair::Flaw;
use subschemas::may_have_type;
use validation::{Compiled, Mismatch, Unusable};

/// The input schema of one pinned tool.
pub(crate) struct Schema {
    root: Json,
    /// Compiled on first use, since most tools of a large map are never called.
    compiled: OnceLock<Result<Compiled, Unusable>>,
    /// The defaults that have been looked up. Only the map names places, so this stays small.
    defaults: Mutex<BTreeMap<Vec<Step>, Option<Json>>>,
}

impl Schema {
    /// The schema in a tool's definition. A definition without one takes no arguments.
    pub fn of(definition: &Json) -> Self {
        Self {
            root: definition.get("inputSchema").unwrap_or_default(),
            compiled: OnceLock::new(),
            defaults: Mutex::default(),
        }
    }

    /// Refuses arguments that break the schema, and top-level ones that it does not declare.
    pub fn validate(&self, arguments: &Json) -> Result<(), Mismatch> {
        match self.compiled() {
            Ok(compiled) => compiled.validate(arguments),
            Err(unusable) => Err(Mismatch::Unusable(unusable.clone())),
        }
    }

    /// Whether a call may have a top-level argument of this name.
    pub fn admits(&self, name: &str) -> bool {
        self.compiled().is_ok_and(|compiled| compiled.admits(name))
    }

    /// Why no call can be validated, if that is so.
    pub fn fault(&self) -> Option<String> {
        let unusable = self.compiled().err()?;

        Some(Mismatch::Unusable(unusable.clone()).to_string())
    }

    /// The parts of an otherwise usable schema that make a call invalid if it uses them.
    pub fn flaws(&self) -> &[Flaw] {
        match self.compiled() {
            Ok(compiled) => &compiled.flaws,
            Err(_) => &[],
        }
    }

    /// The names of the properties that are declared at a place.
    pub fn names_at(&self, steps: &[Step]) -> BTreeSet<String> {
        let mut names = BTreeSet::new();

        for schema in self.at(steps) {
            if let Some(properties) = schema.get("properties") {
                names.extend(properties.keys().map(String::from));
            }
        }

        names
    }

    /// Whether it declares a top-level argument of this name.
    pub fn declares(&self, name: &str) -> bool {
        !self.at(&Selector::key(name).0).is_empty()
    }

    /// Whether every call must have this top-level argument.
    pub fn requires(&self, name: &str) -> bool {
        let Some(required) = self.root.get("required") else {
            return false;
        };

        required
            .items()
            .any(|listed| listed.as_str().as_deref() == Some(name))
    }

    /// Whether it expressly admits top-level arguments that it does not declare.
    pub fn is_open(&self) -> bool {
        for schema in self.at(&[]) {
            for keyword in ["additionalProperties", "unevaluatedProperties"] {
                if let Some(others) = schema.get(keyword)
                    && others.as_bool() != Some(false)
                {
                    return true;
                }
            }
        }

        false
    }

    /// The value that the server uses at a place when the call gives none. It is never `null`.
    pub fn default_at(&self, steps: &[Step]) -> Option<Json> {
        let mut defaults = self.defaults.lock().unwrap_or_else(PoisonError::into_inner);

        if let Some(known) = defaults.get(steps) {
            return known.clone();
        }

        let default = self
            .at(steps)
            .iter()
            .filter_map(|schema| schema.get("default"))
            .find(|value| !value.is_null());

        defaults.insert(steps.to_vec(), default.clone());
        default
    }

    /// The strings that `enum` and `const` list for a place, or for the items of a list there.
    pub fn choices_at(&self, selector: &Selector) -> Vec<String> {
        let mut schemas = self.at(&selector.0);
        schemas.extend(self.at(&selector.then(Step::Each).0));

        let mut choices = Vec::new();

        for schema in schemas {
            if let Some(listed) = schema.get("enum") {
                choices.extend(listed.items());
            }

            if let Some(only) = schema.get("const") {
                choices.push(only);
            }
        }

        choices
            .iter()
            .filter_map(Json::as_str)
            .map(String::from)
            .collect()
    }

    /// Checks that a selector names a place that arguments can have. The error is advice for the
    /// map's author.
    pub fn fit(&self, selector: &Selector) -> Result<(), String> {
        for (depth, step) in selector.0.iter().enumerate() {
            let is_declared = !self.at(&selector.0[..=depth]).is_empty();

            if !is_declared {
                let parent = Selector(selector.0[..depth].to_vec());
                return self.fit_undeclared(&parent, step);
            }
        }

        Ok(())
    }

    /// Whether a place can hold text or a number, alone or in a list.
    pub fn holds_text(&self, selector: &Selector) -> bool {
        const SCALARS: [&str; 3] = ["string", "integer", "number"];

        let schemas = self.at(&selector.0);
        if may_have_type(&schemas, &SCALARS) {
            return true;
        }

        let item_schemas = self.at(&selector.then(Step::Each).0);
        may_have_type(&schemas, &["array"]) && may_have_type(&item_schemas, &SCALARS)
    }

    /// Checks a step for which there is no subschema. It still fits a list whose items are not
    /// described, or an object that declares no properties at all.
    fn fit_undeclared(&self, parent: &Selector, step: &Step) -> Result<(), String> {
        let parent_schemas = self.at(&parent.0);
        let may_be_list = may_have_type(&parent_schemas, &["array"]);

        let Step::Key(key) = step else {
            if may_be_list {
                return Ok(());
            }
            return Err(format!("`{parent}` is not a list"));
        };

        let names = self.names_at(&parent.0);

        if !names.is_empty() {
            let choose = || format!("choose from {}", joined(&names, ", "));
            return Err(nearest(key, &names).unwrap_or_else(choose));
        }

        if parent.0.is_empty() && !self.is_open() {
            return Err("the tool takes no arguments".into());
        }

        if may_have_type(&parent_schemas, &["object"]) {
            Ok(())
        } else if may_be_list {
            Err(format!("`{parent}` is a list: write `{parent}[]`"))
        } else {
            Err(format!("`{parent}` is not an object"))
        }
    }

    fn at(&self, steps: &[Step]) -> Vec<Json> {
        subschemas::at(&self.root, steps)
    }

    fn compiled(&self) -> Result<&Compiled, &Unusable> {
        self.compiled.get_or_init(|| Compiled::new(self)).as_ref()
    }
}

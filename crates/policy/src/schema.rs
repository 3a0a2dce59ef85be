//! A tool's input schema: what it declares, and whether arguments fit it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use byleave_wire::Json;
use jsonschema::{Draft, PatternOptions, Validator};

use crate::selector::{Selector, Step};
use crate::text::{joined, nearest, quoted};

/// How many alternatives and references are followed for one place, so that a recursive schema ends.
const MAX_BRANCHES: usize = 512;
const MAX_BACKTRACKING: usize = 100_000;

pub(crate) struct Schema {
    root: Json,
    compiled: OnceLock<Result<Compiled, String>>,
    /// Only the map names places, so this stays small.
    defaults: Mutex<BTreeMap<Vec<Step>, Option<Json>>>,
}

struct Compiled {
    validator: Validator,
    declared: BTreeSet<String>,
    patterns: Vec<regex::Regex>,
    open: bool,
}

impl Compiled {
    fn admits(&self, name: &str) -> bool {
        self.open
            || self.declared.contains(name)
            || self.patterns.iter().any(|pattern| pattern.is_match(name))
    }
}

impl Schema {
    pub fn of(definition: &Json) -> Self {
        Self {
            root: definition.get("inputSchema").unwrap_or_default(),
            compiled: OnceLock::new(),
            defaults: Mutex::default(),
        }
    }

    /// Refuses arguments that break the schema, and top-level ones that it does not declare. No message holds a value.
    pub fn validate(&self, arguments: &Json) -> Result<(), String> {
        let compiled = self.compiled()?;
        if let Some((name, _)) = arguments.members().find(|(name, _)| !compiled.admits(name)) {
            let hint = nearest(&name, &compiled.declared)
                .map(|hint| format!("; {hint}"))
                .unwrap_or_default();
            return Err(format!("the tool has no argument {}{hint}", quoted(&name)));
        }
        compiled
            .validator
            .validate(&arguments.to_value())
            .map_err(|error| {
                let place = error.instance_path().to_string();
                let place = place
                    .strip_prefix('/')
                    .map_or("the arguments".into(), |place| {
                        quoted(&place.replace('/', "."))
                    });
                match error.kind().keyword() {
                    // The choices may name collections that this caller must not learn of.
                    "enum" | "const" => {
                        format!("{place}: not one of the values that the tool's schema lists")
                    }
                    _ => format!("{place}: {}", error.masked()),
                }
            })
    }

    /// Whether a call may have a top-level argument of this name.
    pub fn admits(&self, name: &str) -> bool {
        self.compiled().is_ok_and(|compiled| compiled.admits(name))
    }

    /// Why no call can be validated, if so.
    pub fn fault(&self) -> Option<String> {
        self.compiled().err()
    }

    /// The names of the properties declared at a place.
    pub fn names_at(&self, steps: &[Step]) -> BTreeSet<String> {
        let properties = self
            .at(steps)
            .into_iter()
            .filter_map(|schema| schema.get("properties"));
        properties
            .flat_map(|it| {
                it.members()
                    .map(|(name, _)| name.into_owned())
                    .collect::<Vec<_>>()
            })
            .collect()
    }

    pub fn declares(&self, name: &str) -> bool {
        !self.at(&Selector::key(name).0).is_empty()
    }

    pub fn requires(&self, name: &str) -> bool {
        self.root
            .get("required")
            .is_some_and(|names| names.items().any(|it| it.as_str().as_deref() == Some(name)))
    }

    /// Whether it expressly admits top-level arguments that it does not declare.
    pub fn is_open(&self) -> bool {
        let admits = |schema: &Json, key| {
            schema
                .get(key)
                .is_some_and(|extra| extra.as_bool() != Some(false))
        };
        self.at(&[])
            .iter()
            .any(|it| admits(it, "additionalProperties") || admits(it, "unevaluatedProperties"))
    }

    pub fn default_at(&self, steps: &[Step]) -> Option<Json> {
        let mut defaults = self.defaults.lock().unwrap_or_else(PoisonError::into_inner);
        defaults.get(steps).cloned().unwrap_or_else(|| {
            let default = self
                .at(steps)
                .iter()
                .find_map(|it| it.get("default").filter(|value| !value.is_null()));
            defaults.entry(steps.into()).or_insert(default).clone()
        })
    }

    /// The strings that `enum` and `const` list for a place, or for the items of a list there.
    pub fn choices_at(&self, selector: &Selector) -> Vec<String> {
        let schemas = self
            .at(&selector.0)
            .into_iter()
            .chain(self.at(&selector.then(Step::Each).0));
        let listed = |it: Json| {
            it.get("enum")
                .unwrap_or_default()
                .items()
                .chain(it.get("const"))
                .collect::<Vec<_>>()
        };
        schemas
            .flat_map(listed)
            .filter_map(|choice| choice.as_str().map(String::from))
            .collect()
    }

    /// `Err` holds a suggestion. An object that declares no properties at all may hold any.
    pub fn fit(&self, selector: &Selector) -> Result<(), String> {
        for (depth, step) in selector.0.iter().enumerate() {
            if !self.at(&selector.0[..=depth]).is_empty() {
                continue;
            }
            let before = Selector(selector.0[..depth].to_vec());
            let (names, parents) = (self.names_at(&before.0), self.at(&before.0));
            return match step {
                Step::Each if may_be(&parents, &["array"]) => Ok(()),
                Step::Each => Err(format!("`{before}` is not a list")),
                Step::Key(key) if !names.is_empty() => Err(nearest(key, &names)
                    .unwrap_or_else(|| format!("choose from {}", joined(&names, ", ")))),
                Step::Key(_) if depth == 0 && !self.is_open() => {
                    Err("the tool takes no arguments".into())
                }
                Step::Key(_) if may_be(&parents, &["object"]) => Ok(()),
                Step::Key(_) if may_be(&parents, &["array"]) => {
                    Err(format!("`{before}` is a list: write `{before}[]`"))
                }
                Step::Key(_) => Err(format!("`{before}` is not an object")),
            };
        }
        Ok(())
    }

    /// Whether the place can hold text or a number, alone or in a list.
    pub fn holds_text(&self, selector: &Selector) -> bool {
        let is_text =
            |selector: &Selector| may_be(&self.at(&selector.0), &["string", "integer", "number"]);
        is_text(selector)
            || (may_be(&self.at(&selector.0), &["array"]) && is_text(&selector.then(Step::Each)))
    }

    /// Every subschema that applies at a place.
    fn at(&self, steps: &[Step]) -> Vec<Json> {
        steps
            .iter()
            .fold(self.branches(vec![self.root.clone()]), |schemas, step| {
                let children = |schema: &Json| match step {
                    Step::Key(key) => {
                        Vec::from_iter(schema.get("properties").and_then(|it| it.get(key)))
                    }
                    Step::Each => subschemas(schema, &["items", "prefixItems"]),
                };
                self.branches(schemas.iter().flat_map(children).collect())
            })
    }

    fn branches(&self, mut schemas: Vec<Json>) -> Vec<Json> {
        let mut next = 0;
        while let Some(schema) = schemas.get(next).filter(|_| next < MAX_BRANCHES).cloned() {
            schemas.extend(subschemas(
                &schema,
                &["allOf", "anyOf", "oneOf", "then", "else"],
            ));
            let target = schema
                .get_str("$ref")
                .and_then(|reference| self.follow(&reference));
            schemas.extend(
                target.filter(|target| schemas.iter().all(|seen| seen.bytes() != target.bytes())),
            );
            next += 1;
        }
        schemas
    }

    fn follow(&self, reference: &str) -> Option<Json> {
        let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?)
            .decode_utf8()
            .ok()?;
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return None;
        }
        pointer
            .split('/')
            .skip(1)
            .try_fold(self.root.clone(), |value, part| {
                value
                    .get(&part.replace("~1", "/").replace("~0", "~"))
                    .or_else(|| value.items().nth(part.parse().ok()?))
            })
    }

    fn compiled(&self) -> Result<&Compiled, String> {
        self.compiled
            .get_or_init(|| self.compile())
            .as_ref()
            .map_err(Clone::clone)
    }

    fn compile(&self) -> Result<Compiled, String> {
        let dialect = self.root.get_str("$schema").unwrap_or_default();
        let named = [
            ("draft-04", Draft::Draft4),
            ("draft-06", Draft::Draft6),
            ("draft-07", Draft::Draft7),
        ];
        let named = named.into_iter().chain([("2019-09", Draft::Draft201909)]);
        let draft = named
            .into_iter()
            .find(|(name, _)| dialect.contains(name))
            .map_or(Draft::Draft202012, |it| it.1);
        let schema = self.root.without(&["$schema"]).to_value();
        let build = |draft| {
            let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);
            let options = jsonschema::options()
                .offline()
                .with_draft(draft)
                .should_validate_formats(false);
            options.with_pattern_options(patterns).build(&schema)
        };
        // Many schemas name no dialect, and use an older one's forms.
        let validator = build(draft).or_else(|error| {
            build(Draft::Draft7)
                .or_else(|_| build(Draft::Draft4))
                .or(Err(error))
        });
        let patterns = self.root.get("patternProperties").unwrap_or_default();
        Ok(Compiled {
            validator: validator.map_err(|error| {
                format!("the tool's input schema is unusable: {}", error.masked())
            })?,
            declared: self.names_at(&[]),
            patterns: patterns
                .members()
                .filter_map(|(pattern, _)| regex::Regex::new(&pattern).ok())
                .collect(),
            open: self.is_open(),
        })
    }
}

fn subschemas(schema: &Json, keywords: &[&str]) -> Vec<Json> {
    let values = keywords.iter().filter_map(|keyword| schema.get(keyword));
    values
        .flat_map(|value| {
            if value.is_object() {
                vec![value]
            } else {
                value.items().collect()
            }
        })
        .collect()
}

/// Whether the schemas allow one of these types, or name no type at all.
fn may_be(schemas: &[Json], wanted: &[&str]) -> bool {
    let types = schemas.iter().filter_map(|schema| schema.get("type"));
    let types: Vec<Json> = types
        .flat_map(|it| {
            if it.as_str().is_some() {
                vec![it]
            } else {
                it.items().collect()
            }
        })
        .collect();
    types.is_empty()
        || types.iter().any(|it| {
            it.as_str()
                .is_some_and(|name| wanted.contains(&name.as_ref()))
        })
}

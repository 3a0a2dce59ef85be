//! Compiles a tool's input schema, and checks arguments against it.

use std::collections::BTreeSet;

use byleave_wire::Json;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use regex::Regex;
use serde_json::Value;

use super::repair::{self, Flaw};
use super::{Schema, nullable};
use crate::text::{nearest, quoted};

/// Bounds the time that a pattern with look-around or back-references can take on one string.
const MAX_BACKTRACKING: usize = 100_000;

const MAX_REPAIR_ROUNDS: usize = 4;

/// The older drafts of JSON Schema, each with the text by which `$schema` names it.
const OLDER_DRAFTS: [(&str, Draft); 4] = [
    ("draft-04", Draft::Draft4),
    ("draft-06", Draft::Draft6),
    ("draft-07", Draft::Draft7),
    ("2019-09", Draft::Draft201909),
];

/// Why arguments do not fit a schema. No message holds one of their values.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Mismatch {
    #[error("the tool's input schema is unusable: {0}")]
    Unusable(Unusable),

    #[error("the tool has no argument {}", quoted(.name))]
    UnknownArgument { name: String },

    #[error("the tool has no argument {}; {advice}", quoted(.name))]
    MisspelledArgument { name: String, advice: String },

    /// The choices are not given, since they may name collections that are hidden from the caller.
    #[error("{place}: not one of the values that the tool's schema lists")]
    NotAChoice { place: String },

    #[error("{place}: the tool's schema for it is unusable, so no value can be checked")]
    InFlawedPart { place: String },

    #[error("{place}: {why}")]
    Violation { place: String, why: String },
}

/// Why a schema, or a part of one, cannot check a value.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("a `$ref` leads to nothing in the schema")]
    DanglingReference,

    /// The text is the compiler's.
    #[error("{0}")]
    Malformed(String),
}

/// A schema that is ready to check arguments.
pub(super) struct Compiled {
    validator: Validator,
    /// The parts of the schema that refuse every value, because they could check none.
    pub flaws: Vec<Flaw>,
    /// The names of the top-level arguments.
    declared: BTreeSet<String>,
    /// The top-level `patternProperties`.
    name_patterns: Vec<Regex>,
    is_open: bool,
}

impl Compiled {
    pub fn new(schema: &Schema) -> Result<Self, Unusable> {
        let (validator, flaws) = build_validator(&schema.root)?;

        Ok(Self {
            validator,
            flaws,
            declared: schema.names_at(&[]),
            name_patterns: name_patterns(&schema.root),
            is_open: schema.is_open(),
        })
    }

    /// Whether a call may have a top-level argument of this name.
    ///
    /// This is stricter than JSON Schema, which admits any name by default. A server may act on an
    /// argument that it does not declare, and the map could not have foreseen one.
    pub fn admits(&self, name: &str) -> bool {
        let mut patterns = self.name_patterns.iter();

        self.is_open || self.declared.contains(name) || patterns.any(|regex| regex.is_match(name))
    }

    pub fn validate(&self, arguments: &Json) -> Result<(), Mismatch> {
        if let Some(name) = arguments.keys().find(|name| !self.admits(name)) {
            return Err(self.undeclared(name.into_owned()));
        }

        let arguments = arguments.to_value();
        let outcome = self.validator.validate(&arguments);

        outcome.map_err(|error| describe(&error))
    }

    fn undeclared(&self, name: String) -> Mismatch {
        match nearest(&name, &self.declared) {
            Some(advice) => Mismatch::MisspelledArgument { name, advice },
            None => Mismatch::UnknownArgument { name },
        }
    }
}

fn describe(error: &ValidationError) -> Mismatch {
    let pointer = error.instance_path().to_string();

    let place = match pointer.strip_prefix('/') {
        Some(path) => quoted(&path.replace('/', ".")),
        None => "the arguments".to_owned(),
    };

    if matches!(error.kind().keyword(), "enum" | "const") {
        return Mismatch::NotAChoice { place };
    }

    if let ValidationErrorKind::Not { schema } = error.kind()
        && *schema == repair::flaw_marker()
    {
        return Mismatch::InFlawedPart { place };
    }

    let why = error.masked().to_string();
    Mismatch::Violation { place, why }
}

/// Compiles a schema, after repairing it if need be. Also returns the flaws that were closed off.
fn build_validator(root: &Json) -> Result<(Validator, Vec<Flaw>), Unusable> {
    let mut schema = root.without(&["$schema"]).to_value();
    nullable::admit_announced_nulls(&mut schema);

    // Many schemas name no draft, or the wrong one, and use the forms of draft 7. Draft 4 is not
    // tried, since it would silently ignore keywords such as `const`. Its forms are mended instead.
    let drafts = [declared_draft(root), Draft::Draft7];

    for draft in drafts {
        if let Ok(validator) = build_for_draft(&schema, draft) {
            return Ok((validator, Vec::new()));
        }
    }

    repair::mend_slips(&mut schema);
    let draft = draft_with_fewest_flaws(&schema, drafts);
    let mut flaws = Vec::new();

    // Closing a flaw can leave a reference into it dangling, which is then a flaw in its turn.
    for _ in 0..MAX_REPAIR_ROUNDS {
        let found = repair::find_flaws(&schema, draft);

        if let Some(in_root) = found.iter().find(|flaw| flaw.pointer.is_empty()) {
            return Err(in_root.why.clone());
        }

        if found.is_empty() {
            break;
        }

        repair::close_flaws(&mut schema, &found);
        flaws.extend(found);
    }

    Ok((build_for_draft(&schema, draft)?, flaws))
}

/// Of drafts that are equally good, the first is chosen.
fn draft_with_fewest_flaws(schema: &Value, drafts: [Draft; 2]) -> Draft {
    let best = drafts
        .into_iter()
        .min_by_key(|&draft| repair::find_flaws(schema, draft).len());

    best.unwrap_or(drafts[0])
}

pub(super) fn build_for_draft(schema: &Value, draft: Draft) -> Result<Validator, Unusable> {
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);

    jsonschema::options()
        .offline()
        .with_draft(draft)
        .should_validate_formats(false)
        .with_pattern_options(patterns)
        .build(schema)
        .map_err(|error| Unusable::Malformed(error.masked().to_string()))
}

/// The draft that `$schema` names. MCP's default is 2020-12.
fn declared_draft(root: &Json) -> Draft {
    if let Some(uri) = root.get_str("$schema") {
        for (name, draft) in OLDER_DRAFTS {
            if uri.contains(name) {
                return draft;
            }
        }
    }

    Draft::Draft202012
}

/// A pattern that does not compile admits no name.
fn name_patterns(root: &Json) -> Vec<Regex> {
    let Some(by_pattern) = root.get("patternProperties") else {
        return Vec::new();
    };

    by_pattern
        .keys()
        .filter_map(|pattern| Regex::new(&pattern).ok())
        .collect()
}

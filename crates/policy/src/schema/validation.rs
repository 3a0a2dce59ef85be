//! Compiles a tool's input schema, and checks arguments against it.

use std::collections::BTreeSet;

use byleave_wire::Json;
use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use regex::Regex;
use serde_json::Value;

use super::Schema;
use crate::text::{nearest, quoted};

/// Bounds the time that a pattern with look-around or back-references can take on one string.
const MAX_BACKTRACKING: usize = 100_000;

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
    #[error(transparent)]
    Unusable(Unusable),

    #[error("the tool has no argument {}", quoted(.name))]
    UnknownArgument { name: String },

    #[error("the tool has no argument {}; {advice}", quoted(.name))]
    MisspelledArgument { name: String, advice: String },

    /// The choices are not given, since they may name collections that are hidden from the caller.
    #[error("{place}: not one of the values that the tool's schema lists")]
    NotAChoice { place: String },

    #[error("{place}: {why}")]
    Violation { place: String, why: String },
}

/// Why a schema cannot validate any call.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the tool's input schema is unusable: {0}")]
pub(crate) struct Unusable(String);

/// A schema that is ready to check arguments.
pub(super) struct Compiled {
    validator: Validator,
    /// The names of the top-level arguments.
    declared: BTreeSet<String>,
    /// The top-level `patternProperties`.
    name_patterns: Vec<Regex>,
    is_open: bool,
}

impl Compiled {
    pub fn new(schema: &Schema) -> Result<Self, Unusable> {
        Ok(Self {
            validator: build_validator(&schema.root)?,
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

    let why = error.masked().to_string();
    Mismatch::Violation { place, why }
}

fn build_validator(root: &Json) -> Result<Validator, Unusable> {
    let schema = root.without(&["$schema"]).to_value();

    let first_error = match build_for_draft(&schema, declared_draft(root)) {
        Ok(validator) => return Ok(validator),
        Err(error) => error,
    };

    // Many schemas name no draft, or the wrong one, and use the forms of an older one.
    for draft in [Draft::Draft7, Draft::Draft4] {
        if let Ok(validator) = build_for_draft(&schema, draft) {
            return Ok(validator);
        }
    }

    Err(first_error)
}

fn build_for_draft(schema: &Value, draft: Draft) -> Result<Validator, Unusable> {
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);

    jsonschema::options()
        .offline()
        .with_draft(draft)
        .should_validate_formats(false)
        .with_pattern_options(patterns)
        .build(schema)
        .map_err(|error| Unusable(error.masked().to_string()))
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

//! Example calls with the verdicts expected of them.

use std::collections::BTreeMap;
use std::path::Path;

use byleave_wire::{Json, ObjectWriter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::map::error::parse_toml;
use crate::map::source::{Lines, without_mark};
use crate::map::values::{At, Data};
use crate::{Caller, Decision, Facts, MapErrors, Narrowing, Origin, Policy, Verdict};

#[derive(Clone, Debug)]
pub struct Example {
    pub name: Option<String>,
    pub server: String,
    pub tool: String,
    pub arguments: Json,
    pub caller: Caller,
    pub expect: Expected,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expected {
    Allow,
    Ask,
    /// A rule or scope refuses it, or hides its row.
    Deny,
    /// The caller cannot see the tool.
    Hidden,
    /// The arguments do not fit the pinned schema.
    Invalid,
}

/// What becomes of a call on its way through the map, short of hooks and rate limits.
pub enum Trial {
    /// With the reason, which no client is told.
    Hidden(crate::Reason),
    Invalid(crate::Invalid),
    Judged(Decision),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Test")]
pub(crate) struct ExampleFile {
    name: Option<String>,
    server: String,
    tool: String,
    #[serde(default)]
    arguments: BTreeMap<String, Data>,
    expect: Expected,
    /// Whose roles apply.
    #[serde(default)]
    person: String,
    #[serde(default)]
    readonly: bool,
    #[serde(default)]
    owndata: bool,
}

impl Example {
    /// Reads a file that holds nothing but `[[tests]]`.
    pub fn load(path: &Path, text: &str) -> Result<Vec<Self>, MapErrors> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            #[serde(default)]
            tests: Vec<At<ExampleFile>>,
        }
        let lines = Lines::new(path, without_mark(text));
        let file: File =
            parse_toml(without_mark(text), &lines).map_err(|error| MapErrors(vec![error]))?;
        Ok(Self::all(&file.tests, &lines))
    }

    pub(crate) fn all(tests: &[At<ExampleFile>], lines: &Lines) -> Vec<Self> {
        let read = |At {
                        offset,
                        value: file,
                    }: &At<ExampleFile>| Self {
            name: file.name.clone(),
            server: file.server.clone(),
            tool: file.tool.clone(),
            arguments: file
                .arguments
                .iter()
                .fold(ObjectWriter::new(), |all, (key, it)| all.member(key, &it.0))
                .finish(),
            caller: Caller {
                person: file.person.clone(),
                narrowing: Narrowing {
                    readonly: file.readonly,
                    owndata: file.owndata,
                },
                ..Caller::default()
            },
            expect: file.expect,
            origin: lines.origin(*offset),
        };
        tests.iter().map(read).collect()
    }
}

impl Trial {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Judged(decision) => decision.verdict,
            Self::Hidden(_) | Self::Invalid(_) => Verdict::Deny,
        }
    }

    pub fn outcome(&self) -> Expected {
        match (self, self.verdict()) {
            (Self::Hidden(_), _) => Expected::Hidden,
            (Self::Invalid(_), _) => Expected::Invalid,
            (_, Verdict::Allow) => Expected::Allow,
            (_, Verdict::Ask) => Expected::Ask,
            (_, Verdict::Deny) => Expected::Deny,
        }
    }

    /// A misspelled tool is hidden too, but it must not pass for a denied one.
    pub fn meets(&self, expected: Expected) -> bool {
        let hidden_by_the_map = matches!(self, Self::Hidden(reason) if reason.origin.is_some());
        self.outcome() == expected || (expected == Expected::Deny && hidden_by_the_map)
    }

    pub fn because(&self) -> Vec<String> {
        match self {
            Self::Hidden(reason) => vec![reason.render(crate::Audience::Agent)],
            Self::Invalid(why) => vec![why.to_string()],
            Self::Judged(decision) => decision.reasons(crate::Audience::Agent),
        }
    }
}

impl Policy {
    /// Looks a call up, validates it and judges it. Nothing runs, not even a hook.
    pub fn trial(
        &self,
        caller: &Caller,
        server: &str,
        tool: &str,
        arguments: Json,
        facts: &dyn Facts,
    ) -> Trial {
        match self
            .look_up(caller, server, tool)
            .map(|tool| self.prepare(caller, &tool, arguments))
        {
            Err(reason) => Trial::Hidden(reason),
            Ok(Err(invalid)) => Trial::Invalid(invalid),
            Ok(Ok(call)) => self
                .judge(caller, &call, &[], facts)
                .map_or_else(Trial::Invalid, Trial::Judged),
        }
    }
}

impl std::fmt::Display for Expected {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

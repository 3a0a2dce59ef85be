//! The `[[tests]]` of a map: example calls, with the outcome that is expected of each.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use byleave_wire::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::map::error::parse_toml;
use crate::map::source::{Lines, without_mark};
use crate::map::values::{Data, Spanned, json_object};
use crate::{MapErrors, Narrowing, Origin};

/// One example call.
#[derive(Clone, Debug)]
pub struct Example {
    pub name: Option<String>,
    pub server: String,
    pub tool: String,
    pub arguments: Json,
    /// The person who calls. Without one, the caller is nobody in particular and has no role.
    pub person: Option<String>,
    /// The caller's groups, in place of those that are stored for the person.
    pub groups: Option<Vec<String>>,
    pub narrowing: Narrowing,
    pub expect: Expected,
    pub origin: Origin,
}

/// How a call can come out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expected {
    /// It runs.
    Allow,
    /// It waits for an answer.
    Ask,
    /// A rule or scope refuses it, or hides its row.
    Deny,
    /// The caller cannot see the tool.
    Hidden,
    /// The arguments do not fit the pinned schema, or would write back a masked secret.
    Invalid,
}

/// An example call, and how it should come out.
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
    /// The person whose roles apply.
    person: Option<String>,
    /// The caller's groups, in place of those that byleave has stored for the person.
    groups: Option<Vec<String>>,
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
        struct TestsFile {
            #[serde(default)]
            tests: Vec<Spanned<ExampleFile>>,
        }

        let text = without_mark(text);
        let lines = Lines::new(path, text);

        match parse_toml::<TestsFile>(text, &lines) {
            Ok(file) => Ok(Self::all(&file.tests, &lines)),
            Err(error) => Err(MapErrors(vec![error])),
        }
    }

    pub(crate) fn all(tables: &[Spanned<ExampleFile>], lines: &Lines) -> Vec<Self> {
        tables.iter().map(|table| Self::new(table, lines)).collect()
    }

    fn new(table: &Spanned<ExampleFile>, lines: &Lines) -> Self {
        let file = &table.value;

        Self {
            name: file.name.clone(),
            server: file.server.clone(),
            tool: file.tool.clone(),
            arguments: json_object(&file.arguments),
            person: file.person.clone(),
            groups: file.groups.clone(),
            narrowing: Narrowing {
                readonly: file.readonly,
                owndata: file.owndata,
                is_remote: false,
            },
            expect: file.expect,
            origin: lines.origin(table.offset),
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
            Self::Hidden => "hidden",
            Self::Invalid => "invalid",
        })
    }
}

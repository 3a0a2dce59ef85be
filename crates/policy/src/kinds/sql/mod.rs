//! What a piece of SQL does, and to which tables.

use serde::{Deserialize, Serialize};

use super::Problem;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    #[serde(alias = "postgres")]
    PostgreSql,
    #[serde(alias = "mariadb")]
    MySql,
    Sqlite,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// It changes data, the schema or the session. Also set whenever `deletes` is.
    pub writes: bool,
    /// It deletes, drops or truncates.
    pub deletes: bool,
    pub tables: Vec<Table>,
    /// What else it may do. Any entry means "cannot tell".
    pub unknown: Vec<String>,
}

/// A table's name in parts, in the case in which the database looks it up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table(Vec<String>);

impl Table {
    /// Whether an entry of `tables` covers it: `notes`, `app.notes`, `app.*` or `*`.
    pub fn is_covered_by(&self, listed: &str, _dialect: Dialect) -> bool {
        listed == "*" || listed == self.to_string()
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

pub fn analyse(_text: &str, _dialect: Dialect) -> Result<Analysis, Problem> {
    Err(Problem::CannotTell("SQL is not read yet".into()))
}

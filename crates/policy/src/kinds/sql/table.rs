//! Names, as each database looks them up.

use std::fmt;

use sqlparser::ast::Ident;

use super::Dialect;

/// A table's name in parts, in the case in which the database looks it up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table(Vec<String>);

impl Table {
    pub(super) fn named<'a>(parts: impl IntoIterator<Item = &'a Ident>, dialect: Dialect) -> Self {
        Self(parts.into_iter().map(|part| fold(part, dialect)).collect())
    }

    pub(super) fn parts(&self) -> &[String] {
        &self.0
    }

    /// Whether an entry of `tables` covers it: `notes`, `app.notes`, `app.*` or `*`. A name with no schema is in the
    /// usual one, `public` or `main`.
    pub fn is_covered_by(&self, listed: &str, dialect: Dialect) -> bool {
        let fits = |listed: &str, name: &str| {
            listed == "*"
                || listed == name
                || (dialect != Dialect::MySql && listed.to_ascii_lowercase() == name)
        };
        let listed: Vec<&str> = listed.split('.').collect();
        let parts: Vec<&str> = self.0.iter().map(String::as_str).collect();
        match (listed.as_slice(), parts.as_slice()) {
            (["*"], _) => true,
            ([listed], [schema, name]) => {
                usual_schema(name, dialect) == Some(schema) && fits(listed, name)
            }
            ([schema, listed], [name]) => {
                usual_schema(name, dialect).is_some_and(|usual| fits(schema, usual))
                    && fits(listed, name)
            }
            _ => {
                listed.len() == parts.len()
                    && listed
                        .iter()
                        .zip(&parts)
                        .all(|(listed, name)| fits(listed, name))
            }
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

pub(super) fn fold(name: &Ident, dialect: Dialect) -> String {
    match dialect {
        Dialect::PostgreSql if name.quote_style.is_some() => name.value.clone(),
        Dialect::PostgreSql | Dialect::Sqlite => name.value.to_ascii_lowercase(),
        Dialect::MySql => name.value.clone(),
    }
}

fn usual_schema(table: &str, dialect: Dialect) -> Option<&'static str> {
    match dialect {
        Dialect::PostgreSql if table.starts_with("pg_") => Some("pg_catalog"),
        Dialect::PostgreSql => Some("public"),
        Dialect::Sqlite => Some("main"),
        Dialect::MySql => None,
    }
}

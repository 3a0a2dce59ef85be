//! The names of tables, as each database looks them up.

use std::fmt;

use sqlparser::ast::{Ident, ObjectName, TableAlias, TableFactor};

use super::Dialect;

/// A table's name in its dotted parts, in the case in which the database looks it up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table(Vec<String>);

impl Table {
    /// Whether an entry of `tables` covers it: `notes`, `app.notes`, `app.*` or `*`.
    ///
    /// A name with no schema is in the default one, `public` or `main`.
    pub fn is_covered_by(&self, listed: &str, dialect: Dialect) -> bool {
        let listed: Vec<&str> = listed.split('.').collect();

        match (listed.as_slice(), self.parts()) {
            (["*"], _) => true,
            ([listed_name], [schema, name]) => {
                default_schema(name, dialect) == Some(schema)
                    && part_matches(listed_name, name, dialect)
            }
            ([listed_schema, listed_name], [name]) => {
                let Some(schema) = default_schema(name, dialect) else {
                    return false;
                };

                part_matches(listed_schema, schema, dialect)
                    && part_matches(listed_name, name, dialect)
            }
            (listed, parts) => {
                let mut pairs = listed.iter().zip(parts);

                listed.len() == parts.len()
                    && pairs.all(|(listed, part)| part_matches(listed, part, dialect))
            }
        }
    }

    /// The ways in which a map may name this table: alone, and after its schema.
    pub fn spellings(&self) -> Vec<String> {
        let name = self.name();

        match self.parts() {
            [.., schema, _] => vec![name.to_owned(), format!("{schema}.{name}")],
            _ => vec![
                name.to_owned(),
                format!("public.{name}"),
                format!("main.{name}"),
            ],
        }
    }

    /// The table's own name, without its schema.
    pub(super) fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub(super) fn named<'a>(parts: impl IntoIterator<Item = &'a Ident>, dialect: Dialect) -> Self {
        let folded = parts.into_iter().map(|part| fold_case(part, dialect));

        Self(folded.collect())
    }

    pub(super) fn parts(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

/// An identifier in the case in which the database looks it up.
pub(super) fn fold_case(name: &Ident, dialect: Dialect) -> String {
    match dialect {
        Dialect::PostgreSql if name.quote_style.is_some() => name.value.clone(),
        Dialect::PostgreSql | Dialect::Sqlite => name.value.to_ascii_lowercase(),
        Dialect::MySql => name.value.clone(),
    }
}

/// The identifiers of a dotted name.
pub(super) fn identifiers(name: &ObjectName) -> impl Iterator<Item = &Ident> {
    name.0.iter().filter_map(|part| part.as_ident())
}

/// The alias of an entry of `FROM`.
pub(super) fn alias_of(factor: &TableFactor) -> Option<&TableAlias> {
    match factor {
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::TableFunction { alias, .. }
        | TableFactor::Function { alias, .. }
        | TableFactor::UNNEST { alias, .. }
        | TableFactor::JsonTable { alias, .. }
        | TableFactor::OpenJsonTable { alias, .. }
        | TableFactor::NestedJoin { alias, .. }
        | TableFactor::Pivot { alias, .. }
        | TableFactor::Unpivot { alias, .. }
        | TableFactor::MatchRecognize { alias, .. }
        | TableFactor::XmlTable { alias, .. } => alias.as_ref(),
        _ => None,
    }
}

/// Compares one part of an entry of `tables` with one part of a name.
fn part_matches(listed: &str, part: &str, dialect: Dialect) -> bool {
    if listed == "*" || listed == part {
        return true;
    }

    // MySQL's table names are file names, in which case matters.
    dialect != Dialect::MySql && listed.to_ascii_lowercase() == part
}

/// The schema in which a name with none is found. MySQL's depends on the connection.
fn default_schema(table: &str, dialect: Dialect) -> Option<&'static str> {
    match dialect {
        Dialect::PostgreSql if table.starts_with("pg_") => Some("pg_catalog"),
        Dialect::PostgreSql => Some("public"),
        Dialect::Sqlite => Some("main"),
        Dialect::MySql => None,
    }
}

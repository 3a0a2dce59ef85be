//! Judges the functions that a statement calls, also those that do not look like calls.

use std::collections::HashMap;

use sqlparser::ast::{Ident, TableAlias};

use super::functions::{self, Behaviour};
use super::pragma::Pragma;
use super::table::fold_case;
use super::{Analysis, Dialect};
use crate::kinds::Message;

/// Adds the effects of calling the function with this dotted name to the analysis.
pub(super) fn record<'a>(
    name: impl IntoIterator<Item = &'a Ident>,
    dialect: Dialect,
    analysis: &mut Analysis,
) {
    let parts: Vec<String> = name
        .into_iter()
        .map(|part| fold_case(part, dialect))
        .collect();

    let behaviour = match parts.as_slice() {
        [name] => behaviour_of(name, dialect),
        [schema, name] if schema == "pg_catalog" && dialect == Dialect::PostgreSql => {
            behaviour_of(name, dialect)
        }
        _ => Behaviour::Unknown,
    };

    if matches!(behaviour, Behaviour::Writes | Behaviour::HasOutsideEffects) {
        analysis.writes = true;
    }

    if matches!(behaviour, Behaviour::Unknown | Behaviour::HasOutsideEffects) {
        let why = Message::new()
            .say("the function ")
            .quote(&parts.join("."))
            .say(" is not known to be harmless");
        analysis.cannot_tell(why);
    }
}

/// Whether this is a column that PostgreSQL's own set-returning functions have.
pub(super) fn is_builtin_column(name: &str) -> bool {
    matches!(name, "key" | "value" | "ordinality")
}

fn behaviour_of(name: &str, dialect: Dialect) -> Behaviour {
    // SQLite offers pragmas as functions too, and none of those can change a setting.
    if dialect == Dialect::Sqlite
        && let Some(pragma) = name.strip_prefix("pragma_")
    {
        return match Pragma::named(pragma) {
            Pragma::AboutTable | Pragma::Report | Pragma::Setting => Behaviour::Harmless,
            Pragma::Other => Behaviour::HasOutsideEffects,
        };
    }

    // MySQL ignores case in the names of functions, unlike those of tables.
    if dialect == Dialect::MySql {
        return functions::behaviour(&name.to_ascii_lowercase(), dialect);
    }

    functions::behaviour(name, dialect)
}

/// Finds calls in PostgreSQL's attribute notation.
///
/// After `FROM unnest(…) x`, PostgreSQL reads `x.f` as `f(x)` if `x` has no column `f`. The `FROM`
/// may come later in the statement than `x.f`, so both are collected first.
#[derive(Default)]
pub(super) struct AttributeCalls {
    /// For each alias of a function in `FROM`, the columns that it is sure to have.
    columns_by_alias: HashMap<String, Vec<String>>,
    /// Every `alias.field` in the statement.
    references: Vec<(String, String)>,
}

impl AttributeCalls {
    /// Notes a function in `FROM`.
    pub fn add_function(&mut self, name: &Ident, alias: Option<&TableAlias>, dialect: Dialect) {
        let function = fold_case(name, dialect);
        let mut label = function.clone();
        let mut columns = Vec::new();

        if let Some(alias) = alias {
            label = fold_case(&alias.name, dialect);

            for column in &alias.columns {
                columns.push(fold_case(&column.name, dialect));
            }
        }

        // A function's one column is named after its alias, but the JSON functions name their own.
        if columns.is_empty() && !function.starts_with("json") {
            columns.push(label.clone());
        }

        // Subqueries may reuse an alias. Only the columns that all of them have are certain.
        self.columns_by_alias
            .entry(label)
            .and_modify(|known| known.retain(|column| columns.contains(column)))
            .or_insert(columns);
    }

    /// Notes an `alias.field`.
    pub fn add_reference(&mut self, alias: &Ident, field: &Ident) {
        let alias = fold_case(alias, Dialect::PostgreSql);
        let field = fold_case(field, Dialect::PostgreSql);

        self.references.push((alias, field));
    }

    /// Records a call for each reference that may be one.
    pub fn record(self, analysis: &mut Analysis) {
        for (alias, field) in self.references {
            let Some(columns) = self.columns_by_alias.get(&alias) else {
                continue;
            };

            if !columns.contains(&field) && !is_builtin_column(&field) {
                let name = Ident::with_quote('"', field);
                record([&name], Dialect::PostgreSql, analysis);
            }
        }
    }
}

//! What a piece of SQL does, and to which tables.
//!
//! The text is first cut into statements by the database's own lexical rules ([`split`]). Each
//! statement is then parsed ([`statement`]), and its syntax tree is searched for changes, tables
//! and function calls ([`walk`]).

mod calls;
mod depth;
mod effects;
mod functions;
mod pragma;
mod split;
mod statement;
mod table;
mod walk;

use serde::{Deserialize, Serialize};

use super::{Message, Problem, add_doubt};
use split::Escaping;
pub use table::Table;

const MAX_MEBIBYTES: usize = 4;

/// The database whose SQL a server takes.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    #[serde(alias = "postgres")]
    PostgreSql,
    #[serde(alias = "mariadb")]
    MySql,
    Sqlite,
}

/// All that the statements of one text do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// Whether they change data, the schema or the session. Also set whenever `deletes` is.
    pub writes: bool,
    /// Whether they delete, drop or truncate.
    pub deletes: bool,
    /// The tables that they name, sorted and each once.
    pub tables: Vec<Table>,
    /// Why they may do more than this. If there is any such reason, the call asks.
    pub unknown: Vec<Message>,
}

/// Reads every statement of the text. One that cannot be read does not hide the others.
pub fn analyse(text: &str, dialect: Dialect) -> Result<Analysis, Problem> {
    if text.len() > MAX_MEBIBYTES << 20 {
        let why = format!("SQL may be at most {MAX_MEBIBYTES} MiB long");
        return Err(Problem::Refused(why.into()));
    }

    if text.contains('\0') {
        return Err(Problem::Refused("SQL may not hold a NUL character".into()));
    }

    let mut analysis = Analysis::default();
    analysis.read_with_default_settings(text, dialect);

    for escaping in Escaping::alternatives_for(text, dialect) {
        analysis.read_with_other_settings(text, dialect, escaping);
    }

    analysis.writes |= analysis.deletes;
    analysis.tables.sort_unstable();
    analysis.tables.dedup();

    Ok(analysis)
}

impl Analysis {
    fn read_with_default_settings(&mut self, text: &str, dialect: Dialect) {
        let script = split::statements(text, dialect, Escaping::Default);

        if let Some(ambiguity) = script.ambiguity {
            self.cannot_tell(ambiguity.to_string());
        }

        for sql in &script.statements {
            if let Err(error) = statement::read(sql, dialect, self) {
                statement::guess_effects(sql, self);
                self.cannot_tell(error.message(sql));
            }
        }
    }

    /// A server's settings can move the end of a string that holds `\'` or `\"`, and so turn the
    /// rest of that string into SQL.
    fn read_with_other_settings(&mut self, text: &str, dialect: Dialect, escaping: Escaping) {
        let script = split::statements(text, dialect, escaping);
        let mut is_understood = script.ambiguity.is_none();

        for sql in &script.statements {
            is_understood &= statement::read(sql, dialect, self).is_ok();
        }

        if !is_understood {
            self.cannot_tell(
                "where a string with a backslash ends depends on the server's settings",
            );
        }
    }

    fn cannot_tell(&mut self, why: impl Into<Message>) {
        add_doubt(&mut self.unknown, why.into());
    }
}

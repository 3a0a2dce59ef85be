//! What a piece of SQL does, and to which tables.

mod functions;
mod split;
mod statement;
mod table;
mod walk;

use serde::{Deserialize, Serialize};

use super::{Problem, add_doubt};
use split::Backslash;
pub use table::Table;

const MAX_BYTES: usize = 4 << 20;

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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// It changes data, the schema or the session. Also set whenever `deletes` is.
    pub writes: bool,
    /// It deletes, drops or truncates.
    pub deletes: bool,
    /// Sorted, and each once.
    pub tables: Vec<Table>,
    /// What else it may do. Any entry means "cannot tell".
    pub unknown: Vec<String>,
}

impl Analysis {
    fn doubt(&mut self, why: String) {
        add_doubt(&mut self.unknown, why);
    }
}

/// Reads every statement of the text. One that cannot be read does not hide the others.
pub fn analyse(text: &str, dialect: Dialect) -> Result<Analysis, Problem> {
    if text.len() > MAX_BYTES {
        return Err(Problem::Refused(
            format!("SQL may be at most {} MiB long", MAX_BYTES >> 20).into(),
        ));
    }
    if text.contains('\0') {
        return Err(Problem::Refused("SQL may not hold a NUL character".into()));
    }
    let mut analysis = Analysis::default();
    // A server's settings move the end of a string that holds `\'` or `\"`, so the text is read under each.
    let readings = [
        (Backslash::AsUsual, true),
        (
            Backslash::Reversed,
            dialect != Dialect::Sqlite && (text.contains("\\'") || text.contains("\\\"")),
        ),
        (
            Backslash::NotInDoubleQuotes,
            dialect == Dialect::MySql && text.contains("\\\""),
        ),
    ];
    for (backslash, _) in readings.into_iter().filter(|(_, applies)| *applies) {
        let script = split::statements(text, dialect, backslash);
        let mut doubts = Vec::from_iter(script.doubt.map(String::from));
        for sql in &script.statements {
            if let Err(why) = statement::read(sql, dialect, &mut analysis) {
                if backslash == Backslash::AsUsual {
                    statement::guess(sql, &mut analysis);
                }
                doubts.push(why);
            }
        }
        for why in doubts {
            analysis.doubt(match backslash {
                Backslash::AsUsual => why,
                _ => "where a string with a backslash ends depends on the server's settings".into(),
            });
        }
    }
    analysis.writes |= analysis.deletes;
    analysis.tables.sort_unstable();
    analysis.tables.dedup();
    Ok(analysis)
}

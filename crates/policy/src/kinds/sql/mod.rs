//! What a piece of SQL does, and to which tables.
//!
//! The text is first cut into statements by the database's own lexical rules ([`split`]). Each
//! statement is then parsed ([`statement`]), and its syntax tree is searched for changes, tables
//! and function calls ([`walk`]).

mod calls;
mod database;
mod depth;
mod effects;
mod foreign;
mod functions;
mod pragma;
mod session;
mod split;
mod statement;
mod table;
mod walk;
mod whole_rows;

use super::{Message, Problem, add_doubt};
use session::Transactions;
use split::Escaping;

pub use database::Database;
pub use table::Table;
pub use whole_rows::WholeRows;

const MAX_MEBIBYTES: usize = 4;

/// A syntax of SQL that byleave can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    PostgreSql,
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

/// Reads a text in each dialect that the server's database may have. `None` means that the map
/// does not say which database it is.
pub fn analyse_for(
    text: &str,
    database: Option<Database>,
) -> Result<Vec<(Dialect, Analysis)>, Problem> {
    let mut analyses = Vec::new();

    for &dialect in Database::dialects(database) {
        analyses.push((dialect, analyse(text, dialect)?));
    }

    let unanalysable = match database {
        None => foreign::find_hidden_statement(text),
        Some(Database::Other) => Some("byleave does not know this database's SQL".into()),
        Some(Database::PostgreSql | Database::MySql | Database::Sqlite) => None,
    };

    if let Some(why) = unanalysable
        && let Some((_, first)) = analyses.first_mut()
    {
        first.unknown.insert(0, why);
    }

    Ok(analyses)
}

/// Finds where a text uses a table's columns without naming them. This matters only to a caller
/// from whom columns are hidden, so it is not part of [`analyse`].
///
/// A statement that cannot be read is passed over, since [`analyse`] makes it ask.
pub fn whole_rows(text: &str, database: Option<Database>) -> WholeRows {
    let mut found = WholeRows::default();

    // Longer text is refused, and is not worth reading.
    if text.len() > MAX_MEBIBYTES << 20 {
        return found;
    }

    for &dialect in Database::dialects(database) {
        let mut escapings = Escaping::alternatives_for(text, dialect);
        escapings.push(Escaping::Default);

        for escaping in escapings {
            for sql in split::statements(text, dialect, escaping).statements {
                if let Ok(tokens) = statement::tokenize(&sql, dialect)
                    && let Ok(tree) = statement::parse(tokens, dialect)
                {
                    whole_rows::find(&tree, dialect, &mut found);
                }
            }
        }
    }

    found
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

        let mut transactions = Transactions::new(dialect);

        for sql in &script.statements {
            if let Err(error) = statement::read(sql, dialect, &mut transactions, self) {
                statement::guess_effects(sql, self);
                self.cannot_tell(error.message(sql));
            }
        }

        self.writes |= transactions.count_as_write();
    }

    /// A server's settings can move the end of a string that holds `\'` or `\"`, and so turn the
    /// rest of that string into SQL.
    fn read_with_other_settings(&mut self, text: &str, dialect: Dialect, escaping: Escaping) {
        let script = split::statements(text, dialect, escaping);
        let mut is_understood = script.ambiguity.is_none();
        let mut transactions = Transactions::new(dialect);

        for sql in &script.statements {
            is_understood &= statement::read(sql, dialect, &mut transactions, self).is_ok();
        }

        self.writes |= transactions.count_as_write();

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

//! SQLite's `PRAGMA` statements.
//!
//! They are read from their tokens, because the parser takes no bare name as a pragma's argument,
//! and that is the usual spelling.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Token;

use super::statement::ParseError;
use super::{Analysis, Dialect, Table};
use crate::kinds::{Message, lists};

const ABOUT_A_TABLE: &str = "foreign_key_check foreign_key_list index_list table_info table_xinfo";

const REPORTS: &str = "collation_list compile_options data_version database_list freelist_count \
    function_list index_info index_xinfo integrity_check module_list page_count pragma_list \
    quick_check table_list";

const SETTINGS: &str = "application_id auto_vacuum busy_timeout cache_size encoding foreign_keys \
    journal_mode locking_mode max_page_count mmap_size page_size query_only schema_version \
    synchronous temp_store user_version";

/// What a pragma does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pragma {
    /// It describes the table that it is given.
    AboutTable,
    /// It only reports, whatever it is given.
    Report,
    /// It reports a setting when given nothing, and otherwise changes it.
    Setting,
    /// It is not known to be harmless.
    Other,
}

impl Pragma {
    /// Looks a pragma up by its name in lower case.
    pub fn named(name: &str) -> Self {
        if lists(ABOUT_A_TABLE, name) {
            Self::AboutTable
        } else if lists(REPORTS, name) {
            Self::Report
        } else if lists(SETTINGS, name) {
            Self::Setting
        } else {
            Self::Other
        }
    }
}

/// Adds what a pragma does to the analysis. `tokens` are those after the word `PRAGMA`.
pub(super) fn read(tokens: &[Token], analysis: &mut Analysis) -> Result<(), ParseError> {
    let (schema, tokens) = match tokens {
        [Token::Word(schema), Token::Period, rest @ ..] => (Some(schema.value.as_str()), rest),
        _ => (None, tokens),
    };

    let [Token::Word(name), arguments @ ..] = tokens else {
        return Err(ParseError::Syntax);
    };

    match Pragma::named(&name.value.to_ascii_lowercase()) {
        Pragma::AboutTable => {
            if let Some(table) = name_argument(arguments) {
                analysis.tables.push(table_named(schema, table));
            }
        }
        Pragma::Report => {}
        Pragma::Setting if arguments.is_empty() => {}
        Pragma::Setting | Pragma::Other => {
            let why = Message::new()
                .say("PRAGMA ")
                .quote(&name.value)
                .say(" may change how the database behaves");

            analysis.writes = true;
            analysis.cannot_tell(why);
        }
    }

    Ok(())
}

/// The name in `(notes)`, `('notes')`, `= notes` or `= 'notes'`.
fn name_argument(arguments: &[Token]) -> Option<&str> {
    let ([Token::LParen, argument, Token::RParen] | [Token::Eq, argument]) = arguments else {
        return None;
    };

    match argument {
        Token::Word(word) => Some(&word.value),
        Token::SingleQuotedString(text) => Some(text),
        _ => None,
    }
}

fn table_named(schema: Option<&str>, name: &str) -> Table {
    let parts = match schema {
        Some(schema) => vec![Ident::new(schema), Ident::new(name)],
        None => vec![Ident::new(name)],
    };

    Table::named(&parts, Dialect::Sqlite)
}

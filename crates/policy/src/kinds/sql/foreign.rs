//! Finds what our dialects take for a name, and another database would run as a statement.
//!
//! Transact-SQL needs no semicolon between statements. To PostgreSQL, `SELECT 1 DELETE FROM t` is
//! a query with a column labelled `DELETE`. To SQL Server, it empties the table.

use std::ops::ControlFlow;

use sqlparser::ast::{Ident, Select, SelectItem, TableFactor, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::split::{self, Escaping};
use super::{Dialect, statement};
use crate::kinds::{Message, lists};

/// The words that start a statement in Transact-SQL.
const STATEMENT_WORDS: &str = "add alter backup begin break bulk checkpoint close commit continue \
    create dbcc deallocate declare delete deny disable drop dump enable end exec execute fetch go \
    goto grant if insert kill load merge open print raiserror readtext receive reconfigure restore \
    return revert revoke rollback save send set setuser shutdown throw truncate update updatetext \
    use waitfor while writetext";

/// Why the text could hold more statements for another database, if it could.
///
/// The text is read as PostgreSQL reads it. Whatever that cannot read asks anyway.
pub(super) fn find_hidden_statement(text: &str) -> Option<Message> {
    let script = split::statements(text, Dialect::PostgreSql, Escaping::Default);

    for sql in &script.statements {
        if let Some(word) = word_joined_to_number(sql).or_else(|| statement_word_as_alias(sql)) {
            let why = Message::new()
                .say("another database could start a new statement at ")
                .quote(&word)
                .say(", and the server has no `dialect`");
            return Some(why);
        }
    }

    None
}

/// SQL Server reads `1eDELETE`, `0xUPDATE` and `$DELETE` each as a number and a keyword.
fn word_joined_to_number(sql: &str) -> Option<String> {
    let is_in_word = |character: char| character.is_alphanumeric() || "_$.".contains(character);

    // The splitter has left no quote inside a string, so every second part is outside them.
    let outside_strings = sql.split('\'').step_by(2);

    for word in outside_strings.flat_map(|part| part.split(|next| !is_in_word(next))) {
        let is_number = word
            .trim_start_matches('.')
            .starts_with(|first: char| first.is_ascii_digit() || first == '$');

        if is_number && has_statement_word_at_end(word) {
            return Some(word.to_owned());
        }
    }

    None
}

fn has_statement_word_at_end(word: &str) -> bool {
    let word = word.to_ascii_lowercase();

    STATEMENT_WORDS
        .split_ascii_whitespace()
        .any(|keyword| word.ends_with(keyword))
}

/// The first alias that is a statement's word, with neither `AS` before it nor quotes around it.
fn statement_word_as_alias(sql: &str) -> Option<String> {
    let mut tokens = statement::tokenize(sql, Dialect::PostgreSql).ok()?;

    // The tree does not say whether an alias had `AS`, so those that do are given quotes.
    let mut follows_as = false;
    let mut has_candidate = false;

    for token in &mut tokens {
        let Token::Word(word) = token else {
            follows_as = false;
            continue;
        };

        if word.quote_style.is_none() && is_statement_word(&word.value) {
            if follows_as {
                word.quote_style = Some('"');
                word.keyword = Keyword::NoKeyword;
            } else {
                has_candidate = true;
            }
        }

        follows_as = word.keyword == Keyword::AS && !follows_as;
    }

    if !has_candidate {
        return None;
    }

    let tree = statement::parse(tokens, Dialect::PostgreSql).ok()?;
    tree.visit(&mut BareAliases).break_value()
}

fn is_statement_word(word: &str) -> bool {
    lists(STATEMENT_WORDS, &word.to_ascii_lowercase())
}

/// Stops at the first unquoted alias that is a statement's word.
struct BareAliases;

impl Visitor for BareAliases {
    type Break = String;

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<String> {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                check_alias(alias)?;
            }
        }

        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<String> {
        match super::table::alias_of(factor) {
            Some(alias) => check_alias(&alias.name),
            None => ControlFlow::Continue(()),
        }
    }
}

fn check_alias(alias: &Ident) -> ControlFlow<String> {
    if alias.quote_style.is_none() && is_statement_word(&alias.value) {
        return ControlFlow::Break(alias.value.clone());
    }

    ControlFlow::Continue(())
}

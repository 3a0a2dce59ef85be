//! Turns the text of one statement into its syntax tree, within limits.

use sqlparser::ast::Statement;
use sqlparser::dialect::{Dialect as Grammar, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::session::{Control, Transactions};
use super::{Analysis, Dialect, depth, pragma, walk};
use crate::kinds::{Message, lists};

/// Words that show a deletion or a write wherever they stand in a statement.
const DELETING_WORDS: &str = "delete drop truncate";
const WRITING_WORDS: &str = "insert into merge update";

/// Words that show a write when a statement starts with them.
const WRITING_COMMANDS: &str = "abort alter analyze attach begin call checkpoint cluster comment \
    commit copy create detach discard do end execute flush grant handler import install kill load \
    lock notify optimize prepare reassign refresh reindex release rename repair replace reset \
    revoke rollback savepoint security set start use vacuum";

/// Why a statement has no syntax tree that can be trusted.
#[derive(Clone, Copy, Debug)]
pub(super) enum ParseError {
    Syntax,
    TooDeep,
}

impl ParseError {
    /// The reason to give for the statement `sql`.
    pub fn message(self, sql: &str) -> Message {
        match self {
            Self::Syntax => Message::new()
                .quote(sql.trim())
                .say(" is not SQL that byleave can read"),
            Self::TooDeep => "a statement is nested too deeply to read".into(),
        }
    }
}

/// Adds what one statement does to the analysis. Its comments must have been removed.
pub(super) fn read(
    sql: &str,
    dialect: Dialect,
    transactions: &mut Transactions,
    analysis: &mut Analysis,
) -> Result<(), ParseError> {
    let tokens = tokenize(sql, dialect)?;

    let control = Control::of(&tokens);
    transactions.advance(control);

    if control.is_some() {
        return Ok(());
    }

    if first_keyword(&tokens) == Keyword::PRAGMA {
        return pragma::read(&tokens[1..], analysis);
    }

    let statement = parse(tokens, dialect)?;
    walk::statement(&statement, dialect, analysis);

    Ok(())
}

/// Adds what the words of an unreadable statement give away, so that a read-only scope refuses a
/// plain change and does not merely ask about it.
pub(super) fn guess_effects(sql: &str, analysis: &mut Analysis) {
    let outside_quotes = sql.split(['\'', '"', '`']).step_by(2);
    let words = outside_quotes
        .flat_map(|text| text.split(is_word_boundary))
        .filter(|word| !word.is_empty());

    for (position, word) in words.enumerate() {
        let word = word.to_ascii_lowercase();

        if lists(DELETING_WORDS, &word) {
            analysis.deletes = true;
        }

        if lists(WRITING_WORDS, &word) || (position == 0 && lists(WRITING_COMMANDS, &word)) {
            analysis.writes = true;
        }
    }
}

fn grammar(dialect: Dialect) -> &'static dyn Grammar {
    match dialect {
        Dialect::PostgreSql => &PostgreSqlDialect {},
        Dialect::MySql => &MySqlDialect {},
        Dialect::Sqlite => &SQLiteDialect {},
    }
}

fn is_word_boundary(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// The statement's tokens, without white space.
pub(super) fn tokenize(sql: &str, dialect: Dialect) -> Result<Vec<Token>, ParseError> {
    let mut tokens = Tokenizer::new(grammar(dialect), sql)
        .tokenize()
        .map_err(|_| ParseError::Syntax)?;

    // The real comments are gone. If the tokenizer still sees one, as in MySQL's `1--'1'`, it would
    // skip text that the database runs.
    if tokens.iter().any(is_comment) {
        return Err(ParseError::Syntax);
    }

    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    Ok(tokens)
}

fn is_comment(token: &Token) -> bool {
    matches!(
        token,
        Token::Whitespace(Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_))
    )
}

fn first_keyword(tokens: &[Token]) -> Keyword {
    match tokens.first() {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Rewrites `TABLE notes`, which the parser does not take, as `SELECT * FROM notes`.
fn spell_table_as_select(tokens: &mut Vec<Token>) {
    let select_from = [
        Token::make_keyword("SELECT"),
        Token::Mul,
        Token::make_keyword("FROM"),
    ];

    tokens.splice(..1, select_from);
}

/// Quotes the names in `mail.from` and `AS into`. Any other `FROM` or `INTO` that the parser takes
/// for a name is then a misreading, which the walk notices.
fn quote_keywords_that_are_names(tokens: &mut [Token]) {
    let mut expects_name = false;

    for token in tokens {
        let Token::Word(word) = token else {
            expects_name = *token == Token::Period;
            continue;
        };

        if !expects_name {
            expects_name = word.keyword == Keyword::AS;
            continue;
        }

        if matches!(word.keyword, Keyword::FROM | Keyword::INTO) {
            *token = Token::make_word(&word.value.to_ascii_lowercase(), Some('"'));
        }
        expects_name = false;
    }
}

/// Parses exactly one statement, which must use every token.
pub(super) fn parse(mut tokens: Vec<Token>, dialect: Dialect) -> Result<Statement, ParseError> {
    if !depth::is_within_limits(&tokens) {
        return Err(ParseError::TooDeep);
    }

    if first_keyword(&tokens) == Keyword::TABLE {
        spell_table_as_select(&mut tokens);
    }

    quote_keywords_that_are_names(&mut tokens);
    let has_brackets = tokens.contains(&Token::LParen);

    let mut parser = Parser::new(grammar(dialect))
        .with_recursion_limit(4 * depth::MAX_NESTING)
        .with_tokens(tokens);
    let statement = parser.parse_statement().map_err(|_| ParseError::Syntax)?;

    if parser.peek_token_ref().token != Token::EOF {
        return Err(ParseError::Syntax);
    }

    // The parser skips whatever follows a `SHOW` that it does not know, function calls included.
    if has_brackets && matches!(statement, Statement::ShowVariable { .. }) {
        return Err(ParseError::Syntax);
    }

    Ok(statement)
}

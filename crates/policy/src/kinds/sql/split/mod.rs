//! Finds strings, comments and the ends of statements by each database's own rules.
//!
//! The parser's tokenizer differs from the databases in corners such as `<>--`, `[a]]` and
//! continued strings, and each difference could hide a statement. The parser is therefore given
//! rewritten statements that have no comments, and nothing special inside quotes.

mod comments;
mod quotes;

use super::Dialect;

/// Whether a backslash in a string escapes the next character, which a server's settings decide.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Escaping {
    /// It escapes in MySQL, and not in the others.
    Default,
    /// The opposite, as under `standard_conforming_strings = off` or `NO_BACKSLASH_ESCAPES`.
    Reversed,
    /// It escapes only between single quotes, as under MySQL's `ANSI_QUOTES`.
    NotInDoubleQuotes,
}

/// A spelling that the database and the parser may read differently.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Ambiguity {
    #[error("a name holds a symbol or an unusual space")]
    SymbolInName,
    #[error("a name is spelled with escapes")]
    EscapesInName,
    #[error("a parameter's name holds brackets")]
    BracketsInParameter,
    #[error("a number runs into a string")]
    NumberBeforeString,
    #[error("a number runs into a word")]
    NumberBeforeWord,
    #[error("a quote is never closed")]
    UnclosedQuote,
    #[error("a comment is never closed")]
    UnclosedComment,
    #[error("MySQL acts on what is in a `/*!` or `/*+` comment")]
    ExecutableComment,
}

/// A text, cut into statements.
#[derive(Default)]
pub(super) struct Script {
    /// The statements as they are rewritten for the parser. None is blank.
    pub statements: Vec<String>,
    /// The first reason why the database may read the text otherwise.
    pub ambiguity: Option<Ambiguity>,
}

/// Cuts a text into statements.
pub(super) fn statements(text: &str, dialect: Dialect, escaping: Escaping) -> Script {
    let mut splitter = Splitter {
        rest: text.strip_prefix('\u{feff}').unwrap_or(text),
        dialect,
        escaping,
        statement: Statement::default(),
        script: Script::default(),
    };

    while let Some(first) = splitter.rest.chars().next() {
        splitter.read_token(first);
    }

    splitter.end_statement();
    splitter.script
}

impl Escaping {
    /// The settings other than the default under which this text would be cut differently.
    pub fn alternatives_for(text: &str, dialect: Dialect) -> Vec<Self> {
        let mut alternatives = Vec::new();

        if dialect == Dialect::Sqlite {
            return alternatives;
        }

        let escapes_double_quote = text.contains("\\\"");

        if escapes_double_quote || text.contains("\\'") {
            alternatives.push(Self::Reversed);
        }

        if escapes_double_quote && dialect == Dialect::MySql {
            alternatives.push(Self::NotInDoubleQuotes);
        }

        alternatives
    }
}

struct Splitter<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
    dialect: Dialect,
    escaping: Escaping,
    statement: Statement,
    script: Script,
}

/// The statement that is being read.
#[derive(Default)]
struct Statement {
    /// What has been read of it, rewritten for the parser.
    text: String,
    ambiguity: Option<Ambiguity>,
    /// Whether it has an error for which every database would reject it.
    has_syntax_error: bool,
}

impl<'a> Splitter<'a> {
    /// Reads the token that starts with `first`.
    fn read_token(&mut self, first: char) {
        use Dialect::{MySql, PostgreSql, Sqlite};

        if is_word_part(first) && (first != '$' || self.dialect == MySql) {
            return self.read_word();
        }

        match (first, self.dialect) {
            (';', _) => {
                self.take(1);
                self.end_statement();
            }
            ('\'', _) | ('"', MySql) => self.read_string(first, self.backslash_in(first)),
            ('"', _) | ('`', MySql | Sqlite) => self.read_quoted_name(first),
            ('[', Sqlite) => self.read_quoted_name(']'),
            ('#', MySql) => self.skip_line_comment(),
            ('-', _) if self.is_at_line_comment() => self.skip_line_comment(),
            ('/', _) if self.rest.starts_with("/*") => self.skip_block_comment(),
            ('$', PostgreSql) => self.read_dollar(),
            ('$' | '@' | ':' | '#', Sqlite) => self.read_parameter(),
            _ => self.read_symbol(),
        }
    }

    fn end_statement(&mut self) {
        let statement = std::mem::take(&mut self.statement);

        // Under the unusual settings, most honest text with a backslash is a syntax error. The
        // database would run none of it, so it needs no further thought.
        if statement.has_syntax_error && self.escaping != Escaping::Default {
            return;
        }

        if self.script.ambiguity.is_none() {
            self.script.ambiguity = statement.ambiguity;
        }

        if !statement.text.trim().is_empty() {
            self.script.statements.push(statement.text);
        }
    }

    fn read_symbol(&mut self) {
        // A backslash means nothing outside a string, except that MySQL spells NULL as `\N` too.
        if self.rest.starts_with('\\') && !self.rest.starts_with("\\N") {
            self.statement.has_syntax_error = true;
        }

        let symbol = self.take(1);
        self.emit(symbol);
    }

    /// Reads a keyword, a name or a number, or a string that starts with a letter, such as `E'a'`.
    fn read_word(&mut self) {
        let word = self.take_while(is_word_part);

        if let Some(ambiguity) = self.ambiguity_of_word(word) {
            self.note(ambiguity);
        }

        match self.backslash_after_prefix(word) {
            Some(backslash) => self.read_string('\'', backslash),
            None => self.emit(word),
        }
    }

    /// Checks a word that has just been taken.
    fn ambiguity_of_word(&self, word: &str) -> Option<Ambiguity> {
        if word.contains(|character: char| !character.is_ascii() && !character.is_alphanumeric()) {
            return Some(Ambiguity::SymbolInName);
        }

        if word.starts_with(is_digit) && (self.rest.starts_with('\'') || word.contains('$')) {
            return Some(Ambiguity::NumberBeforeString);
        }

        if self.dialect == Dialect::MySql && self.continues_a_fraction(word) {
            return Some(Ambiguity::NumberBeforeWord);
        }

        let starts_unicode_name = word.eq_ignore_ascii_case("u") && self.rest.starts_with("&\"");
        if self.dialect == Dialect::PostgreSql && starts_unicode_name {
            return Some(Ambiguity::EscapesInName);
        }

        None
    }

    /// Whether letters follow a number that has a decimal point. MySQL reads `1.0from` as a number
    /// and a keyword, and the parser reads it as one name.
    fn continues_a_fraction(&self, word: &str) -> bool {
        let Some(before_point) = self.statement.text.strip_suffix('.') else {
            return false;
        };

        let word_start = before_point.trim_end_matches(is_word_part).len();
        let whole_part = &before_point[word_start..];
        let is_number = whole_part.starts_with(is_digit) || word.starts_with(is_digit);

        let after_digits = word.trim_start_matches(is_digit);
        let exponent = after_digits.trim_start_matches(['e', 'E']);

        is_number && !exponent.chars().all(is_digit)
    }

    /// Reads one of SQLite's named parameters.
    fn read_parameter(&mut self) {
        self.take(1);
        self.take_while(|character| is_word_part(character) || character == ':');

        // The name may end in brackets that hold anything, quotes included.
        if self.rest.starts_with('(') {
            self.note(Ambiguity::BracketsInParameter);
        }

        self.emit(" ? ");
    }

    /// Consumes `length` bytes, or all that are left.
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at_checked(length)
            .unwrap_or((self.rest, ""));

        self.rest = rest;
        taken
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|character| !is_wanted(character));

        self.take(end.unwrap_or(self.rest.len()))
    }

    /// Appends to the rewritten statement.
    fn emit(&mut self, text: &str) {
        self.statement.text.push_str(text);
    }

    /// Keeps the statement's first ambiguity.
    fn note(&mut self, ambiguity: Ambiguity) {
        self.statement.ambiguity.get_or_insert(ambiguity);
    }
}

/// All three databases take any character outside ASCII as part of a name.
fn is_word_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

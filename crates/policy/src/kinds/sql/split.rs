//! Finds strings, comments and statement ends by each database's own rules.
//!
//! The parser's tokenizer differs from the databases in corners (`<>--`, `[a]]`, continued strings), and each
//! difference could hide a statement. So it is given text with no comments, and with nothing special inside quotes.

use super::Dialect;

#[derive(Clone, Copy, PartialEq)]
pub enum Backslash {
    AsUsual,
    /// As under `standard_conforming_strings = off` or `NO_BACKSLASH_ESCAPES`.
    Reversed,
    /// As under `ANSI_QUOTES`.
    NotInDoubleQuotes,
}

#[derive(Default)]
pub struct Script {
    pub statements: Vec<String>,
    pub doubt: Option<&'static str>,
}

pub fn statements(text: &str, dialect: Dialect, backslash: Backslash) -> Script {
    let mut splitter = Splitter {
        rest: text.strip_prefix('\u{feff}').unwrap_or(text),
        dialect,
        backslash,
        statement: String::new(),
        doubt: None,
        is_broken: false,
        script: Script::default(),
    };
    while let Some(first) = splitter.rest.chars().next() {
        splitter.step(first);
    }
    splitter.end_statement();
    splitter.script
}

struct Splitter<'a> {
    rest: &'a str,
    dialect: Dialect,
    backslash: Backslash,
    statement: String,
    doubt: Option<&'static str>,
    /// The statement so far is one that no database would run.
    is_broken: bool,
    script: Script,
}

impl<'a> Splitter<'a> {
    fn step(&mut self, first: char) {
        use Dialect::{MySql, PostgreSql, Sqlite};
        match (first, self.dialect) {
            (';', _) => {
                self.take(1);
                self.end_statement();
            }
            ('\'', _) | ('"', MySql) => self.string(first, self.escapes(first)),
            ('"', _) | ('`', MySql | Sqlite) => self.name(first),
            ('[', Sqlite) => self.name(']'),
            ('#', MySql) => self.line_comment(),
            ('-', _) if self.starts_line_comment() => self.line_comment(),
            ('/', _) if self.rest.starts_with("/*") => self.block_comment(),
            ('$', PostgreSql) => self.dollar(),
            ('$' | '@' | ':' | '#', Sqlite) => self.parameter(),
            _ if is_word_part(first) => self.word(),
            _ => {
                // MySQL spells NULL as `\N` too.
                self.is_broken |= first == '\\' && !self.rest.starts_with("\\N");
                let symbol = self.take(1);
                self.statement.push_str(symbol);
            }
        }
    }

    /// Whether a backslash escapes in an ordinary string.
    fn escapes(&self, quote: char) -> bool {
        match self.backslash {
            Backslash::AsUsual => self.dialect == Dialect::MySql,
            Backslash::Reversed => self.dialect != Dialect::MySql,
            Backslash::NotInDoubleQuotes => quote != '"',
        }
    }

    fn end_statement(&mut self) {
        let (statement, doubt) = (std::mem::take(&mut self.statement), self.doubt.take());
        // Most honest text with a backslash is broken under the unusual settings, and so no danger there.
        if std::mem::take(&mut self.is_broken) && self.backslash != Backslash::AsUsual {
            return;
        }
        self.script.doubt = self.script.doubt.or(doubt);
        if !statement.trim().is_empty() {
            self.script.statements.push(statement);
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at_checked(length)
            .unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(
            self.rest
                .find(|character| !wanted(character))
                .unwrap_or(self.rest.len()),
        )
    }

    fn doubt(&mut self, why: &'static str) {
        self.doubt.get_or_insert(why);
    }

    fn word(&mut self) {
        let word = self.take_while(is_word_part);
        let before_quote = self.rest.starts_with('\'');
        if word.contains(|character: char| !character.is_ascii() && !character.is_alphanumeric()) {
            self.doubt("a name holds a symbol or an unusual space");
        }
        if word.starts_with(|first: char| first.is_ascii_digit())
            && (before_quote || word.contains('$'))
        {
            self.doubt("a number runs into a string");
        }
        if self.runs_on_from_a_fraction(word) {
            self.doubt("a number runs into a word");
        }
        if self.dialect == Dialect::PostgreSql
            && word.eq_ignore_ascii_case("u")
            && self.rest.starts_with("&\"")
        {
            self.doubt("a name is spelled with escapes");
        }
        match word {
            "e" | "E" if before_quote && self.dialect == Dialect::PostgreSql => {
                self.string('\'', true)
            }
            "b" | "B" | "x" | "X" if before_quote && self.dialect != Dialect::Sqlite => {
                self.string('\'', false)
            }
            "n" | "N" if before_quote && self.dialect != Dialect::Sqlite => {
                self.string('\'', self.escapes('\''))
            }
            _ => self.statement.push_str(word),
        }
    }

    /// MySQL reads `1.0from` as a number and a keyword, and the parser as one name.
    fn runs_on_from_a_fraction(&self, word: &str) -> bool {
        let Some(before) = self
            .statement
            .strip_suffix('.')
            .filter(|_| self.dialect == Dialect::MySql)
        else {
            return false;
        };
        let is_digit = |character: char| character.is_ascii_digit();
        let whole = before
            .rsplit(|character| !is_word_part(character))
            .next()
            .unwrap_or_default();
        let exponent = word
            .trim_start_matches(is_digit)
            .trim_start_matches(['e', 'E']);
        (word.starts_with(is_digit) || whole.starts_with(is_digit))
            && !exponent.chars().all(is_digit)
    }

    fn string(&mut self, quote: char, escapes: bool) {
        let mut contents = self.quoted(quote, escapes);
        while self.dialect == Dialect::PostgreSql && self.continues_string() {
            self.quoted(quote, escapes);
            contents = "?";
        }
        self.push_string(contents);
    }

    /// Keeps a short plain string, since SQLite takes one for a table's name.
    fn push_string(&mut self, contents: &str) {
        let is_plain = contents.len() <= 256 && !contents.contains(['\'', '"', '\\', ';']);
        let is_blob = self.statement.ends_with(['x', 'X']) && self.dialect == Dialect::Sqlite;
        self.statement.extend([
            if is_blob { "'" } else { " '" },
            if is_plain { contents } else { "?" },
            "' ",
        ]);
    }

    /// In PostgreSQL a string goes on, under the same rules, after white space that holds a line break.
    fn continues_string(&mut self) -> bool {
        let (mut after, mut has_break) = (self.rest, false);
        loop {
            let trimmed = after.trim_start_matches([' ', '\t', '\u{b}', '\u{c}']);
            if let Some(next) = trimmed.strip_prefix(['\n', '\r']) {
                (after, has_break) = (next, true);
            } else if trimmed.starts_with("--") {
                after = trimmed.trim_start_matches(|character| !matches!(character, '\n' | '\r'));
            } else if has_break && trimmed.starts_with('\'') {
                self.rest = trimmed;
                return true;
            } else {
                return false;
            }
        }
    }

    fn name(&mut self, close: char) {
        let name = self.quoted(close, false);
        let quote = if self.dialect == Dialect::MySql {
            '`'
        } else {
            '"'
        };
        let name = name.replace(&format!("{close}{close}"), &close.to_string());
        self.statement.push_str(&format!(
            " {quote}{}{quote} ",
            name.replace(quote, &format!("{quote}{quote}"))
        ));
    }

    /// Takes an opening quote, the contents and the closing quote. A doubled quote stands for itself.
    fn quoted(&mut self, close: char, escapes: bool) -> &'a str {
        self.take(1);
        let mut characters = self.rest.char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            if character == '\\' && escapes {
                characters.next();
            } else if character == close
                && (close == ']' || characters.next_if(|next| next.1 == close).is_none())
            {
                let contents = self.take(at);
                self.take(1);
                return contents;
            }
        }
        self.doubt("a quote is never closed");
        self.is_broken = true;
        self.take(self.rest.len())
    }

    fn dollar(&mut self) {
        let after = self.rest.get(1..).unwrap_or_default();
        let tag = after
            .split(|character| character == '$' || !is_word_part(character))
            .next()
            .unwrap_or_default();
        let is_tag = !tag.starts_with(|first: char| first.is_ascii_digit());
        let Some(opening) = self
            .rest
            .get(..tag.len() + 2)
            .filter(|opening| is_tag && opening.ends_with('$'))
        else {
            self.take(1);
            return self.statement.push('$');
        };
        self.take(opening.len());
        let length = self.rest.find(opening).unwrap_or_else(|| {
            self.doubt("a quote is never closed");
            self.rest.len()
        });
        let contents = self.take(length);
        self.take(opening.len());
        self.push_string(contents);
    }

    /// SQLite lets a parameter's name end in brackets that hold anything, quotes included.
    fn parameter(&mut self) {
        self.take(1);
        self.take_while(|character| is_word_part(character) || character == ':');
        if self.rest.starts_with('(') {
            self.doubt("a parameter's name holds brackets");
        }
        self.statement.push_str(" ? ");
    }

    fn starts_line_comment(&self) -> bool {
        let ends_word = |after: &str| {
            after
                .bytes()
                .next()
                .is_none_or(|byte| byte <= b' ' || byte == 0x7f)
        };
        self.rest
            .strip_prefix("--")
            .is_some_and(|after| self.dialect != Dialect::MySql || ends_word(after))
    }

    fn line_comment(&mut self) {
        let ends_at_return = self.dialect == Dialect::PostgreSql;
        self.take_while(|character| character != '\n' && !(character == '\r' && ends_at_return));
        self.statement.push(' ');
    }

    fn block_comment(&mut self) {
        self.take(2);
        self.statement.push(' ');
        if self.dialect == Dialect::MySql
            && ["!", "M!", "+"]
                .iter()
                .any(|mark| self.rest.starts_with(mark))
        {
            self.take_while(|character| matches!(character, 'M' | '!' | '+' | '0'..='9'));
            // It may also skip it, so nothing inside can show that the statement is broken.
            self.script
                .doubt
                .get_or_insert("MySQL acts on what is in a `/*!` or `/*+` comment");
            return;
        }
        let mut depth = 1;
        while depth > 0 {
            self.take_while(|character| character != '*' && character != '/');
            match self.rest.as_bytes() {
                [] if self.dialect == Dialect::Sqlite => return,
                [] => return self.doubt("a comment is never closed"),
                [b'*', b'/', ..] => depth -= 1,
                [b'/', b'*', ..] if self.dialect == Dialect::PostgreSql => depth += 1,
                _ => {
                    self.take(1);
                    continue;
                }
            }
            self.take(2);
        }
    }
}

fn is_word_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

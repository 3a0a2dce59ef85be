//! Strings and quoted names, which are rewritten so that the parser cannot mistake their ends.

use super::{Ambiguity, Dialect, Escaping, Splitter, is_digit, is_word_part};

/// What the parser is given in place of a string's contents, unless they are short and plain.
const PLACEHOLDER: &str = "?";
const MAX_KEPT_BYTES: usize = 256;

/// What a backslash means between one pair of quotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backslash {
    Escapes,
    IsLiteral,
}

impl<'a> Splitter<'a> {
    /// What a backslash means in a string that has no prefix.
    pub(super) fn backslash_in(&self, quote: char) -> Backslash {
        let escapes = match self.escaping {
            Escaping::Default => self.dialect == Dialect::MySql,
            Escaping::Reversed => self.dialect != Dialect::MySql,
            Escaping::NotInDoubleQuotes => quote != '"',
        };

        if escapes {
            Backslash::Escapes
        } else {
            Backslash::IsLiteral
        }
    }

    /// If the word just taken is the prefix of a string, what a backslash means in that string.
    pub(super) fn backslash_after_prefix(&self, word: &str) -> Option<Backslash> {
        if !self.rest.starts_with('\'') || self.dialect == Dialect::Sqlite {
            return None;
        }

        match word {
            "e" | "E" if self.dialect == Dialect::PostgreSql => Some(Backslash::Escapes),
            "b" | "B" | "x" | "X" => Some(Backslash::IsLiteral),
            "n" | "N" => Some(self.backslash_in('\'')),
            _ => None,
        }
    }

    pub(super) fn read_string(&mut self, quote: char, backslash: Backslash) {
        let mut contents = self.take_quoted(quote, backslash);

        while self.dialect == Dialect::PostgreSql
            && let Some(continuation) = continuation_of_string(self.rest)
        {
            self.rest = continuation;
            self.take_quoted(quote, backslash);
            contents = PLACEHOLDER;
        }

        self.emit_string(contents);
    }

    /// Reads a name that ends at `close`, and writes it in the dialect's usual quotes.
    pub(super) fn read_quoted_name(&mut self, close: char) {
        let written = self.take_quoted(close, Backslash::IsLiteral);
        let name = written.replace(&format!("{close}{close}"), &close.to_string());

        let quote = match self.dialect {
            Dialect::MySql => '`',
            Dialect::PostgreSql | Dialect::Sqlite => '"',
        };
        let escaped = name.replace(quote, &format!("{quote}{quote}"));

        self.emit(&format!(" {quote}{escaped}{quote} "));
    }

    /// Reads PostgreSQL's `$tag$…$tag$`, or else just the `$` of a parameter such as `$1`.
    pub(super) fn read_dollar(&mut self) {
        let Some(delimiter) = dollar_delimiter(self.rest) else {
            self.take(1);
            return self.emit("$");
        };
        self.take(delimiter.len());

        let end = self.rest.find(delimiter);
        if end.is_none() {
            self.note(Ambiguity::UnclosedQuote);
        }

        let contents = self.take(end.unwrap_or(self.rest.len()));
        self.take(delimiter.len());
        self.emit_string(contents);
    }

    /// Consumes an opening quote, the contents and the closing quote, and returns the contents.
    fn take_quoted(&mut self, close: char, backslash: Backslash) -> &'a str {
        self.take(1);

        let Some(end) = closing_quote(self.rest, close, backslash) else {
            self.note(Ambiguity::UnclosedQuote);
            self.statement.has_syntax_error = true;
            return self.take(self.rest.len());
        };

        let contents = self.take(end);
        self.take(1);
        contents
    }

    /// Short, plain contents are kept, because SQLite accepts a string as a table's name.
    fn emit_string(&mut self, contents: &str) {
        let is_plain =
            contents.len() <= MAX_KEPT_BYTES && !contents.contains(['\'', '"', '\\', ';']);

        // A space keeps the string from joining the word before it, but `x'ff'` is one token.
        let is_blob = self.dialect == Dialect::Sqlite && self.statement.text.ends_with(['x', 'X']);
        if !is_blob {
            self.emit(" ");
        }

        self.emit("'");
        self.emit(if is_plain { contents } else { PLACEHOLDER });
        self.emit("' ");
    }
}

/// Where the quote that ends `text`'s contents is.
fn closing_quote(text: &str, close: char, backslash: Backslash) -> Option<usize> {
    let mut characters = text.char_indices().peekable();

    while let Some((position, character)) = characters.next() {
        if character == '\\' && backslash == Backslash::Escapes {
            characters.next();
            continue;
        }

        if character != close {
            continue;
        }

        // A doubled quote stands for itself. SQLite's square brackets have no such escape.
        let is_doubled = close != ']' && characters.next_if(|&(_, next)| next == close).is_some();
        if !is_doubled {
            return Some(position);
        }
    }

    None
}

/// In PostgreSQL, a string goes on in a second pair of quotes if only white space and comments
/// with a line break lie between. Returns the text from that second opening quote.
fn continuation_of_string(after_string: &str) -> Option<&str> {
    let mut rest = after_string;
    let mut has_line_break = false;

    loop {
        rest = rest.trim_start_matches([' ', '\t', '\u{b}', '\u{c}']);

        if let Some(next_line) = rest.strip_prefix(['\n', '\r']) {
            rest = next_line;
            has_line_break = true;
        } else if rest.starts_with("--") {
            rest = rest.trim_start_matches(|character| !matches!(character, '\n' | '\r'));
        } else if has_line_break && rest.starts_with('\'') {
            return Some(rest);
        } else {
            return None;
        }
    }
}

/// The `$$` or `$tag$` that the text starts with.
fn dollar_delimiter(text: &str) -> Option<&str> {
    let after_dollar = text.strip_prefix('$')?;

    if after_dollar.starts_with(is_digit) {
        return None;
    }

    let tag_length = after_dollar.find(|character| character == '$' || !is_word_part(character))?;

    if !after_dollar[tag_length..].starts_with('$') {
        return None;
    }

    text.get(..tag_length + 2)
}

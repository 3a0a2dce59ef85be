//! The body of a here-document, which starts on the line after its `<<`.

use super::lexer::{End, Lexer, Redirect};
use super::word::Word;
use crate::kinds::shell::Unanalysable;

impl Lexer<'_> {
    /// Reads the body that belongs to a `<<`, whose target is still the delimiter.
    pub fn here_document(&mut self, redirect: &Redirect, end: End) -> Word {
        let body = self.lines_until_delimiter(redirect, end);

        if has_quoted_delimiter(redirect) {
            Word::literal(&body)
        } else {
            self.within(&body, |inner| inner.here_document_body())
        }
    }

    fn lines_until_delimiter(&mut self, redirect: &Redirect, end: End) -> String {
        let delimiter = self.delimiter(redirect);
        let has_continuations = !has_quoted_delimiter(redirect);

        let mut body = String::new();
        // The earlier lines that backslashes have joined to the next one.
        let mut continued: Option<String> = None;

        while !self.rest.is_empty() {
            let (mut line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;

            if redirect.operator == "<<-" {
                line = line.trim_start_matches('\t');
            }
            if continued.is_none() && line == delimiter {
                return body;
            }

            // Inside a substitution, bash also ends the body at `DELIMITER)`.
            if end == End::Parenthesis && line.starts_with(&delimiter) && line.contains(')') {
                self.report(Unanalysable::AmbiguousEndOfHereDocument);
            }

            body.push_str(line);
            body.push('\n');

            if has_continuations && let Some(start) = without_continuation(line) {
                continued.get_or_insert_default().push_str(start);
            } else if let Some(start) = continued.take() {
                // Some shells look for the delimiter before they join lines, and some after.
                let joined = start + line;
                if line == delimiter || joined.trim() == delimiter {
                    self.report(Unanalysable::AmbiguousEndOfHereDocument);
                }
            }
        }

        self.report(Unanalysable::UnclosedSubstitution);
        body
    }

    fn delimiter(&mut self, redirect: &Redirect) -> String {
        let delimiter = redirect.target.fixed_text().unwrap_or_default();

        if delimiter.is_empty() || redirect.target.source.contains(['$', '`', '\n']) {
            self.report(Unanalysable::UnusualDelimiter);
        }

        delimiter
    }
}

/// With any quoting in its delimiter, a here-document is plain text.
fn has_quoted_delimiter(redirect: &Redirect) -> bool {
    redirect.target.source.contains(['\'', '"', '\\'])
}

/// The line without its last backslash, if that backslash joins it to the next line.
fn without_continuation(line: &str) -> Option<&str> {
    let backslashes = line.len() - line.trim_end_matches('\\').len();

    if backslashes % 2 == 1 {
        line.strip_suffix('\\')
    } else {
        None
    }
}

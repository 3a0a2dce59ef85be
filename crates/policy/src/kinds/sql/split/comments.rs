//! Comments, each of which becomes one space.

use super::{Ambiguity, Dialect, Splitter};

/// What follows `/*` in a comment that MySQL or MariaDB runs as SQL, or reads as hints.
const EXECUTABLE_MARKS: [&str; 3] = ["!", "M!", "+"];

impl Splitter<'_> {
    pub(super) fn is_at_line_comment(&self) -> bool {
        let Some(after_dashes) = self.rest.strip_prefix("--") else {
            return false;
        };

        if self.dialect != Dialect::MySql {
            return true;
        }

        // MySQL needs a space or a control character next, so that `1--1` is a subtraction.
        match after_dashes.chars().next() {
            Some(next) => next == ' ' || next.is_ascii_control(),
            None => true,
        }
    }

    pub(super) fn skip_line_comment(&mut self) {
        let line_ends: &[char] = match self.dialect {
            Dialect::PostgreSql => &['\n', '\r'],
            Dialect::MySql | Dialect::Sqlite => &['\n'],
        };

        self.take_while(|character| !line_ends.contains(&character));
        self.emit(" ");
    }

    pub(super) fn skip_block_comment(&mut self) {
        self.take("/*".len());
        self.emit(" ");

        let has_mark = EXECUTABLE_MARKS
            .iter()
            .any(|mark| self.rest.starts_with(mark));

        if has_mark && self.dialect == Dialect::MySql {
            return self.enter_executable_comment();
        }

        // Only PostgreSQL's comments nest.
        let mut depth = 1;

        while depth > 0 && !self.rest.is_empty() {
            self.take_while(|character| character != '*' && character != '/');

            if self.rest.starts_with("*/") {
                depth -= 1;
                self.take(2);
            } else if self.rest.starts_with("/*") && self.dialect == Dialect::PostgreSql {
                depth += 1;
                self.take(2);
            } else {
                self.take(1);
            }
        }

        // SQLite lets the end of the text close a comment.
        if depth > 0 && self.dialect != Dialect::Sqlite {
            self.note(Ambiguity::UnclosedComment);
        }
    }

    /// Skips the mark and its version number, so that the contents are read as SQL.
    fn enter_executable_comment(&mut self) {
        self.take_while(|character| matches!(character, 'M' | '!' | '+' | '0'..='9'));

        // A server of another version skips the contents, so a syntax error inside them does not
        // make the statement harmless. That is why this is noted on the script, which outlives a
        // statement that is discarded.
        self.script
            .ambiguity
            .get_or_insert(Ambiguity::ExecutableComment);
    }
}

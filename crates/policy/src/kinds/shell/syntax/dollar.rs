//! Reads what follows a `$`: a variable, a substitution, arithmetic or a `$'…'` string.

use super::lexer::{End, Lexer};
use super::quoting::Quoting;
use super::word::{Piece, Word, is_name_character};
use crate::kinds::shell::Unanalysable;

/// The operators of `${name…}` that neither assign a variable nor evaluate one.
const PLAIN_OPERATORS: [&str; 9] = [":-", ":+", "-", "+", "#", "%", "/", "^", ","];

/// What may follow the name in a plain `${name…}`, besides the characters of a name.
const PLAIN_PUNCTUATION: &str = ":-+#%/^,.*?@";

const MAX_ARITHMETIC_NESTING: usize = 64;

impl Lexer<'_> {
    /// Reads the expansion that a `$` starts, and appends it to the word.
    pub fn dollar(&mut self, word: &mut Word, quoting: Quoting) {
        let is_quoted = quoting.is_quoted();

        let piece = match (self.peek(), quoting) {
            (Some('('), _) => self.parenthesised(quoting),
            (Some('{'), _) => self.braced(quoting),
            (Some('\''), Quoting::None) => self.ansi_string(),
            (Some('"'), Quoting::None) => {
                self.report(Unanalysable::LocaleString);
                return;
            }
            (Some('?' | '#' | '$' | '!'), _) => {
                self.take();
                Piece::Number
            }
            (Some(digit @ '1'..='9'), _) => {
                self.take();
                let name = digit.to_string();
                Piece::Variable { name, is_quoted }
            }
            (Some('@' | '*' | '-' | '0'), _) => {
                self.take();
                Piece::Unknown
            }
            (Some('a'..='z' | 'A'..='Z' | '_'), _) => {
                let name = self.take_while(is_name_character);
                Piece::Variable { name, is_quoted }
            }
            // `$[` is old arithmetic in bash, and the others are expansion flags in zsh.
            (Some('[' | '=' | '~' | '^' | '+'), _) => {
                self.report(Unanalysable::AmbiguousDollar);
                Piece::Unknown
            }
            _ => {
                word.push_quoted('$');
                return;
            }
        };

        word.pieces.push(piece);
    }

    /// Takes the `(…)` of a command substitution, or the `((…))` of arithmetic.
    fn parenthesised(&mut self, quoting: Quoting) -> Piece {
        if let Some(rest) = past_constant_arithmetic(self.rest) {
            self.rest = rest;
            return Piece::Number;
        }

        // Other arithmetic is read as a substitution, so that the commands in it are still found.
        if self.is_at("((") {
            self.report(Unanalysable::Arithmetic);
        }

        self.take();
        Piece::CommandSubstitution {
            script: self.script(End::Parenthesis),
            is_quoted: quoting.is_quoted(),
        }
    }

    /// Takes `{name}`, or a plain form such as `{name:-text}`.
    ///
    /// Other forms can assign variables or evaluate them as code. Their insides are left to be
    /// read as part of the word, so that the commands in them are still found.
    fn braced(&mut self, quoting: Quoting) -> Piece {
        self.take();
        let start = self.rest;

        if let Some(rest) = past_pipe_status(self.rest) {
            self.rest = rest;
            return Piece::Number;
        }

        let is_length = self.eat("#");
        let name = self.take_while(is_name_character);
        let operation =
            self.take_while(|next| is_name_character(next) || PLAIN_PUNCTUATION.contains(next));

        let is_plain = operation.is_empty()
            || PLAIN_OPERATORS
                .iter()
                .any(|operator| operation.starts_with(operator));
        if name.is_empty() || !is_plain || !self.eat("}") {
            self.rest = start;
            self.report(Unanalysable::ComplexParameterExpansion);
            return Piece::Unknown;
        }

        if !is_length && operation.starts_with(['#', '%']) {
            return Piece::Trimmed {
                name,
                operation,
                is_quoted: quoting.is_quoted(),
            };
        }
        if is_length || !operation.is_empty() {
            return Piece::Unknown;
        }

        Piece::Variable {
            name,
            is_quoted: quoting.is_quoted(),
        }
    }

    /// Takes the `'…'` of `$'…'`.
    fn ansi_string(&mut self) -> Piece {
        self.take();

        let mut text = String::new();
        let mut is_known = true;
        loop {
            match self.take() {
                Some('\'') => break,
                Some('\\') => match self.ansi_escape() {
                    Some(character) => text.push(character),
                    None => is_known = false,
                },
                Some(other) => text.push(other),
                None => {
                    self.report(Unanalysable::UnclosedQuote);
                    return Piece::Unknown;
                }
            }
        }

        if is_known {
            Piece::Quoted(text)
        } else {
            Piece::Unknown
        }
    }

    /// Takes what follows a backslash in `$'…'`. Returns `None` if its value is not certain.
    fn ansi_escape(&mut self) -> Option<char> {
        if self.rest.starts_with(|next: char| next.is_digit(8)) {
            return self.character_code(8, 3);
        }

        match self.take()? {
            'x' => self.character_code(16, 2),
            'u' => self.character_code(16, 4),
            'U' => self.character_code(16, 8),
            'a' => Some('\x07'),
            'b' => Some('\x08'),
            'e' => Some('\x1b'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            '\\' => Some('\\'),
            '"' => Some('"'),
            '\'' => {
                self.report(Unanalysable::EscapedQuoteInAnsiString);
                Some('\'')
            }
            _ => None,
        }
    }

    /// Takes the digits of a character's code.
    fn character_code(&mut self, radix: u32, max_digits: usize) -> Option<char> {
        let candidates = self.rest.chars().take(max_digits);
        let length = candidates.take_while(|digit| digit.is_digit(radix)).count();

        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;

        // A NUL cuts the string short, and the bytes of other characters depend on the locale.
        let code = u8::from_str_radix(digits, radix).ok()?;
        if code == 0 || !code.is_ascii() {
            return None;
        }

        Some(char::from(code))
    }
}

/// The text after `PIPESTATUS[0]}`, which is the exit status of one command of a pipeline.
fn past_pipe_status(text: &str) -> Option<&str> {
    let from_index = text.strip_prefix("PIPESTATUS[")?;
    let after_index = from_index.strip_prefix(|index: char| index.is_ascii_digit())?;

    after_index.strip_prefix("]}")
}

/// The text after `((1 + 2))`, if it starts with arithmetic on numbers alone.
fn past_constant_arithmetic(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("((")?;
    let mut open_parentheses = 0usize;

    for (offset, character) in inside.char_indices() {
        match character {
            '(' => open_parentheses += 1,
            ')' => match open_parentheses.checked_sub(1) {
                Some(fewer) => open_parentheses = fewer,
                None => return inside[offset..].strip_prefix("))"),
            },
            '0'..='9' | ' ' | '+' | '-' | '*' | '/' | '%' => {}
            _ => return None,
        }

        if open_parentheses >= MAX_ARITHMETIC_NESTING {
            return None;
        }
    }

    None
}

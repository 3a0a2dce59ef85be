//! Reads one word, with its quotes, backslashes and backquotes.

use super::lexer::{End, Lexer, Token};
use super::word::{Piece, Word};
use crate::kinds::shell::Unanalysable;

/// The characters that end a word unless they are quoted.
const METACHARACTERS: &str = " \t\n;&|()<>";

/// What surrounds the text that is being read.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    None,
    DoubleQuotes,
    HereDocument,
}

impl Quoting {
    /// Whether the result of an expansion stays one word here.
    pub fn is_quoted(self) -> bool {
        self != Self::None
    }

    /// Whether a backslash before this character is removed.
    fn escapes(self, character: char) -> bool {
        match self {
            Self::None => true,
            Self::DoubleQuotes => matches!(character, '$' | '`' | '\\' | '"'),
            Self::HereDocument => matches!(character, '$' | '`' | '\\'),
        }
    }
}

impl Lexer<'_> {
    /// Reads a word. It is empty if an operator or the end of the text comes next.
    pub fn word(&mut self) -> Word {
        let start = self.rest;
        let mut word = Word::default();

        while let Some(next) = self.peek() {
            if self.eat("<(") || self.eat(">(") {
                let script = self.script(End::Parenthesis);
                word.pieces.push(Piece::ProcessSubstitution(script));
            } else if METACHARACTERS.contains(next) {
                break;
            } else {
                self.piece(&mut word, Quoting::None);
            }
        }

        let length = start.len() - self.rest.len();
        word.source = start[..length].to_owned();
        word
    }

    /// Reads all the remaining text as the body of a here-document with an unquoted delimiter.
    pub fn here_document_body(&mut self) -> Word {
        let mut word = Word::literal("");

        while self.peek().is_some() {
            self.piece(&mut word, Quoting::HereDocument);
        }

        word
    }

    /// Reads one character, or the whole quotation or expansion that it starts.
    fn piece(&mut self, word: &mut Word, quoting: Quoting) {
        let Some(character) = self.take() else {
            return;
        };

        match (character, quoting) {
            ('\\', _) => word.push_quoted(self.after_backslash(quoting)),
            ('$', _) => self.dollar(word, quoting),
            ('`', _) => word.pieces.push(Piece::CommandSubstitution {
                script: self.backquoted(quoting),
                is_quoted: quoting.is_quoted(),
            }),
            ('\'', Quoting::None) => word.pieces.push(Piece::Quoted(self.single_quoted())),
            ('"', Quoting::None) => self.double_quoted(word),
            (_, Quoting::None) => word.push_bare(character),
            _ => word.push_quoted(character),
        }
    }

    /// The character that a backslash stands for: the next one, or the backslash itself.
    fn after_backslash(&mut self, quoting: Quoting) -> char {
        if let Some(next) = self.rest.chars().next()
            && quoting.escapes(next)
        {
            self.take();
            return next;
        }

        '\\'
    }

    fn single_quoted(&mut self) -> String {
        let Some((text, rest)) = self.rest.split_once('\'') else {
            self.report(Unanalysable::UnclosedQuote);
            return std::mem::take(&mut self.rest).to_owned();
        };

        self.rest = rest;
        text.to_owned()
    }

    fn double_quoted(&mut self, word: &mut Word) {
        // Even empty quotes make an argument.
        word.pieces.push(Piece::Quoted(String::new()));

        while !self.eat("\"") {
            if self.peek().is_none() {
                self.report(Unanalysable::UnclosedQuote);
                return;
            }
            self.piece(word, Quoting::DoubleQuotes);
        }
    }

    /// Reads up to the closing backquote, removes one level of backslashes, and reads the result
    /// as a script.
    fn backquoted(&mut self, quoting: Quoting) -> Vec<Token> {
        let mut inside = String::new();

        while !self.eat("`") {
            let Some(character) = self.peek() else {
                self.report(Unanalysable::UnclosedQuote);
                break;
            };
            self.take();

            if character != '\\' {
                inside.push(character);
            } else if quoting.is_quoted() && self.rest.starts_with('"') {
                self.report(Unanalysable::EscapedQuoteInBackquotes);
            } else {
                // Backslashes escape the same characters here as in a here-document.
                inside.push(self.after_backslash(Quoting::HereDocument));
            }
        }

        self.within(&inside, |inner| inner.script(End::OfText))
    }
}

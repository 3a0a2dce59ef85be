//! Hands tokens to the shell grammar of `brush_parser`.
//!
//! The grammar never sees the text of a word. It is given a placeholder that holds the word's
//! position, so the word comes back out of the tree unchanged.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, SourceSpan, Token as Symbol};

use super::lexer::Token;
use crate::kinds::shell::MAX_NESTING;

/// The grammar reads the last branch of a `case` twice, so each nested one doubles its work.
const MAX_CASES: usize = 5;

/// The keywords after which a command starts.
pub const KEYWORDS_BEFORE_COMMAND: [&str; 9] = [
    "!", "{", "do", "elif", "else", "if", "then", "until", "while",
];

/// Stands in [`KeywordFinder`] for a token that is neither an operator nor a keyword.
const ORDINARY: &str = "word";

/// The tree of a script. `None` if the script is incomplete, or nests too deeply.
pub fn parse(script: &[Token]) -> Option<Program> {
    let mut symbols = Vec::with_capacity(script.len());
    let mut keywords = KeywordFinder::default();

    for (position, token) in script.iter().enumerate() {
        let follows_parenthesis = keywords.last == "(";
        let keyword = keywords.read(token);
        if keywords.is_too_deep() {
            return None;
        }

        match token {
            Token::Word(_) => match keyword {
                Some(keyword) => symbols.push(word(keyword)),
                None => symbols.push(placeholder(position)),
            },
            Token::Redirect(_) => symbols.extend([operator(">"), placeholder(position)]),
            Token::Operator("|&") => symbols.push(operator("|")),
            Token::Operator(text) => {
                // The grammar would take two parentheses in a row for arithmetic.
                if *text == "(" && follows_parenthesis {
                    symbols.push(operator("\n"));
                }
                symbols.push(operator(text));
            }
        }
    }

    brush_parser::parse_tokens(&symbols, &ParserOptions::default()).ok()
}

/// The token that a placeholder in the tree stands for.
pub fn token<'a>(script: &'a [Token], placeholder: &str) -> Option<&'a Token> {
    let digits = placeholder.strip_prefix('w')?;
    let position: usize = digits.parse().ok()?;

    script.get(position)
}

fn placeholder(position: usize) -> Symbol {
    word(&format!("w{position}"))
}

fn word(text: &str) -> Symbol {
    Symbol::Word(text.to_owned(), SourceSpan::default())
}

fn operator(text: &str) -> Symbol {
    Symbol::Operator(text.to_owned(), SourceSpan::default())
}

/// Tells keywords from words that only look like them, and counts how deeply they nest.
#[derive(Default)]
struct KeywordFinder<'a> {
    /// The text of the latest token, or [`ORDINARY`].
    last: &'a str,
    before_last: &'a str,
    /// What will close each construct that is open, the innermost last.
    closers: Vec<&'static str>,
    case_count: usize,
}

impl<'a> KeywordFinder<'a> {
    /// Returns the token's text if it is an operator or a keyword.
    fn read(&mut self, token: &'a Token) -> Option<&'a str> {
        let text = match token {
            Token::Operator(text) => Some(*text),
            Token::Word(word) => word.bare_text().filter(|text| self.is_keyword(text)),
            Token::Redirect(_) => None,
        };

        match text {
            Some("(") => self.closers.push(")"),
            Some("{") => self.closers.push("}"),
            Some("if") => self.closers.push("fi"),
            Some("for" | "until" | "while") => self.closers.push("done"),
            Some("case") => self.case_count += 1,
            _ => {
                if self.closers.last().copied() == text {
                    self.closers.pop();
                }
            }
        }

        self.before_last = self.last;
        self.last = text.unwrap_or(ORDINARY);
        text
    }

    fn is_too_deep(&self) -> bool {
        self.closers.len() > MAX_NESTING || self.case_count > MAX_CASES
    }

    fn is_keyword(&self, text: &str) -> bool {
        // This is the third word of `for name in`, `for name do` or `case word in`.
        if self.last == ORDINARY && matches!(self.before_last, "for" | "case") {
            return matches!(text, "in" | "do");
        }

        // Otherwise a keyword stands only where a command could start.
        if matches!(self.last, ORDINARY | "for" | "case" | "in") {
            return false;
        }
        if KEYWORDS_BEFORE_COMMAND.contains(&text) || matches!(text, "case" | "for") {
            return true;
        }

        // After `|` or `(`, a closing keyword is a pattern of a `case`.
        matches!(text, "}" | "done" | "esac" | "fi") && !matches!(self.last, "|" | "(")
    }
}

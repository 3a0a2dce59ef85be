//! Hands tokens to the shell grammar. Each word goes in as its position, and so comes back out unchanged.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, SourceSpan, Token as Symbol};

use super::MAX_NESTING;
use super::lex::Token;

/// The grammar reads the last branch of a `case` twice, so each nested one doubles its work.
const MAX_CASES: usize = 5;

/// Those after which a command starts.
pub const KEYWORDS: [&str; 9] = [
    "!", "{", "do", "elif", "else", "if", "then", "until", "while",
];

/// `None` if it is not a whole script, or nests too deeply.
pub fn parse(script: &[Token]) -> Option<Program> {
    let operator = |text: &str| Symbol::Operator(text.to_owned(), SourceSpan::default());
    let word = |text: String| Symbol::Word(text, SourceSpan::default());
    let mut symbols = Vec::with_capacity(script.len());
    let mut reader = Keywords::default();
    for (position, token) in script.iter().enumerate() {
        let follows_parenthesis = reader.recent[0] == "(";
        match (token, reader.read(token)?) {
            (Token::Word(_), Some(keyword)) => symbols.push(word(keyword.to_owned())),
            (Token::Word(_), None) => symbols.push(word(format!("w{position}"))),
            (Token::Redirect(_), _) => {
                symbols.extend([operator(">"), word(format!("w{position}"))])
            }
            // Side by side, the grammar would take them for arithmetic.
            (Token::Operator("("), _) if follows_parenthesis => {
                symbols.extend([operator("\n"), operator("(")])
            }
            (Token::Operator("|&"), _) => symbols.push(operator("|")),
            (Token::Operator(text), _) => symbols.push(operator(text)),
        }
    }
    brush_parser::parse_tokens(&symbols, &ParserOptions::default()).ok()
}

/// The token that a word in the tree stands for.
pub fn token<'a>(script: &'a [Token], word: &str) -> Option<&'a Token> {
    script.get(word.strip_prefix('w')?.parse::<usize>().ok()?)
}

/// Tells keywords from words that only look like them, and counts how deep they nest.
#[derive(Default)]
struct Keywords<'a> {
    /// The last two operators or keywords, latest first. Any other token is `ORDINARY`.
    recent: [&'a str; 2],
    closers: Vec<&'static str>,
    cases: usize,
}

const ORDINARY: &str = "word";

impl<'a> Keywords<'a> {
    /// The keyword that a token is, if any. The outer `None` is for too much nesting.
    fn read(&mut self, token: &'a Token) -> Option<Option<&'a str>> {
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
            Some("case") => self.cases += 1,
            _ => drop(self.closers.pop_if(|closer| Some(*closer) == text)),
        }
        self.recent = [text.unwrap_or(ORDINARY), self.recent[0]];
        (self.closers.len() <= MAX_NESTING && self.cases <= MAX_CASES).then_some(text)
    }

    fn is_keyword(&self, text: &str) -> bool {
        match self.recent {
            [ORDINARY, "for" | "case"] => matches!(text, "in" | "do"),
            [ORDINARY | "for" | "case" | "in", _] => false,
            _ if KEYWORDS.contains(&text) || matches!(text, "case" | "for") => true,
            [last, _] => !matches!(last, "|" | "(") && matches!(text, "}" | "done" | "esac" | "fi"),
        }
    }
}

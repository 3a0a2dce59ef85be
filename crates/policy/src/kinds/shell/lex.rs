//! Cuts a line into words, operators and redirections, by bash's rules.
//!
//! The parser's own tokenizer differs from bash in corners (comments and here-documents inside `$(…)`, `$$'…'`),
//! each of which could hide a command, and it nests without limit. So only its grammar is used.

use super::MAX_NESTING;
use super::word::Word;
use crate::kinds::add_doubt;

const MAX_TOKENS: usize = 50_000;

pub type Script = Vec<Token>;

pub enum Token {
    Operator(&'static str),
    Word(Word),
    Redirect(Redirect),
}

pub struct Redirect {
    pub descriptor: Option<String>,
    pub operator: &'static str,
    /// For a here-document, its body.
    pub target: Word,
}

/// The tokens, and what makes them uncertain.
pub fn script(text: &str) -> (Script, Vec<String>) {
    let mut lexer = Lexer {
        rest: text,
        depth: 0,
        tokens: 0,
        awaits_document: false,
        doubts: Vec::new(),
    };
    (lexer.script(End::OfText), lexer.doubts)
}

pub struct Lexer<'a> {
    pub rest: &'a str,
    depth: usize,
    tokens: usize,
    /// Whether an enclosing line has a here-document still to come.
    awaits_document: bool,
    doubts: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    OfText,
    Parenthesis,
}

/// Longest first.
const REDIRECTIONS: [&str; 12] = [
    "<<<", "<<-", "&>>", "<<", ">>", "<&", ">&", "<>", ">|", "&>", "<", ">",
];
const OPERATORS: [&str; 12] = [
    ";;&", "&&", "||", ";;", ";&", "|&", "&", "|", ";", "(", ")", "\n",
];

impl<'a> Lexer<'a> {
    pub fn doubt(&mut self, why: &str) {
        add_doubt(&mut self.doubts, why.to_owned());
    }

    /// The next character, after any line continuations.
    pub fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches("\\\n");
        self.rest.chars().next()
    }

    /// The next character, whatever it is.
    pub fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();
        first
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| {
            self.peek()
                .filter(|&next| wanted(next))
                .and_then(|_| self.take())
        })
        .collect()
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        let start = self.rest;
        let found = expected
            .chars()
            .all(|character| self.peek() == Some(character) && self.take().is_some());
        if !found {
            self.rest = start;
        }
        found
    }

    pub fn sees(&mut self, expected: &str) -> bool {
        let start = self.rest;
        let found = self.eat(expected);
        self.rest = start;
        found
    }

    /// Reads other text as if it stood here: the inside of backquotes, or a here-document.
    pub fn within<T>(&mut self, text: &str, read: impl FnOnce(&mut Lexer) -> T) -> T {
        let doubts = std::mem::take(&mut self.doubts);
        let mut inner = Lexer {
            rest: text,
            depth: self.depth,
            tokens: self.tokens,
            awaits_document: false,
            doubts,
        };
        let result = read(&mut inner);
        (self.tokens, self.doubts) = (inner.tokens, inner.doubts);
        result
    }

    pub fn script(&mut self, end: End) -> Script {
        if self.depth > MAX_NESTING {
            self.give_up("the line is nested too deeply to follow");
            return Script::new();
        }
        self.depth += 1;
        let awaited = self.awaits_document;
        let script = self.tokens_until(end);
        self.awaits_document = awaited;
        self.depth -= 1;
        script
    }

    fn give_up(&mut self, why: &str) {
        self.doubt(why);
        self.rest = "";
    }

    fn tokens_until(&mut self, end: End) -> Script {
        let (mut script, mut documents) = (Script::new(), Vec::new());
        let (mut open, outer_awaits) = (0usize, self.awaits_document);
        let closed = loop {
            self.awaits_document = outer_awaits || !documents.is_empty();
            let Some(token) = self.token() else {
                break end == End::OfText;
            };
            match &token {
                Token::Operator(")") if open == 0 && end == End::Parenthesis => break true,
                Token::Operator(")") => open = open.saturating_sub(1),
                Token::Operator("(") => open += 1,
                Token::Operator("\n") if outer_awaits => {
                    self.doubt("a substitution spans the start of a here-document")
                }
                Token::Redirect(Redirect {
                    operator: "<<" | "<<-",
                    ..
                }) => documents.push(script.len()),
                // A POSIX shell reads `a &> file b` as two commands.
                Token::Word(_) if follows_joint_redirection(&script) => {
                    self.doubt("shells differ on words after `&>`")
                }
                _ => {}
            }
            if matches!(token, Token::Operator("\n")) {
                for position in documents.drain(..) {
                    if let Some(Token::Redirect(redirect)) = script.get_mut(position) {
                        redirect.target = self.document(redirect, end);
                    }
                }
            }
            script.push(token);
        };
        if !closed || !documents.is_empty() {
            self.doubt("a substitution or here-document is never closed");
        }
        script
    }

    fn token(&mut self) -> Option<Token> {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS {
            self.give_up("the line is too long to follow");
        }
        self.skip_blanks();
        if self.peek()? == '#' {
            self.rest = self.rest.trim_start_matches(|character| character != '\n');
            self.peek()?;
        }
        if let Some(redirect) = self.redirect() {
            return Some(Token::Redirect(redirect));
        }
        if self.sees("((") {
            self.doubt("arithmetic can run commands held in variables");
        }
        if let Some(operator) = OPERATORS.into_iter().find(|operator| self.eat(operator)) {
            return Some(Token::Operator(operator));
        }
        let word = self.word();
        if word.source.starts_with('{') && matches!(self.peek(), Some('<' | '>')) {
            self.doubt("a redirection sets a variable");
        }
        Some(Token::Word(word))
    }

    fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(' ' | '\t')) {
            self.take();
        }
    }

    fn redirect(&mut self) -> Option<Redirect> {
        let start = self.rest;
        let digits = self.take_while(|character| character.is_ascii_digit());
        let is_word = self.sees("<(") || self.sees(">(") || (!digits.is_empty() && self.sees("&"));
        let Some(operator) = REDIRECTIONS
            .into_iter()
            .find(|operator| !is_word && self.eat(operator))
        else {
            self.rest = start;
            return None;
        };
        self.skip_blanks();
        // In `>&-x`, the `x` is the next word.
        let target = if operator.ends_with('&') && self.eat("-") {
            Word::literal("-")
        } else {
            self.word()
        };
        if digits.len() > 1 || target.source.is_empty() || target.source.starts_with('#') {
            self.doubt("a redirection is incomplete, or shells differ on it");
        }
        Some(Redirect {
            descriptor: (!digits.is_empty()).then_some(digits),
            operator,
            target,
        })
    }

    /// Reads the body that belongs to a `<<` whose target is still the delimiter.
    fn document(&mut self, redirect: &Redirect, end: End) -> Word {
        let source = &redirect.target.source;
        let is_quoted = source.contains(['\'', '"', '\\']);
        let delimiter = redirect.target.fixed_text().unwrap_or_default();
        if delimiter.is_empty() || source.contains(['$', '`', '\n']) {
            self.doubt("a here-document has an unusual delimiter");
        }
        let mut body = String::new();
        // Where the line began, if backslashes have joined it to earlier ones.
        let mut joined: Option<String> = None;
        while !self.rest.is_empty() {
            let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            let line = if redirect.operator == "<<-" {
                line.trim_start_matches('\t')
            } else {
                line
            };
            if joined.is_none() && line == delimiter {
                return if is_quoted {
                    Word::literal(&body)
                } else {
                    self.within(&body, |inner| inner.document_body())
                };
            }
            if end == End::Parenthesis && line.starts_with(&delimiter) && line.contains(')') {
                self.doubt("shells differ on where a here-document ends");
            }
            body.extend([line, "\n"]);
            let continues = !is_quoted && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
            if continues {
                joined
                    .get_or_insert_default()
                    .push_str(line.strip_suffix('\\').unwrap_or(line));
            } else if joined
                .take()
                .is_some_and(|start| line == delimiter || (start + line).trim() == delimiter)
            {
                self.doubt("shells differ on where a here-document ends");
            }
        }
        self.doubt("a substitution or here-document is never closed");
        if is_quoted {
            Word::literal(&body)
        } else {
            self.within(&body, |inner| inner.document_body())
        }
    }
}

fn follows_joint_redirection(script: &Script) -> bool {
    let mut redirects = script.iter().rev().map_while(|token| match token {
        Token::Redirect(redirect) => Some(redirect.operator),
        _ => None,
    });
    redirects.any(|operator| operator.starts_with('&'))
}

//! Cuts a line into words, operators and redirections, by bash's rules.

use super::word::Word;
use crate::kinds::add_doubt;
use crate::kinds::shell::{MAX_NESTING, Unanalysable};

const MAX_TOKENS: usize = 50_000;

/// Longest first, so that `<<` is not taken for two of `<`.
const REDIRECTIONS: [&str; 12] = [
    "<<<", "<<-", "&>>", "<<", ">>", "<&", ">&", "<>", ">|", "&>", "<", ">",
];

/// Longest first too.
const OPERATORS: [&str; 12] = [
    ";;&", "&&", "||", ";;", ";&", "|&", "&", "|", ";", "(", ")", "\n",
];

/// The smallest part of a line that the grammar sees.
pub enum Token {
    Operator(&'static str),
    Word(Word),
    Redirect(Redirect),
}

/// A redirection, such as `2> errors.txt`.
pub struct Redirect {
    /// The number before the operator.
    pub descriptor: Option<String>,
    pub operator: &'static str,
    /// The word after the operator. For a here-document, this is its body.
    pub target: Word,
}

impl Redirect {
    /// Whether its text follows on the next lines.
    pub fn is_here_document(&self) -> bool {
        matches!(self.operator, "<<" | "<<-")
    }
}

/// Returns the tokens of a line, and the reasons why a shell may cut it otherwise.
pub fn tokenize(text: &str) -> (Vec<Token>, Vec<Unanalysable>) {
    let mut lexer = Lexer {
        rest: text,
        depth: 0,
        token_count: 0,
        awaits_here_document: false,
        unanalysable: Vec::new(),
    };

    let tokens = lexer.script(End::OfText);
    (tokens, lexer.unanalysable)
}

/// A position in the text. The other modules of `syntax` add the methods that read words.
pub struct Lexer<'a> {
    /// The text that has not been read yet.
    pub rest: &'a str,
    depth: usize,
    token_count: usize,
    /// Whether an enclosing line has a here-document whose body is still to come.
    awaits_here_document: bool,
    unanalysable: Vec<Unanalysable>,
}

/// What ends a script.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    OfText,
    /// The `)` of a substitution.
    Parenthesis,
}

impl Lexer<'_> {
    /// Notes that a part of the line cannot be analysed.
    pub fn report(&mut self, reason: Unanalysable) {
        add_doubt(&mut self.unanalysable, reason);
    }

    /// Skips any line continuations, and returns the next character without taking it.
    pub fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches("\\\n");
        self.rest.chars().next()
    }

    /// Takes the next character, even the backslash of a line continuation.
    pub fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();

        first
    }

    /// Takes characters for as long as they are wanted.
    pub fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> String {
        let mut taken = String::new();

        while let Some(next) = self.peek()
            && is_wanted(next)
        {
            self.take();
            taken.push(next);
        }

        taken
    }

    /// Takes `expected` if it comes next, and says whether it did.
    pub fn eat(&mut self, expected: &str) -> bool {
        let start = self.rest;

        for character in expected.chars() {
            if self.peek() != Some(character) {
                self.rest = start;
                return false;
            }
            self.take();
        }

        true
    }

    /// Whether `expected` comes next. Nothing is taken.
    pub fn is_at(&mut self, expected: &str) -> bool {
        let start = self.rest;
        let is_found = self.eat(expected);
        self.rest = start;

        is_found
    }

    /// Reads other text under the same limits: the inside of backquotes, or a here-document.
    pub fn within<T>(&mut self, text: &str, read: impl FnOnce(&mut Lexer) -> T) -> T {
        let mut inner = Lexer {
            rest: text,
            depth: self.depth,
            token_count: self.token_count,
            awaits_here_document: false,
            unanalysable: std::mem::take(&mut self.unanalysable),
        };

        let result = read(&mut inner);

        self.token_count = inner.token_count;
        self.unanalysable = inner.unanalysable;
        result
    }

    /// Reads the whole line, or the inside of a substitution.
    pub fn script(&mut self, end: End) -> Vec<Token> {
        if self.depth > MAX_NESTING {
            self.give_up(Unanalysable::TooDeep);
            return Vec::new();
        }

        let outer_awaits = self.awaits_here_document;
        self.depth += 1;

        let tokens = self.tokens_until(end);

        self.depth -= 1;
        self.awaits_here_document = outer_awaits;
        tokens
    }

    fn give_up(&mut self, reason: Unanalysable) {
        self.report(reason);
        self.rest = "";
    }

    fn tokens_until(&mut self, end: End) -> Vec<Token> {
        let outer_awaits = self.awaits_here_document;
        let mut tokens = Vec::new();
        let mut open_parentheses = 0usize;
        // The positions in `tokens` of the here-documents whose bodies start on the next line.
        let mut awaited = Vec::new();

        let is_closed = loop {
            self.awaits_here_document = outer_awaits || !awaited.is_empty();

            let Some(token) = self.token() else {
                break end == End::OfText;
            };

            match &token {
                Token::Operator("(") => open_parentheses += 1,
                Token::Operator(")") => {
                    if open_parentheses == 0 && end == End::Parenthesis {
                        break true;
                    }
                    open_parentheses = open_parentheses.saturating_sub(1);
                }
                Token::Operator("\n") => {
                    if outer_awaits {
                        self.report(Unanalysable::SubstitutionSpansHereDocument);
                    }
                    for position in awaited.drain(..) {
                        if let Some(Token::Redirect(redirect)) = tokens.get_mut(position) {
                            redirect.target = self.here_document(redirect, end);
                        }
                    }
                }
                Token::Operator(_) => {}
                Token::Redirect(redirect) => {
                    if redirect.is_here_document() {
                        awaited.push(tokens.len());
                    }
                }
                Token::Word(_) => {
                    // A POSIX shell reads `a &> file b` as two commands.
                    if ends_with_joint_redirection(&tokens) {
                        self.report(Unanalysable::WordAfterJointRedirection);
                    }
                }
            }

            tokens.push(token);
        };

        if !is_closed || !awaited.is_empty() {
            self.report(Unanalysable::UnclosedSubstitution);
        }

        tokens
    }

    /// The next token, or `None` at the end of the text.
    fn token(&mut self) -> Option<Token> {
        self.token_count += 1;
        if self.token_count > MAX_TOKENS {
            self.give_up(Unanalysable::TooLong);
        }

        self.skip_blanks();
        if self.peek() == Some('#') {
            self.rest = self.rest.trim_start_matches(|character| character != '\n');
        }
        self.peek()?;

        if let Some(redirect) = self.redirect() {
            return Some(Token::Redirect(redirect));
        }

        if self.is_at("((") {
            self.report(Unanalysable::Arithmetic);
        }
        if let Some(operator) = self.eat_one_of(&OPERATORS) {
            return Some(Token::Operator(operator));
        }

        // `{name}> file` assigns a descriptor to the variable `name`.
        let word = self.word();
        if word.source.starts_with('{') && matches!(self.peek(), Some('<' | '>')) {
            self.report(Unanalysable::RedirectionSetsVariable);
        }

        Some(Token::Word(word))
    }

    fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(' ' | '\t')) {
            self.take();
        }
    }

    fn eat_one_of(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    /// Takes a redirection, if one comes next.
    fn redirect(&mut self) -> Option<Redirect> {
        let start = self.rest;
        let Some((descriptor, operator)) = self.redirect_operator() else {
            self.rest = start;
            return None;
        };

        // In `>&-x` the target is `-`, and `x` is the next word.
        self.skip_blanks();
        let target = if operator.ends_with('&') && self.eat("-") {
            Word::literal("-")
        } else {
            self.word()
        };

        // Only bash takes a number of several digits for a descriptor.
        let has_long_descriptor = descriptor.as_ref().is_some_and(|digits| digits.len() > 1);
        if has_long_descriptor || target.source.is_empty() || target.source.starts_with('#') {
            self.report(Unanalysable::IncompleteRedirection);
        }

        Some(Redirect {
            descriptor,
            operator,
            target,
        })
    }

    /// Takes a redirection's descriptor and operator. After `None`, the caller must rewind.
    fn redirect_operator(&mut self) -> Option<(Option<String>, &'static str)> {
        let digits = self.take_while(|character| character.is_ascii_digit());

        if self.is_at("<(") || self.is_at(">(") {
            return None;
        }
        if digits.is_empty() {
            return Some((None, self.eat_one_of(&REDIRECTIONS)?));
        }

        // `&>` takes no descriptor, so digits before it are a word.
        if self.is_at("&") {
            return None;
        }
        Some((Some(digits), self.eat_one_of(&REDIRECTIONS)?))
    }
}

/// Whether `&>` or `&>>` is among the redirections that the tokens end with.
fn ends_with_joint_redirection(tokens: &[Token]) -> bool {
    for token in tokens.iter().rev() {
        let Token::Redirect(redirect) = token else {
            return false;
        };
        if redirect.operator.starts_with('&') {
            return true;
        }
    }

    false
}

//! The inside of one word: quotes, variables and substitutions.

use super::lex::{End, Lexer, Script};

#[derive(Default)]
pub struct Word {
    pub source: String,
    pub pieces: Vec<Piece>,
}

pub enum Piece {
    /// Text in which `*`, `{` and `~` are special.
    Bare(String),
    Quoted(String),
    /// `$name` or `${name}`.
    Variable {
        name: String,
        quoted: bool,
    },
    /// `$(…)` or backquotes.
    Output {
        script: Script,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Pipe(Script),
    /// The result of arithmetic, or `$?`.
    Number,
    /// Any other expansion.
    Unknown,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self {
            source: text.to_owned(),
            pieces: vec![Piece::Quoted(text.to_owned())],
        }
    }

    /// The text with its quotes removed, if it holds no variable or substitution.
    pub fn fixed_text(&self) -> Option<String> {
        let texts = self.pieces.iter().map(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The text, if none of it is quoted or expanded. Only such a word can be a keyword.
    pub fn bare_text(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [Piece::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// The variable that a word of the form `name=…` sets.
    pub fn assigned_name(&self) -> Option<&str> {
        match self.pieces.first() {
            Some(Piece::Bare(text)) => assigned_name(text),
            _ => None,
        }
    }

    fn push(&mut self, character: char, quoted: bool) {
        match (self.pieces.last_mut(), quoted) {
            (Some(Piece::Bare(text)), false) | (Some(Piece::Quoted(text)), true) => {
                text.push(character)
            }
            (_, false) => self.pieces.push(Piece::Bare(character.into())),
            (_, true) => self.pieces.push(Piece::Quoted(character.into())),
        }
    }
}

pub fn assigned_name(text: &str) -> Option<&str> {
    let name = text.split_once('=')?.0;
    let name = name.strip_suffix('+').unwrap_or(name);
    (name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_name_part))
        .then_some(name)
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Bare,
    DoubleQuotes,
    Document,
}

impl Lexer<'_> {
    pub fn word(&mut self) -> Word {
        let (start, mut word) = (self.rest, Word::default());
        while let Some(next) = self.peek() {
            if matches!(next, '<' | '>') && (self.eat("<(") || self.eat(">(")) {
                word.pieces.push(Piece::Pipe(self.script(End::Parenthesis)));
            } else if " \t\n;&|()<>".contains(next) {
                break;
            } else {
                self.piece(&mut word, Context::Bare);
            }
        }
        word.source = start
            .get(..start.len() - self.rest.len())
            .unwrap_or_default()
            .to_owned();
        word
    }

    pub fn document_body(&mut self) -> Word {
        let mut word = Word::literal("");
        while self.peek().is_some() {
            self.piece(&mut word, Context::Document);
        }
        word
    }

    fn piece(&mut self, word: &mut Word, context: Context) {
        let quoted = context != Context::Bare;
        match self.take() {
            Some('\\') => {
                let escapes = |next| {
                    !quoted
                        || "$`\\".contains(next)
                        || (next == '"' && context == Context::DoubleQuotes)
                };
                let escaped = if self.rest.starts_with(escapes) {
                    self.take()
                } else {
                    None
                };
                word.push(escaped.unwrap_or('\\'), true);
            }
            Some('\'') if !quoted => word.pieces.push(Piece::Quoted(self.single_quoted())),
            Some('"') if !quoted => self.double_quoted(word),
            Some('`') => word.pieces.push(Piece::Output {
                script: self.backquoted(context),
                quoted,
            }),
            Some('$') => self.dollar(word, quoted),
            Some(other) => word.push(other, quoted),
            None => {}
        }
    }

    fn single_quoted(&mut self) -> String {
        let (text, rest) = self.rest.split_once('\'').unwrap_or_else(|| {
            self.doubt("a quote is never closed");
            (self.rest, "")
        });
        self.rest = rest;
        text.to_owned()
    }

    fn double_quoted(&mut self, word: &mut Word) {
        word.pieces.push(Piece::Quoted(String::new()));
        while !self.eat("\"") {
            if self.peek().is_none() {
                return self.doubt("a quote is never closed");
            }
            self.piece(word, Context::DoubleQuotes);
        }
    }

    fn backquoted(&mut self, context: Context) -> Script {
        let mut inside = String::new();
        while !self.eat("`") {
            self.peek();
            match self.take() {
                Some('\\') if self.rest.starts_with(['$', '`', '\\']) => inside.extend(self.take()),
                Some('\\') if self.rest.starts_with('"') && context != Context::Bare => {
                    self.doubt("shells differ on an escaped quote inside backquotes");
                }
                Some(other) => inside.push(other),
                None => {
                    self.doubt("a quote is never closed");
                    break;
                }
            }
        }
        self.within(&inside, |inner| inner.script(End::OfText))
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) {
        let piece = match self.peek() {
            Some('(') if self.plain_arithmetic() => Piece::Number,
            Some('(') => {
                if self.sees("((") {
                    self.doubt("arithmetic can run commands held in variables");
                }
                self.take();
                Piece::Output {
                    script: self.script(End::Parenthesis),
                    quoted,
                }
            }
            Some('{') => self.braced(quoted),
            Some('\'') if !quoted => self.escaped_string(),
            Some('"') if !quoted => {
                self.doubt("shells differ on `$\"…\"`");
                return;
            }
            Some('?' | '#' | '$' | '!') if self.take().is_some() => Piece::Number,
            Some('@' | '*' | '-' | '0'..='9') if self.take().is_some() => Piece::Unknown,
            Some(first) if is_name_part(first) => Piece::Variable {
                name: self.take_while(is_name_part),
                quoted,
            },
            // Old arithmetic in bash, and expansion flags in zsh.
            Some('[' | '=' | '~' | '^' | '+') => {
                self.doubt("shells differ on what follows a `$`");
                Piece::Unknown
            }
            _ => return word.push('$', true),
        };
        word.pieces.push(piece);
    }

    /// Takes `((1 + 2))`, if that is all there is to it.
    fn plain_arithmetic(&mut self) -> bool {
        let Some(inside) = self.rest.strip_prefix("((") else {
            return false;
        };
        let mut open = 0usize;
        for (at, character) in inside.char_indices() {
            match character {
                '(' => open += 1,
                ')' if open > 0 => open -= 1,
                '0'..='9' | ' ' | '+' | '-' | '*' | '/' | '%' if open < 64 => {}
                _ => {
                    let after = inside.get(at..).and_then(|end| end.strip_prefix("))"));
                    self.rest = after.unwrap_or(self.rest);
                    return after.is_some();
                }
            }
        }
        false
    }

    /// Takes `${name}` and plain forms such as `${name:-text}`. Others can assign variables or evaluate them as code;
    /// their insides are left to be read as part of the word, so that the commands in them are still found.
    fn braced(&mut self, quoted: bool) -> Piece {
        self.take();
        let start = self.rest;
        let counts = self.eat("#");
        let name = self.take_while(is_name_part);
        let operation = self.take_while(|next| is_name_part(next) || ":-+#%/^,.*?@".contains(next));
        let is_plain = [":-", ":+", "-", "+", "#", "%", "/", "^", ","]
            .iter()
            .any(|plain| operation.starts_with(plain));
        if name.is_empty() || !(operation.is_empty() || is_plain) || !self.eat("}") {
            self.rest = start;
            self.doubt("a `${…}` does more than give a variable's value");
            return Piece::Unknown;
        }
        if counts || is_plain {
            Piece::Unknown
        } else {
            Piece::Variable { name, quoted }
        }
    }

    /// Takes the `'…'` of `$'…'`.
    fn escaped_string(&mut self) -> Piece {
        self.take();
        let (mut text, mut is_known) = (String::new(), true);
        loop {
            match self.take() {
                Some('\'') => {
                    return if is_known {
                        Piece::Quoted(text)
                    } else {
                        Piece::Unknown
                    };
                }
                Some('\\') => match self.escape() {
                    Some(character) => text.push(character),
                    None => is_known = false,
                },
                Some(other) => text.push(other),
                None => {
                    self.doubt("a quote is never closed");
                    return Piece::Unknown;
                }
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let (radix, most) = match self.rest.chars().next()? {
            '0'..='7' => (8, 3),
            _ => match self.take()? {
                'x' => (16, 2),
                'u' => (16, 4),
                'U' => (16, 8),
                '\'' => {
                    self.doubt("a POSIX shell ends `$'…'` at an escaped quote");
                    return Some('\'');
                }
                other => {
                    return "abefnrtv\\\""
                        .chars()
                        .zip("\x07\x08\x1b\x0c\n\r\t\x0b\\\"".chars())
                        .find(|pair| pair.0 == other)
                        .map(|pair| pair.1);
                }
            },
        };
        let length = self
            .rest
            .chars()
            .take(most)
            .take_while(|digit| digit.is_digit(radix))
            .count();
        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
            .filter(|&decoded| decoded != '\0' && decoded.is_ascii())
    }
}

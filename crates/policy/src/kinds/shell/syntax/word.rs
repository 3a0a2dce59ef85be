//! One word of a line, as the pieces that quotes, variables and substitutions cut it into.

use super::lexer::Token;

/// A word before it is expanded.
#[derive(Default)]
pub struct Word {
    /// The word as it was typed.
    pub source: String,
    pub pieces: Vec<Piece>,
}

/// A part of a [`Word`].
pub enum Piece {
    /// Unquoted text, in which `*`, `{` and `~` are special.
    Bare(String),
    Quoted(String),
    /// `$name` or `${name}`.
    Variable {
        name: String,
        is_quoted: bool,
    },
    /// `${name%suffix}` or `${name#prefix}`. The operation starts with its operator.
    Trimmed {
        name: String,
        operation: String,
        is_quoted: bool,
    },
    /// `$(…)` or backquotes.
    CommandSubstitution {
        script: Vec<Token>,
        is_quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    ProcessSubstitution(Vec<Token>),
    /// The result of arithmetic, or a special parameter such as `$?`.
    Number,
    /// Any other expansion.
    Unknown,
}

impl Word {
    /// A word in which nothing is special.
    pub fn literal(text: &str) -> Self {
        Self {
            source: text.to_owned(),
            pieces: vec![Piece::Quoted(text.to_owned())],
        }
    }

    /// The text with its quotes removed, if it holds no variable or substitution.
    pub fn fixed_text(&self) -> Option<String> {
        let mut whole = String::new();

        for piece in &self.pieces {
            let (Piece::Bare(text) | Piece::Quoted(text)) = piece else {
                return None;
            };
            whole.push_str(text);
        }

        Some(whole)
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

    /// Appends an unquoted character.
    pub fn push_bare(&mut self, character: char) {
        match self.pieces.last_mut() {
            Some(Piece::Bare(text)) => text.push(character),
            _ => self.pieces.push(Piece::Bare(character.into())),
        }
    }

    /// Appends a character that has no special meaning.
    pub fn push_quoted(&mut self, character: char) {
        match self.pieces.last_mut() {
            Some(Piece::Quoted(text)) => text.push(character),
            _ => self.pieces.push(Piece::Quoted(character.into())),
        }
    }
}

/// The variable that text of the form `name=…` or `name+=…` sets.
pub fn assigned_name(text: &str) -> Option<&str> {
    let (name, _) = text.split_once('=')?;
    let name = name.strip_suffix('+').unwrap_or(name);

    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if starts_well && name.chars().all(is_name_character) {
        Some(name)
    } else {
        None
    }
}

/// Whether a variable's name may hold this character.
pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

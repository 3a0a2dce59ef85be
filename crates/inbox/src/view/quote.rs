//! Text that is not byleave's own: an argument, the agent's reason, or a diff of a file.

/// A block of another's text. The page and the terminal each fence it off, line by line.
pub struct Quote {
    /// An argument's name, or one of byleave's. Those hold a space, which an argument's name does
    /// only inside quotation marks, so an agent cannot imitate them.
    pub name: String,
    /// Whose text it is, and how long.
    pub note: String,
    pub lines: Vec<Line>,
}

/// One line of a [`Quote`].
pub struct Line {
    pub kind: LineKind,
    /// It holds no line feed.
    pub text: String,
}

/// What a line is to its quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// It is not part of a diff.
    Plain,
    Kept,
    Added,
    Removed,
    /// It is byleave's own remark between the lines of a diff.
    Remark,
}

impl Quote {
    pub(super) fn of_text(name: &str, note: &str, text: &str) -> Self {
        let lines = text
            .split('\n')
            .map(|line| Line::new(LineKind::Plain, line));

        Self {
            name: name.to_owned(),
            note: note.to_owned(),
            lines: lines.collect(),
        }
    }
}

impl Line {
    pub(super) fn new(kind: LineKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
        }
    }
}

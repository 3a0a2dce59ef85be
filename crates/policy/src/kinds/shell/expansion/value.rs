//! What a variable holds or a command prints, as far as that is known before the line runs.

use std::path::PathBuf;
use std::rc::Rc;

use crate::kinds::tree::Search;

/// The value of a variable or a substitution.
#[derive(Clone)]
pub enum Value {
    Known(String),
    Dynamic(Dynamic),
}

/// What is known of a value that exists only when the line runs.
#[derive(Clone, Default)]
pub struct Dynamic {
    /// It may become several arguments, or none.
    pub may_split: bool,
    /// It holds a value from the environment, where secrets live.
    pub is_from_environment: bool,
    pub content: Content,
}

/// The kind of text in a dynamic value.
#[derive(Clone, Default)]
pub enum Content {
    #[default]
    Anything,
    /// The name of a commit or branch, which is one word and no option.
    Revision,
    /// Some of the paths in a listing.
    Paths(Rc<Listing>, Splitting),
}

/// The paths that a command such as `find` prints.
pub struct Listing {
    /// The folder that the command ran in. Relative paths mean something else in any other.
    pub folder: PathBuf,
    /// Where it looks, as each printed path begins. An empty one stands for the working folder.
    pub roots: Vec<String>,
    /// Which of the files beneath the roots it may print.
    pub search: Search,
    pub may_hold_folders: bool,
    /// Whether a NUL ends each path, and not a line break.
    pub is_nul_terminated: bool,
}

/// How a listing was cut into arguments, from the most exact way to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Splitting {
    /// Each path is one argument.
    Exact,
    /// A path is also cut at its blanks, and its quotes are removed, as by `xargs`.
    AtBlanks,
    /// Its wildcards are expanded too, as in an unquoted `$(…)`.
    WithWildcards,
}

impl Value {
    /// Any text that comes from outside the line.
    pub fn from_environment() -> Self {
        Self::Dynamic(Dynamic {
            is_from_environment: true,
            ..Dynamic::default()
        })
    }

    /// A dynamic value that is one word, and holds nothing from the environment.
    pub fn of(content: Content) -> Self {
        Self::Dynamic(Dynamic {
            content,
            ..Dynamic::default()
        })
    }

    /// The value of `${name%pattern}` or its like. `operation` is what follows the name.
    pub fn trimmed(self, operation: &str) -> Self {
        match self {
            Self::Known(text) => match trim(&text, operation) {
                Some(rest) => Self::Known(rest.to_owned()),
                None => Self::of(Content::Anything),
            },
            Self::Dynamic(dynamic) => Self::Dynamic(Dynamic {
                content: Content::Anything,
                ..dynamic
            }),
        }
    }

    /// The value outside quotes, where the shell splits it at blanks and expands its wildcards.
    pub fn unquoted(self) -> Self {
        let mut dynamic = match self {
            Self::Known(text) => {
                if !text.is_empty() && !text.contains([' ', '\t', '\n', '*', '?', '[', '\\']) {
                    return Self::Known(text);
                }
                Dynamic::default()
            }
            Self::Dynamic(dynamic) => dynamic,
        };

        match &mut dynamic.content {
            Content::Revision => return Self::Dynamic(dynamic),
            Content::Paths(_, splitting) => *splitting = Splitting::WithWildcards,
            Content::Anything => {}
        }

        dynamic.may_split = true;
        Self::Dynamic(dynamic)
    }
}

/// Removes a prefix or a suffix, for the patterns in which a `*` stands at the far end or nowhere.
fn trim<'a>(text: &'a str, operation: &str) -> Option<&'a str> {
    let operator_length = if operation.starts_with("##") || operation.starts_with("%%") {
        2
    } else {
        1
    };
    let (operator, pattern) = operation.split_at_checked(operator_length)?;

    let literal = match operator {
        "#" | "##" => pattern.strip_prefix('*').unwrap_or(pattern),
        _ => pattern.strip_suffix('*').unwrap_or(pattern),
    };
    if literal.is_empty() || literal.contains(['*', '?']) {
        return None;
    }

    let has_star = literal != pattern;
    let rest = match (operator, has_star) {
        ("#" | "##", false) => text.strip_prefix(literal),
        (_, false) => text.strip_suffix(literal),
        ("#", true) => text.split_once(literal).map(|(_, after)| after),
        ("##", true) => text.rsplit_once(literal).map(|(_, after)| after),
        ("%", true) => text.rsplit_once(literal).map(|(before, _)| before),
        (_, true) => text.split_once(literal).map(|(before, _)| before),
    };

    // A pattern that does not match removes nothing.
    Some(rest.unwrap_or(text))
}

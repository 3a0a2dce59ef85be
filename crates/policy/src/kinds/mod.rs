//! What one argument value means: the files that a path names, the tables that SQL uses, and so on.
//!
//! There is one module for each kind of argument. Nothing here knows the map or its rules.

mod facts;
pub mod git;
pub mod path;
mod problem;
pub mod recipient;
pub mod shell;
pub mod sql;
pub mod tree;
pub mod url;
pub mod word;

pub use facts::{Entry, Facts, MachineFacts, NoSandbox, Stamp};
pub use problem::{InvalidPattern, Message, Part, Problem};

/// How many reasons for "cannot tell" one value keeps. One is enough to make the call ask.
pub(crate) const MAX_DOUBTS: usize = 8;

/// The start of a value, in backticks and on one line.
fn excerpt(text: &str) -> String {
    crate::text::quoted_up_to(problem::MAX_QUOTED_CHARACTERS, text)
}

/// Whether `word` is among the words of `list`, which has white space between them.
pub(crate) fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Notes a reason why a value cannot be analysed, unless it is a repeat or there are enough.
fn add_doubt<T: PartialEq>(doubts: &mut Vec<T>, why: T) {
    if doubts.len() < MAX_DOUBTS && !doubts.contains(&why) {
        doubts.push(why);
    }
}

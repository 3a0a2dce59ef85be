//! What one argument value means. Nothing here knows the map or its rules.

pub mod path;
pub mod recipient;
pub mod shell;
pub mod sql;
pub mod tree;
pub mod url;
pub mod word;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

/// All that judging learns about the world. [`Disk`](crate::Disk) is the real one.
pub trait Facts {
    /// What is at `path`, without following a link in its last component. `None` when nothing is.
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>>;

    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;

    /// At most `limit` of a folder's entries, in any order.
    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>>;

    /// The text of a small file, such as `.gitignore`. When it cannot be had, more is asked about.
    fn read_text(&self, _file: &Path) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Whether names that differ only in case are one name where `path` is, or would be.
    fn ignores_case(&self, path: &Path) -> bool;

    /// Whether byleave itself listens on this port of this machine.
    fn is_own_port(&self, port: u16) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    File,
    Folder,
    Link,
}

/// Why a value has no meaning to judge. The text is a clause that can follow the argument's name and a colon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The call is denied.
    #[error("{0}")]
    Refused(String),
    /// The call asks, and no allow rule lifts that.
    #[error("{0}")]
    CannotTell(String),
}

/// The start of a value, to quote in a reason.
fn excerpt(text: &str) -> String {
    crate::text::quoted_up_to(80, text)
}

/// Whether `word` is among the words of `list`, which has white space between them.
fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Notes a reason for "cannot tell". A few are enough.
fn add_doubt(doubts: &mut Vec<String>, why: String) {
    if doubts.len() < 8 && !doubts.contains(&why) {
        doubts.push(why);
    }
}

//! What calls have changed, file by file, for a person to read.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use crate::expected::Expected;
use crate::history::{Call, Entry, History, Item, Left, Record, Status};
use crate::paths::swap_below;
use crate::state::Kind;
use crate::version::{Version, is_as_found, is_as_left};

/// A larger file is not read as text.
const MAX_TEXT_BYTES: u64 = 1 << 20;

pub struct CallChanges {
    pub status: Status,
    /// Whether all that it changed stands taken back.
    pub is_undone: bool,
    pub files: Vec<FileChange>,
}

pub struct FileChange {
    pub path: PathBuf,
    pub action: Action,
    pub is_folder: bool,
    before: Option<Version>,
    /// `None` also if the result is no longer anywhere to be found.
    after: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Made,
    Changed,
    Removed,
    MovedTo(PathBuf),
    ExchangedWith(PathBuf),
}

/// One side of a change.
#[derive(Debug, PartialEq, Eq)]
pub enum Side {
    /// For a file that is absent, this is empty. For a link, it is the target.
    Text(String),
    /// It is binary or too large.
    Opaque,
    /// It was not kept, or has changed since.
    Unknown,
}

/// The net effect of a series of changes: each path's first and last state, and the moves.
#[derive(Default)]
pub struct Net {
    paths: BTreeMap<PathBuf, NetChange>,
    moves: Vec<FileChange>,
}

struct NetChange {
    before: Option<Version>,
    after: Option<Version>,
    /// The kind of what is there in the end.
    kind: Option<Kind>,
}

impl FileChange {
    /// The content before and after.
    pub fn sides(&self) -> (Side, Side) {
        let empty = || Side::Text(String::new());
        let side = |version: &Option<Version>| version.as_ref().map_or(Side::Unknown, side_of);

        match self.action {
            Action::Made => (empty(), side(&self.after)),
            Action::Removed => (side(&self.before), empty()),
            _ => (side(&self.before), side(&self.after)),
        }
    }

    /// The mode before and after, if both are known and differ.
    pub fn modes(&self) -> Option<(u32, u32)> {
        let modes = (
            self.before.as_ref()?.state.mode,
            self.after.as_ref()?.state.mode,
        );
        (modes.0 != modes.1).then_some(modes)
    }
}

fn side_of(version: &Version) -> Side {
    match &version.state.kind {
        Kind::Link(target) => Side::Text(format!("-> {}\n", target.display())),
        Kind::File if version.state.size > MAX_TEXT_BYTES => Side::Opaque,
        Kind::File => match version.read(MAX_TEXT_BYTES).map(String::from_utf8) {
            Some(Ok(text)) if !text.contains('\0') => Side::Text(text),
            Some(_) => Side::Opaque,
            None => Side::Unknown,
        },
        _ => Side::Text(String::new()),
    }
}

impl Net {
    pub fn change(&mut self, path: &Path, before: Option<Version>, after: Option<Version>) {
        let kind = after.as_ref().map(|after| after.state.kind.clone());
        self.change_to_kind(path, before, after, kind);
    }

    fn change_to_kind(
        &mut self,
        path: &Path,
        before: Option<Version>,
        after: Option<Version>,
        kind: Option<Kind>,
    ) {
        let first = self.paths.remove(path).map_or(before, |first| first.before);
        let change = NetChange {
            before: first,
            after,
            kind,
        };
        self.paths.insert(path.to_owned(), change);
    }

    pub fn rename(&mut self, from: &Path, to: &Path, is_exchange: bool) {
        swap_below(&mut self.paths, from, to);

        // What was made and then moved was simply made under its last name.
        let is_new = self
            .paths
            .get(from)
            .is_some_and(|change| change.before.is_none());
        if is_new
            && !is_exchange
            && let Some(made) = self.paths.remove(from)
        {
            return self.change_to_kind(to, None, made.after, made.kind);
        }

        let action = if is_exchange {
            Action::ExchangedWith(to.to_owned())
        } else {
            Action::MovedTo(to.to_owned())
        };
        self.moves.push(FileChange {
            path: from.to_owned(),
            action,
            is_folder: false,
            before: None,
            after: None,
        });
    }

    /// The moves in their order, and then the rest by path.
    pub fn into_files(self) -> Vec<FileChange> {
        let mut files = self.moves;

        for (
            path,
            NetChange {
                before,
                after,
                kind,
            },
        ) in self.paths
        {
            let action = match (&before, &kind) {
                (None, None) => continue,
                (None, Some(_)) => Action::Made,
                (Some(_), None) => Action::Removed,
                (Some(_), Some(_)) => Action::Changed,
            };

            // A folder's time changes with what it holds, which is listed in its own right.
            if let (Some(before), Some(after)) = (&before, &after)
                && before.state.is_folder()
                && after.is_like(&before.state)
            {
                continue;
            }

            let kind = kind.or_else(|| Some(before.as_ref()?.state.kind.clone()));
            files.push(FileChange {
                path,
                action,
                is_folder: kind == Some(Kind::Folder),
                before,
                after,
            });
        }
        files
    }
}

impl History {
    /// Calls `visit` with what each of these calls has changed, newest first.
    pub fn changes(
        &self,
        wanted: &[&Call],
        mut visit: impl FnMut(&Call, CallChanges),
    ) -> io::Result<()> {
        let undos = self.undos()?;
        let mut wanted = wanted.to_vec();
        wanted.sort_by_key(|call| call.began);

        // The result of one call is what the next call found, or else what is there now.
        let mut found_later = HashMap::new();

        for call in self.calls().iter().rev() {
            let Some(&next) = wanted.last() else {
                break;
            };
            let is_wanted = call.key == next.key;
            if !is_wanted && !call.shares_scope_with(next) {
                continue;
            }

            let record = undos.read(call)?;
            let files = net_changes(&record, &mut found_later);
            if is_wanted {
                let mut numbers = record.items.keys();
                let changes = CallChanges {
                    status: record.status,
                    is_undone: numbers.all(|number| undos.has_taken_back(call, *number)),
                    files,
                };
                visit(call, changes);
                wanted.pop();
            }
        }
        Ok(())
    }
}

fn net_changes(
    record: &Record,
    found_later: &mut HashMap<PathBuf, Option<Version>>,
) -> Vec<FileChange> {
    let mut results = HashMap::new();
    for (number, entry) in record.entries().rev() {
        let next = match found_later.insert(entry.path.clone(), entry.before.clone()) {
            Some(found) => found,
            None => Version::live(&entry.path).unwrap_or_default(),
        };
        results.insert(number, next);
    }

    let mut net = Net::default();
    for (number, item) in &record.items {
        match item {
            Item::Move(moved) => net.rename(&moved.from, &moved.to, moved.is_exchange),
            Item::Entry(entry) => add_entry(&mut net, entry, results.remove(number).flatten()),
        }
    }
    net.into_files()
}

/// `next` is the next thing that is known to have been at the entry's path.
fn add_entry(net: &mut Net, entry: &Entry, next: Option<Version>) {
    let kind = match &entry.left {
        Left::Seen(left) => left.as_ref().map(|left| left.kind.clone()),
        // The client never ran the tool, or the command was killed before it came to this.
        _ if is_as_found(entry, next.as_ref()) => return,
        Left::Expected(Expected::Absent) => None,
        Left::Expected(Expected::Folder) => Some(Kind::Folder),
        Left::Expected(Expected::File(_)) => Some(Kind::File),
        Left::Unseen { .. } => next.as_ref().map(|next| next.state.kind.clone()),
    };

    let after = next.filter(|next| is_as_left(entry, Some(next)));
    net.change_to_kind(&entry.path, entry.before.clone(), after, kind);
}

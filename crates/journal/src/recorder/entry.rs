//! Deciding when a change needs a new entry.
//!
//! An entry is one path's way from the state in which the call found it to the state in which the
//! call left it. However often the call changes the path, it needs a new entry only if someone else
//! has been there in between, or if the entry does not keep enough.

use crate::record::Number;
use crate::state::{FileId, State, is_a_change, is_untouched};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Write,
    Metadata,
    Remove,
    /// The file is about to lose this name and get another.
    RenameAway,
}

pub struct Entry {
    pub number: Number,
    pub before: Option<State>,
    /// False if only the file's metadata was kept.
    pub is_whole: bool,
    pub progress: Progress,
}

#[derive(Clone)]
pub enum Progress {
    Changing,
    /// The call holds this file open for writing.
    Held(FileId),
    Left(Option<State>),
    Expected,
}

impl Entry {
    /// Whether the call has left the path other than it found it, or may yet.
    pub fn is_a_change(&self) -> bool {
        let Progress::Left(left) = &self.progress else {
            return true;
        };

        is_a_change(self.before.as_ref(), left.as_ref())
    }

    /// The file that the call holds open here.
    pub fn held(&self) -> Option<FileId> {
        match self.progress {
            Progress::Held(id) => Some(id),
            _ => None,
        }
    }

    /// Whether this entry also covers the next change to what is there `now`.
    pub fn covers(&self, change: Change, now: Option<&State>) -> bool {
        let Some(now) = now else {
            // A new entry for a free name costs no more than going on with this one.
            return matches!(self.progress, Progress::Changing);
        };
        let was_shared = matches!(&self.progress, Progress::Left(Some(left)) if left.is_shared());
        if now.is_shared() || was_shared {
            return self.covers_shared(change, now);
        }

        let is_as_left = match &self.progress {
            Progress::Changing | Progress::Expected => true,
            Progress::Held(id) => now.id == *id,
            // Only the time of change shows someone else's new attribute.
            Progress::Left(Some(left)) if change == Change::Metadata || !now.is_folder() => {
                now.is_untouched_since(left) && now.changed == left.changed
            }
            Progress::Left(left) => is_untouched(left.as_ref(), Some(now)),
        };
        let keeps_enough = match change {
            Change::Metadata => true,
            Change::Write => self.is_whole,
            // Undo must put back a removed folder before what it held, and so needs a later entry.
            Change::Remove | Change::RenameAway => self.is_whole && !now.is_folder(),
        };
        is_as_left && keeps_enough
    }

    /// A change to a file with several names outlasts this name, so undo needs the inode's state
    /// from before that change, whoever made the name.
    fn covers_shared(&self, change: Change, now: &State) -> bool {
        let keeps_name = matches!(change, Change::Write | Change::Metadata);
        let has_inode = self
            .before
            .as_ref()
            .is_some_and(|before| before.id == now.id);

        match &self.progress {
            Progress::Held(id) => now.id == *id && (keeps_name || self.before.is_none()),
            Progress::Changing | Progress::Expected => self.is_whole,
            Progress::Left(Some(left)) if keeps_name => {
                let keeps_enough = has_inode && (self.is_whole || change == Change::Metadata);
                keeps_enough && now.is_untouched_since(left) && now.changed == left.changed
            }
            // The call has only given the file this name, and now takes it away again.
            Progress::Left(Some(left)) => self.before.is_none() && now.is_untouched_since(left),
            Progress::Left(None) => false,
        }
    }
}

//! What the journal knows of a file, a folder or a link at one moment.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use crate::spelling::Name;

/// Extended attributes, by name. On Linux they include access control lists.
pub type Attributes = BTreeMap<Name, Vec<u8>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub kind: Kind,
    pub mode: u32,
    /// The user and the group.
    pub owner: (u32, u32),
    /// Zero for all but ordinary files.
    pub size: u64,
    pub modified: Time,
    /// When the inode last changed. No program can set this back.
    pub changed: Time,
    pub id: FileId,
    /// The number of hard links.
    pub links: u64,
    /// Of the content. `None` if it was not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// `None` if they were not read.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "pairs")]
    pub attributes: Option<Attributes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Folder,
    /// A symbolic link, with its target.
    Link(Name),
    Pipe,
    Socket,
    Device,
}

/// A device, an inode, and the inode's time of birth, since its number is soon used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId(pub u64, pub u64, pub Time);

/// Seconds since 1970, and nanoseconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(pub i64, pub u32);

impl State {
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether it is a file with more than one name.
    pub fn is_shared(&self) -> bool {
        self.is_file() && self.links > 1
    }

    /// Whether this file of the journal's still has the content of `original`. A copy always has,
    /// but a hard link may have been written to.
    pub fn still_holds(&self, original: &Self) -> bool {
        self.id != original.id || (self.size == original.size && self.modified == original.modified)
    }

    /// Whether this is the same inode as `other`, and shows no sign of a change. What is put in a
    /// folder does not change the folder.
    pub fn is_untouched_since(&self, other: &Self) -> bool {
        self.id == other.id
            && self.kind == other.kind
            && self.mode == other.mode
            && self.owner == other.owner
            && self.size == other.size
            && (self.is_folder() || self.modified == other.modified)
    }
}

/// Whether nothing has happened between two looks at one path. `None` is an absent file.
pub fn is_untouched(earlier: Option<&State>, later: Option<&State>) -> bool {
    match (earlier, later) {
        (Some(earlier), Some(later)) => later.is_untouched_since(earlier),
        (None, None) => true,
        _ => false,
    }
}

/// Whether a call that found a path as `before`, and has left it as `left`, has changed it.
pub fn is_a_change(before: Option<&State>, left: Option<&State>) -> bool {
    let (Some(before), Some(left)) = (before, left) else {
        return before.is_some() != left.is_some();
    };

    // The time of change shows what the rest does not, such as a new attribute.
    let is_relinked = before.is_file() && before.links != left.links;
    let has_new_time = left.changed != before.changed && !is_relinked;
    let has_new_content =
        matches!((before.digest, left.digest), (Some(old), Some(new)) if old != new);

    !left.is_untouched_since(before) || has_new_time || has_new_content
}

impl Time {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn plus(self, duration: Duration) -> Self {
        (SystemTime::from(self) + duration).into()
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(since.as_secs().cast_signed(), since.subsec_nanos())
    }
}

impl From<Time> for SystemTime {
    fn from(Time(seconds, nanoseconds): Time) -> Self {
        let since = Duration::new(u64::try_from(seconds).unwrap_or(0), nanoseconds);
        UNIX_EPOCH.checked_add(since).unwrap_or(UNIX_EPOCH)
    }
}

/// Attributes are written as pairs, since a key in JSON must be a string.
mod pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Attributes, Name};

    pub fn serialize<S: Serializer>(all: &Option<Attributes>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(all.iter().flatten())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Attributes>, D::Error> {
        let pairs = Vec::<(Name, Vec<u8>)>::deserialize(from)?;
        Ok(Some(pairs.into_iter().collect()))
    }
}

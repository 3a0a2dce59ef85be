//! Reading one call's record.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Call, Status};
use crate::expected::Expected;
use crate::record::{Event, Number, RECORD_FILE, RUNNING_FILE, is_running};
use crate::recorder::HEARTBEAT;
use crate::state::{FileId, State, Time, is_a_change};
use crate::version::{Source, Version};

/// How long after its recorder's last sign of life a killed call may still have written.
const KILL_MARGIN: Duration = HEARTBEAT.saturating_mul(4);

pub struct Record {
    pub status: Status,
    /// The last moment at which the call can have changed anything.
    pub ended: Time,
    /// In the order in which they happened.
    pub items: BTreeMap<Number, Item>,
    pub folder_times: Vec<FolderTime>,
    /// For an undo: each file that it made, and the earlier one for which that stands.
    pub restored: Vec<Restored>,
    /// For an undo: what it has taken back, by the call's key.
    pub undid: Vec<(String, Vec<Number>)>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every item is an entry")]
pub enum Item {
    Entry(Entry),
    Move(Move),
}

pub struct Entry {
    pub path: PathBuf,
    pub at: Time,
    /// The last moment at which the call can have changed the path.
    pub until: Time,
    pub before: Option<Version>,
    pub left: Left,
}

/// What is known of how a call has left a path.
#[derive(Clone)]
pub enum Left {
    Seen(Option<State>),
    Expected(Expected),
    /// The call was killed, or is still at it. `held` is the file that it had open there.
    Unseen {
        held: Option<FileId>,
    },
}

pub struct Move {
    pub at: Time,
    pub from: PathBuf,
    pub to: PathBuf,
    pub id: FileId,
    pub is_exchange: bool,
    /// False if the call was killed at that very moment.
    pub is_certain: bool,
}

/// A folder's time of modification, as it was seen `at` some moment of the call.
pub struct FolderTime {
    pub at: Time,
    pub path: PathBuf,
    pub modified: Time,
}

pub struct Restored {
    pub original: (FileId, Time),
    pub copy: (FileId, Time),
}

impl Item {
    pub fn at(&self) -> Time {
        match self {
            Self::Entry(entry) => entry.at,
            Self::Move(moved) => moved.at,
        }
    }
}

impl Record {
    pub fn read(call: &Call) -> io::Result<Self> {
        // This is asked first, so that a call that ends meanwhile is not taken for a killed one.
        let mut record = if is_running(&call.folder) {
            Self::empty(Status::Running, Time::now())
        } else {
            Self::empty(
                Status::Killed,
                last_sign_of_life(&call.folder).plus(KILL_MARGIN),
            )
        };

        let mut lines = BufReader::new(File::open(call.folder.join(RECORD_FILE))?);
        let mut line = Vec::new();
        lines.skip_until(b'\n')?;

        // A line with no end was being written, and its change was never made.
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let Ok(event) = serde_json::from_slice(&line) else {
                record.status = Status::Damaged;
                break;
            };
            record.add(event, &call.folder);
            line.clear();
        }

        record.conclude();
        Ok(record)
    }

    fn empty(status: Status, ended: Time) -> Self {
        Self {
            status,
            ended,
            items: BTreeMap::new(),
            folder_times: Vec::new(),
            restored: Vec::new(),
            undid: Vec::new(),
        }
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (Number, &Entry)> {
        self.items.iter().filter_map(|(number, item)| match item {
            Item::Entry(entry) => Some((*number, entry)),
            Item::Move(_) => None,
        })
    }

    fn add(&mut self, event: Event, folder: &Path) {
        match event {
            Event::Entry {
                number,
                at,
                path,
                before,
            } => {
                let content = folder.join(number.to_string());
                let entry = Entry {
                    path: path.0,
                    at,
                    until: at,
                    before: before.map(|state| kept_version(state, content)),
                    left: Left::Unseen { held: None },
                };
                self.items.insert(number, Item::Entry(entry));
            }
            Event::Reopened(number) => self.leave(number, Left::Unseen { held: None }),
            Event::Held(number, id) => self.leave(number, Left::Unseen { held: Some(id) }),
            Event::Left(number, at, state) => {
                self.leave(number, Left::Seen(state));
                if let Some(entry) = self.entry(number) {
                    entry.until = at;
                }
            }
            Event::Examined(number, state) => self.leave(number, Left::Seen(Some(state))),
            Event::Expected(number, expected) => self.leave(number, Left::Expected(expected)),
            Event::Shared(number, digest) => {
                if let Some(before) = self.entry(number).and_then(|entry| entry.before.as_mut()) {
                    before.state.digest = Some(digest);
                }
            }
            Event::Move {
                number,
                at,
                from,
                to,
                id,
                is_exchange,
            } => {
                let announced = Move {
                    at,
                    from: from.0,
                    to: to.0,
                    id,
                    is_exchange,
                    is_certain: false,
                };
                self.items.insert(number, Item::Move(announced));
            }
            Event::Moved(number, false) => drop(self.items.remove(&number)),
            Event::Moved(number, true) => {
                if let Some(Item::Move(announced)) = self.items.get_mut(&number) {
                    announced.is_certain = true;
                }
            }
            Event::FolderTime { at, path, modified } => {
                let path = path.0;
                self.folder_times.push(FolderTime { at, path, modified });
            }
            Event::Restored { original, copy } => self.restored.push(Restored { original, copy }),
            Event::Undid(key, numbers) => self.undid.push((key, numbers)),
            Event::End(time) => {
                self.status = Status::Ended;
                self.ended = time;
            }
        }
    }

    fn entry(&mut self, number: Number) -> Option<&mut Entry> {
        match self.items.get_mut(&number)? {
            Item::Entry(entry) => Some(entry),
            Item::Move(_) => None,
        }
    }

    fn leave(&mut self, number: Number, left: Left) {
        if let Some(entry) = self.entry(number) {
            entry.left = left;
        }
    }

    /// Drops the entries that came to nothing, and bounds those whose end was not seen.
    fn conclude(&mut self) {
        self.items.retain(|_, item| {
            let Item::Entry(entry) = item else {
                return true;
            };

            match &entry.left {
                Left::Seen(left) => {
                    let before = entry.before.as_ref().map(|before| &before.state);
                    is_a_change(before, left.as_ref())
                }
                Left::Expected(_) => true,
                Left::Unseen { .. } => {
                    entry.until = self.ended;
                    true
                }
            }
        });
    }
}

fn kept_version(state: State, content: PathBuf) -> Version {
    let source = if state.is_file() && content.exists() {
        Source::Kept(content)
    } else {
        Source::Nowhere
    };
    Version { state, source }
}

pub fn last_sign_of_life(call: &Path) -> Time {
    let time_of = |name| fs::metadata(call.join(name)).and_then(|file| file.modified());
    let times = [RECORD_FILE, RUNNING_FILE].map(time_of);
    times
        .into_iter()
        .flatten()
        .max()
        .map(Time::from)
        .unwrap_or_default()
}

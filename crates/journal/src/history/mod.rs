//! The calls that the journal holds, and which of them have been taken back.

mod reading;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::Timestamp;

pub use self::reading::{Entry, Item, Left, Move, Record};
use crate::journal::Journal;
use crate::private;
use crate::record::{CallInfo, FORMAT, Header, Number, RECORD_FILE, is_running};
use crate::state::{FileId, State, Time};

pub struct History {
    pub(crate) journal: Journal,
    /// Oldest first.
    calls: Vec<Call>,
}

/// A call that has changed files.
pub struct Call {
    pub info: CallInfo,
    /// Names it in the journal. Unlike its id, this is unique even if the store is replaced.
    pub(crate) key: String,
    pub(crate) folder: PathBuf,
    pub(crate) began: Time,
    pub(crate) undoes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ended,
    /// It, or something that it started, may still change files.
    Running,
    /// Its recorder ended without sealing the record.
    Killed,
    /// Part of its record cannot be read.
    Damaged,
}

/// What earlier undos have done.
#[derive(Default)]
pub struct Undos {
    /// By a call's key, its items that stand taken back.
    taken_back: HashMap<String, HashSet<Number>>,
    /// The keys of the undos that were cut off, and that no later one has made good.
    pub unfinished: HashSet<String>,
    /// For each file that an undo has made: its time of change then, and the file it stands for.
    originals: HashMap<FileId, (Time, (FileId, Time))>,
}

impl Journal {
    /// Reads the first line of each call's record.
    pub fn history(&self) -> io::Result<History> {
        self.read_sessions(&private::list(&self.sessions())?)
    }

    /// As [`Self::history`], for the session of one call only.
    pub fn history_of_session(&self, info: &CallInfo) -> io::Result<History> {
        self.read_sessions(&[self.session(info)])
    }

    fn read_sessions(&self, sessions: &[PathBuf]) -> io::Result<History> {
        let mut calls = Vec::new();
        for session in sessions {
            for folder in private::list(session)? {
                calls.extend(Call::read(folder)?);
            }
        }

        calls.sort_by_key(|call| call.began);
        Ok(History {
            journal: self.clone(),
            calls,
        })
    }
}

impl Call {
    /// `None` if the record has only just been begun, or has just been dropped.
    fn read(folder: PathBuf) -> io::Result<Option<Self>> {
        let record = match File::open(folder.join(RECORD_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };

        let mut line = Vec::new();
        BufReader::new(record).read_until(b'\n', &mut line)?;
        let Ok(header) = serde_json::from_slice::<Header>(&line) else {
            return Ok(None);
        };
        if header.format != FORMAT {
            return Err(io::Error::other(
                "a newer byleave has written to the journal; upgrade this one",
            ));
        }

        Ok(Some(Self {
            info: header.info,
            key: folder.file_name().unwrap_or_default().display().to_string(),
            folder,
            began: header.began,
            undoes: header.undoes,
        }))
    }

    pub fn began(&self) -> Timestamp {
        Timestamp::try_from(SystemTime::from(self.began)).unwrap_or_default()
    }

    pub fn is_undo(&self) -> bool {
        !self.undoes.is_empty()
    }

    /// No earlier than its last change, without reading its record.
    pub(crate) fn last_active(&self) -> Time {
        if is_running(&self.folder) {
            return Time::now();
        }
        reading::last_sign_of_life(&self.folder)
    }

    /// Whether the two can have changed the same file.
    pub(crate) fn shares_scope_with(&self, other: &Self) -> bool {
        self.info.scope.iter().any(|own| {
            let overlaps = |theirs: &PathBuf| own.starts_with(theirs) || theirs.starts_with(own);
            other.info.scope.iter().any(overlaps)
        })
    }
}

impl History {
    /// Oldest first.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    pub(crate) fn undos(&self) -> io::Result<Undos> {
        let mut undos = Undos::default();

        for undo in self.calls.iter().rev().filter(|call| call.is_undo()) {
            let record = Record::read(undo)?;
            for restored in &record.restored {
                let (copy, changed) = restored.copy;
                undos
                    .originals
                    .entry(copy)
                    .or_insert((changed, restored.original));
            }

            // What an undo has taken back stands again once that undo is itself undone.
            if undos.taken_back.contains_key(&undo.key) {
                continue;
            }
            if record.status != Status::Ended {
                undos.unfinished.insert(undo.key.clone());
                continue;
            }
            for (key, numbers) in record.undid {
                undos.taken_back.entry(key).or_default().extend(numbers);
            }
        }

        Ok(undos)
    }
}

impl Undos {
    pub fn has_taken_back(&self, call: &Call, number: Number) -> bool {
        let numbers = self.taken_back.get(&call.key);
        numbers.is_some_and(|numbers| numbers.contains(&number))
    }

    /// A file that an undo has put back counts as the one that it stands for.
    pub fn original_id(&self, id: FileId) -> FileId {
        self.originals
            .get(&id)
            .map_or(id, |(_, original)| original.0)
    }

    /// Gives a state the identity, and if it is untouched the time of change, of its original.
    pub fn identify(&self, state: &mut State) {
        if let Some((changed, original)) = self.originals.get(&state.id) {
            state.id = original.0;
            if state.changed == *changed {
                state.changed = original.1;
            }
        }
    }

    /// Reads a call's record, with each file in it identified.
    pub fn read(&self, call: &Call) -> io::Result<Record> {
        let mut record = Record::read(call)?;

        for item in record.items.values_mut() {
            match item {
                Item::Move(moved) => moved.id = self.original_id(moved.id),
                Item::Entry(entry) => {
                    if let Some(before) = &mut entry.before {
                        self.identify(&mut before.state);
                    }
                    match &mut entry.left {
                        Left::Seen(Some(left)) => self.identify(left),
                        Left::Unseen { held: Some(id) } => *id = self.original_id(*id),
                        _ => {}
                    }
                }
            }
        }
        Ok(record)
    }
}

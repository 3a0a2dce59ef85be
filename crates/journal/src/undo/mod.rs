//! Taking calls back.
//!
//! The planner goes backwards through the calls' entries and moves, on a rehearsal of the disk, and
//! so can show what it will do. The executor then does it, and is recorded like any call. An undo
//! can therefore be undone, and one that was cut off is simply taken back along with the rest.

mod executor;
mod moving;
mod operations;
mod planner;
mod rehearsal;
mod restoring;
mod shared;
mod timeline;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use self::executor::Executor;
use self::planner::Planner;
use self::shared::SharedFiles;
use crate::changes::{FileChange, Net};
use crate::error::JournalError;
use crate::history::{Call, History, Undos};
use crate::journal::Journal;
use crate::record::{CallInfo, Number};
use crate::recorder::Recorder;
use crate::state::{FileId, Time};
use crate::version::Version;

/// What taking some calls back would do. Making one changes nothing.
pub struct Undo {
    /// What will be done, as changes to the present files.
    pub files: Vec<FileChange>,
    /// What will be left as it is.
    pub obstacles: BTreeMap<PathBuf, Obstacle>,
    /// The ids of the calls whose records are damaged, so that some of their changes are unknown.
    pub damaged: Vec<String>,
    journal: Journal,
    undos: Undos,
    keys: Vec<String>,
    scope: Vec<PathBuf>,
    stages: Vec<Stage>,
    shared: SharedFiles,
    folder_times: Vec<(PathBuf, Time)>,
}

/// What came of an undo.
pub struct Undone {
    /// What has been left as it is, foreseen or not.
    pub obstacles: BTreeMap<PathBuf, Obstacle>,
}

/// Why something is left as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("something else has changed it since")]
    ChangedSince,
    #[error("the tool's result could not be worked out, so this may be someone else's work")]
    ResultUnknown,
    #[error("something else has moved or removed it since")]
    Gone,
    #[error("its folder is gone")]
    FolderGone,
    #[error("a link or a file is where its folder was")]
    NoWay,
    #[error("it is a folder that holds other files")]
    FolderInUse,
    #[error("something else has taken its old name")]
    NameTaken,
    #[error("it is outside the call's scope")]
    OutsideScope,
    #[error("the journal has no copy of what was there")]
    NoCopy,
    #[error("permission is denied")]
    Closed,
    #[error("{0}")]
    Failed(String),
}

/// What is restored between two moves.
#[derive(Default)]
struct Stage {
    changes: BTreeMap<PathBuf, Change>,
    /// The items that are taken back once their path is restored.
    items: Vec<(PathBuf, ItemId)>,
    then: Option<MoveBack>,
}

struct Change {
    present: Option<Version>,
    wanted: Option<Version>,
}

struct MoveBack {
    from: PathBuf,
    to: PathBuf,
    id: FileId,
    is_exchange: bool,
    item: ItemId,
}

/// A call's position among those that are taken back, and the item's number in that call.
type ItemId = (usize, Number);

impl Obstacle {
    /// Whether a forced undo would go ahead.
    pub fn yields_to_force(&self) -> bool {
        matches!(
            self,
            Self::ChangedSince | Self::ResultUnknown | Self::FolderGone
        )
    }
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::Closed,
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<JournalError> for Obstacle {
    fn from(error: JournalError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl History {
    /// Works out how to take these calls back. If `is_forced`, later work is replaced too.
    pub fn plan_undo(&self, chosen: &[&Call], is_forced: bool) -> io::Result<Undo> {
        let undos = self.undos()?;

        // An undo of these calls that was cut off has left its own changes on top of theirs.
        let mut calls = chosen.to_vec();
        for call in self.calls() {
            let is_among = |key: &String| calls.iter().any(|chosen| chosen.key == *key);
            if undos.unfinished.contains(&call.key)
                && call.undoes.iter().any(is_among)
                && !is_among(&call.key)
            {
                calls.push(call);
            }
        }

        let mut scope: Vec<PathBuf> = calls
            .iter()
            .flat_map(|call| call.info.scope.clone())
            .collect();
        scope.sort();
        scope.dedup_by(|later, earlier| later.starts_with(earlier));

        let planned = Planner::run(self, &undos, &calls, &scope, is_forced)?;
        Ok(Undo {
            files: preview(&planned.stages),
            obstacles: planned.obstacles,
            damaged: planned.damaged,
            journal: self.journal.clone(),
            keys: calls.iter().map(|call| call.key.clone()).collect(),
            scope,
            stages: planned.stages,
            shared: planned.shared,
            folder_times: planned.folder_times,
            undos,
        })
    }
}

impl Undo {
    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        let is_empty = |stage: &Stage| stage.changes.is_empty() && stage.then.is_none();
        self.stages.iter().all(is_empty)
    }

    /// Does it, and records that as the call `info`, with the scope of the calls that it undoes.
    ///
    /// Each path is looked at once more just before it is changed.
    pub fn run(self, info: CallInfo) -> Undone {
        // A full journal must not stand in the way of an undo, or drop what it is about to restore.
        let mut journal = self.journal.clone();
        journal.limits.bytes = u64::MAX;
        let info = CallInfo {
            scope: self.scope.clone(),
            ..info
        };

        let recorder = Recorder::new(journal, info, self.keys.clone());
        let mut obstacles = Executor::run(&self, &recorder);
        obstacles.extend(self.obstacles);
        Undone { obstacles }
    }
}

fn preview(stages: &[Stage]) -> Vec<FileChange> {
    let mut net = Net::default();

    for stage in stages {
        for (path, change) in &stage.changes {
            net.change(path, change.present.clone(), change.wanted.clone());
        }
        if let Some(back) = &stage.then {
            net.rename(&back.from, &back.to, back.is_exchange);
        }
    }
    net.into_files()
}

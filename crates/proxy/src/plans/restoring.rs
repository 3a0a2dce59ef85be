//! Putting back the files that a step has changed, from the journal. Everything here blocks.

use std::io;
use std::path::PathBuf;

use byleave_gate::FileRestore;
use byleave_journal::{CallInfo, Journal, Obstacle};

/// Where the journal has a step's changes.
pub struct JournalledStep {
    pub journal: Journal,
    pub info: CallInfo,
}

#[derive(Debug, thiserror::Error)]
pub enum NotRestored {
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, Obstacle),
    #[error("the journal cannot be read: {0}")]
    Journal(#[from] io::Error),
}

impl JournalledStep {
    /// Puts back all of the step's files, or none. Returns whether there were any.
    pub fn restore(self, permission: FileRestore) -> Result<bool, NotRestored> {
        let history = self.journal.history_of_session(&self.info)?;
        let mut calls = history.calls().iter().rev();
        let Some(call) = calls.find(|call| call.info.call == self.info.call) else {
            return Ok(false);
        };

        let mut undo = history.plan_undo(&[call], false)?;
        if let Some((path, obstacle)) = undo.obstacles.pop_first() {
            return Err(NotRestored::File(path, obstacle));
        }
        if let Some(file) = undo
            .files
            .iter()
            .find(|file| !permission.covers(&file.path))
        {
            return Err(NotRestored::File(file.path.clone(), Obstacle::OutsideScope));
        }
        if undo.is_empty() {
            return Ok(false);
        }

        let mut undone = undo.run(CallInfo {
            call: permission.id().0.to_string(),
            tool: "undo".to_owned(),
            summary: format!("{}, for a plan that has failed", self.info.call),
            ..call.info.clone()
        });

        match undone.obstacles.pop_first() {
            Some((path, obstacle)) => Err(NotRestored::File(path, obstacle)),
            None => Ok(true),
        }
    }
}

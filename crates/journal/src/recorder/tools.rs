//! Recording a tool, which names its paths beforehand and then tells nothing of what it does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Recorder;
use super::entry::Change;
use super::recording::Recording;
use super::renames::Rename;
use crate::disk;
use crate::error::JournalError;
use crate::expected::Expected;
use crate::state::{Kind, State};

/// A server's call whose paths have been kept.
///
/// If it is dropped, the server may still be at work, so nothing is noted of the paths. Undo then
/// takes what changed up to that moment for the call's.
#[must_use]
pub struct ToolCall {
    recorder: Recorder,
    /// The paths at which nothing was.
    free: Vec<PathBuf>,
    rename: Option<Rename>,
}

impl Recorder {
    /// Keeps the files of an edit tool, whose results are worked out beforehand, and finishes.
    pub fn record_edit(self, results: BTreeMap<PathBuf, Expected>) -> Result<(), JournalError> {
        let mut recording = self.0.lock();

        for (path, expected) in results {
            if is_device(&path) {
                continue;
            }
            for folder in missing_folders(&path)? {
                if !recording.entries.contains_key(folder) {
                    recording.expect(folder, Expected::Folder)?;
                }
            }
            recording.expect(&path, expected)?;
        }

        recording.flush()?;
        recording.finish();
        Ok(())
    }

    /// Keeps what a server's tool may change at these paths.
    ///
    /// What a folder holds is kept only for a tool that deletes. Given a folder and a free name, a
    /// tool may move the one to the other.
    pub fn before_tool(self, paths: &[PathBuf], deletes: bool) -> Result<ToolCall, JournalError> {
        let (mut folders, mut free) = (Vec::new(), Vec::new());

        let rename = self.announce(|recording| {
            for path in paths.iter().filter(|path| !is_device(path)) {
                match disk::look(path).map_err(JournalError::about(path))? {
                    Some(state) if state.is_folder() => folders.push(path),
                    Some(_) => recording.before(path, Change::Write)?,
                    None => {
                        for missing in missing_folders(path)?.into_iter().chain([&**path]) {
                            recording.before(missing, Change::Write)?;
                        }
                        free.push(path.clone());
                    }
                }
            }

            for folder in folders.iter().filter(|_| deletes) {
                for (path, _) in walk(folder)?.iter().rev() {
                    recording.before(path, Change::Remove)?;
                }
            }

            match (&folders[..], &free[..]) {
                ([folder], [free]) => recording.before_rename(folder, free).map(Some),
                _ => Ok(None),
            }
        })?;

        Ok(ToolCall {
            recorder: self,
            free,
            rename,
        })
    }
}

impl ToolCall {
    /// Notes how the tool has left its paths. The recorder that this returns is finished.
    pub fn finish(mut self) -> Recorder {
        let mut recording = self.recorder.0.lock();

        if let Some(rename) = self.rename.take() {
            recording.after_rename(rename);
        }
        for path in &self.free {
            // If this fails, undo leaves the new folder for what it holds, and says so.
            let _ = note_made_below(&mut recording, path);
        }

        recording.finish();
        self.recorder.clone()
    }
}

impl Drop for ToolCall {
    fn drop(&mut self) {
        self.recorder.0.lock().abandon();
    }
}

/// Whatever is in a folder that the tool has made, the tool has made too.
fn note_made_below(recording: &mut Recording, folder: &Path) -> Result<(), JournalError> {
    // After a move, the path has no entry.
    if !recording.entries.contains_key(folder) {
        return Ok(());
    }

    for (path, _) in walk(folder)?.iter().skip(1) {
        recording.start_entry(path, Change::Write, None)?;
    }
    Ok(())
}

/// Writing to one, such as `/dev/null`, changes no file.
fn is_device(path: &Path) -> bool {
    matches!(disk::look(path), Ok(Some(state)) if state.kind == Kind::Device)
}

fn walk(root: &Path) -> Result<Vec<(PathBuf, State)>, JournalError> {
    let found = disk::Walk::new(root).collect::<Result<_, _>>();
    found.map_err(JournalError::about(root))
}

/// The folders above `path` that would have to be made, outermost first.
fn missing_folders(path: &Path) -> Result<Vec<&Path>, JournalError> {
    let mut missing = Vec::new();

    for folder in path
        .ancestors()
        .skip(1)
        .filter(|folder| folder.parent().is_some())
    {
        if disk::look(folder)
            .map_err(JournalError::about(folder))?
            .is_some()
        {
            break;
        }
        missing.insert(0, folder);
    }
    Ok(missing)
}

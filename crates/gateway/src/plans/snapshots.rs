//! Copies of the local files that a step changes, and putting them back.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::approvals::{BoundFile, FileState};

/// One file as it was before a step, and as the step left it.
pub struct Snapshot {
    before: BoundFile,
    saved: Option<(Vec<u8>, Permissions)>,
    /// The folders above it that did not exist, innermost first.
    absent_folders: Vec<PathBuf>,
    after: Option<BoundFile>,
}

impl Snapshot {
    pub fn take(path: &Path) -> io::Result<Self> {
        let before = BoundFile::observe(path, false)?;
        let saved = before.content().zip(
            fs::metadata(path)
                .ok()
                .map(|metadata| metadata.permissions()),
        );
        let absent_folders = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists())
            .map(Path::to_owned)
            .collect();
        Ok(Self {
            before,
            saved,
            absent_folders,
            after: None,
        })
    }

    pub fn note_after(&mut self) {
        self.after = BoundFile::observe(&self.before.path, false).ok();
    }

    pub fn path(&self) -> &Path {
        &self.before.path
    }

    /// Whether the step changed it, and it can be put back without losing anything else.
    pub fn needs_restoring(&self) -> io::Result<bool> {
        let now = BoundFile::observe(self.path(), false)?;
        if now == self.before {
            return Ok(false);
        }
        // byleave writes with its own rights, so it must not follow a link that has appeared on the way.
        let folder = self
            .path()
            .ancestors()
            .skip(1)
            .find(|folder| folder.exists())
            .unwrap_or(self.path());
        let problem = match (&self.before.state, &now.state) {
            _ if Some(&now) != self.after.as_ref() => "something else has changed it since",
            _ if fs::canonicalize(folder)? != folder => "a link has appeared on the way to it",
            (FileState::Absent, FileState::Folder(_))
                if fs::read_dir(self.path())?.next().is_some() =>
            {
                "it is a folder that holds other files"
            }
            (FileState::Absent, _) => return Ok(true),
            (FileState::File(_), FileState::Absent | FileState::File(_) | FileState::Other(_))
                if self.saved.is_some() =>
            {
                return Ok(true);
            }
            _ => "there is no copy of what was there",
        };
        Err(io::Error::other(problem))
    }

    pub fn restore(&self) -> io::Result<()> {
        let (path, folder) = (self.path(), self.path().parent().unwrap_or(self.path()));
        if let Some((content, permissions)) = &self.saved {
            fs::create_dir_all(folder)?;
            let mut copy = tempfile::NamedTempFile::new_in(folder)?;
            copy.write_all(content)?;
            copy.as_file().set_permissions(permissions.clone())?;
            copy.as_file().sync_all()?;
            return copy.persist(path).map(drop).map_err(|error| error.error);
        }
        if fs::symlink_metadata(path)?.is_dir() {
            fs::remove_dir(path)?
        } else {
            fs::remove_file(path)?
        }
        // One that something else has put a file in stays.
        let _ = self.absent_folders.iter().try_for_each(fs::remove_dir);
        Ok(())
    }
}

/// Puts back all of a step's files, or none: half of a move taken back would lose the file.
/// Returns the copies that it made in `keep_in` of what it displaced.
pub fn restore_all(snapshots: &[Snapshot], keep_in: Option<&Path>) -> Result<Vec<PathBuf>, String> {
    let named =
        |snapshot: &Snapshot, error: io::Error| format!("{}: {error}", snapshot.path().display());
    let mut changed = Vec::new();
    for snapshot in snapshots {
        if snapshot
            .needs_restoring()
            .map_err(|error| named(snapshot, error))?
        {
            changed.push(snapshot);
        }
    }
    let mut kept = Vec::new();
    for (snapshot, folder) in changed
        .iter()
        .filter(|snapshot| snapshot.path().is_file())
        .zip(keep_in.into_iter().cycle())
    {
        let copy = folder.join(format!(
            "{}-{}",
            kept.len() + 1,
            snapshot.path().file_name().unwrap_or_default().display()
        ));
        fs::create_dir_all(folder)
            .and_then(|()| fs::copy(snapshot.path(), &copy))
            .map_err(|error| named(snapshot, error))?;
        kept.push(copy);
    }
    // Writing comes before removing, for the same reason.
    changed.sort_by_key(|snapshot| snapshot.saved.is_none());
    changed
        .into_iter()
        .try_for_each(|snapshot| snapshot.restore().map_err(|error| named(snapshot, error)))?;
    Ok(kept)
}

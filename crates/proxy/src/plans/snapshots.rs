//! Copies of the local files that a step changes, and putting them back. Everything here blocks.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use byleave_gate::FileRestore;
use byleave_gate::approvals::{BoundFile, FileState, FolderBinding};

/// One file as it was before a step, and as the step left it.
pub struct FileSnapshot {
    before: BoundFile,
    /// `None` unless it was an ordinary file.
    copy: Option<FileCopy>,
    /// The folders above it that did not exist, innermost first.
    absent_folders: Vec<PathBuf>,
    after: Option<BoundFile>,
}

struct FileCopy {
    content: Vec<u8>,
    permissions: Permissions,
}

/// A file that could not be put back.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", .path.display())]
pub struct NotRestored {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the plan does not cover it")]
    NotPermitted,
    #[error("something else has changed it since")]
    ChangedSince,
    #[error("a link has appeared on the way to it")]
    NewLink,
    #[error("it is a folder that holds other files")]
    FolderInUse,
    #[error("there is no copy of what was there")]
    NoCopy,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Puts back all of a step's files, or none: half of a move taken back would lose the file.
///
/// With `keep_in`, the versions that this displaces are copied there, and their paths returned.
pub fn restore_all(
    permission: FileRestore,
    snapshots: &[FileSnapshot],
    keep_in: Option<&Path>,
) -> Result<Vec<PathBuf>, NotRestored> {
    let mut changed = Vec::new();
    for snapshot in snapshots {
        if !permission.covers(snapshot.path()) {
            return Err(snapshot.failed(Cause::NotPermitted));
        }
        if snapshot
            .needs_restoring()
            .map_err(|cause| snapshot.failed(cause))?
        {
            changed.push(snapshot);
        }
    }

    let displaced = match keep_in {
        Some(folder) => keep_displaced(&changed, folder)?,
        None => Vec::new(),
    };

    // Files are written before any is removed, so that a failure between the two loses nothing.
    changed.sort_by_key(|snapshot| snapshot.copy.is_none());
    for snapshot in changed {
        snapshot.restore().map_err(|error| snapshot.failed(error))?;
    }

    Ok(displaced)
}

impl FileSnapshot {
    pub fn take(path: &Path) -> io::Result<Self> {
        let before = observe(path)?;

        let mut copy = None;
        if let Some(content) = before.content() {
            let permissions = fs::metadata(path)?.permissions();
            copy = Some(FileCopy {
                content,
                permissions,
            });
        }

        let mut absent_folders = Vec::new();
        for folder in path.ancestors().skip(1) {
            if folder.exists() {
                break;
            }
            absent_folders.push(folder.to_owned());
        }

        Ok(Self {
            before,
            copy,
            absent_folders,
            after: None,
        })
    }

    /// Notes how the step has left the file. If that cannot be seen, it will not be put back.
    pub fn note_after(&mut self) {
        self.after = observe(self.path()).ok();
    }

    fn path(&self) -> &Path {
        &self.before.path
    }

    /// Whether the step has changed it. It is an error if putting it back would lose something.
    fn needs_restoring(&self) -> Result<bool, Cause> {
        let now = observe(self.path())?;

        if now == self.before {
            return Ok(false);
        }
        if self.after.as_ref() != Some(&now) {
            return Err(Cause::ChangedSince);
        }

        // byleave writes with its own rights, so it must not follow a link that has appeared.
        let mut folders = self.path().ancestors().skip(1);
        let folder = folders
            .find(|folder| folder.exists())
            .unwrap_or(self.path());
        if fs::canonicalize(folder)? != folder {
            return Err(Cause::NewLink);
        }

        let is_folder_now = matches!(now.state, FileState::Folder(_));

        if self.before.state == FileState::Absent {
            if is_folder_now && fs::read_dir(self.path())?.next().is_some() {
                return Err(Cause::FolderInUse);
            }
            return Ok(true);
        }

        if self.copy.is_none() || is_folder_now {
            return Err(Cause::NoCopy);
        }

        Ok(true)
    }

    fn restore(&self) -> io::Result<()> {
        match &self.copy {
            Some(copy) => copy.write_to(self.path()),
            None => self.remove(),
        }
    }

    fn remove(&self) -> io::Result<()> {
        if fs::symlink_metadata(self.path())?.is_dir() {
            fs::remove_dir(self.path())?;
        } else {
            fs::remove_file(self.path())?;
        }

        for folder in &self.absent_folders {
            // A folder stays if something else has put a file in it.
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }

        Ok(())
    }

    fn failed(&self, cause: impl Into<Cause>) -> NotRestored {
        NotRestored {
            path: self.path().to_owned(),
            cause: cause.into(),
        }
    }
}

impl FileCopy {
    /// Replaces the file in one step, so that a crash leaves either version whole.
    fn write_to(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;

        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(&self.content)?;
        temporary
            .as_file()
            .set_permissions(self.permissions.clone())?;
        temporary.as_file().sync_all()?;
        temporary.persist(path)?;

        Ok(())
    }
}

fn keep_displaced(snapshots: &[&FileSnapshot], folder: &Path) -> Result<Vec<PathBuf>, NotRestored> {
    let mut copies = Vec::new();

    for snapshot in snapshots {
        let path = snapshot.path();
        if !path.is_file() {
            continue;
        }

        let name = path.file_name().unwrap_or_default().display();
        let copy = folder.join(format!("{}-{name}", copies.len() + 1));

        fs::create_dir_all(folder).map_err(|error| snapshot.failed(error))?;
        fs::copy(path, &copy).map_err(|error| snapshot.failed(error))?;
        copies.push(copy);
    }

    Ok(copies)
}

/// The state of a file, or the mere existence of a folder.
pub fn observe(path: &Path) -> io::Result<BoundFile> {
    BoundFile::observe(path, FolderBinding::Existence)
}

//! Copies of edited map files, from the last time that they loaded.
//!
//! An edit that narrows the map holds before it is applied. It must go on holding if a later edit
//! breaks the file, also in a process that starts after that. The copies are kept in byleave's
//! folder and not in the store, because each machine has its own files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use byleave_policy::{Dirs, Source};
use byleave_store::private_file;
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use super::error::MapsError;

const FOLDER: &str = "last-good-maps";

#[derive(Serialize, Deserialize)]
struct SavedEdit {
    /// The applied version that was edited. Applying another one makes this copy obsolete.
    applied: Option<Source>,
    edited: Source,
}

/// The saved edit of the file at `path`, if it was made to the version that is applied now.
pub fn load(
    dirs: &Dirs,
    path: &Path,
    applied: Option<&Source>,
) -> Result<Option<Source>, MapsError> {
    let copy = copy_path(dirs, path);

    let json = match fs::read(&copy) {
        Ok(json) => json,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(MapsError::Io { path: copy, cause }),
    };

    let Ok(saved) = serde_json::from_slice::<SavedEdit>(&json) else {
        let cause = "this copy of an edited map is damaged; check the map, then delete the copy";
        return Err(MapsError::Unusable { path: copy, cause });
    };

    if saved.applied.as_ref() != applied {
        forget(dirs, path);
        return Ok(None);
    }

    Ok(Some(saved.edited))
}

/// Keeps an edit that has just loaded. It holds whether or not that works, so a failure only warns.
pub fn save(dirs: &Dirs, applied: Option<&Source>, edited: &Source) {
    let saved = SavedEdit {
        applied: applied.cloned(),
        edited: edited.clone(),
    };

    let written = match serde_json::to_string(&saved) {
        Ok(json) => private_file::write(&copy_path(dirs, &edited.path), &json)
            .map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    };

    if let Err(error) = written {
        tracing::warn!("cannot keep a copy of {}: {error}", edited.path.display());
    }
}

/// Removes the saved edit of the file at `path`, which no longer differs from what was applied.
pub fn forget(dirs: &Dirs, path: &Path) {
    let copy = copy_path(dirs, path);

    if let Err(error) = fs::remove_file(&copy)
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("cannot remove {}: {error}", copy.display());
    }
}

fn copy_path(dirs: &Dirs, path: &Path) -> PathBuf {
    let digest = Digest::of(path.as_os_str().as_encoded_bytes());

    dirs.byleave_home
        .join(FOLDER)
        .join(format!("{digest:.32}.json"))
}

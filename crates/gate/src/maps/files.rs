//! Finding and reading the map's files.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use byleave_policy::{Dirs, Level, REMEMBERED_FILE, Source};

use super::error::MapsError;

/// The name of the user's map, in byleave's own folder.
pub const MAP_FILE: &str = "byleave.toml";

/// The name of a project's map.
pub const PROJECT_FILE: &str = ".byleave.toml";

const MANAGED_FILE: &str = if cfg!(windows) {
    r"C:\ProgramData\byleave\byleave.toml"
} else {
    "/etc/byleave/byleave.toml"
};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Every path at which a map file may be, highest level first. The remembered answers come last.
pub fn candidates(dirs: &Dirs) -> Vec<(Level, PathBuf)> {
    let mut candidates = vec![
        (Level::Managed, PathBuf::from(MANAGED_FILE)),
        (Level::User, dirs.byleave_home.join(MAP_FILE)),
    ];

    let folders: Vec<&Path> = dirs.cwd.ancestors().collect();
    for folder in folders.into_iter().rev() {
        candidates.push((Level::Project, folder.join(PROJECT_FILE)));
    }

    candidates.push((Level::Remembered, dirs.byleave_home.join(REMEMBERED_FILE)));
    candidates
}

/// The map files that exist, with what they include.
pub fn read_files(dirs: &Dirs) -> Result<Vec<Source>, MapsError> {
    let mut sources = Vec::new();

    for (level, path) in candidates(dirs) {
        if let Some(source) = read_file(level, path, dirs)? {
            sources.push(source);
        }
    }

    Ok(sources)
}

/// One map file with what it includes, or `None` if it does not exist.
pub fn read_file(level: Level, path: PathBuf, dirs: &Dirs) -> Result<Option<Source>, MapsError> {
    let Some(text) = read_text(&path)? else {
        return Ok(None);
    };

    let mut source = Source {
        level,
        path,
        text,
        includes: BTreeMap::new(),
    };

    for included in source.include_paths(dirs) {
        // Loading the map reports a missing file, with the line that names it.
        if let Some(text) = read_text(&included)? {
            source.includes.insert(included, text);
        }
    }

    Ok(Some(source))
}

/// The text of a map file or of a file that one includes, or `None` if it does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>, MapsError> {
    let metadata = match fs::metadata(path) {
        Ok(metadata) => metadata,
        Err(error) => return absent_or_failed(path, error),
    };

    if !metadata.is_file() {
        return Err(unusable(path, "it is not an ordinary file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(unusable(path, "it is larger than the limit of 16 MiB"));
    }
    if byleave_policy::is_store(path) {
        return Err(unusable(path, "it leads to byleave's store"));
    }

    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) => absent_or_failed(path, error),
    }
}

fn absent_or_failed(path: &Path, error: io::Error) -> Result<Option<String>, MapsError> {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
        ErrorKind::PermissionDenied => Err(unusable(path, "permission denied")),
        ErrorKind::InvalidData => Err(unusable(
            path,
            "its encoding is not UTF-8; save it again as UTF-8",
        )),
        _ => Err(MapsError::Io {
            path: path.to_owned(),
            cause: error,
        }),
    }
}

fn unusable(path: &Path, cause: &'static str) -> MapsError {
    MapsError::Unusable {
        path: path.to_owned(),
        cause,
    }
}

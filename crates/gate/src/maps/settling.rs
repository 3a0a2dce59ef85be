//! Reading a map file that an editor may be in the middle of saving.
//!
//! Editors truncate a file and write it again, or move it away and put a new one in its place.
//! What is there in between can be a valid map, with fewer servers or fewer deny rules. These
//! waits follow the file system's clock, since they are measured from a file's time of change.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use byleave_policy::{Dirs, Level, Source};

use super::error::MapsError;
use super::files::read_file;

/// A file that has lost text is believed once it has been left alone for this long.
const SETTLE_TIME: Duration = Duration::from_secs(1);

/// A file that keeps changing is believed after this long all the same.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What is already known of one map file.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub applied: Option<&'a Source>,
    /// The last edit that loaded, if it differs from what was applied.
    pub edit: Option<&'a Source>,
}

/// As [`read_file`], but it waits while the file looks half saved. It blocks.
pub fn read_settled(
    level: Level,
    path: &Path,
    dirs: &Dirs,
    known: Known<'_>,
) -> Result<Option<Source>, MapsError> {
    let started = Instant::now();

    loop {
        let source = read_file(level, path.to_owned(), dirs)?;

        let may_be_half_saved = match &source {
            Some(source) => has_just_shrunk(source, known),
            // The applied version stands in for a missing file, so only an edit could be lost.
            None => known.edit.is_some() && has_just_changed(path),
        };

        if !may_be_half_saved || started.elapsed() > LONGEST_WAIT {
            return Ok(source);
        }

        std::thread::sleep(POLL_INTERVAL);
    }
}

fn has_just_shrunk(now: &Source, known: Known<'_>) -> bool {
    let Some(before) = known.edit.or(known.applied) else {
        return false;
    };

    if now.text.len() < before.text.len() && has_just_changed(&now.path) {
        return true;
    }

    before.includes.iter().any(|(path, text_before)| {
        let length_now = now.includes.get(path).map_or(0, String::len);
        length_now < text_before.len() && has_just_changed(path)
    })
}

/// For a file that is missing, this asks about its folder, which removing the file has changed.
fn has_just_changed(path: &Path) -> bool {
    let metadata = match (fs::metadata(path), path.parent()) {
        (Err(_), Some(folder)) => fs::metadata(folder),
        (metadata, _) => metadata,
    };

    let Ok(modified) = metadata.and_then(|metadata| metadata.modified()) else {
        return false;
    };

    modified.elapsed().is_ok_and(|age| age < SETTLE_TIME)
}

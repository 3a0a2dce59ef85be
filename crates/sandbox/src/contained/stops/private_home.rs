//! Notices the documents that a command saves in its private home, where they would be lost.
//!
//! Tools keep their state in dot files. Anything else in a home folder is meant for the user.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{MAX_STOPS, Stopped};
use crate::confine::folder_entries;
use crate::contained::setup::SandboxSetup;
use crate::contained::storage::Storage;

/// An entry's name, with its time of change.
type Document = (OsString, SystemTime);

pub(super) struct PrivateHome {
    /// Where commands see it.
    place: PathBuf,
    folder: PathBuf,
    held_at_start: Vec<Document>,
}

impl PrivateHome {
    pub fn as_it_is_now(setup: &SandboxSetup) -> Self {
        let folder = Storage::new(&setup.private).home();

        Self {
            place: setup.home.clone(),
            held_at_start: documents_in(&folder),
            folder,
        }
    }

    pub fn saved_since(&self) -> impl Iterator<Item = Stopped> {
        let mut saved = documents_in(&self.folder);
        saved.retain(|document| !self.held_at_start.contains(document));

        let paths = saved.into_iter().map(|(name, _)| self.place.join(name));
        paths.map(|path| Stopped::KeptPrivate { path })
    }
}

fn documents_in(folder: &Path) -> Vec<Document> {
    let entries = folder_entries(folder);
    let documents = entries.iter().filter_map(|entry| as_document(entry));

    documents.take(MAX_STOPS).collect()
}

/// A link, an empty file or an empty folder may have been made for a later command's view.
fn as_document(path: &Path) -> Option<Document> {
    let name = path.file_name()?.to_owned();

    if name.as_encoded_bytes().starts_with(b".") {
        return None;
    }

    let metadata = path.symlink_metadata().ok()?;
    let has_text = metadata.is_file() && metadata.len() > 0;
    let has_entries = metadata.is_dir() && !folder_entries(path).is_empty();

    (has_text || has_entries).then_some((name, metadata.modified().ok()?))
}

//! Deals with the mount points that earlier views have left in the private home and in `/tmp`.
//!
//! Each is an empty file or folder with the name of a real one. A command would take it for the
//! real one, and what it wrote there would seem saved and be lost.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::building::Builder;
use crate::confine::layout::{Access, Resolved};

impl Builder<'_> {
    /// Removing a mount point takes the mount from every command that has it. So unless the
    /// sandbox `is_idle`, a leftover is only covered.
    pub(super) fn clear_leftovers(&mut self, is_idle: bool) -> io::Result<()> {
        let record = self.storage.mount_points();
        let text = fs::read(&record).unwrap_or_default();
        let earlier: BTreeSet<PathBuf> = serde_json::from_slice(&text).unwrap_or_default();

        let mut remaining: BTreeSet<PathBuf> = self.layout.shared.keys().cloned().collect();
        remaining.retain(|place| place.to_str().is_some());

        for place in earlier {
            // This view does not show the private folder there, so a later one must deal with it.
            if self.is_real(&place) {
                remaining.insert(place);
            } else if is_idle {
                self.remove_mount_point(&place);
            } else {
                self.cover_mount_point(&place);
                remaining.insert(place);
            }
        }

        fs::write(record, serde_json::to_vec(&remaining)?)
    }

    /// The folders that were made on the way to it go too, if they are empty.
    fn remove_mount_point(&self, place: &Path) {
        for step in place.ancestors() {
            let mut entries = self.layout.shared.keys().chain(self.layout.private.keys());

            if entries.any(|entry| entry.starts_with(step)) {
                return;
            }

            if let Some(source) = self.private_source_of(step) {
                remove_if_empty(&source);
            }
        }
    }

    fn cover_mount_point(&mut self, place: &Path) {
        if self
            .private_source_of(place)
            .is_some_and(|source| source.is_file())
        {
            // No device can be opened on a read-only copy.
            self.put(place, "/dev/null".into(), Access::Read);
        } else if self.is_in_private_folder(place) {
            self.layout.expected_folders.insert(place.to_owned());
        }
    }

    fn is_in_private_folder(&self, place: &Path) -> bool {
        let mut parents = place.ancestors().skip(1);

        parents.any(|parent| self.layout.private.contains_key(parent))
    }

    /// Where a place in a private folder really is. `None` if nothing is there, or if a command
    /// has put a link on the way.
    fn private_source_of(&self, place: &Path) -> Option<PathBuf> {
        let (area, private) = place
            .ancestors()
            .find_map(|area| self.layout.private.get_key_value(area))?;

        if private.access != Access::Write || self.layers.contains(area) {
            return None;
        }

        let inside = place.strip_prefix(area).ok()?;
        let source = private.source.canonicalize().ok()?.join(inside);

        Resolved::of(&source)?.links.is_empty().then_some(source)
    }
}

fn remove_if_empty(path: &Path) {
    let is_empty_file = |found: fs::Metadata| found.is_file() && found.len() == 0;

    // A folder that holds anything is refused.
    if fs::remove_dir(path).is_err() && path.symlink_metadata().is_ok_and(is_empty_file) {
        let _ = fs::remove_file(path);
    }
}

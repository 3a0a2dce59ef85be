//! Records the files that a command gets from a listing, as in `find … | xargs grep`.
//!
//! The listing is made when the line runs, but what it can hold is on the disk now.

use std::path::{Path, PathBuf};

use super::analyser::Analyser;
use super::expansion::{Arg, Listing, Splitting};
use super::files::{ENTRIES_PER_STEP, Extent};
use super::{Access, Unanalysable};
use crate::kinds::path::{self, Readings};
use crate::kinds::tree::{self, Links, Search};

/// One use of the paths in a listing.
#[derive(Clone, Copy)]
pub struct ListedFiles<'a> {
    listing: &'a Listing,
    splitting: Splitting,
    access: Access,
    extent: Extent,
}

/// The use that a command in `folder` makes of an argument, if that comes from a listing which can
/// be followed. Which files a command would change is never taken from a listing.
pub fn listed_files<'a>(
    arg: &'a Arg,
    folder: &Path,
    access: Access,
    extent: Extent,
) -> Option<ListedFiles<'a>> {
    let (listing, splitting) = arg.listing()?;
    if listing.folder != folder || access.is_change() {
        return None;
    }

    Some(ListedFiles {
        listing,
        splitting,
        access,
        extent,
    })
}

impl Analyser<'_> {
    /// Records every file that a command may get from a listing.
    pub fn record_listed_files(&mut self, files: ListedFiles) {
        let listing = files.listing;

        if files.access.is_certain() {
            self.history.used_listing = true;
            if self.history.confuses_wildcards || self.history.made_odd_name {
                self.report(Unanalysable::OddListedName);
            }
        }

        // A command that descends into a listed folder reaches files that the listing leaves out.
        let mut search = listing.search.clone();
        if files.extent == Extent::Tree && listing.may_hold_folders {
            search = Search::default();
        }

        for root in &listing.roots {
            let path = listing.folder.join(root);

            // A name is all that a listing can tell of a file that is only looked at.
            if files.access == Access::List {
                self.record_path(&path, Access::List, Extent::Itself);
            } else {
                self.record_searched_path(&path, files.access, search.clone());
            }

            if files.access.is_certain() {
                self.record_printed_name(root, files);
                self.record_surprises_beneath(root, files);
            }
        }
    }

    /// Records where links and oddly named files beneath one root lead the command.
    fn record_surprises_beneath(&mut self, root: &str, files: ListedFiles) {
        let listing = files.listing;
        let Ok(real_root) = path::resolve(&listing.folder.join(root), self.facts) else {
            return;
        };

        let mut readings = Readings {
            resolved: vec![real_root.clone()],
            search: listing.search.clone(),
            ..Readings::default()
        };
        if readings.search.depends_on_ignore_files() && self.history.changed_ignore_file {
            readings.search = Search::default();
        }

        let mut odd_names = Vec::new();
        let mut link_targets = Vec::new();
        let mut entry_count = 0;
        let walk = tree::find(&readings, self.facts, |found| {
            entry_count += 1;
            match found.strip_prefix(&real_root) {
                Ok(relative) if is_odd(relative) => odd_names.push(relative.to_owned()),
                Ok(_) => {}
                Err(_) => link_targets.push(found.to_owned()),
            }
            false
        });
        self.ok_or_report(walk);
        self.spend(entry_count / ENTRIES_PER_STEP);

        if listing.search.links != Links::Skipped {
            for target in link_targets {
                self.record_path(&target, files.access, files.extent);
            }
        }

        for relative in odd_names {
            if !self.may_be_printed(&real_root.join(&relative), listing) {
                continue;
            }

            let printed: PathBuf = Path::new(root).join(relative);
            match printed.to_str() {
                Some(printed) => self.record_printed_name(printed, files),
                None => self.report(Unanalysable::OddListedName),
            }
        }
    }

    /// The walk passes through every folder, but only some listings print folders.
    fn may_be_printed(&self, path: &Path, listing: &Listing) -> bool {
        listing.search.wants_name(path) && (listing.may_hold_folders || !self.is_folder(path))
    }

    /// Records the arguments that one printed path becomes, if it does not stay one file's name.
    fn record_printed_name(&mut self, printed: &str, files: ListedFiles) {
        let special: &[char] = match files.splitting {
            Splitting::Exact => &[],
            Splitting::AtBlanks => &['\'', '"', '\\'],
            Splitting::WithWildcards => &['\'', '"', '\\', '*', '?', '['],
        };

        let mut pieces = vec![printed];
        if files.splitting != Splitting::Exact {
            pieces = printed
                .split([' ', '\t', '\n'])
                .filter(|piece| !piece.is_empty())
                .collect();
        }

        if printed.contains(special) || pieces.iter().any(|piece| piece.starts_with('-')) {
            self.report(Unanalysable::OddListedName);
            return;
        }

        for piece in pieces.into_iter().filter(|piece| *piece != printed) {
            self.record_path(
                &files.listing.folder.join(piece),
                files.access,
                files.extent,
            );
        }
    }
}

/// Whether a relative path could be cut up, expanded or taken for an option.
pub fn is_odd(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();

    bytes.starts_with(b"-") || bytes.iter().any(|byte| b" \t\n'\"\\*?[".contains(byte))
}

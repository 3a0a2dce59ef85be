//! Records the files that redirections and commands touch.

use std::path::{Component, Path, PathBuf};

use super::analyser::Analyser;
use super::catalog::Meaning;
use super::command::Input;
use super::expansion::{Arg, PROCESS_SUBSTITUTION_PATH};
use super::listings::{is_odd, listed_files};
use super::options::GivenOption;
use super::syntax::Redirect;
use super::{Access, File, Unanalysable};
use crate::kinds::Entry;
use crate::kinds::path::{self, Readings};
use crate::kinds::tree::{self, Candidates, Search};

/// A longer argument is text, since no path is that long.
pub const MAX_PATH_BYTES: usize = 4096;

/// Resolving a path costs about this many steps of work.
const STEPS_PER_PATH: usize = 4;

/// Looking at this many entries of a tree counts as one step of work.
pub const ENTRIES_PER_STEP: usize = 16;

/// How far a command reaches from a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Itself,
    /// Everything beneath it too, if it is a folder.
    Tree,
}

impl Analyser<'_> {
    /// Records the file of a redirection. If that is the command's standard input, it takes the
    /// place of `input`.
    pub fn follow_redirection(&mut self, redirect: &Redirect, folder: &Path, input: &mut Input) {
        if redirect.operator.starts_with("<<") {
            *input = Input::Text(self.expand_unsplit(&redirect.target, folder));
            return;
        }

        if redirect.operator.starts_with('<') || redirect.descriptor.as_deref() == Some("0") {
            *input = Input::Unknown;
        }

        let is_standard_input = matches!(redirect.descriptor.as_deref(), None | Some("0"));
        let duplicates = matches!(redirect.operator, "<&" | ">&");

        for target in self.expand(&redirect.target, folder) {
            if duplicates && target.is_one_of(&["-", "1", "2"]) {
                continue;
            }

            // A file that is open under another descriptor can be opened again for writing,
            // through `/dev/stdout`.
            let uses_other_descriptor = match redirect.operator {
                "<" => !is_standard_input,
                "<&" => true,
                ">&" => is_descriptor(&target),
                _ => false,
            };

            let access = if uses_other_descriptor {
                self.report(Unanalysable::FileOnOtherDescriptor);
                Access::Mention
            } else {
                match redirect.operator {
                    "<" => Access::Read,
                    "<>" => Access::Write,
                    _ => Access::Overwrite,
                }
            };
            self.record_file(&target, folder, access, Extent::Itself);

            if access == Access::Read && !target.text.contains("/dev/") {
                *input = match target.value() {
                    Some(name) => Input::File(folder.join(name)),
                    None => Input::Stream,
                };
            }
        }
    }

    /// Records the file that an argument names.
    pub fn record_file(&mut self, arg: &Arg, folder: &Path, access: Access, extent: Extent) {
        if let Some(files) = listed_files(arg, folder, access, extent) {
            self.record_listed_files(files);
        } else if let Some(path) = self.path_of(arg, folder, access) {
            self.record_path(&path, access, extent);
        }
    }

    /// Records the file or folder that an argument names, with what a search of it leaves out.
    pub fn record_search(&mut self, arg: &Arg, folder: &Path, access: Access, search: Search) {
        if let Some(files) = listed_files(arg, folder, access, Extent::Tree) {
            self.record_listed_files(files);
        } else if let Some(path) = self.path_of(arg, folder, access) {
            self.record_searched_path(&path, access, search);
        }
    }

    /// The path that an argument names. `None` if there is nothing to record.
    fn path_of(&mut self, arg: &Arg, folder: &Path, access: Access) -> Option<PathBuf> {
        let Some(name) = arg.value() else {
            if access.is_certain() {
                self.report(Unanalysable::DynamicFile {
                    word: arg.source.to_string(),
                });
            }
            return None;
        };

        if name.starts_with("/dev/tcp/") || name.starts_with("/dev/udp/") {
            self.report(Unanalysable::NetworkRedirection);
        }
        if is_stream(name, access) {
            return None;
        }

        let path = folder.join(name);
        if access == Access::Mention && (name.is_empty() || !self.exists(&path)) {
            return None;
        }
        Some(path)
    }

    /// Records whatever in these arguments names a file that exists: `file`, `--option=file`,
    /// `@file` or `HEAD:file`.
    pub fn record_mentions(&mut self, args: &[Arg], folder: &Path) {
        for arg in args {
            if arg.text.len() >= MAX_PATH_BYTES {
                continue;
            }

            self.record_file(arg, folder, Access::Mention, Extent::Itself);
            if let Some((_, ending)) = arg.text.rsplit_once(['=', '@', ':', '<']) {
                let ending = arg.with_text(ending);
                self.record_file(&ending, folder, Access::Mention, Extent::Itself);
            }
        }
    }

    /// Records the files that options take as their values.
    pub fn record_option_files(&mut self, options: &[GivenOption], folder: &Path) {
        for option in options {
            let Some(value) = &option.value else {
                continue;
            };

            let access = match option.meaning {
                Some(Meaning::InputFile | Meaning::NameAndInputFile | Meaning::PatternFile) => {
                    Access::Read
                }
                Some(Meaning::OutputFileOrStdout) if value.is("-") => continue,
                Some(Meaning::OutputFile | Meaning::OutputFileOrStdout | Meaning::TargetFolder) => {
                    Access::Overwrite
                }
                _ => continue,
            };
            self.record_file(value, folder, access, Extent::Itself);
        }
    }

    /// Records an absolute path.
    pub fn record_path(&mut self, path: &Path, access: Access, extent: Extent) {
        match extent {
            Extent::Itself => self.record(path, access, None),
            Extent::Tree => self.record(path, access, Some(Search::default())),
        }
    }

    /// Records an absolute path, with what a search of it leaves out.
    pub fn record_searched_path(&mut self, path: &Path, access: Access, mut search: Search) {
        if search.depends_on_ignore_files() {
            if self.history.changed_ignore_file {
                search.candidates = Candidates::All;
            } else if access == Access::Read {
                self.history.relied_on_ignore_files = true;
            }
        }

        self.record(path, access, Some(search));
    }

    /// Git's index does not show yet what the line itself stages. So wherever tracked files are
    /// read, this records the files that may be staged too.
    pub fn record_newly_tracked_files(&mut self) {
        let Some(staged) = self.history.staged else {
            return;
        };

        let mut newly_tracked = Vec::new();
        for file in &self.analysis.files {
            if file.access == Access::Mention && file.readings.search.is_limited_to_tracked() {
                let mut file = file.clone();
                file.readings.search.candidates = staged;
                newly_tracked.push(file);
            }
        }

        self.analysis.files.append(&mut newly_tracked);
    }

    fn record(&mut self, path: &Path, mut access: Access, search: Option<Search>) {
        if !self.spend(STEPS_PER_PATH) {
            return;
        }

        // A word that is merely named may be no path at all, so it is no fault if it cannot be
        // resolved.
        let readings = path::exact(path, self.facts);
        let readings = if access.is_certain() {
            self.ok_or_report(readings)
        } else {
            readings.ok()
        };
        let Some(mut readings) = readings else {
            return;
        };

        if access != Access::List && self.may_pass_new_link(path, &readings) {
            self.report(Unanalysable::PathThroughNewLink {
                path: path.to_owned(),
            });
        }
        if access.is_change() {
            self.history.note_write(path, &readings);
            self.history.made_odd_name |= is_odd(path.strip_prefix(self.start).unwrap_or(path));
        }

        let key = (path.to_owned(), access, search.clone());
        if !self.history.recorded.insert(key) {
            return;
        }

        if access == Access::List && !self.resolves_to_folder(&readings) {
            access = Access::Stat;
        }

        let mut tree = false;
        if let Some(search) = search {
            // Git still knows the files of a folder that has been deleted.
            let may_be_deleted = search.is_limited_to_tracked() && !self.exists(path);
            tree = may_be_deleted || self.resolves_to_folder(&readings);
            readings.search = search;
        }

        self.analysis.files.push(File {
            readings,
            access,
            tree,
        });
    }

    /// For a command that follows links, records every place outside `root` that it would reach.
    pub fn record_link_targets(&mut self, root: &Path) {
        if !self.spend(1) {
            return;
        }
        let Ok(readings) = path::exact(root, self.facts) else {
            return;
        };

        let mut outside = Vec::new();
        let mut entry_count = 0;
        let walk = tree::find(&readings, self.facts, |found| {
            entry_count += 1;
            if !readings.names().any(|root| found.starts_with(root)) {
                outside.push(found.to_owned());
            }
            false
        });
        self.ok_or_report(walk);
        self.spend(entry_count / ENTRIES_PER_STEP);

        for target in outside {
            let key = (target.clone(), Access::Read, Some(Search::default()));
            if !self.history.recorded.contains(&key) {
                self.record_path(&target, Access::Read, Extent::Tree);
                self.nested(|analyser| analyser.record_link_targets(&target));
            }
        }
    }

    /// What is at a path, without following a link in its last component.
    pub fn entry(&self, path: &Path) -> Option<Entry> {
        self.facts.entry(path).ok().flatten()
    }

    /// Whether anything is at a path, be it a broken link.
    pub fn exists(&self, path: &Path) -> bool {
        self.entry(path).is_some()
    }

    /// Whether a path is a folder, or a link to one.
    pub fn is_folder(&self, path: &Path) -> bool {
        self.entry(&path.join(".")) == Some(Entry::Folder)
    }

    fn resolves_to_folder(&self, readings: &Readings) -> bool {
        let mut resolved = readings.resolved.iter();

        resolved.any(|path| self.entry(path) == Some(Entry::Folder))
    }

    /// Whether the way to a path may go by a link that the line makes.
    fn may_pass_new_link(&self, path: &Path, readings: &Readings) -> bool {
        // With `..`, a path can go by a link without ending beneath it.
        let climbs = path.components().any(|part| part == Component::ParentDir);

        let mut new_links = self.history.new_links.iter();
        new_links.any(|link| climbs || readings.touches(link))
    }
}

/// Whether the target of `>&` is a descriptor, such as `3` or `3-`, and not a file.
fn is_descriptor(target: &Arg) -> bool {
    let Some(text) = target.value() else {
        return false;
    };

    text.trim_end_matches('-').parse::<u32>().is_ok()
}

/// Whether a name is that of a device or pipe, which holds nothing to protect.
fn is_stream(name: &str, access: Access) -> bool {
    match name {
        "/dev/null" | "/dev/stdout" | "/dev/stderr" | PROCESS_SUBSTITUTION_PATH => true,
        "/dev/stdin" | "/dev/zero" | "/dev/urandom" => !access.is_change(),
        _ => false,
    }
}

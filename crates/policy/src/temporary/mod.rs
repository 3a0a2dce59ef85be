//! Temporary files under `work = "contained"`.
//!
//! A contained command's `/tmp` is a folder of its project's own, so it sees nobody else's files.
//! But agents write `/tmp/x.py` with an edit tool and then run it, and those tools use the real
//! `/tmp`. So a name that is free there is made a link into the project's folder, just before a
//! tool uses it. The judge sees the disk as if those links were already made.

mod links;

use std::ffi::{OsStr, OsString};
use std::io;
use std::mem;
use std::path::{Path, PathBuf};

use byleave_wire::Digest;

pub use self::links::{TemporaryLinks, linked_temporary_file, make_temporary_folder};
use crate::Map;
use crate::kinds::path::{Readings, resolve};
use crate::kinds::{Entry, Facts, MachineFacts, Stamp};

/// What the name of every project's temporary folder starts with.
const PREFIX: &str = "byleave-";

/// How many characters of a digest follow [`PREFIX`].
const DIGEST_LENGTH: usize = 24;

/// The disk, with each free name in `/tmp` leading into the project's temporary folder.
pub(crate) struct TemporaryFiles<'a> {
    facts: &'a dyn Facts,
    /// The real `/tmp`.
    shared: PathBuf,
    /// The project's folder in it.
    pub folder: PathBuf,
    viewer: Viewer,
}

/// Who uses a name in `/tmp`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Viewer {
    /// It finds the user's file, if there is one of that name.
    Client,
    /// It finds the project's own file, even if the user has one of that name too.
    ContainedCommand,
}

impl<'a> TemporaryFiles<'a> {
    pub fn new(map: &Map, viewer: Viewer, facts: &'a dyn Facts) -> Self {
        let tmp = Path::new("/tmp");
        let shared = resolve(tmp, facts).unwrap_or_else(|_| tmp.into());

        let project = map.project.as_ref();
        let project = project.map_or(&map.dirs.cwd, |project| &project.folder);
        let owner = [&map.dirs.byleave_home, project].map(|path| path.to_string_lossy());
        let digest = Digest::of_parts([&*owner[0], &*owner[1]]).to_string();
        let short: String = digest.chars().take(DIGEST_LENGTH).collect();

        Self {
            facts,
            folder: shared.join(format!("{PREFIX}{short}")),
            shared,
            viewer,
        }
    }

    /// Whether the path is `/tmp` itself.
    pub fn is_shared_folder(&self, path: &Path) -> bool {
        path == self.shared
    }

    /// Whether the path is one of the project's temporary files, or the link to one.
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.folder) || self.redirected(path).is_some()
    }

    /// Makes a path that is still free in `/tmp` lead to where its file would be made.
    pub fn redirect(&self, readings: &mut Readings) {
        for path in &mut readings.resolved {
            if let Some(real) = self.redirected(path) {
                readings.aliases.push(mem::replace(path, real));
            }
        }
    }

    fn redirected(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.shared).ok()?;
        let first = self.shared.join(inside.iter().next()?);

        self.linked_name(&first)?;
        Some(self.folder.join(inside))
    }

    /// The links by which a program outside the sandbox reaches these files under their names in
    /// `/tmp`. Each path comes with whether it is to be changed.
    pub fn links_for<'p>(&self, files: impl Iterator<Item = (&'p Path, bool)>) -> TemporaryLinks {
        let mut links = TemporaryLinks::in_folder(&self.folder);

        for (path, is_changed) in files {
            let Ok(inside) = path.strip_prefix(&self.folder) else {
                continue;
            };
            let first = inside.iter().next().unwrap_or_default();
            if self.is_folder_of_claude(first) {
                continue;
            }

            // A link that another project left must not be followed either.
            let has_link = matches!(
                self.facts.entry(&self.shared.join(first)),
                Ok(Some(Entry::Link))
            );
            if is_changed || has_link || matches!(self.facts.entry(path), Ok(Some(_))) {
                links.add(inside);
            }
        }
        links
    }

    /// The name of an entry of `/tmp` that leads, or will lead, into the project's folder.
    fn linked_name<'p>(&self, path: &'p Path) -> Option<&'p OsStr> {
        if path.parent() != Some(&self.shared) {
            return None;
        }
        let name = path.file_name()?;

        // Claude Code makes its own folder there, and refuses a link in its place.
        let is_clients = self.viewer == Viewer::Client && self.is_folder_of_claude(name);
        if is_temporary_folder(name) || is_clients {
            return None;
        }

        let is_free = match self.facts.entry(path).ok()? {
            None => true,
            Some(Entry::Link) => is_own_link(path, &self.facts.read_link(path).ok()?),
            Some(Entry::File) if self.viewer == Viewer::ContainedCommand => {
                matches!(self.facts.entry(&self.folder.join(name)), Ok(Some(_)))
            }
            Some(Entry::File | Entry::Folder) => false,
        };
        is_free.then_some(name)
    }

    fn is_folder_of_claude(&self, name: &OsStr) -> bool {
        let of_user = self.facts.user_id().map(|user| format!("claude-{user}"));
        name == "claude" || of_user.is_some_and(|of_user| name == of_user.as_str())
    }
}

/// Whether byleave made this link, for any project. The last project to use a name gets it.
fn is_own_link(link: &Path, target: &Path) -> bool {
    let Some(folder) = target.parent() else {
        return false;
    };

    target.file_name() == link.file_name()
        && folder.parent() == link.parent()
        && folder.file_name().is_some_and(is_temporary_folder)
}

fn is_temporary_folder(name: &OsStr) -> bool {
    let digest = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    digest.is_some_and(|digest| digest.len() == DIGEST_LENGTH)
}

impl Facts for TemporaryFiles<'_> {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        if path == self.folder && self.facts.entry(path)?.is_none() {
            return Ok(Some(Entry::Folder));
        }

        let Some(name) = self.linked_name(path) else {
            return self.facts.entry(path);
        };

        // A name that leads nowhere yet stays missing, or a search upwards for `.git` would find it.
        let target = self.facts.entry(&self.folder.join(name))?;
        Ok(target.map(|_| Entry::Link))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match self.linked_name(path) {
            Some(name) => Ok(self.folder.join(name)),
            None => self.facts.read_link(path),
        }
    }

    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>> {
        let is_own = folder == self.folder
            || (folder == self.shared && self.viewer == Viewer::ContainedCommand);
        if !is_own {
            return self.facts.list(folder, limit);
        }

        match self.facts.entry(&self.folder)? {
            Some(_) => self.facts.list(&self.folder, limit),
            None => Ok(Vec::new()),
        }
    }

    fn read(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.facts.read(file, limit)
    }

    fn stamp(&self, file: &Path) -> io::Result<Stamp> {
        self.facts.stamp(file)
    }

    fn ignores_case(&self, path: &Path) -> bool {
        self.facts.ignores_case(path)
    }

    fn is_own_port(&self, port: u16) -> bool {
        self.facts.is_own_port(port)
    }

    fn user_id(&self) -> Option<u32> {
        self.facts.user_id()
    }

    fn own_program(&self) -> Option<PathBuf> {
        self.facts.own_program()
    }

    fn machine(&self) -> &dyn MachineFacts {
        self.facts.machine()
    }
}

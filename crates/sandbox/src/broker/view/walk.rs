//! Follows a path name by name, as the kernel would for the caller.
//!
//! The kernel cannot do it for the broker, to whom `/proc/self` means another process.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, openat};
use rustix::io::{Errno, Result};

use super::spelling::base_of;
use super::{Found, HANDLE, Lookup, Name, Reached, Status, View, processes};
use crate::broker::caller::Caller;
use crate::broker::calls::Place;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Either of these keeps a lookup beneath the folder in which it starts.
const SCOPED: ResolveFlags = ResolveFlags::BENEATH.union(ResolveFlags::IN_ROOT);

pub(super) struct Walk<'a> {
    view: &'a View,
    caller: Caller,
    lookup: Lookup,
    /// Where an absolute path starts, and `..` leads no further.
    top: PathBuf,
    /// The folder that has been reached, and a handle for it.
    path: PathBuf,
    here: OwnedFd,
    /// The names that are still to follow, with the next one last.
    remaining: Vec<OsString>,
    must_end_in_folder: bool,
    links_followed: usize,
    aliases: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    pub fn new(view: &'a View, caller: Caller, place: &Place, lookup: Lookup) -> Result<Self> {
        let (top, start) = if lookup.restrictions.intersects(SCOPED) {
            (base_of(caller, place)?, base_of(caller, place)?)
        } else {
            (view.root_of(caller)?, view.start_of(caller, place)?)
        };

        Ok(Self {
            view,
            caller,
            lookup,
            top,
            here: view.open_real(&start, HANDLE)?,
            path: start,
            remaining: Vec::new(),
            must_end_in_folder: false,
            links_followed: 0,
            aliases: Vec::new(),
        })
    }

    pub fn along(mut self, text: &OsStr) -> Result<Reached> {
        self.push_text(text)?;

        while let Some(name) = self.remaining.pop() {
            if name == "." || name == ".." {
                self.step_to_dots(&name)?;
                continue;
            }

            let is_last = self.remaining.is_empty();
            let next = match openat(&self.here, &name, HANDLE | OFlags::NOFOLLOW, Mode::empty()) {
                Err(Errno::NOENT) if is_last => return self.end_in_vacancy(name),
                outcome => outcome?,
            };

            let follows = !is_last || self.lookup.follow || self.must_end_in_folder;

            if !follows || !Status::of(&next)?.kind.is_symlink() {
                self.move_to(self.path.join(name), next)?;
            } else if let Some(lost) = self.follow_link(&name, &next)? {
                return Ok(Reached::File(lost));
            }
        }

        let must_end_in_folder = self.must_end_in_folder;
        let found = self.into_found()?;

        if must_end_in_folder && !found.status.kind.is_dir() {
            return Err(Errno::NOTDIR);
        }

        Ok(Reached::File(found))
    }

    /// Puts the names of a path, or of a link's target, before those that remain.
    fn push_text(&mut self, text: &OsStr) -> Result<()> {
        let bytes = text.as_bytes();

        if bytes.starts_with(b"/") {
            self.refuse_if(ResolveFlags::BENEATH, Errno::XDEV)?;
            self.jump_to(self.top.clone())?;
        }

        if self.remaining.is_empty() && bytes.ends_with(b"/") {
            self.must_end_in_folder = true;
        }

        for name in bytes.rsplit(|&byte| byte == b'/') {
            if !name.is_empty() {
                self.remaining.push(OsStr::from_bytes(name).to_owned());
            }
        }

        Ok(())
    }

    fn step_to_dots(&mut self, name: &OsStr) -> Result<()> {
        // This fails unless we are in a folder that may be searched.
        openat(&self.here, ".", HANDLE, Mode::empty())?;

        if name == "." {
            return Ok(());
        }

        match self.path.parent() {
            Some(parent) if self.path != self.top => self.jump_to(parent.to_owned()),
            _ => self.refuse_if(ResolveFlags::BENEATH, Errno::XDEV),
        }
    }

    /// Returns the file if the walk ends here, at one that has no path.
    fn follow_link(&mut self, name: &OsStr, link: &OwnedFd) -> Result<Option<Found>> {
        self.refuse_if(ResolveFlags::NO_SYMLINKS, Errno::LOOP)?;

        self.links_followed += 1;
        if self.links_followed > MAX_LINKS {
            return Err(Errno::LOOP);
        }

        let link_path = self.path.join(name);
        let mut alias = link_path.clone();
        alias.extend(self.remaining.iter().rev());
        self.aliases.push(alias);

        if processes::owner_of(&link_path).is_some() {
            return self.follow_process_link(name, &link_path);
        }

        let target = match processes::own_folder(self.caller, &self.here, &link_path)? {
            Some(folder) => folder,
            None => {
                let target = rustix::fs::readlinkat(link, "", Vec::new())?;
                OsString::from_vec(target.into_bytes())
            }
        };

        self.push_text(&target)?;
        Ok(None)
    }

    /// A link such as `/proc/7/fd/3` leads to an open file itself, whatever its text says.
    fn follow_process_link(&mut self, name: &OsStr, link_path: &Path) -> Result<Option<Found>> {
        self.refuse_if(ResolveFlags::NO_MAGICLINKS, Errno::LOOP)?;
        self.refuse_if(SCOPED, Errno::XDEV)?;
        self.view.check_process_file(self.caller, link_path)?;

        let file = openat(&self.here, name, HANDLE, Mode::empty())?;
        let mut found = self.view.identify(file)?;

        match &mut found.name {
            Name::Real(real) => {
                self.move_to(real.path.clone(), found.file)?;
                Ok(None)
            }
            Name::Lost { held_for, .. } if self.remaining.is_empty() => {
                *held_for = processes::flags_if_held(self.caller, name, found.status.identity);
                Ok(Some(found))
            }
            Name::Lost { .. } if found.status.kind.is_dir() => Err(Errno::NOENT),
            Name::Lost { .. } => Err(Errno::NOTDIR),
        }
    }

    fn jump_to(&mut self, path: PathBuf) -> Result<()> {
        let folder = self.view.open_real(&path, HANDLE)?;

        self.move_to(path, folder)
    }

    fn move_to(&mut self, path: PathBuf, file: OwnedFd) -> Result<()> {
        if self.lookup.restrictions.contains(ResolveFlags::NO_XDEV)
            && Status::of(&file)?.mount != Status::of(&self.here)?.mount
        {
            return Err(Errno::XDEV);
        }

        self.path = path;
        self.here = file;

        Ok(())
    }

    fn refuse_if(&self, restrictions: ResolveFlags, errno: Errno) -> Result<()> {
        if self.lookup.restrictions.intersects(restrictions) {
            return Err(errno);
        }

        Ok(())
    }

    fn end_in_vacancy(mut self, mut name: OsString) -> Result<Reached> {
        if self.must_end_in_folder {
            name.push("/");
        }

        let view = self.view;
        let aliases = std::mem::take(&mut self.aliases);

        let mut entry = view.entry_in(self.into_found()?, &name)?;
        entry.aliases = aliases;

        Ok(Reached::Vacancy(entry))
    }

    fn into_found(self) -> Result<Found> {
        let mut found = self.view.found_at(self.here, self.path)?;
        found.aliases = self.aliases;

        Ok(found)
    }
}

//! Gives a name a file of its own, so that a change reaches no other name and no earlier holder.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, Gid, Mode, OFlags, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::{Errno, Result};

use crate::broker::errno_of;
use crate::broker::guard::{Action, Keep};
use crate::broker::serving::Service;
use crate::broker::view::{Entry, Found, RealPath, own_path};

/// The kernel's limit on an attribute's value, and on the list of their names.
const MAX_ATTRIBUTE_SIZE: usize = 65536;

impl Service {
    /// The file to change in place of this one. It is a private copy if the file has another name
    /// that the command may not write to, as when uv links a package from its cache.
    pub(super) fn without_outside_links(&mut self, found: Found) -> Result<Found> {
        let is_journalled = found.real_path().is_some_and(RealPath::is_journalled);

        if !is_journalled || !found.status.kind.is_file() || found.status.links <= 1 {
            return Ok(found);
        }

        let kept = self.guard.kept_links(found.status.identity);
        let expected = found.status.links.saturating_sub(kept);
        let names = self.hard_links.names_of(&self.view, &found, expected);

        let is_free = |real: &RealPath| {
            self.guard.ask(Action::Write, real).is_ok() && !self.guard.is_judged_by_content(real)
        };

        if names.len() == expected && names.iter().filter_map(Found::real_path).all(is_free) {
            return Ok(found);
        }

        self.replace_with_copy(&found)
    }

    /// Returns the copy, which now has the file's name.
    pub(super) fn replace_with_copy(&self, found: &Found) -> Result<Found> {
        let real = found.real_path().ok_or(Errno::NOENT)?;

        // For a moment the copy has another name, which no rule hides.
        self.guard.check(Action::Read, real)?;

        let entry = self.view.entry_real(&real.path)?;
        let mut content = File::from(self.view.reopen(&found.file, OFlags::RDONLY)?);
        self.replace_file(&entry, &mut content, &found.file)?;

        self.view.find_real(&real.path)
    }

    /// Puts a new file under a name in one step, with this content and the metadata of `model`.
    pub(super) fn replace_file(
        &self,
        entry: &Entry,
        content: &mut impl Read,
        model: &OwnedFd,
    ) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let name = format!(".byleave-copy-{}", now.unwrap_or_default().as_nanos());
        let folder = &entry.folder;

        // The copy is journalled too, so that undo removes it if we are killed meanwhile.
        let copy_path = RealPath {
            path: entry.real.path.with_file_name(&name),
            area: entry.real.area,
        };

        self.guard.journalled(Keep::Content, &copy_path, || {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let copy = rustix::fs::openat(folder, &name, flags, Mode::RUSR | Mode::WUSR)?;

            let rename = || rustix::fs::renameat(folder, &name, folder, &entry.name);
            let outcome = fill(copy.into(), content, model)
                .and_then(|()| self.guard.journalled(Keep::Removed, &entry.real, rename));

            if outcome.is_err() {
                let _ = rustix::fs::unlinkat(folder, &name, AtFlags::empty());
            }

            outcome
        })
    }
}

fn fill(mut copy: File, content: &mut impl Read, model: &OwnedFd) -> Result<()> {
    io::copy(content, &mut copy).map_err(errno_of)?;
    copy_attributes(model, &copy);

    let status = rustix::fs::fstat(model)?;
    let time = |seconds, nanoseconds| Timespec {
        tv_sec: seconds,
        tv_nsec: nanoseconds as i64,
    };
    let times = Timestamps {
        last_access: time(status.st_atime, status.st_atime_nsec),
        last_modification: time(status.st_mtime, status.st_mtime_nsec),
    };

    // Only root can give a file away, so another user's file becomes ours, as with any editor.
    let owner = Some(Uid::from_raw(status.st_uid));
    let _ = rustix::fs::fchown(&copy, owner, Some(Gid::from_raw(status.st_gid)));

    rustix::fs::fchmod(&copy, Mode::from_raw_mode(status.st_mode))?;
    rustix::fs::futimens(&copy, &times)
}

/// Leaves out those that the file system or this user cannot set.
fn copy_attributes(model: &OwnedFd, copy: &File) {
    let model = own_path(model);
    let mut names = vec![0; MAX_ATTRIBUTE_SIZE];
    let mut value = vec![0; MAX_ATTRIBUTE_SIZE];

    let length = rustix::fs::listxattr(&model, &mut names[..]).unwrap_or(0);

    for name in names[..length]
        .split(|&byte| byte == 0)
        .map(OsStr::from_bytes)
    {
        if let Ok(size) = rustix::fs::getxattr(&model, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(copy, name, &value[..size], XattrFlags::empty());
        }
    }
}

//! Changing a file without opening it: its length, mode, owner, times and extended attributes.

use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, FileType, Mode};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use crate::broker::caller::Caller;
use crate::broker::calls::{Change, Subject};
use crate::broker::checked;
use crate::broker::guard::{Action, Keep};
use crate::broker::serving::Service;
use crate::broker::view::{Found, Name, RealPath, Status, own_path};

const EXECUTABLE: Mode = Mode::XUSR.union(Mode::XGRP).union(Mode::XOTH);

impl Service {
    pub(in crate::broker) fn change(
        &mut self,
        caller: Caller,
        subject: &Subject,
        change: &Change,
    ) -> Result<()> {
        let found = self.view.subject(caller, subject)?;
        let found = self.under_a_remaining_name(found);

        check_kind(change, found.status.kind)?;

        let real = match &found.name {
            Name::Real(real) => real.clone(),
            Name::Lost { last, .. } => {
                self.check_lost_change(&found.status, last, change)?;
                return self.apply(&found.file, change);
            }
        };

        self.view.check_process_file(caller, &real.path)?;
        self.check_change(&found, &real, change)?;

        let keep = match change {
            Change::Length(_) => Keep::Content,
            _ => Keep::Metadata,
        };

        let found = self.without_outside_links(found)?;
        self.guard
            .journalled(keep, &real, || self.apply(&found.file, change))
    }

    fn check_change(&self, found: &Found, real: &RealPath, change: &Change) -> Result<()> {
        if found.status.kind.is_dir() {
            return self.guard.check(Action::WriteFolder, real);
        }

        if let Change::Length(_) = change {
            self.guard.check_free_writing(real)?;
            return self.check_permission_to_write(&found.file);
        }

        // Running a file is a way to read it.
        if may_make_executable(change, &found.status) {
            self.guard.check(Action::Read, real)?;
        }

        self.guard.check(Action::Write, real)
    }

    /// Each call follows the link in `/proc` to the handle's own file, and no further.
    fn apply(&self, file: &OwnedFd, change: &Change) -> Result<()> {
        let (folder, name) = self.view.link_to(file);
        let follow = AtFlags::empty();

        match change {
            Change::Length(length) => truncate(file, *length),
            Change::Mode(mode) => rustix::fs::chmodat(folder, name, *mode, follow),
            Change::Owner(user, group) => rustix::fs::chownat(folder, name, *user, *group, follow),
            Change::Times(times) => rustix::fs::utimensat(folder, name, times, follow),
            Change::SetAttribute(attribute, value, flags) => {
                rustix::fs::setxattr(own_path(file), attribute, value, *flags)
            }
            Change::RemoveAttribute(attribute) => {
                rustix::fs::removexattr(own_path(file), attribute)
            }
        }
    }
}

/// Opening the file for this would end in a close, which would be taken for the command's own.
#[expect(unsafe_code, reason = "truncate(2) has no safe wrapper")]
fn truncate(file: &OwnedFd, length: u64) -> Result<()> {
    own_path(file).into_with_c_str(|path| {
        // SAFETY: the kernel only reads the string.
        checked(unsafe { libc::truncate(path.as_ptr(), length.cast_signed()) })?;
        Ok(())
    })
}

fn check_kind(change: &Change, kind: FileType) -> Result<()> {
    match (change, kind) {
        (Change::Length(_), FileType::RegularFile) => Ok(()),
        (Change::Length(_), FileType::Directory) => Err(Errno::ISDIR),
        (Change::Length(_), _) => Err(Errno::INVAL),
        (Change::Mode(_), FileType::Symlink) => Err(Errno::OPNOTSUPP),
        _ => Ok(()),
    }
}

pub(super) fn may_make_executable(change: &Change, status: &Status) -> bool {
    match change {
        Change::Mode(mode) => (*mode - status.mode).intersects(EXECUTABLE),
        Change::SetAttribute(attribute, ..) => attribute.as_encoded_bytes().starts_with(b"system."),
        _ => false,
    }
}

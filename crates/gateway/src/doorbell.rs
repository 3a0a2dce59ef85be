//! One system call that says whether any of several files may have changed, in place of a look at each.

use std::path::Path;

#[cfg(target_os = "linux")]
use rustix::{
    fs::inotify::{self, CreateFlags, WatchFlags as Event},
    io::Errno,
};

#[cfg(target_os = "linux")]
pub struct Doorbell(std::os::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Doorbell {
    pub fn new() -> Option<Self> {
        inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)
            .ok()
            .map(Self)
    }

    /// Watches each file, and each folder on the way to it. `None` if the kernel will not watch them all.
    pub fn watching<'a>(self, files: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let mut folders_seen = std::collections::HashSet::new();
        let replaced = Event::CREATE
            | Event::DELETE
            | Event::MOVE
            | Event::DELETE_SELF
            | Event::MOVE_SELF
            | Event::MASK_ADD;
        for file in files {
            let folders = file
                .ancestors()
                .skip(1)
                .filter(|folder| folders_seen.insert(*folder))
                .map(|folder| (folder, replaced));
            for (path, events) in folders.chain([(file, replaced | Event::MODIFY | Event::ATTRIB)])
            {
                if !matches!(
                    inotify::add_watch(&self.0, path, events),
                    Ok(_) | Err(Errno::NOENT | Errno::NOTDIR)
                ) {
                    return None;
                }
            }
        }
        Some(self)
    }

    /// Since it was last asked. An error counts as a ring.
    pub fn has_rung(&self) -> bool {
        rustix::io::read(
            &self.0,
            &mut [const { std::mem::MaybeUninit::uninit() }; 4096],
        )
        .err()
            != Some(Errno::AGAIN)
    }
}

#[cfg(not(target_os = "linux"))]
pub enum Doorbell {}

#[cfg(not(target_os = "linux"))]
impl Doorbell {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn watching<'a>(self, _: impl Iterator<Item = &'a Path>) -> Option<Self> {
        None
    }

    pub fn has_rung(&self) -> bool {
        true
    }
}

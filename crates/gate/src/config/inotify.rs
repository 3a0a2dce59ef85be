//! Asks the kernel whether any of several files may have changed. That takes one system call,
//! where comparing their stamps takes one for each file.

#[cfg(target_os = "linux")]
pub use linux::InotifyWatch;
#[cfg(not(target_os = "linux"))]
pub use unsupported::InotifyWatch;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashSet;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    use rustix::io::Errno;

    /// The events by which a path can come to lead to another file.
    const REPLACED: WatchFlags = WatchFlags::CREATE
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MOVE)
        .union(WatchFlags::DELETE_SELF)
        .union(WatchFlags::MOVE_SELF)
        .union(WatchFlags::MASK_ADD);

    const EDITED: WatchFlags = WatchFlags::MODIFY.union(WatchFlags::ATTRIB);

    pub struct InotifyWatch(OwnedFd);

    impl InotifyWatch {
        /// `None` if the kernel will not give this process an inotify instance.
        pub fn new() -> Option<Self> {
            let flags = CreateFlags::NONBLOCK | CreateFlags::CLOEXEC;
            inotify::init(flags).ok().map(Self)
        }

        /// Watches each file, and each folder on the way to it. Returns whether all are watched.
        pub fn watch<'a>(&self, files: impl Iterator<Item = &'a Path>) -> bool {
            let mut watched_folders = HashSet::new();

            for file in files {
                for folder in file.ancestors().skip(1) {
                    if watched_folders.insert(folder) && !self.add(folder, REPLACED) {
                        return false;
                    }
                }

                if !self.add(file, REPLACED | EDITED) {
                    return false;
                }
            }

            true
        }

        /// Whether anything has happened since the last call. An error counts as an event.
        pub fn take_events(&self) -> bool {
            let mut buffer = [const { MaybeUninit::uninit() }; 4096];
            let read = rustix::io::read(&self.0, &mut buffer);

            !matches!(read, Err(Errno::AGAIN))
        }

        /// A missing path needs no watch of its own, since the folder above it has one.
        fn add(&self, path: &Path, events: WatchFlags) -> bool {
            let added = inotify::add_watch(&self.0, path, events);
            matches!(added, Ok(_) | Err(Errno::NOENT | Errno::NOTDIR))
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod unsupported {
    use std::path::Path;

    pub enum InotifyWatch {}

    impl InotifyWatch {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn watch<'a>(&self, _files: impl Iterator<Item = &'a Path>) -> bool {
            match *self {}
        }

        pub fn take_events(&self) -> bool {
            match *self {}
        }
    }
}

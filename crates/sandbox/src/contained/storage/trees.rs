//! Measures and removes trees of files that commands have made. No link in them is followed.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::confine::folder_entries;
use crate::confine::mounts::path_of;

/// The unit in which the kernel counts a file's blocks.
const BLOCK_SIZE: u64 = 512;

/// Each level keeps a descriptor open.
const MAX_DEPTH: usize = 128;

/// The space that the trees take on disk, in bytes.
pub(super) fn size_of(trees: &[PathBuf]) -> u64 {
    let mut remaining = trees.to_vec();
    let mut size = 0;

    while let Some(path) = remaining.pop() {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        size += metadata.blocks() * BLOCK_SIZE;

        if metadata.is_dir() {
            remaining.extend(folder_entries(&path));
        }
    }

    size
}

/// Removes as much of a file or folder as can be removed.
pub(super) fn remove_tree(path: &Path) {
    if fs::remove_file(path).is_ok() {
        return;
    }

    // Go's modules, for one, lie in read-only folders.
    make_folders_writable(path, 0);
    let _ = fs::remove_dir_all(path);
}

fn make_folders_writable(path: &Path, depth: usize) {
    let Some(folder) = open_folder(path) else {
        return;
    };
    let folder_path = path_of(&folder);
    let _ = rustix::fs::chmod(&folder_path, Mode::RWXU);

    if depth < MAX_DEPTH {
        for entry in folder_entries(&folder_path) {
            make_folders_writable(&entry, depth + 1);
        }
    }
}

fn open_folder(path: &Path) -> Option<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;

    rustix::fs::open(path, flags, Mode::empty()).ok()
}

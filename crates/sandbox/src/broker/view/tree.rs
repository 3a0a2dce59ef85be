//! Visits everything beneath a folder.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, FileType, OFlags};
use rustix::io::Result;

use super::{Status, View};

/// One name beneath the folder.
pub(in crate::broker) struct Descendant {
    /// Its path from the folder.
    pub relative: PathBuf,
    pub kind: FileType,
    pub inode: u64,
}

/// Yields an error for each folder that cannot be listed, and goes on. It follows no link.
pub(in crate::broker) struct Descendants<'a> {
    view: &'a View,
    top: &'a Path,
    unlisted_folders: Vec<PathBuf>,
    listed: Vec<Descendant>,
}

impl View {
    pub fn descendants<'a>(&'a self, top: &'a Path) -> Descendants<'a> {
        Descendants {
            view: self,
            top,
            unlisted_folders: vec![PathBuf::new()],
            listed: Vec::new(),
        }
    }
}

impl Descendants<'_> {
    fn list(&mut self, relative: &Path) -> Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut folder = Dir::new(self.view.open_real(&self.top.join(relative), flags)?)?;

        while let Some(entry) = folder.read() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());

            if name == "." || name == ".." {
                continue;
            }

            // Some file systems do not give the type with the name.
            let kind = match entry.file_type() {
                FileType::Unknown => Status::at(folder.fd()?, name)?.kind,
                known => known,
            };

            if kind.is_dir() {
                self.unlisted_folders.push(relative.join(name));
            }

            self.listed.push(Descendant {
                relative: relative.join(name),
                kind,
                inode: entry.ino(),
            });
        }

        Ok(())
    }
}

impl Iterator for Descendants<'_> {
    type Item = Result<Descendant>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.listed.is_empty() {
            let folder = self.unlisted_folders.pop()?;

            if let Err(errno) = self.list(&folder) {
                return Some(Err(errno));
            }
        }

        self.listed.pop().map(Ok)
    }
}

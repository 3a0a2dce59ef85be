//! Carries a contained line's `cd` over to its client's shell.
//!
//! The line's shell reports the folder in which it ends. The keeper points a link there, and the
//! client's shell follows that link once `byleave exec` has returned.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use byleave_adapters::LINKS_FOLDER;
use byleave_wire::random_id;

use crate::address::create_private_folder;

/// Put before a script, this makes its shell write its last folder to descriptor 3.
pub const REPORTING_TRAP: &str = "trap 'builtin pwd -P 2>/dev/null >&3' EXIT; ";

const MAX_PATH_BYTES: usize = 4096;
const LINK_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The pipe on which a shell reports its last folder.
pub struct FolderReport(PipeReader);

impl FolderReport {
    /// The report, and the descriptor that the shell gets.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;

        // A background job may keep the pipe open after its shell has gone.
        rustix::io::ioctl_fionbio(&reader, true)?;

        Ok((Self(reader), writer.into()))
    }

    /// The folder, if the shell has reported one that exists outside the sandbox too.
    pub fn folder(mut self) -> Option<PathBuf> {
        let mut bytes = [0; MAX_PATH_BYTES];
        let length = self.0.read(&mut bytes).ok()?;

        let line = bytes[..length].strip_suffix(b"\n")?;
        let folder = Path::new(OsStr::from_bytes(line));

        let is_usable = folder.is_absolute() && folder.is_dir();
        is_usable.then(|| folder.to_owned())
    }
}

/// Points a session's link at a folder, in one step.
pub fn point(link: &Path, folder: &Path) -> io::Result<()> {
    if let Some(parent) = link.parent() {
        create_private_folder(parent)?;
    }

    let new_link = link.with_file_name(random_id());
    std::os::unix::fs::symlink(folder, &new_link)?;
    fs::rename(new_link, link)
}

/// Removes the links of sessions that are long over.
pub fn prune(byleave_home: &Path) {
    let Ok(links) = fs::read_dir(byleave_home.join(LINKS_FOLDER)) else {
        return;
    };

    for link in links.flatten() {
        let modified = link.metadata().and_then(|link| link.modified());
        let age = modified.ok().and_then(|time| time.elapsed().ok());

        if age > Some(LINK_LIFETIME) {
            let _ = fs::remove_file(link.path());
        }
    }
}

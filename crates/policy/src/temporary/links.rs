//! Makes a project's temporary folder, and the links to it that a decision relies on.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::is_own_link;

/// The names in `/tmp` that a call was judged to find in its project's temporary folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TemporaryLinks {
    folder: PathBuf,
    /// Each name, with whether the call uses it as a folder.
    names: BTreeMap<OsString, bool>,
}

impl TemporaryLinks {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            names: BTreeMap::new(),
        }
    }

    /// Adds the link on the way to a path, which is relative to the temporary folder.
    pub(super) fn add(&mut self, inside: &Path) {
        let mut names = inside.iter();

        if let Some(first) = names.next() {
            *self.names.entry(first.into()).or_default() |= names.next().is_some();
        }
    }

    /// Whether the call uses no temporary file from outside the sandbox.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Makes the links. After an error the call must not run, since it would reach other files than
    /// those that were judged.
    pub fn link(&self) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        make_temporary_folder(&self.folder)?;

        // A client may tell its agent a file's real path, which must then work in the sandbox too.
        let own_name = self
            .folder
            .join(self.folder.file_name().unwrap_or_default());
        match make_link(&own_name, Path::new(".")) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }

        for (name, is_folder) in &self.names {
            let target = self.folder.join(name);
            if *is_folder && fs::symlink_metadata(&target).is_err() {
                fs::create_dir_all(&target)?;
            }

            let link = self.folder.with_file_name(name);
            point(&link, &target).map_err(|error| {
                let message = format!("cannot use {}: {error}", link.display());
                io::Error::new(error.kind(), message)
            })?;
        }
        Ok(())
    }
}

/// The temporary file that a name in `/tmp` stands for, if it is a link that byleave made.
pub fn linked_temporary_file(path: &Path) -> Option<PathBuf> {
    let target = fs::read_link(path).ok()?;

    is_own_link(path, &target).then_some(target)
}

/// Makes `link` lead to `target`. Only a link that byleave made is replaced.
fn point(link: &Path, target: &Path) -> io::Result<()> {
    match fs::read_link(link) {
        Ok(current) if current == target => return Ok(()),
        Ok(current) if is_own_link(link, &current) => fs::remove_file(link)?,
        _ => {}
    }

    match make_link(link, target) {
        // A call that runs beside this one may have made the same link.
        Err(_) if fs::read_link(link).is_ok_and(|current| current == target) => Ok(()),
        outcome => outcome,
    }
}

/// Makes a project's temporary folder, unless it is there. Anyone can make names in `/tmp`, so one
/// that is there must be this user's, and private.
#[cfg(unix)]
pub fn make_temporary_folder(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    match fs::DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        outcome => return outcome,
    }

    let metadata = fs::symlink_metadata(folder)?;
    if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
        let folder = folder.display();
        let message = format!("{folder} is not a folder of this user's; remove it");
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }

    // A contained command can change the mode of its own `/tmp`.
    if metadata.mode() & 0o777 != 0o700 {
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

#[cfg(unix)]
fn make_link(link: &Path, target: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Commands are contained only where there is a `/tmp`.
#[cfg(not(unix))]
pub fn make_temporary_folder(_: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(not(unix))]
fn make_link(_: &Path, _: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

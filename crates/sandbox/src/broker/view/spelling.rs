//! A path as the caller wrote it: where it starts, and how it divides.

use std::ffi::OsStr;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::{Errno, Result};

use super::View;
use crate::broker::caller::Caller;
use crate::broker::calls::Place;

impl View {
    /// The path as the caller wrote it, made absolute.
    pub fn spelling(&self, caller: Caller, place: &Place) -> Result<PathBuf> {
        Ok(self.start_of(caller, place)?.join(relative(&place.text)))
    }

    /// The folder in which a path starts.
    pub(super) fn start_of(&self, caller: Caller, place: &Place) -> Result<PathBuf> {
        if Path::new(&place.text).is_absolute() {
            self.root_of(caller)
        } else {
            base_of(caller, place)
        }
    }

    pub(super) fn root_of(&self, caller: Caller) -> Result<PathBuf> {
        if self.roots_may_differ {
            caller.read_link("root")
        } else {
            Ok(PathBuf::from("/"))
        }
    }
}

/// The path of the folder in which a relative path starts.
pub(super) fn base_of(caller: Caller, place: &Place) -> Result<PathBuf> {
    if let Some(path) = place.base_path.get() {
        return Ok(path.clone());
    }

    let path = match place.base {
        libc::AT_FDCWD => caller.read_link("cwd")?,
        number => path_of_descriptor(caller, number)?,
    };

    // A pipe or a socket has a label in place of a path.
    if !path.is_absolute() {
        return Err(Errno::NOTDIR);
    }

    Ok(place.base_path.get_or_init(|| path).clone())
}

fn path_of_descriptor(caller: Caller, number: RawFd) -> Result<PathBuf> {
    match caller.read_link(&format!("fd/{number}")) {
        Err(Errno::NOENT) => Err(Errno::BADF),
        outcome => outcome,
    }
}

/// A path without its leading slashes.
pub(super) fn relative(text: &OsStr) -> &OsStr {
    let bytes = text.as_bytes();
    let slashes = bytes.iter().take_while(|&&byte| byte == b'/').count();

    OsStr::from_bytes(&bytes[slashes..])
}

/// Splits a path into its folder and its last name. The name keeps any slashes after it, because
/// they change what a call does.
pub(super) fn split_last_name(text: &OsStr) -> Result<(&OsStr, &OsStr)> {
    let bytes = text.as_bytes();

    if bytes.is_empty() {
        return Err(Errno::NOENT);
    }

    let Some(last_letter) = bytes.iter().rposition(|&byte| byte != b'/') else {
        return Ok((text, OsStr::new(".")));
    };

    match bytes[..last_letter].iter().rposition(|&byte| byte == b'/') {
        Some(slash) => {
            let (folder, name) = bytes.split_at(slash + 1);
            Ok((OsStr::from_bytes(folder), OsStr::from_bytes(name)))
        }
        None => Ok((OsStr::new("."), text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_name_keeps_its_slashes() {
        let split = |text: &'static str| split_last_name(OsStr::new(text));
        let parts = |folder, name| Ok((OsStr::new(folder), OsStr::new(name)));

        assert_eq!(split("a"), parts(".", "a"));
        assert_eq!(split("/a"), parts("/", "a"));
        assert_eq!(split("a//b//"), parts("a//", "b//"));
        assert_eq!(split("a/.."), parts("a/", ".."));
        assert_eq!(split("//"), parts("//", "."));
        assert_eq!(split(""), Err(Errno::NOENT));
    }
}

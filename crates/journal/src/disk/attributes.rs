//! Extended attributes of open files and folders.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;

use crate::spelling::Name;
use crate::state::Attributes;

pub fn read(file: &File) -> io::Result<Attributes> {
    let mut attributes = Attributes::new();

    let length = match fs::flistxattr_query(file) {
        Ok(0) | Err(Errno::NOTSUP) => return Ok(attributes),
        other => other?,
    };
    let mut names = vec![0_u8; length];
    let length = fs::flistxattr(file, &mut names[..])?;

    for name in names[..length].split(|byte| *byte == 0) {
        if name.is_empty() || is_the_systems(name) {
            continue;
        }

        let name = OsStr::from_bytes(name);
        let mut value = vec![0_u8; fs::fgetxattr_query(file, name)?];
        let length = fs::fgetxattr(file, name, &mut value[..])?;
        value.truncate(length);
        attributes.insert(Name::of(name), value);
    }

    Ok(attributes)
}

/// Gives the file exactly these attributes.
pub fn write(file: &File, wanted: &Attributes) -> io::Result<()> {
    let present = read(file)?;

    for name in present.keys() {
        if !wanted.contains_key(name) {
            where_permitted(fs::fremovexattr(file, &name.0))?;
        }
    }
    for (name, value) in wanted {
        if present.get(name) != Some(value) {
            where_permitted(fs::fsetxattr(file, &name.0, value, XattrFlags::empty()))?;
        }
    }

    Ok(())
}

/// The system gives these to each new file, and they are not the user's to restore.
fn is_the_systems(name: &[u8]) -> bool {
    matches!(name, b"security.selinux" | b"com.apple.provenance")
}

/// Some attributes and owners can be set only by root.
pub fn where_permitted(result: Result<(), Errno>) -> io::Result<()> {
    match result {
        Err(Errno::PERM) => Ok(()),
        other => Ok(other?),
    }
}

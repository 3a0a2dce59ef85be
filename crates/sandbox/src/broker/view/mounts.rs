//! The sandbox's mounts, and which of them hold the user's own files.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::io::{Errno, Result};

use super::spelling::relative;
use super::{Area, Status};
use crate::broker::caller::Caller;
use crate::broker::errno_of;

/// The positions of two fields in a line of `mountinfo`.
const ID_FIELD: usize = 0;
const MOUNT_POINT_FIELD: usize = 4;

pub(super) struct Mounts {
    writable: Vec<PathBuf>,
    temporary: Vec<PathBuf>,
    /// Where each mount was at the start, by its id. No confined process can add one.
    points: HashMap<u64, PathBuf>,
}

impl Mounts {
    pub fn new(writable: Vec<PathBuf>, mut temporary: Vec<PathBuf>) -> Self {
        temporary.retain(|point| !writable.contains(point));

        Self {
            writable,
            temporary,
            points: HashMap::new(),
        }
    }

    pub fn load_once(&mut self, caller: Caller, root: &OwnedFd) -> Result<()> {
        if !self.points.is_empty() {
            return Ok(());
        }

        let table = std::fs::read(caller.proc_path("mountinfo")).map_err(errno_of)?;

        // The journal works on the paths outside, so they must lead to the same files.
        for path in &self.writable {
            if let Ok(outside) = Status::at(CWD, path)
                && Status::at(root, relative(path.as_os_str()))?.identity != outside.identity
            {
                return Err(Errno::STALE);
            }
        }

        let lines = table.split(|&byte| byte == b'\n');
        self.points = lines.filter_map(parse_line).collect();

        Ok(())
    }

    pub fn writable(&self) -> &[PathBuf] {
        &self.writable
    }

    pub fn area_of(&self, path: &Path, mount: u64) -> Area {
        let is_part_of = |place: &PathBuf| {
            let point = self.points.get(&mount);
            path.starts_with(place) && point.is_some_and(|point| place.starts_with(point))
        };

        if self.temporary.iter().any(is_part_of) {
            Area::Temporary
        } else if self.writable.iter().any(|root| path.starts_with(root)) {
            Area::Journalled
        } else {
            Area::Other
        }
    }

    pub fn any_at_or_beneath(&self, path: &Path) -> bool {
        self.points.values().any(|point| point.starts_with(path))
    }

    /// Commands share a private home, but not their mounts in it. One could therefore rename the
    /// folder above another's mount, whose files would then have paths that no rule knows.
    pub fn check_unmoved(&self, root: &OwnedFd, path: &Path, mount: u64) -> Result<()> {
        let Some(point) = self.points.get(&mount) else {
            return Ok(());
        };

        let is_in_place = path.starts_with(point)
            && Status::at(root, relative(point.as_os_str()))?.mount == mount;

        is_in_place.then_some(()).ok_or(Errno::STALE)
    }
}

fn parse_line(line: &[u8]) -> Option<(u64, PathBuf)> {
    let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();

    let id = str::from_utf8(fields.get(ID_FIELD)?).ok()?.parse().ok()?;
    let point = unescape(fields.get(MOUNT_POINT_FIELD)?)?;

    Some((id, point))
}

/// The kernel writes a space, a line break or a backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> Option<PathBuf> {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next()?.to_vec();

    for part in parts {
        let (digits, rest) = part.split_at_checked(3)?;

        path.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
        path.extend(rest);
    }

    Some(OsString::from_vec(path).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_may_hold_spaces_and_backslashes() {
        let line = br"36 35 98:0 /a /home/me/my\040work\134s rw - ext4 /dev/root rw";

        assert_eq!(parse_line(line), Some((36, r"/home/me/my work\s".into())));
        assert_eq!(parse_line(b""), None);
    }
}

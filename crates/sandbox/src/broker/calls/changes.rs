//! Reads the arguments that say how a file is to be changed.

use rustix::fs::{Gid, Timespec, Timestamps, UTIME_NOW, Uid, XattrFlags};
use rustix::io::{Errno, Result};

use super::Change;
use super::arguments::Arguments;

/// The kernel's limit on an extended attribute's value.
const MAX_ATTRIBUTE_SIZE: u64 = 65536;

/// As a user or group, this leaves the present one.
const UNCHANGED_ID: u32 = u32::MAX;

impl Arguments {
    pub fn length(&self, position: usize) -> Result<Change> {
        let length = self.values[position];

        if length.cast_signed() < 0 {
            return Err(Errno::INVAL);
        }

        Ok(Change::Length(length))
    }

    pub fn owner(&self, position: usize) -> Change {
        let id = |position: usize| {
            let id = self.values[position] as u32;
            (id != UNCHANGED_ID).then_some(id)
        };

        let user = id(position).map(Uid::from_raw);
        let group = id(position + 1).map(Gid::from_raw);

        Change::Owner(user, group)
    }

    /// Two times, each in seconds and in fractions of `nanoseconds_each`. Null means now.
    pub fn times(&self, position: usize, nanoseconds_each: i64) -> Result<Change> {
        let time = |seconds: u64, fraction: u64| Timespec {
            tv_sec: seconds.cast_signed(),
            tv_nsec: fraction.cast_signed().saturating_mul(nanoseconds_each),
        };

        let (last_access, last_modification) = if self.is_null(position) {
            let now = Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_NOW,
            };
            (now, now)
        } else {
            let words: [u64; 4] = self.caller.read_words(self.values[position])?;
            (time(words[0], words[1]), time(words[2], words[3]))
        };

        Ok(Change::Times(Timestamps {
            last_access,
            last_modification,
        }))
    }

    /// What follows the file in setxattr(2) and its kind.
    pub fn set_attribute(&self) -> Result<Change> {
        let [_, _, address, size, flags, _] = self.values;

        self.attribute(1, address, size, flags as u32)
    }

    /// What follows the file in setxattrat(2).
    pub fn set_attribute_with_options(&self) -> Result<Change> {
        let [address, size_and_flags] = self.structure(4)?;
        let size = size_and_flags & u64::from(u32::MAX);
        let flags = size_and_flags >> u32::BITS;

        self.attribute(3, address, size, flags as u32)
    }

    pub fn remove_attribute(&self, position: usize) -> Result<Change> {
        Ok(Change::RemoveAttribute(self.text(position)?))
    }

    fn attribute(&self, position: usize, address: u64, size: u64, flags: u32) -> Result<Change> {
        if size > MAX_ATTRIBUTE_SIZE {
            return Err(Errno::TOOBIG);
        }

        let name = self.text(position)?;
        let value = self.caller.read_bytes(address, size as usize)?;
        let flags = XattrFlags::from_bits_retain(flags);

        Ok(Change::SetAttribute(name, value, flags))
    }
}

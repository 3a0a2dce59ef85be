//! The older forms of the brokered calls, which only x86-64 has.

use rustix::fs::{AtFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Result;

use super::arguments::Arguments;
use super::{Call, Change, Decoder, Node};

const NANOSECONDS_IN_A_MICROSECOND: i64 = 1000;

pub(super) const CALLS: &[Decoder] = &[
    (libc::SYS_open, |call| {
        Ok(call.open(call.place(0)?, call.int(1), 2))
    }),
    (libc::SYS_creat, |call| {
        let flags = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;
        Ok(call.open(call.place(0)?, flags, 1))
    }),
    (libc::SYS_mkdir, |call| {
        Ok(Call::Make(call.place(0)?, Node::Folder(call.mode(1))))
    }),
    (libc::SYS_mknod, |call| {
        Ok(Call::Make(call.place(0)?, call.node(1)?))
    }),
    (libc::SYS_symlink, |call| {
        Ok(Call::Make(call.place(1)?, call.symlink(0)?))
    }),
    (libc::SYS_unlink, |call| {
        Ok(Call::Remove(call.place(0)?, AtFlags::empty()))
    }),
    (libc::SYS_rmdir, |call| {
        Ok(Call::Remove(call.place(0)?, AtFlags::REMOVEDIR))
    }),
    (libc::SYS_rename, |call| {
        let flags = RenameFlags::empty();
        Ok(Call::Rename(call.place(0)?, call.place(1)?, flags))
    }),
    (libc::SYS_link, |call| {
        Ok(Call::Link(call.unfollowed(0)?, call.place(1)?))
    }),
    (libc::SYS_chmod, |call| {
        Ok(Call::Change(call.followed(0)?, Change::Mode(call.mode(1))))
    }),
    (libc::SYS_chown, |call| {
        Ok(Call::Change(call.followed(0)?, call.owner(1)))
    }),
    (libc::SYS_lchown, |call| {
        Ok(Call::Change(call.unfollowed(0)?, call.owner(1)))
    }),
    (libc::SYS_utime, |call| {
        Ok(Call::Change(call.followed(0)?, whole_seconds(call, 1)?))
    }),
    (libc::SYS_utimes, |call| {
        let times = call.times(1, NANOSECONDS_IN_A_MICROSECOND)?;
        Ok(Call::Change(call.followed(0)?, times))
    }),
    (libc::SYS_futimesat, |call| {
        let subject = if call.is_null(1) {
            call.descriptor(0)
        } else {
            call.subject_at(0, true, AtFlags::empty())?
        };
        let times = call.times(2, NANOSECONDS_IN_A_MICROSECOND)?;
        Ok(Call::Change(subject, times))
    }),
];

fn whole_seconds(call: &Arguments, position: usize) -> Result<Change> {
    if call.is_null(position) {
        return call.times(position, 1);
    }

    let [accessed, modified] = call.caller.read_words(call.values[position])?;
    let time = |seconds: u64| Timespec {
        tv_sec: seconds.cast_signed(),
        tv_nsec: 0,
    };

    Ok(Change::Times(Timestamps {
        last_access: time(accessed),
        last_modification: time(modified),
    }))
}

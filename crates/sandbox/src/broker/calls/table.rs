//! The brokered calls that every architecture has. Numbers in a row are positions of arguments.

use rustix::fs::{AtFlags, RenameFlags};

use super::{Call, Change, Decoder, Node, SocketCall, Subject, numbers};

pub(super) const CALLS: &[Decoder] = &[
    (libc::SYS_openat, |call| {
        Ok(call.open(call.place_at(0)?, call.int(2), 3))
    }),
    (libc::SYS_openat2, |call| call.open_with_options()),
    (libc::SYS_mkdirat, |call| {
        Ok(Call::Make(call.place_at(0)?, Node::Folder(call.mode(2))))
    }),
    (libc::SYS_mknodat, |call| {
        Ok(Call::Make(call.place_at(0)?, call.node(2)?))
    }),
    (libc::SYS_symlinkat, |call| {
        Ok(Call::Make(call.place_at(1)?, call.symlink(0)?))
    }),
    (libc::SYS_unlinkat, |call| {
        let flags = call.flags(2, AtFlags::REMOVEDIR)?;
        Ok(Call::Remove(call.place_at(0)?, flags))
    }),
    #[cfg(not(target_arch = "riscv64"))]
    (libc::SYS_renameat, |call| {
        let flags = RenameFlags::empty();
        Ok(Call::Rename(call.place_at(0)?, call.place_at(2)?, flags))
    }),
    (libc::SYS_renameat2, |call| {
        let flags = call.rename_flags(4)?;
        Ok(Call::Rename(call.place_at(0)?, call.place_at(2)?, flags))
    }),
    (libc::SYS_linkat, |call| {
        let flags = call.flags(4, AtFlags::SYMLINK_FOLLOW | AtFlags::EMPTY_PATH)?;
        let follow = flags.contains(AtFlags::SYMLINK_FOLLOW);
        let source = call.subject_at(0, follow, flags)?;
        Ok(Call::Link(source, call.place_at(2)?))
    }),
    (libc::SYS_bind, |call| call.bind()),
    (libc::SYS_execve, |call| {
        Ok(Call::Execute(call.followed(0)?))
    }),
    (libc::SYS_execveat, |call| {
        let flags = AtFlags::from_bits_retain(call.int(4).cast_unsigned());
        Ok(Call::Execute(call.subject_at(0, true, flags)?))
    }),
    (libc::SYS_chroot, |_| Ok(Call::ChangeRoot)),
    // Length, mode, owner and times.
    (libc::SYS_truncate, |call| {
        Ok(Call::Change(call.followed(0)?, call.length(1)?))
    }),
    (libc::SYS_fchmod, |call| {
        Ok(Call::Change(call.descriptor(0), Change::Mode(call.mode(1))))
    }),
    (libc::SYS_fchmodat, |call| {
        let subject = call.subject_at(0, true, AtFlags::empty())?;
        Ok(Call::Change(subject, Change::Mode(call.mode(2))))
    }),
    (numbers::FCHMODAT2, |call| {
        let subject = call.subject_with_flags(0, 3)?;
        Ok(Call::Change(subject, Change::Mode(call.mode(2))))
    }),
    (libc::SYS_fchown, |call| {
        Ok(Call::Change(call.descriptor(0), call.owner(1)))
    }),
    (libc::SYS_fchownat, |call| {
        Ok(Call::Change(call.subject_with_flags(0, 4)?, call.owner(2)))
    }),
    (libc::SYS_utimensat, |call| {
        let subject = if call.is_null(1) {
            call.flags(3, AtFlags::empty())?;
            Subject::Descriptor(call.int(0))
        } else {
            call.subject_with_flags(0, 3)?
        };
        Ok(Call::Change(subject, call.times(2, 1)?))
    }),
    // Extended attributes.
    (libc::SYS_setxattr, |call| {
        Ok(Call::Change(call.followed(0)?, call.set_attribute()?))
    }),
    (libc::SYS_lsetxattr, |call| {
        Ok(Call::Change(call.unfollowed(0)?, call.set_attribute()?))
    }),
    (libc::SYS_fsetxattr, |call| {
        Ok(Call::Change(call.descriptor(0), call.set_attribute()?))
    }),
    (numbers::SETXATTRAT, |call| {
        let change = call.set_attribute_with_options()?;
        Ok(Call::Change(call.subject_of_attribute()?, change))
    }),
    (libc::SYS_removexattr, |call| {
        Ok(Call::Change(call.followed(0)?, call.remove_attribute(1)?))
    }),
    (libc::SYS_lremovexattr, |call| {
        Ok(Call::Change(call.unfollowed(0)?, call.remove_attribute(1)?))
    }),
    (libc::SYS_fremovexattr, |call| {
        Ok(Call::Change(call.descriptor(0), call.remove_attribute(1)?))
    }),
    (numbers::REMOVEXATTRAT, |call| {
        let change = call.remove_attribute(3)?;
        Ok(Call::Change(call.subject_of_attribute()?, change))
    }),
];

/// The calls that go to the broker only where it has `SocketCalls` to pass them to.
pub(super) const SOCKET_CALLS: &[Decoder] = &[
    (libc::SYS_connect, |call| call.connect()),
    (libc::SYS_listen, |call| {
        Ok(Call::Socket(call.int(0), SocketCall::Listen(call.int(1))))
    }),
];

//! The seccomp program that sorts system calls into brokered, refused and untouched ones.
//!
//! It is written out here because seccompiler cannot hand a call to a listener.

use std::mem::offset_of;

use libc::{c_int, c_long, seccomp_data, sock_filter};

use crate::broker::Brokered;
use crate::broker::calls::{self, numbers};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xc000_00f3;

/// Calls that would show a file under another path, or reach one with no path at all.
const WAYS_ROUND_PATHS: [c_long; 13] = [
    libc::SYS_mount,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    numbers::OPEN_TREE_ATTR,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_fsmount,
    libc::SYS_open_by_handle_at,
    libc::SYS_fanotify_init,
    libc::SYS_io_uring_setup,
    libc::SYS_acct,
];

/// The journal cannot take back a change of a file's flags. And a process that restricted itself
/// with Landlock would believe in rules that do not bind the broker.
const UNSUPPORTED: [c_long; 2] = [numbers::FILE_SETATTR, libc::SYS_landlock_create_ruleset];

/// Requests that change a file or folder through a descriptor that is open only for reading. Each
/// is given by its type and number, without the size of its argument.
const CHANGING_IOCTLS: [u32; 16] = [
    0x6602, // FS_IOC_SETFLAGS
    0x5820, // FS_IOC_FSSETXATTR
    0x7602, // FS_IOC_SETVERSION
    0x6604, // EXT4_IOC_SETVERSION
    0x6609, // EXT4_IOC_MIGRATE
    0x6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x6685, // FS_IOC_ENABLE_VERITY
    0x7211, // FAT_IOCTL_SET_ATTRIBUTES
    0x9401, // BTRFS_IOC_SNAP_CREATE
    0x940e, // BTRFS_IOC_SUBVOL_CREATE
    0x940f, // BTRFS_IOC_SNAP_DESTROY
    0x9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x941a, // BTRFS_IOC_SUBVOL_SETFLAGS
    0x9425, // BTRFS_IOC_SET_RECEIVED_SUBVOL
    0x943f, // BTRFS_IOC_SNAP_DESTROY_V2
];
const IOCTL_TYPE_AND_NUMBER: u32 = 0xffff;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;

type Instructions = Vec<sock_filter>;

pub(super) fn build(kinds: Brokered) -> Instructions {
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(libc::BPF_JEQ, ARCHITECTURE, 1, 0),
        verdict(libc::SECCOMP_RET_KILL_PROCESS),
        load(offset_of!(seccomp_data, nr)),
        // A newer call might change files in a new way. This also covers every x32 call.
        jump(libc::BPF_JGT, numbers::NEWEST_KNOWN as u32, 0, 1),
        verdict(failure(libc::ENOSYS)),
    ];

    program.extend(for_call(libc::SYS_openat, opening(2)));
    program.extend(for_call(libc::SYS_ioctl, ioctl()));
    program.extend(for_call(libc::SYS_prctl, prctl()));
    program.extend(for_call(libc::SYS_seccomp, seccomp()));

    #[cfg(target_arch = "x86_64")]
    {
        program.extend(for_call(libc::SYS_open, opening(1)));
        program.extend(always(libc::SYS_uselib, failure(libc::ENOSYS)));
    }

    for number in calls::brokered(kinds) {
        program.extend(always(number, NOTIFY));
    }

    for number in WAYS_ROUND_PATHS {
        program.extend(always(number, failure(libc::EPERM)));
    }

    for number in UNSUPPORTED {
        program.extend(always(number, failure(libc::EOPNOTSUPP)));
    }

    program.push(verdict(ALLOW));
    program
}

/// A handle that cannot be read, and a folder's list of names, give away no file's content.
fn opening(flags_position: usize) -> Instructions {
    let deciding_flags = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC | libc::O_TMPFILE;

    vec![
        load_argument(flags_position),
        jump(libc::BPF_JSET, libc::O_PATH.cast_unsigned(), 2, 0),
        keep_bits(deciding_flags.cast_unsigned()),
        jump(libc::BPF_JEQ, libc::O_DIRECTORY.cast_unsigned(), 0, 1),
        verdict(ALLOW),
        verdict(NOTIFY),
    ]
}

fn ioctl() -> Instructions {
    let mut body = vec![load_argument(1), keep_bits(IOCTL_TYPE_AND_NUMBER)];

    for request in CHANGING_IOCTLS {
        body.push(jump(libc::BPF_JEQ, request, 0, 1));
        body.push(verdict(failure(libc::EOPNOTSUPP)));
    }

    body.push(verdict(ALLOW));
    body
}

/// A process that hid its memory, as `ssh-agent` does, could open nothing more. So that request
/// succeeds and does nothing.
fn prctl() -> Instructions {
    vec![
        load_argument(0),
        jump(libc::BPF_JEQ, libc::PR_SET_DUMPABLE.cast_unsigned(), 0, 1),
        verdict(failure(0)),
        verdict(ALLOW),
    ]
}

/// The kernel refuses a second listener only while the first is open. Once the broker had died, a
/// process could otherwise listen to its own calls, and let them all through.
fn seccomp() -> Instructions {
    let new_listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32;

    vec![
        load_argument(1),
        jump(libc::BPF_JSET, new_listener, 0, 1),
        verdict(failure(libc::EBUSY)),
        verdict(ALLOW),
    ]
}

fn always(number: c_long, action: u32) -> Instructions {
    for_call(number, vec![verdict(action)])
}

/// Runs `body`, which must end in a verdict, for one call. Other calls skip it.
fn for_call(number: c_long, body: Instructions) -> Instructions {
    let mut instructions = vec![jump(libc::BPF_JEQ, number as u32, 0, body.len() as u8)];

    instructions.extend(body);
    instructions
}

fn failure(errno: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno.cast_unsigned()
}

/// Loads an argument's lower half, which is all that the kernel reads of these arguments.
fn load_argument(position: usize) -> sock_filter {
    load(offset_of!(seccomp_data, args) + position * size_of::<u64>())
}

fn load(offset: usize) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

fn keep_bits(mask: u32) -> sock_filter {
    statement(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, mask)
}

fn verdict(action: u32) -> sock_filter {
    statement(libc::BPF_RET | libc::BPF_K, action)
}

fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter {
        jt: skip_if_true,
        jf: skip_if_false,
        ..statement(libc::BPF_JMP | test | libc::BPF_K, value)
    }
}

fn statement(code: u32, value: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: value,
    }
}

//! The seccomp filters that init installs once, and that every command inherits.

use seccompiler::{BackendError, SeccompCmpOp, SeccompRule};

use crate::confine::system_calls::{
    self, FAMILY, Refusals, TYPE, TYPE_BITS, condition, when_flag_is_set,
};
use crate::contained::support;

// The positions of arguments: of clone(2) and unshare(2), of ioctl(2), and of prlimit(2).
const FLAGS: u8 = 0;
const REQUEST: u8 = 1;
const PROCESS: u8 = 0;

/// These requests type into a terminal, where the user's shell would read the text.
const TYPING_REQUESTS: [libc::c_int; 2] = [libc::TIOCSTI as _, libc::TIOCLINUX as _];

const INIT: libc::c_int = 1;

pub(super) fn install() -> Result<(), seccompiler::Error> {
    system_calls::filter()?;
    system_calls::refuse(refused_to_commands()?, libc::EPERM)?;

    // A filter cannot see the flags of clone3(2). On this error, libraries use clone(2) instead.
    let clone3 = Refusals::from([(libc::SYS_clone3, Vec::new())]);
    system_calls::refuse(clone3, libc::ENOSYS)
}

/// In a user namespace of its own, a command could mount a file at a path that no rule names, and
/// leave the mount namespace by which its processes are known.
fn refused_to_commands() -> Result<Refusals, BackendError> {
    let new_user_namespace = when_flag_is_set(FLAGS, libc::CLONE_NEWUSER)?;
    let limits_of_init = SeccompRule::new(vec![condition(PROCESS, SeccompCmpOp::Eq, INIT)?])?;

    let mut typing = Vec::new();

    for request in TYPING_REQUESTS {
        let is_request = condition(REQUEST, SeccompCmpOp::Eq, request)?;
        typing.push(SeccompRule::new(vec![is_request])?);
    }

    let mut refused = Refusals::from([
        (libc::SYS_clone, new_user_namespace.clone()),
        (libc::SYS_unshare, new_user_namespace),
        (libc::SYS_ioctl, typing),
        (libc::SYS_prlimit64, vec![limits_of_init]),
    ]);

    if !support::kernel_guards_sockets() {
        refused.insert(libc::SYS_socket, unix_datagram_sockets()?);
        refused.insert(libc::SYS_socketpair, unix_datagram_sockets()?);
    }

    Ok(refused)
}

/// Such a socket can send to one of the user's with no connect(2) for the network to see.
fn unix_datagram_sockets() -> Result<Vec<SeccompRule>, BackendError> {
    let mut rules = Vec::new();

    // For this family, the kernel takes the second type to mean the first.
    for socket_type in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        let is_unix = condition(FAMILY, SeccompCmpOp::Eq, libc::AF_UNIX)?;
        let has_type = condition(TYPE, SeccompCmpOp::MaskedEq(TYPE_BITS), socket_type)?;

        rules.push(SeccompRule::new(vec![is_unix, has_type])?);
    }

    Ok(rules)
}

//! A seccomp filter that refuses the system calls that lead past the namespaces and Landlock.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// The user's kernel keyrings are in no namespace, and io_uring can open a socket without a system
/// call that the filter would see.
const ALWAYS_REFUSED: [c_long; 4] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
];

/// The kernel presents x32 programs to the filter as x86-64 ones, with this bit set in each call's
/// number. Three of the filtered calls also have numbers of their own there.
const X32_BIT: c_long = 0x4000_0000;
const X32_IOCTL: c_long = 514;
const X32_SENDMSG: c_long = 518;
const X32_SENDMMSG: c_long = 538;

// The positions of the arguments of socket(2) and socketpair(2).
pub(crate) const FAMILY: u8 = 0;
pub(crate) const TYPE: u8 = 1;
const PROTOCOL: u8 = 2;

// The position of the flags among the arguments of each sending call.
const SENDTO_FLAGS: u8 = 3;
const SENDMSG_FLAGS: u8 = 2;
const SENDMMSG_FLAGS: u8 = 3;

/// The bits of a socket's type that are not flags.
pub(crate) const TYPE_BITS: u64 = 0xf;

/// Some other families, such as a hypervisor's, are in no namespace.
const ALLOWED_FAMILIES: [c_int; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];

/// Landlock's port rules see only plain TCP and UDP, and would miss MPTCP, SMC, SCTP and ping.
/// Zero asks for the default protocol of the socket's type.
const ALLOWED_PROTOCOLS: [c_int; 3] = [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP];

/// For each call, the rules of which any one refuses it. A call with no rules is always refused.
pub(crate) type Refusals = BTreeMap<c_long, Vec<SeccompRule>>;

/// Installs the filter. A refused call fails with `EPERM`. A program for another architecture,
/// such as a 32-bit one, is killed at its first call.
pub(crate) fn filter() -> Result<(), seccompiler::Error> {
    refuse(refused_calls()?, libc::EPERM)
}

/// Installs a filter that fails these calls with this error.
pub(crate) fn refuse(mut refused: Refusals, error: c_int) -> Result<(), seccompiler::Error> {
    if cfg!(target_arch = "x86_64") {
        let mut calls: Vec<c_long> = refused.keys().copied().collect();
        calls.extend([X32_IOCTL, X32_SENDMSG, X32_SENDMMSG]);

        for call in calls {
            refused.insert(call | X32_BIT, Vec::new());
        }
    }

    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        SeccompAction::Errno(error as u32),
        std::env::consts::ARCH.try_into()?,
    )?;

    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

fn refused_calls() -> Result<Refusals, BackendError> {
    let mut refused = BTreeMap::from([
        (libc::SYS_socket, unconfined_sockets()?),
        (libc::SYS_socketpair, unconfined_sockets()?),
        (libc::SYS_sendto, fast_open(SENDTO_FLAGS)?),
        (libc::SYS_sendmsg, fast_open(SENDMSG_FLAGS)?),
        (libc::SYS_sendmmsg, fast_open(SENDMMSG_FLAGS)?),
    ]);

    for call in ALWAYS_REFUSED {
        refused.insert(call, Vec::new());
    }

    Ok(refused)
}

/// Rules for the sockets that neither a namespace nor Landlock would confine.
fn unconfined_sockets() -> Result<Vec<SeccompRule>, BackendError> {
    let mut rules = vec![SeccompRule::new(none_of(FAMILY, &ALLOWED_FAMILIES)?)?];

    for family in [libc::AF_INET, libc::AF_INET6] {
        let is_internet = condition(FAMILY, SeccompCmpOp::Eq, family)?;

        let mut other_protocol = vec![is_internet.clone()];
        other_protocol.extend(none_of(PROTOCOL, &ALLOWED_PROTOCOLS)?);
        rules.push(SeccompRule::new(other_protocol)?);

        // The default protocol of this type is SCTP.
        let type_equals = SeccompCmpOp::MaskedEq(TYPE_BITS);
        let is_seqpacket = condition(TYPE, type_equals, libc::SOCK_SEQPACKET)?;
        rules.push(SeccompRule::new(vec![is_internet, is_seqpacket])?);
    }

    Ok(rules)
}

/// Sending with `MSG_FASTOPEN` makes a TCP connection with no connect(2) for Landlock to see.
fn fast_open(flags_position: u8) -> Result<Vec<SeccompRule>, BackendError> {
    when_flag_is_set(flags_position, libc::MSG_FASTOPEN)
}

/// The rules that refuse a call if an argument has this flag.
pub(crate) fn when_flag_is_set(
    position: u8,
    flag: c_int,
) -> Result<Vec<SeccompRule>, BackendError> {
    let flag_equals = SeccompCmpOp::MaskedEq(flag as u64);
    let is_set = condition(position, flag_equals, flag)?;

    Ok(vec![SeccompRule::new(vec![is_set])?])
}

/// Conditions that all hold when an argument is none of the values.
fn none_of(position: u8, values: &[c_int]) -> Result<Vec<SeccompCondition>, BackendError> {
    values
        .iter()
        .map(|&value| condition(position, SeccompCmpOp::Ne, value))
        .collect()
}

/// A condition on the low 32 bits of an argument.
pub(crate) fn condition(
    position: u8,
    comparison: SeccompCmpOp,
    value: c_int,
) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(position, SeccompCmpArgLen::Dword, comparison, value as u64)
}

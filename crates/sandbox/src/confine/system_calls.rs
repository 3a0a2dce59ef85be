//! Refuses the system calls that lead past the namespaces and Landlock.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// The user's kernel keyrings are in no namespace, and io_uring can open a socket with no system call.
const NEVER: [c_long; 4] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
];

/// The kernel presents x32 programs to the filter as x86-64 ones, with this bit set in each call's number.
const X32: c_long = 0x4000_0000;
const X32_SENDMSG: c_long = 518;
const X32_SENDMMSG: c_long = 538;

/// The bits of a socket's type that are not flags.
const TYPE_BITS: u64 = 0xf;

/// A program for another architecture, such as a 32-bit one, is killed at its first call.
pub(super) fn filter() -> Result<(), seccompiler::Error> {
    let mut refused = BTreeMap::from([
        (libc::SYS_socket, unwatched_sockets()?),
        (libc::SYS_socketpair, unwatched_sockets()?),
        (libc::SYS_sendto, fast_open(3)?),
        (libc::SYS_sendmsg, fast_open(2)?),
        (libc::SYS_sendmmsg, fast_open(3)?),
    ]);
    refused.extend(NEVER.map(|call| (call, Vec::new())));
    if cfg!(target_arch = "x86_64") {
        let calls: Vec<_> = refused
            .keys()
            .copied()
            .chain([X32_SENDMSG, X32_SENDMMSG])
            .collect();
        refused.extend(calls.into_iter().map(|call| (call | X32, Vec::new())));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// Some families, such as a hypervisor's, are in no namespace. Landlock's port rules see only plain TCP and UDP, and
/// miss MPTCP, SMC, SCTP and ping.
fn unwatched_sockets() -> Result<Vec<SeccompRule>, BackendError> {
    let (family, kind, protocol) = (0, 1, 2);
    let none_of = |index, values: &[c_int]| {
        values
            .iter()
            .map(|&value| argument(index, SeccompCmpOp::Ne, value))
            .collect::<Result<Vec<_>, _>>()
    };
    let mut rules = vec![none_of(
        family,
        &[
            libc::AF_UNIX,
            libc::AF_INET,
            libc::AF_INET6,
            libc::AF_NETLINK,
        ],
    )?];
    for internet in [libc::AF_INET, libc::AF_INET6] {
        let is_internet = argument(family, SeccompCmpOp::Eq, internet)?;
        rules.push(
            [
                vec![is_internet.clone()],
                none_of(protocol, &[0, libc::IPPROTO_TCP, libc::IPPROTO_UDP])?,
            ]
            .concat(),
        );
        // With protocol 0, this type means SCTP.
        rules.push(vec![
            is_internet,
            argument(
                kind,
                SeccompCmpOp::MaskedEq(TYPE_BITS),
                libc::SOCK_SEQPACKET,
            )?,
        ]);
    }
    rules.into_iter().map(SeccompRule::new).collect()
}

/// Sending with this flag makes a TCP connection with no connect(2) for Landlock to see.
fn fast_open(flags: u8) -> Result<Vec<SeccompRule>, BackendError> {
    let is_set = argument(
        flags,
        SeccompCmpOp::MaskedEq(libc::MSG_FASTOPEN as u64),
        libc::MSG_FASTOPEN,
    )?;
    Ok(vec![SeccompRule::new(vec![is_set])?])
}

fn argument(index: u8, test: SeccompCmpOp, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
}

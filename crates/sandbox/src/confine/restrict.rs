//! Takes away, for good, what the keeper and the server do not need: descriptors, capabilities, paths and system calls.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::plan::{Access, Plan};
use super::support::PATH_SOCKETS;
use super::system_calls;

pub(super) const DEVICES: [&str; 6] = [
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// An older kernel enforces the part of this that it knows.
const LANDLOCK: ABI = ABI::V10;

/// Without a network of its own, a server looks names up by itself. musl first tries the second port for a route.
const NAME_SERVICE_PORTS: [u16; 2] = [53, 65535];

/// `ports` are the only TCP ports that may be connected to, where no network namespace does better. With them, UDP is
/// kept to the name service.
pub(super) fn apply(plan: &Plan, ports: Option<&[u16]>) -> io::Result<()> {
    withhold_descriptors();
    drop_capabilities()?;
    // The server must not read the keeper's memory.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if !plan.isolated {
        landlock(&granted_paths(plan), ports).map_err(io::Error::other)?;
    } else if landlock_version() >= PATH_SOCKETS {
        // The mounts decide about files. This keeps out the sockets that lie among them.
        landlock(&[("/".into(), rights(Access::Write))], None).map_err(io::Error::other)?;
    }
    system_calls::filter().map_err(io::Error::other)
}

/// Zero where there is none.
#[expect(
    unsafe_code,
    reason = "the landlock crate does not tell the version before it restricts"
)]
pub(super) fn landlock_version() -> u32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no memory and creates nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        )
    };
    u32::try_from(version).unwrap_or(0)
}

/// A file that byleave's own parent left open would be a way round everything else.
#[expect(unsafe_code, reason = "close_range(2) has no safe wrapper")]
fn withhold_descriptors() {
    // SAFETY: this closes nothing in this process. It fails only on kernels too old for any confinement.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            libc::c_uint::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
}

/// Root keeps only its power over the files that it can still see.
fn drop_capabilities() -> io::Result<()> {
    let over_files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let kept = if rustix::process::geteuid().is_root() {
        over_files
    } else {
        CapabilitySet::empty()
    };
    let kept = kept & rustix::thread::capabilities(None)?.permitted;
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, sets)?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

/// No path gives the right to connect to a socket, so only those made inside the sandbox can be reached.
fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Read => AccessFs::from_read(LANDLOCK),
        Access::Write => AccessFs::from_all(LANDLOCK) & !AccessFs::ResolveUnix,
    }
}

type Grant = (PathBuf, BitFlags<AccessFs>);

fn granted_paths(plan: &Plan) -> Vec<Grant> {
    let devices = DEVICES
        .into_iter()
        .chain(["/dev/shm"])
        .map(|path| (path.into(), rights(Access::Write)));
    let system = [
        "/proc",
        "/etc/hosts",
        "/etc/nsswitch.conf",
        "/etc/resolv.conf",
    ];
    let system = system.map(|path| (path.into(), rights(Access::Read)));
    let private = plan
        .private
        .values()
        .map(|(source, access)| (source.clone(), rights(*access)));
    let mut grants = devices.chain(system).chain(private).collect();
    for (path, access) in &plan.shared {
        grant_around_hidden(plan, path, *access, &mut grants);
    }
    grants
}

fn grant_around_hidden(plan: &Plan, path: &Path, access: Access, grants: &mut Vec<Grant>) {
    if !plan.hidden.splits(path) {
        return grants.push((path.to_owned(), rights(access)));
    }
    grants.push((path.to_owned(), AccessFs::ReadDir.into()));
    for entry in fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if !entry.is_symlink() && !plan.hidden.covers(&entry) {
            grant_around_hidden(plan, &entry, access, grants);
        }
    }
}

fn landlock(grants: &[Grant], ports: Option<&[u16]>) -> Result<(), RulesetError> {
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?;
    if ports.is_some() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp)?;
    }
    let paths = grants
        .iter()
        .flat_map(|(path, rights)| path_beneath_rules([path], *rights));
    let tcp = ports
        .into_iter()
        .flatten()
        .map(|&port| NetPort::new(port, AccessNet::ConnectTcp));
    let udp = ports
        .iter()
        .flat_map(|_| NAME_SERVICE_PORTS)
        .map(|port| NetPort::new(port, AccessNet::ConnectSendUdp));
    let ports = tcp.chain(udp).map(Ok::<_, RulesetError>);
    ruleset
        .create()?
        .add_rules(paths)?
        .add_rules(ports)?
        .restrict_self()
        .map(drop)
}

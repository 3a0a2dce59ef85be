//! Takes away, for good, what init and the server do not need: descriptors, capabilities, paths,
//! ports and system calls.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::layout::{Access, DEVICES, Layout};
use super::net::Ports;
use super::support::{PATH_SOCKETS, landlock_version};
use super::{Isolation, folder_entries, system_calls};

/// The version of Landlock that the rules are written for. An older kernel enforces the part of
/// them that it knows.
const LANDLOCK: ABI = ABI::V10;

/// What a server with no namespaces reads of the real system, in place of private copies.
const SYSTEM_PATHS: [&str; 4] = [
    "/proc",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
];

/// Without a network namespace, a server looks names up by itself. musl also connects a UDP socket
/// to the second port, to learn which addresses it has a route to.
const NAME_SERVICE_PORTS: [u16; 2] = [53, 65535];

/// Rights on a path and all beneath it.
struct PathRule {
    path: PathBuf,
    rights: BitFlags<AccessFs>,
}

/// Restricts this process and its descendants. `ports` are enforced only where there is no network
/// namespace, which does better.
pub(super) fn apply(layout: &Layout, ports: &Ports) -> io::Result<()> {
    close_descriptors_on_exec();
    drop_capabilities()?;

    // The server must not read init's memory.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    if layout.isolation == Isolation::LandlockOnly {
        apply_landlock(&path_rules(layout), ports).map_err(io::Error::other)?;
    } else if landlock_version() >= PATH_SOCKETS {
        // The mounts decide about files. This rule only keeps out the sockets that lie among them.
        let everything = PathRule::new("/", Access::Write);
        apply_landlock(&[everything], &Ports::Any).map_err(io::Error::other)?;
    }

    system_calls::filter().map_err(io::Error::other)
}

/// Keeps the files that byleave's own parent left open from the programs that this process starts.
/// For a confined program, one would be a way round everything else.
#[expect(unsafe_code, reason = "close_range(2) has no safe wrapper")]
pub fn close_descriptors_on_exec() {
    // SAFETY: this closes nothing in this process. It fails only on kernels that are too old for
    // any confinement.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            libc::STDERR_FILENO + 1,
            libc::c_uint::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
}

/// Root keeps only its power over the files that it can still see. Anyone else keeps nothing.
pub(crate) fn drop_capabilities() -> io::Result<()> {
    let wanted = if rustix::process::geteuid().is_root() {
        CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER
    } else {
        CapabilitySet::empty()
    };
    let kept = wanted & rustix::thread::capabilities(None)?.permitted;

    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, sets)?;
    rustix::thread::set_no_new_privs(true)?;

    Ok(())
}

impl PathRule {
    fn new(path: impl Into<PathBuf>, access: Access) -> Self {
        // No rule gives the right to connect to a socket, so only those that are made inside the
        // sandbox can be reached.
        let rights = match access {
            Access::Read => AccessFs::from_read(LANDLOCK),
            Access::Write => AccessFs::from_all(LANDLOCK) & !AccessFs::ResolveUnix,
        };

        Self {
            path: path.into(),
            rights,
        }
    }
}

/// The rules that stand in for the mounts when there is no mount namespace.
fn path_rules(layout: &Layout) -> Vec<PathRule> {
    let mut rules = vec![PathRule::new("/dev/shm", Access::Write)];

    for device in DEVICES {
        rules.push(PathRule::new(device, Access::Write));
    }

    for path in SYSTEM_PATHS {
        rules.push(PathRule::new(path, Access::Read));
    }

    for private in layout.private.values() {
        rules.push(PathRule::new(&private.source, private.access));
    }

    for (path, &access) in &layout.shared {
        allow_all_but_hidden(layout, path, access, &mut rules);
    }

    rules
}

/// Landlock has no way to deny, so a folder with hidden paths inside is allowed entry by entry.
fn allow_all_but_hidden(layout: &Layout, path: &Path, access: Access, rules: &mut Vec<PathRule>) {
    if !layout.hidden.has_secrets_beneath(path) {
        rules.push(PathRule::new(path, access));
        return;
    }

    rules.push(PathRule {
        path: path.to_owned(),
        rights: AccessFs::ReadDir.into(),
    });

    for entry in folder_entries(path) {
        if !entry.is_symlink() && !layout.hidden.covers(&entry) {
            allow_all_but_hidden(layout, &entry, access, rules);
        }
    }
}

/// If TCP is limited to some ports, UDP is limited to the name service.
fn apply_landlock(rules: &[PathRule], ports: &Ports) -> Result<(), RulesetError> {
    let mut handled = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?;

    if matches!(ports, Ports::Only(_)) {
        handled = handled.handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp)?;
    }

    let mut ruleset = handled.create()?;

    for rule in rules {
        ruleset = ruleset.add_rules(path_beneath_rules([&rule.path], rule.rights))?;
    }

    if let Ports::Only(tcp_ports) = ports {
        for &port in tcp_ports {
            ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }

        for port in NAME_SERVICE_PORTS {
            ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectSendUdp))?;
        }
    }

    ruleset.restrict_self()?;
    Ok(())
}

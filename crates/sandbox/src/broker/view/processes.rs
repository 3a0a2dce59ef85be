//! `/proc`, where the kernel would show the broker more than it shows the caller.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::{Found, HANDLE, Identity, Status, View};
use crate::broker::caller::{Caller, ProcessStatus};

/// The entries of a process that tell nothing of its memory or its files. `ps` and `top` read them.
const PUBLIC_ENTRIES: [&str; 17] = [
    "cgroup",
    "children",
    "cmdline",
    "comm",
    "cpuset",
    "limits",
    "loginuid",
    "mountinfo",
    "mounts",
    "net",
    "oom_adj",
    "oom_score",
    "oom_score_adj",
    "stat",
    "statm",
    "status",
    "wchan",
];

/// This lists the objects of whoever opens it, which would be those outside the sandbox.
const SYSTEM_V_OBJECTS: &str = "/proc/sysvipc";

/// The major number of the pseudo-terminals in `/dev/pts`.
const PSEUDO_TERMINALS: u32 = 136;

/// In a process's `stat`, the position of its terminal among the fields after its name.
const TERMINAL_FIELD: usize = 4;

impl View {
    /// Refuses the private entries of a process that is not part of the caller's own command.
    pub fn check_process_file(&self, caller: Caller, path: &Path) -> Result<()> {
        if path.starts_with(SYSTEM_V_OBJECTS) {
            return Err(Errno::ACCESS);
        }

        let Some(owner) = owner_of(path) else {
            return Ok(());
        };

        if is_public(path) || self.is_in_same_command(caller, owner) == Ok(true) {
            return Ok(());
        }

        Err(Errno::ACCESS)
    }

    /// The program that the caller runs.
    pub fn program_of(&self, caller: Caller) -> Result<Found> {
        self.identify(rustix::fs::open(
            caller.proc_path("exe"),
            HANDLE,
            Mode::empty(),
        )?)
    }

    /// The terminal that `/dev/tty` stands for, for the caller.
    pub fn terminal_of(&self, caller: Caller) -> Result<Found> {
        let device = terminal_number(caller).ok_or(Errno::NXIO)?;
        let is_the_terminal = |found: &Found| found.status.device == device;

        // Terminals inside and outside the sandbox may have one number, so its own streams go first.
        for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO] {
            if let Ok(found) = caller
                .descriptor(stream)
                .and_then(|file| self.identify(file))
                && is_the_terminal(&found)
            {
                return Ok(found);
            }
        }

        if rustix::fs::major(device) != PSEUDO_TERMINALS {
            return Err(Errno::NXIO);
        }

        let path = format!("/dev/pts/{}", rustix::fs::minor(device));
        self.find_real(Path::new(&path)).map_err(|_| Errno::NXIO)
    }

    /// Each command has a mount namespace of its own. Whatever set that up has fewer filters.
    fn is_in_same_command(&self, caller: Caller, process: &OsStr) -> Result<bool> {
        let folder = self.open_real(&Path::new("/proc").join(process), HANDLE)?;

        let namespace = rustix::fs::openat(&folder, "ns/mnt", HANDLE, Mode::empty())?;
        let own_namespace = rustix::fs::open(caller.proc_path("ns/mnt"), HANDLE, Mode::empty())?;

        if Status::of(namespace)?.identity != Status::of(own_namespace)?.identity {
            return Ok(false);
        }

        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        let status = rustix::fs::openat(&folder, "status", flags, Mode::empty())?;
        let filters = |status: ProcessStatus| status.number("Seccomp_filters", 10);

        Ok(filters(ProcessStatus::read(status.into())?)? >= filters(caller.status()?)?)
    }
}

/// The number of the process in whose folder of `/proc` a path lies.
pub(super) fn owner_of(path: &Path) -> Option<&OsStr> {
    let name = path.strip_prefix("/proc").ok()?.iter().next()?;
    let is_number = name.as_encoded_bytes().iter().all(u8::is_ascii_digit);

    is_number.then_some(name)
}

/// Where a link leads for the caller, if it is `self` or `thread-self` in the folder `proc`.
pub(super) fn own_folder(caller: Caller, proc: &OwnedFd, link: &Path) -> Result<Option<OsString>> {
    let is_thread = link == Path::new("/proc/thread-self");

    if !is_thread && link != Path::new("/proc/self") {
        return Ok(None);
    }

    // A thread has an id in each process namespace, from the broker's own inwards.
    let is_brokers_own = Status::of(proc)?.identity == Status::at(CWD, "/proc")?.identity;
    let depth = usize::from(!is_brokers_own);

    let status = caller.status()?;
    let id = |field: &str| {
        status
            .field(field)?
            .split('\t')
            .nth(depth)
            .ok_or(Errno::NOENT)
    };

    let folder = if is_thread {
        format!("{}/task/{}", id("NStgid")?, id("NSpid")?)
    } else {
        id("NStgid")?.to_owned()
    };

    Ok(Some(folder.into()))
}

/// The flags of the caller's descriptor with this number, if it is open and is for this file.
pub(super) fn flags_if_held(caller: Caller, number: &OsStr, file: Identity) -> Option<OFlags> {
    let descriptor = caller.descriptor(number.to_str()?.parse().ok()?).ok()?;
    let flags = rustix::fs::fcntl_getfl(&descriptor).ok()?;

    let is_held = Status::of(&descriptor).ok()?.identity == file && !flags.contains(OFlags::PATH);
    is_held.then_some(flags)
}

fn is_public(path: &Path) -> bool {
    let names: Vec<&OsStr> = path.iter().collect();

    let entry = match names[..] {
        [_root, _proc, _process, task, _thread, entry, ..] if task == "task" => entry,
        [_root, _proc, _process, entry, ..] if entry != "task" => entry,
        // These are the folders themselves.
        _ => return true,
    };

    PUBLIC_ENTRIES.iter().any(|public| entry == *public)
}

fn terminal_number(caller: Caller) -> Option<u64> {
    let stat = std::fs::read(caller.proc_path("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);

    let (_, after_name) = stat.rsplit_once(") ")?;
    let device = after_name.split(' ').nth(TERMINAL_FIELD)?.parse().ok()?;

    (device != 0).then_some(device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_ps_reads_is_public() {
        for path in ["7", "7/stat", "7/task", "7/task/8/comm", "7/net/tcp"] {
            assert!(is_public(&Path::new("/proc").join(path)), "{path}");
        }

        for path in ["7/mem", "7/environ", "7/fd/3", "7/task/8/mem", "7/root"] {
            assert!(!is_public(&Path::new("/proc").join(path)), "{path}");
        }
    }
}

//! Watches a server's processes, and ends all of them.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, wait};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

/// How long a server has to finish a write after it is asked to stop.
const GRACE: Duration = Duration::from_millis(500);

/// A shell reports death by a signal as this number plus the signal's.
const SIGNAL_STATUS_BASE: u8 = 128;

/// Every descendant of this process. Dropping it kills them.
pub(super) struct ProcessTree {
    /// The leader of the server's process group.
    leader: Pid,
}

impl ProcessTree {
    pub fn new(leader: Pid) -> Self {
        Self { leader }
    }

    /// Returns the server's status once it has exited. The server is stopped when the lifeline
    /// closes, or when this process is asked to stop.
    pub async fn watch(self, lifeline: UnixStream) -> io::Result<u8> {
        lifeline.set_nonblocking(true)?;
        let mut lifeline = tokio::net::UnixStream::from_std(lifeline)?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;

        tokio::select! {
            status = self.wait_for_leader() => return status,
            _ = lifeline.read_u8() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }

        // This fails only if the group has just ended by itself.
        let _ = kill_process_group(self.leader, Signal::TERM);

        match tokio::time::timeout(GRACE, self.wait_for_leader()).await {
            Ok(status) => status,
            // Returning drops the tree, which kills what is left.
            Err(_elapsed) => Ok(SIGNAL_STATUS_BASE + libc::SIGKILL as u8),
        }
    }

    /// Reaps children until the leader is among them.
    async fn wait_for_leader(&self) -> io::Result<u8> {
        let mut child_exits = signal(SignalKind::child())?;

        loop {
            match wait(WaitOptions::NOHANG)? {
                Some((pid, status)) if pid == self.leader => return Ok(exit_code(status)),
                Some(_orphan) => {}
                None => {
                    child_exits.recv().await;
                }
            }
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = kill_process_group(self.leader, Signal::KILL);

        #[cfg(target_os = "linux")]
        kill_adopted_descendants();
    }
}

/// The status as a shell would report it.
pub(crate) fn exit_code(status: WaitStatus) -> u8 {
    let code = match (status.exit_status(), status.terminating_signal()) {
        (Some(code), _) => code,
        (None, Some(signal)) => i32::from(SIGNAL_STATUS_BASE) + signal,
        (None, None) => 1,
    };

    u8::try_from(code).unwrap_or(1)
}

/// Makes this process the parent of any descendant whose own parent exits, so that none can escape
/// by leaving its process group.
#[cfg(target_os = "linux")]
pub(crate) fn adopt_orphans() -> io::Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    Ok(())
}

/// Kills one generation at a time, since each death makes this process the parent of the next.
#[cfg(target_os = "linux")]
fn kill_adopted_descendants() {
    loop {
        // A child that we may not signal is not waited for.
        let mut killed = Vec::new();

        for child in children() {
            if rustix::process::kill_process(child, Signal::KILL).is_ok() {
                killed.push(child);
            }
        }

        if killed.is_empty() {
            return;
        }

        for child in killed {
            let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}

#[cfg(target_os = "linux")]
fn children() -> Vec<Pid> {
    let Ok(entries) = std::fs::read_dir("/proc") else {
        return Vec::new();
    };
    let own_pid = rustix::process::getpid();

    entries
        .flatten()
        .filter_map(|entry| parse_pid(entry.file_name().to_str()?))
        .filter(|&process| parent_of(process) == Some(own_pid))
        .collect()
}

#[cfg(target_os = "linux")]
fn parent_of(process: Pid) -> Option<Pid> {
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);

    // The line starts `pid (name) state parent`, and the name may hold any bytes.
    let (_, after_name) = stat.rsplit_once(") ")?;
    let parent = after_name.split(' ').nth(1)?;

    parse_pid(parent)
}

#[cfg(target_os = "linux")]
fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

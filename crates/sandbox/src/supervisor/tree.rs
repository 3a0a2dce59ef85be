//! Watches a server's processes and ends all of them.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, wait};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

/// How long a server has to finish a write after it is asked to stop.
const GRACE: Duration = Duration::from_millis(500);

/// Every descendant of this process. Dropping it kills them.
pub(super) struct Tree {
    leader: Pid,
}

impl Tree {
    pub(super) fn new(leader: Pid) -> Self {
        Self { leader }
    }

    /// Returns the server's status once it exits, which it is made to when the lifeline closes.
    pub(super) async fn watch(self, lifeline: UnixStream) -> io::Result<u8> {
        lifeline.set_nonblocking(true)?;
        let mut lifeline = tokio::net::UnixStream::from_std(lifeline)?;
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        tokio::select! {
            status = self.exit() => return status,
            _ = lifeline.read_u8() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        let _ = kill_process_group(self.leader, Signal::TERM);
        tokio::time::timeout(GRACE, self.exit())
            .await
            .unwrap_or(Ok(128 + libc::SIGKILL as u8))
    }

    async fn exit(&self) -> io::Result<u8> {
        let mut exits = signal(SignalKind::child())?;
        loop {
            match wait(WaitOptions::NOHANG)? {
                Some((pid, status)) if pid == self.leader => return Ok(exit_code(status)),
                Some(_orphan) => {}
                None => drop(exits.recv().await),
            }
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let _ = kill_process_group(self.leader, Signal::KILL);
        // Each death hands the next generation to us. A child that we may not signal is not waited for.
        #[cfg(target_os = "linux")]
        loop {
            let mut killed = children();
            killed.retain(|&child| rustix::process::kill_process(child, Signal::KILL).is_ok());
            if killed.is_empty() {
                break;
            }
            for child in killed {
                let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
            }
        }
    }
}

/// Makes this process the parent of any descendant whose own parent exits, so that none can slip away.
pub(super) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// The status as a shell would report it.
pub(crate) fn exit_code(status: WaitStatus) -> u8 {
    let code = status
        .exit_status()
        .or(status.terminating_signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}

#[cfg(target_os = "linux")]
fn children() -> Vec<Pid> {
    let us = std::process::id().to_string();
    let child = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The fields are: pid (name) state parent. The name may hold any bytes.
        (String::from_utf8_lossy(&stat)
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(1)?
            == us)
            .then_some(pid)
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(child)
        .collect()
}

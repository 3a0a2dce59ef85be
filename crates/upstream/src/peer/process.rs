//! A peer that is a child process.

use std::sync::Arc;
use std::time::Duration;

use byleave_sandbox::{Child, Profile, Program};
use tokio::io::AsyncRead;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::outbox::Outbox;
use super::stdin::Stdin;
use super::{Link, Peer, Surroundings};
use crate::error::Fault;
use byleave_wire::frames::LineReader;

/// A longer line of stderr is dropped whole: cutting it could leave part of a secret that no mask would know.
const LONGEST_NOTE: usize = 64 << 10;
/// How long a server has to exit by itself.
const GRACE: Duration = Duration::from_millis(500);
/// How long its process tree takes to end after that.
const LONGEST_EXIT: Duration = Duration::from_secs(1);

impl Peer {
    pub async fn spawn(
        program: &Program,
        profile: Option<&Profile>,
        around: &Surroundings,
    ) -> Result<Arc<Self>, Fault> {
        let spawned = byleave_sandbox::spawn(program, profile).await;
        let child = spawned.map_err(|error| Fault::Unreachable(error.to_string()))?;
        let peer = Self::new(Link::Pipe(Outbox::default()), around);
        around.tasks.spawn(Arc::clone(&peer).attend(child));
        Ok(peer)
    }

    async fn attend(self: Arc<Self>, mut child: Child) {
        let (mut readers, mut writer) = (JoinSet::new(), JoinSet::new());
        if let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        {
            match Stdin::new(stdin) {
                Ok(stdin) => {
                    writer.spawn(Arc::clone(&self).write_messages(stdin));
                }
                Err(error) => self.retire(&format!("cannot write to the server: {error}")),
            }
            readers.spawn(Arc::clone(&self).read_messages(stdout));
            readers.spawn(Arc::clone(&self).read_notes(stderr));
        }
        tokio::select! {
            _ = self.ended() => {}
            _ = child.wait() => self.retire("the server exited"),
        }
        let exit = timeout(GRACE, child.wait()).await;
        drop(child);
        // Its last answers and its last words come before the failure that they explain.
        let _ = timeout(LONGEST_EXIT, readers.join_all()).await;
        match exit {
            Ok(Ok(status)) => self.end(&format!("the server exited ({status})")),
            _ => self.end(self.ended().await),
        }
    }

    async fn write_messages(self: Arc<Self>, stdin: Stdin) {
        let fail_request = |id, fault| self.calls.lock().settle(id, Err(fault));
        if let Link::Pipe(outbox) = &self.link
            && outbox.write_to(stdin, fail_request).await.is_err()
        {
            self.retire("the server closed its input");
        }
    }

    async fn read_messages(self: Arc<Self>, stdout: impl AsyncRead + Unpin) {
        let mut lines = LineReader::new(stdout);
        while let Ok(Some(line)) = lines.next().await {
            self.receive(line);
        }
        self.retire("the server closed its output");
    }

    async fn read_notes(self: Arc<Self>, stderr: impl AsyncRead + Unpin) {
        let mut lines = LineReader::with_limit(stderr, LONGEST_NOTE);
        while let Ok(Some(line)) = lines.next().await {
            self.note(
                &line
                    .as_deref()
                    .map_or("(a very long line)".into(), String::from_utf8_lossy),
            );
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
impl Peer {
    /// A peer on these pipes, with no process behind them.
    pub fn piped(
        stdin: tokio::net::unix::pipe::Sender,
        stdout: impl AsyncRead + Unpin + Send + 'static,
        around: &Surroundings,
    ) -> Arc<Self> {
        let peer = Self::new(Link::Pipe(Outbox::default()), around);
        tokio::spawn(Arc::clone(&peer).write_messages(Stdin(stdin)));
        tokio::spawn(Arc::clone(&peer).read_messages(stdout));
        peer
    }
}

//! A peer that is a child process.

use std::sync::Arc;
use std::time::Duration;

use byleave_sandbox::{Child, Profile, Program};
use byleave_wire::frames::LineReader;
use tokio::io::AsyncRead;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::outbox::Outbox;
use super::stdin::Stdin;
use super::{Channel, Peer, PeerContext};
use crate::error::Fault;

/// A longer line of stderr is dropped whole. Cutting it could leave part of a secret, which no
/// mask would recognise.
const MAX_STDERR_LINE_BYTES: usize = 64 << 10;
/// How long a server has to exit by itself.
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// How long its output is still read after its process tree has been told to end.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

impl Peer {
    /// Starts a server, in the sandbox that `profile` describes.
    pub async fn spawn(
        program: &Program,
        profile: Option<&Profile>,
        context: &PeerContext,
    ) -> Result<Arc<Self>, Fault> {
        let spawned = byleave_sandbox::spawn(program, profile).await;
        let child = spawned.map_err(|error| Fault::Unreachable(error.to_string()))?;

        let peer = Self::new(Channel::Pipe(Outbox::default()), context);
        context.tasks.spawn(Arc::clone(&peer).run_process(child));
        Ok(peer)
    }

    /// Serves the child's pipes until it exits or the peer ends, and then ends the other too.
    async fn run_process(self: Arc<Self>, mut child: Child) {
        // Dropping a set stops its tasks.
        let mut writer = JoinSet::new();
        if let Some(Ok(stdin)) = child.stdin.take().map(Stdin::new) {
            writer.spawn(Arc::clone(&self).write_messages(stdin));
        } else {
            self.retire("the server's input cannot be opened");
        }

        let mut readers = JoinSet::new();
        if let Some(stdout) = child.stdout.take() {
            readers.spawn(Arc::clone(&self).read_messages(stdout));
        }
        if let Some(stderr) = child.stderr.take() {
            readers.spawn(Arc::clone(&self).read_diagnostics(stderr));
        }

        tokio::select! {
            _ = self.ended() => {}
            _ = child.wait() => self.retire("the server exited"),
        }

        // Dropping the child ends its whole process tree.
        let exit = timeout(EXIT_GRACE, child.wait()).await;
        drop(child);

        // Its last answers and its last error messages are read before its calls are failed.
        let _ = timeout(LAST_OUTPUT_TIMEOUT, readers.join_all()).await;
        match exit {
            Ok(Ok(status)) => self.end(&format!("the server exited ({status})")),
            _ => self.end(self.ended().await),
        }
    }

    async fn write_messages(self: Arc<Self>, stdin: Stdin) {
        let Channel::Pipe(outbox) = &self.channel else {
            return;
        };

        let fail_request = |id, fault| self.calls.lock().settle(id, Err(fault));
        if outbox.write_to(stdin, fail_request).await.is_err() {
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

    async fn read_diagnostics(self: Arc<Self>, stderr: impl AsyncRead + Unpin) {
        let mut lines = LineReader::with_limit(stderr, MAX_STDERR_LINE_BYTES);
        while let Ok(Some(line)) = lines.next().await {
            match line {
                Ok(bytes) => self.report(&String::from_utf8_lossy(&bytes)),
                Err(_oversized) => self.report("(a very long line)"),
            }
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
impl Peer {
    /// A peer on these pipes, with no process behind them.
    pub fn on_pipes(
        stdin: tokio::net::unix::pipe::Sender,
        stdout: impl AsyncRead + Unpin + Send + 'static,
        context: &PeerContext,
    ) -> Arc<Self> {
        let peer = Self::new(Channel::Pipe(Outbox::default()), context);
        tokio::spawn(Arc::clone(&peer).write_messages(Stdin(stdin)));
        tokio::spawn(Arc::clone(&peer).read_messages(stdout));
        peer
    }
}

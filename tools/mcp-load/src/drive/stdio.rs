//! A server on stdio, whose one pipe all the clients share.

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, oneshot};

use super::client::Messages;

/// A child process that speaks MCP on its standard input and output.
pub struct StdioServer {
    child: Child,
    pipe: Rc<Pipe>,
}

impl StdioServer {
    /// Starts the command, which is a program and its arguments.
    pub fn spawn(command: &[String]) -> Result<Self> {
        let (program, arguments) = command.split_first().context("no command")?;
        let mut child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;

        let pipe = Rc::new(Pipe {
            input: Mutex::new(child.stdin.take()),
            waiting: RefCell::new(Some(HashMap::new())),
        });
        let output = child.stdout.take().context("no standard output")?;
        tokio::task::spawn_local(Rc::clone(&pipe).route_replies(output));

        Ok(Self { child, pipe })
    }

    /// The pipe that clients send their requests through.
    pub fn pipe(&self) -> Rc<Pipe> {
        Rc::clone(&self.pipe)
    }

    /// The child's process id, unless it has ended.
    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    /// Closes the child's input, and kills the child if it does not then exit.
    pub async fn shut_down(mut self) {
        self.pipe.input.lock().await.take();
        let _ = tokio::time::timeout(Duration::from_secs(3), self.child.wait()).await;
    }
}

type Waiter = oneshot::Sender<(Messages, Instant)>;

/// The child's input and output, with the requests that wait for a reply.
pub struct Pipe {
    input: Mutex<Option<ChildStdin>>,
    /// Requests in flight by id, or `None` once the child's output has ended.
    waiting: RefCell<Option<HashMap<u64, Waiter>>>,
}

impl Pipe {
    /// Sends one message.
    pub async fn write_line(&self, mut message: String) -> Result<()> {
        message.push('\n');
        let mut input = self.input.lock().await;
        let input = input.as_mut().context("the server's input is closed")?;
        Ok(input.write_all(message.as_bytes()).await?)
    }

    /// Sends a request, and returns its reply and when that arrived.
    pub async fn exchange(&self, id: u64, message: String) -> Result<(Messages, Instant)> {
        const ENDED: &str = "the server's output ended";

        let (waiter, reply) = oneshot::channel();
        match self.waiting.borrow_mut().as_mut() {
            Some(waiting) => waiting.insert(id, waiter),
            None => bail!(ENDED),
        };

        self.write_line(message).await?;
        reply.await.context(ENDED)
    }

    /// Hands each response to its request. One with an unknown id leaves that request to time out.
    async fn route_replies(self: Rc<Self>, output: ChildStdout) {
        #[derive(Deserialize)]
        struct Envelope {
            id: u64,
            method: Option<IgnoredAny>,
        }

        let mut lines = BufReader::with_capacity(64 << 10, output).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let received = Instant::now();
            if let Ok(Envelope { id, method: None }) = serde_json::from_slice(&line)
                && let Some(waiting) = self.waiting.borrow_mut().as_mut()
                && let Some(waiter) = waiting.remove(&id)
            {
                // The request may have timed out in the meantime.
                let _ = waiter.send((vec![line.into()], received));
            }
        }

        // Dropping the waiters fails every request that is still in flight.
        self.waiting.take();
    }
}

//! Turns a contained command's connection to an unlisted host into a call.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use byleave_gate::{Client, ClientTools, Gate, Holder, Pending, Silently};
use byleave_sandbox::contained::{Answer, Watcher};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::keeper::InboxOnDemand;
use super::output::WeakClientStream;

/// Programs try again at once when a connection fails. For this long after a wait has come to
/// nothing, those tries do not wait.
const TIME_WITHOUT_WAITING: Duration = Duration::from_secs(60);

/// Gives the ports that are byleave's own, or were when it last listened.
pub type ReservedPorts = Box<dyn Fn() -> io::Result<Vec<u16>> + Send + Sync>;

/// Asks about hosts on behalf of the commands that have processes in the sandbox.
pub struct HostWatcher {
    reserved_ports: ReservedPorts,
    inbox: InboxOnDemand,
    commands: Mutex<Commands>,
}

#[derive(Default)]
struct Commands {
    /// In the order of their start.
    by_number: BTreeMap<u64, Arc<Command>>,
    started: u64,
}

/// A command for which the watcher can ask.
struct Command {
    gate: Gate,
    client: Client,
    stderr: WeakClientStream,
    /// What it has been told of each host. The lock makes its connections to one host share a call.
    hosts: Mutex<HashMap<String, Arc<tokio::sync::Mutex<LastAnswer>>>>,
}

#[derive(Clone, Copy, Default)]
enum LastAnswer {
    #[default]
    None,
    Yes,
    No(Instant),
}

/// Keeps a command known to the watcher until it is dropped.
pub struct WatchedCommand {
    watcher: Arc<HostWatcher>,
    /// What the sandbox calls this command when it asks.
    pub number: u64,
}

/// Holds a connection even when no approver is in sight, since its program cannot be told to come
/// back later. The command's output says what it waits for.
struct WaitingConnection<'a> {
    host: &'a str,
    stderr: &'a WeakClientStream,
}

impl HostWatcher {
    pub fn new(reserved_ports: ReservedPorts, inbox: InboxOnDemand) -> Self {
        Self {
            reserved_ports,
            inbox,
            commands: Mutex::default(),
        }
    }

    /// Lets the watcher ask for a command that is about to start.
    pub fn watch(
        self: &Arc<Self>,
        gate: Gate,
        client: Client,
        stderr: WeakClientStream,
    ) -> WatchedCommand {
        let command = Command {
            gate,
            client,
            stderr,
            hosts: Mutex::default(),
        };

        let mut commands = self.commands.lock();
        commands.started += 1;
        let number = commands.started;
        commands.by_number.insert(number, Arc::new(command));

        WatchedCommand {
            watcher: Arc::clone(self),
            number,
        }
    }

    async fn ask(&self, number: u64, host: String) -> bool {
        let Some(command) = self.commands.lock().by_number.get(&number).cloned() else {
            return false;
        };

        let last_answer = Arc::clone(command.hosts.lock().entry(host.clone()).or_default());
        let mut last_answer = last_answer.lock().await;

        let may_wait = match *last_answer {
            LastAnswer::Yes => return true,
            LastAnswer::No(at) => at.elapsed() > TIME_WITHOUT_WAITING,
            LastAnswer::None => true,
        };

        let asking = command.ask(&host, may_wait);
        if self.inbox.while_deciding(&command.gate, asking).await {
            *last_answer = LastAnswer::Yes;
            return true;
        }

        if may_wait {
            *last_answer = LastAnswer::No(Instant::now());
        }
        false
    }
}

impl Command {
    /// The refusal is shown only with a try that may wait, so a program's retries add no noise.
    async fn ask(&self, host: &str, may_wait: bool) -> bool {
        if !may_wait {
            let asking = ClientTools::connect(&self.gate, &self.client, host, &NotWaiting);
            return asking.await.is_ok();
        }

        let stderr = &self.stderr;
        let holder = WaitingConnection { host, stderr };
        let Err(error) = ClientTools::connect(&self.gate, &self.client, host, &holder).await else {
            return true;
        };

        let notice = format!("byleave: the connection to {host} was refused. {error}\n");
        let _ = stderr.write(notice).await;
        false
    }
}

/// Ends a hold as soon as it begins.
struct NotWaiting;

impl Holder for NotWaiting {
    async fn while_held(&self, _pending: &Pending) {}
}

impl Holder for WaitingConnection<'_> {
    const HOLDS_UNSEEN: bool = true;

    async fn while_held(&self, pending: &Pending) {
        let mut notice = format!(
            "byleave: the connection to {} waits for approval",
            self.host
        );
        if let Some(url) = pending.url() {
            notice.push_str(&format!(" at {url}"));
        }

        let _ = self.stderr.write(notice + "\n").await;
        Silently.while_held(pending).await;
    }
}

impl Watcher for HostWatcher {
    fn may_connect<'a>(&'a self, command: u64, host: &'a str, port: u16) -> Answer<'a> {
        Box::pin(self.ask(command, format!("{host}:{port}")))
    }

    fn is_reserved_port(&self, port: u16) -> bool {
        match (self.reserved_ports)() {
            Ok(ports) => ports.contains(&port),
            Err(_) => true,
        }
    }
}

impl Drop for WatchedCommand {
    fn drop(&mut self) {
        self.watcher.commands.lock().by_number.remove(&self.number);
    }
}

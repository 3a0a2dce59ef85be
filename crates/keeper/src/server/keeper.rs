//! What one keeper owns.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use byleave_auth::Credential;
use byleave_gate::environment::{self, EnvironmentError};
use byleave_gate::{Client, ConfigError, Gate, Notifier};
use byleave_policy::{Dirs, Narrowing};
use byleave_sandbox::contained::{ContainError, Sandbox, SandboxSetup};
use byleave_store::Store;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::gates::Gates;
use super::hosts::{HostWatcher, ReservedPorts};
use super::private_folder::PrivateFolder;
use super::tickets::Tickets;
use crate::address::Address;

/// How long a stopping keeper waits for its clients to take their last output.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// Only a call that is still undecided after this long needs an inbox.
const DELAY_BEFORE_HOSTING: Duration = Duration::from_millis(100);

/// What a keeper is started with.
pub struct Options {
    pub store: Store,
    /// Their working folder is the project.
    pub dirs: Dirs,
    /// The paired agent whose lines it runs. `None` stands for the owner.
    pub agent: Option<String>,
    pub notifier: Arc<dyn Notifier>,
    pub reserved_ports: ReservedPorts,
    /// The keeper cancels this when a request first needs a page in the inbox.
    pub needs_inbox: CancellationToken,
    /// Cancelling this ends the keeper, and every command.
    pub stopping: CancellationToken,
}

/// Why a keeper did not start.
#[derive(Debug, thiserror::Error)]
pub enum KeeperError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Environment(#[from] EnvironmentError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Sandbox(#[from] ContainError),
}

pub struct Keeper {
    pub address: Address,
    pub dirs: Dirs,
    pub credential: Credential,
    pub sandbox: Arc<Sandbox>,
    pub gates: Gates,
    pub hosts: Arc<HostWatcher>,
    pub tickets: Tickets,
    /// Every connection, relay and background job. The keeper is idle while there is none.
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    pub inbox: InboxOnDemand,
    last_use: Mutex<Instant>,
    _private: PrivateFolder,
}

/// Has the keeper's process host the inbox, from the first call that seems to need it.
#[derive(Clone)]
pub struct InboxOnDemand(CancellationToken);

impl Keeper {
    /// Starts the sandbox. It fails on a machine that cannot hold one.
    pub async fn start(options: Options, address: Address) -> Result<Arc<Self>, KeeperError> {
        let dirs = options.dirs;
        let agent = options.agent.as_deref();
        let credential = environment::credential(agent, &options.store, &dirs.byleave_home)?;

        let inbox = InboxOnDemand(options.needs_inbox);
        let hosts = Arc::new(HostWatcher::new(options.reserved_ports, inbox.clone()));
        let private = PrivateFolder::claim(&dirs, agent)?;

        let setup = SandboxSetup {
            private: private.path.clone(),
            home: dirs.home.clone(),
            byleave_home: dirs.byleave_home.clone(),
        };
        let sandbox = Arc::new(Sandbox::start(setup, hosts.clone()).await?);
        raise_descriptor_limit()?;

        let gates = Gates::open(options.store, &dirs, options.notifier, &sandbox)?;

        Ok(Arc::new(Self {
            address,
            dirs,
            credential,
            sandbox,
            gates,
            hosts,
            tickets: Tickets::default(),
            tasks: TaskTracker::new(),
            stopping: options.stopping,
            inbox,
            last_use: Mutex::new(Instant::now()),
            _private: private,
        }))
    }

    /// The client for which this keeper works, in no session.
    pub fn client(&self) -> Client {
        Client::new(self.credential.clone(), Narrowing::default())
    }

    pub fn note_use(&self) {
        *self.last_use.lock() = Instant::now();
    }

    pub fn time_since_use(&self) -> Duration {
        self.last_use.lock().elapsed()
    }

    /// Voids the tickets, kills every process, and logs what has become of each call.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tickets.drop_all();
        self.sandbox.stop().await;

        self.tasks.close();
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.tasks.wait()).await;

        // A line that was being judged may have been given a ticket since.
        self.tickets.drop_all();
        self.gates.latest().shut_down().await;
    }
}

impl InboxOnDemand {
    /// Runs `deciding`, which may hold a call, and meanwhile follows changes of the configuration.
    pub async fn while_deciding<T>(&self, gate: &Gate, deciding: impl Future<Output = T>) -> T {
        let hosting = async {
            tokio::time::sleep(DELAY_BEFORE_HOSTING).await;
            self.0.cancel();
            gate.watch().await
        };

        tokio::select! {
            decided = deciding => decided,
            never = hosting => match never {},
        }
    }
}

/// The keeper holds descriptors for every command and connection. The sandbox has started by now,
/// so its commands keep the user's own limit.
fn raise_descriptor_limit() -> io::Result<()> {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit {
        current: maximum,
        maximum,
    };

    Ok(rustix::process::setrlimit(Resource::Nofile, limit)?)
}

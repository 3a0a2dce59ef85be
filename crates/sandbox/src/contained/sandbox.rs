//! A running sandbox, as its owner sees it.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::net::Network;
use super::processes::Processes;
use super::protocol::{self, Greeting, Launch, Line, Reply, Request};
use super::running::RunningCommand;
use super::setup::{CommandSpec, SandboxSetup, Watcher};
use super::stops::{Stopped, Stops};
use super::storage::{SpaceGuard, Storage};
use super::view::{View, ViewInUse, ViewSpec, Views};
use super::{ContainError, environment, support};
use crate::broker::{Broker, BrokerSetup, TreeLock};

/// Starting takes milliseconds, unless another command has stopped the new process by a signal.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// The commands that still have processes, by their numbers.
type Commands = HashMap<u64, RunningCommand>;

/// The namespaces that one project's commands share. Dropping it kills everything inside.
pub struct Sandbox {
    setup: SandboxSetup,
    init: Arc<Line>,
    /// Nothing is ever sent. The channel closes when init's parent exits, which it does last.
    alive: watch::Receiver<()>,
    network: Arc<Network>,
    views: Views,
    commands: watch::Sender<Commands>,
    space: Arc<SpaceGuard>,
    /// The tasks that serve the network and watch the space. They end with the sandbox.
    _tasks: JoinSet<()>,
}

impl Sandbox {
    /// Starts an empty sandbox. It fails wherever [`probe`](super::probe) would.
    pub async fn start(
        setup: SandboxSetup,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Self, ContainError> {
        let storage = Storage::new(&setup.private);
        storage.prepare()?;

        let (command, channel) = support::starter()?;
        let mut starter = Command::from(command).spawn()?;

        let (still_alive, alive) = watch::channel(());
        tokio::spawn(async move {
            let _ = starter.wait().await;
            drop(still_alive);
        });

        let init = Arc::new(Line::new(channel)?);

        let (greeting, sockets) = init.receive::<Reply<Greeting>>().await?;
        let greeting = greeting.map_err(ContainError::Unsupported)?;

        let network = Network::new(&init, greeting, watcher);
        let mut tasks = network.serve(protocol::exactly(sockets)?);

        let commands = watch::Sender::new(Commands::new());
        let space = Arc::new(SpaceGuard::new(storage));
        tasks.spawn(enforce_space_limit(
            Arc::clone(&space),
            commands.subscribe(),
        ));

        Ok(Self {
            setup,
            init,
            alive,
            network,
            views: Views::default(),
            commands,
            space,
            _tasks: tasks,
        })
    }

    /// Starts a command.
    pub async fn run(&self, spec: CommandSpec) -> Result<RunningCommand, ContainError> {
        match tokio::time::timeout(START_TIMEOUT, self.start_command(spec)).await {
            Ok(started) => Ok(started?),
            Err(_elapsed) => Err(io::Error::other("the command took too long to start").into()),
        }
    }

    /// Whether any command, or a job that one left behind, is still running.
    pub fn has_processes(&self) -> bool {
        let commands = self.commands.borrow();

        commands.values().any(|command| !command.has_gone())
    }

    /// Waits until the sandbox has no processes.
    pub async fn idle(&self) {
        let _ = self.commands.subscribe().wait_for(Commands::is_empty).await;
    }

    /// Kills everything in the sandbox, and returns once it is dead.
    pub async fn stop(&self) {
        self.init.close();

        self.ended().await;
        self.idle().await;
    }

    /// Waits until init has exited, and with it every process inside. No command can start then.
    pub async fn ended(&self) {
        let _closed = self.alive.clone().changed().await;
    }

    async fn start_command(&self, spec: CommandSpec) -> io::Result<RunningCommand> {
        let containment = spec.containment;
        let client_env = spec.env.into_iter().collect();
        let mut env = environment::inherited(&client_env);

        byleave_policy::make_temporary_folder(&containment.temporary)?;
        self.space.include(&containment.temporary);

        let view_spec = ViewSpec::new(&self.setup, &containment, &env, &client_env);
        let view = self.views.get(&self.init, view_spec).await?;
        env.extend(view.env().clone());

        let stops = Arc::new(Stops::new(
            &self.setup,
            view.shared_paths(),
            containment.files.clone(),
        ));
        let route = self
            .network
            .route(spec.number, &containment.hosts, &client_env, &stops)?;
        let lock = TreeLock::open(&self.setup.byleave_home)?;

        let launch = Launch {
            program: spec.shell.into(),
            args: spec.args,
            cwd: spec.cwd.into(),
            env,
            umask: spec.umask,
        };
        let descriptors = spec.stdio.into_iter().chain(spec.report).collect();
        let replies = self.fork(launch, &view, descriptors).await?;

        let (identity, descriptors) = replies.reply().await?;
        let [listener, root, namespace] = protocol::exactly(descriptors)?;
        let processes = Processes::new(identity, &root, namespace)?;
        let sockets = self.network.socket_calls(route, root.try_clone()?);

        let broker = Broker::start(BrokerSetup {
            listener,
            root,
            writable: view.writable_paths().to_vec(),
            temporary: view.temporary_paths().to_vec(),
            rules: containment.files,
            recorder: Some(spec.recorder),
            lock,
            on_stop: stops.listener(),
            sockets: Some(sockets),
        })?;

        let running = RunningCommand::follow(replies, processes, broker, stops);
        self.count_until_gone(spec.number, running.clone(), view);

        Ok(running)
    }

    /// Has init fork the command. Our copies of its descriptors are closed on return.
    async fn fork(&self, launch: Launch, view: &View, own: Vec<OwnedFd>) -> io::Result<Line> {
        let mut descriptors = vec![view.namespace()];
        descriptors.extend(own.iter().map(OwnedFd::as_fd));

        self.init.request(&Request::Run(launch), &descriptors).await
    }

    fn count_until_gone(&self, number: u64, running: RunningCommand, view: ViewInUse) {
        let commands = self.commands.clone();
        let network = Arc::clone(&self.network);

        commands.send_modify(|commands| drop(commands.insert(number, running.clone())));

        tokio::spawn(async move {
            running.gone().await;
            drop(view);

            network.withdraw_closed_ports();
            commands.send_modify(|commands| drop(commands.remove(&number)));
        });
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.init.close();
        self.network.withdraw_all_ports();
    }
}

/// Kills every command once the private folders have grown past their limit. It sleeps while no
/// command runs.
async fn enforce_space_limit(space: Arc<SpaceGuard>, mut commands: watch::Receiver<Commands>) {
    while commands
        .wait_for(|commands| !commands.is_empty())
        .await
        .is_ok()
    {
        if !space.is_exceeded_after_a_while().await {
            continue;
        }

        let running: Vec<RunningCommand> = commands.borrow().values().cloned().collect();

        for command in &running {
            command.kill_because(Stopped::OutOfSpace);
        }

        for command in &running {
            command.gone().await;
        }

        space.make_room().await;
    }
}

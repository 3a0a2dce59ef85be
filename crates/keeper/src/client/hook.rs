//! Finds or starts a project's keeper, and has it judge a line.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use byleave_gate::environment::EnvironmentError;
use byleave_policy::Dirs;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use crate::KEEPER;
use crate::address::Address;
use crate::connection::Connection;
use crate::messages::{LineToJudge, Request, StartReport, Verdict};

/// The keeper for one project and agent, which may or may not be running.
pub struct KeeperFor<'a> {
    dirs: &'a Dirs,
    agent: Option<&'a str>,
    address: Address,
}

/// A keeper that has accepted a connection.
pub struct FoundKeeper(Connection);

/// Why there is no keeper.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the process that holds the sandbox cannot be started: {0}")]
    Io(#[from] io::Error),

    #[error(transparent)]
    Environment(#[from] EnvironmentError),

    /// The keeper's own words.
    #[error("{0}")]
    Reported(String),
}

impl<'a> KeeperFor<'a> {
    /// The project is the working folder of `dirs`.
    pub fn new(dirs: &'a Dirs, agent: Option<&'a str>) -> Result<Self, StartError> {
        let address = Address::for_project(dirs, agent)?;

        Ok(Self {
            dirs,
            agent,
            address,
        })
    }

    /// Connects to the keeper if it is running.
    pub async fn find(&self) -> Option<FoundKeeper> {
        let connection = Connection::open(&self.address, &[]).await;
        connection.ok().map(FoundKeeper)
    }

    /// Starts the keeper, unless another hook does so first, and connects to it.
    pub async fn start(&self) -> Result<FoundKeeper, StartError> {
        let (reader, writer) = io::pipe()?;
        self.spawn(writer)?;

        let mut report = String::new();
        let reader = pipe::Receiver::from_owned_fd(reader.into())?;
        BufReader::new(reader).read_line(&mut report).await?;

        let Ok(report) = serde_json::from_str::<StartReport>(&report) else {
            let diagnostics = self.address.diagnostics();
            let why = format!("it ended early, and {} says why", diagnostics.display());
            return Err(io::Error::other(why).into());
        };
        report.map_err(StartError::Reported)?;

        Ok(FoundKeeper(Connection::open(&self.address, &[]).await?))
    }

    /// The keeper gets none of this process's streams, since a client waits until those close.
    fn spawn(&self, report: io::PipeWriter) -> io::Result<()> {
        self.address.create_folder()?;
        let diagnostics = File::options()
            .create(true)
            .append(true)
            .open(self.address.diagnostics())?;

        // This link still leads to the running binary after an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("byleave").arg(KEEPER);
        command.arg("--project").arg(&self.dirs.cwd);
        if let Some(agent) = self.agent {
            command.args(["--agent", agent]);
        }

        command
            .env("BYLEAVE_HOME", &self.dirs.byleave_home)
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(report)
            .stderr(diagnostics);

        byleave_sandbox::close_descriptors_on_exec();

        // The keeper outlives this process, so nothing waits for it.
        command.spawn().map(drop)
    }
}

impl FoundKeeper {
    /// Has the line judged, held if need be, and recorded. Dropping the future cancels that.
    pub async fn judge(mut self, line: LineToJudge) -> io::Result<Verdict> {
        self.0.send(&Request::Judge(Box::new(line))).await?;
        self.0.receive().await
    }
}

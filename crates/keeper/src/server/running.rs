//! Answers `byleave exec`: runs a ticket's line in the sandbox.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_adapters::ShellLine;
use byleave_gate::{LineEnd, LineWithdrawn, StartedLine};
use byleave_journal::Recorder;
use byleave_policy::Containment;
use byleave_sandbox::contained::{CommandSpec, ContainError, Exit, RunningCommand};
use rustix::process::Signal;

use super::advice::advice;
use super::final_folder::{self, FolderReport, REPORTING_TRAP};
use super::hosts::WatchedCommand;
use super::keeper::Keeper;
use super::output::{ClientStream, Output};
use super::tickets::Ticket;
use crate::connection::Connection;
use crate::messages::{Ending, Exited, Redemption};

/// Why a line has no exit status.
#[derive(Debug, thiserror::Error)]
enum RunError {
    #[error("the ticket has been used, has lapsed or is void. Run the original line again")]
    NoTicket,
    #[error("`byleave exec` needs its standard input, output and error to be open")]
    NoStreams,
    #[error(transparent)]
    Withdrawn(#[from] LineWithdrawn),
    #[error("the sandbox could not start the line: {0}")]
    Sandbox(#[from] ContainError),
    #[error("the line was killed, since its agent was revoked or byleave was stopped")]
    Killed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The standard streams of `byleave exec`.
struct ClientStreams {
    stdin: OwnedFd,
    stdout: ClientStream,
    stderr: ClientStream,
}

/// A line whose shell is running.
struct Launched {
    command: RunningCommand,
    output: Output,
    folder_report: Option<FolderReport>,
}

/// Runs the line, and tells `exec` how it has ended.
pub async fn answer(
    keeper: &Arc<Keeper>,
    mut exec: Connection,
    redemption: Redemption,
    streams: Vec<OwnedFd>,
) -> io::Result<()> {
    let result = run(keeper, &mut exec, redemption, streams).await;

    // Whoever reads the log once `exec` has returned must find the outcome there.
    keeper.gates.latest().store().flush().await;

    let ending: Ending = result.map_err(|error| error.to_string());
    exec.send(&ending).await
}

async fn run(
    keeper: &Arc<Keeper>,
    exec: &mut Connection,
    redemption: Redemption,
    streams: Vec<OwnedFd>,
) -> Result<Exited, RunError> {
    let streams = ClientStreams::new(streams)?;
    let stderr = streams.stderr.clone();

    let ticket = keeper.tickets.redeem(&redemption.ticket);
    let Ticket {
        permission,
        shell_line,
    } = ticket.ok_or(RunError::NoTicket)?;

    let client = permission.client().clone();
    let watched = keeper
        .hosts
        .watch(permission.gate().clone(), client, stderr.downgrade());

    let line = permission.start().await?;
    let launched = match launch(keeper, &watched, &line, &shell_line, redemption, streams).await {
        Ok(launched) => launched,
        Err(error) => {
            line.finish(LineEnd::NotStarted).await;
            return Err(error);
        }
    };

    let command = launched.command;
    keeper
        .tasks
        .spawn(tidy_up(command.clone(), line.recorder().clone(), watched));

    let Some(exit) = wait_for_exit(keeper, &command, exec).await else {
        command.kill_all();
        command.gone().await;
        line.finish(LineEnd::Killed).await;
        return Err(RunError::Killed);
    };

    // The journal is sealed when the last process has gone, and `undo` may be the very next step.
    if !exit.left_processes {
        command.gone().await;
    }

    let output_bytes = launched.output.catch_up().await;
    let advice = advice(&command.stops(), exit.status != 0);
    let _ = stderr
        .write(line.sanitiser().text(&advice).into_owned())
        .await;

    let status = exit.status;
    line.finish(LineEnd::Exited {
        status,
        output_bytes,
    })
    .await;

    // A client's shell, too, moves only after a line that has succeeded.
    if let Some(link) = &shell_line.final_folder_link {
        let reported = launched.folder_report.and_then(FolderReport::folder);
        let final_folder = reported.filter(|_| status == 0);
        final_folder::point(link, final_folder.as_ref().unwrap_or(&shell_line.folder))?;
    }

    Ok(Exited { status, shell_line })
}

async fn launch(
    keeper: &Keeper,
    watched: &WatchedCommand,
    line: &StartedLine,
    shell_line: &ShellLine,
    redemption: Redemption,
    streams: ClientStreams,
) -> Result<Launched, RunError> {
    let mut containment = line.containment().clone();
    let snapshot = redemption
        .snapshot
        .and_then(|path| trusted_snapshot(&path, &containment));
    containment.read.extend(snapshot.clone());

    let mut script = shell_line.script(snapshot.as_deref());
    let mut folder_report = None;
    let mut report = None;

    if shell_line.final_folder_link.is_some() {
        let (reader, writer) = FolderReport::open()?;
        folder_report = Some(reader);
        report = Some(writer);
        script.insert_str(0, REPORTING_TRAP);
    }

    let sanitiser = line.sanitiser();
    let (output, [stdout, stderr]) =
        Output::start(&streams.stdout, &streams.stderr, &sanitiser, &keeper.tasks)?;

    let spec = CommandSpec {
        number: watched.number,
        shell: shell_line.shell.clone(),
        args: vec!["-c".to_owned(), script],
        cwd: shell_line.folder.clone(),
        env: redemption.env,
        umask: redemption.umask,
        containment,
        stdio: [streams.stdin, stdout, stderr],
        report,
        recorder: line.recorder().clone(),
    };

    Ok(Launched {
        command: keeper.sandbox.run(spec).await?,
        output,
        folder_report,
    })
}

/// Passes on the signals that `exec` gets. It is `None` if `exec` dies or the keeper must stop.
async fn wait_for_exit(
    keeper: &Keeper,
    command: &RunningCommand,
    exec: &mut Connection,
) -> Option<Exit> {
    loop {
        tokio::select! {
            biased;
            () = keeper.stopping.cancelled() => return None,
            exit = command.wait() => return Some(exit),
            number = exec.receive() => command.signal(Signal::from_named_raw(number.ok()?)?),
        }
    }
}

/// Waits for the command's last background job, and then does the journal's slow work.
async fn tidy_up(command: RunningCommand, recorder: Recorder, watched: WatchedCommand) {
    command.gone().await;
    drop(watched);

    if let Ok(Err(error)) = tokio::task::spawn_blocking(move || recorder.compact()).await {
        tracing::warn!("cannot compact the journal: {error}");
    }
}

/// The client's file of aliases, unless it is a link or a contained command could have made it.
fn trusted_snapshot(path: &Path, containment: &Containment) -> Option<PathBuf> {
    let folder = path.parent()?.canonicalize().ok()?;
    let real_path = folder.join(path.file_name()?);

    let mut writable = containment.write.iter().chain([&containment.temporary]);
    if writable.any(|root| real_path.starts_with(root)) || !folder.ends_with("shell-snapshots") {
        return None;
    }

    real_path
        .symlink_metadata()
        .ok()?
        .is_file()
        .then_some(real_path)
}

impl ClientStreams {
    fn new(descriptors: Vec<OwnedFd>) -> Result<Self, RunError> {
        let [stdin, stdout, stderr] = descriptors.try_into().map_err(|_| RunError::NoStreams)?;

        Ok(Self {
            stdin,
            stdout: ClientStream::new(stdout),
            stderr: ClientStream::new(stderr),
        })
    }
}

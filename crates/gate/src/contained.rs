//! A shell line that is to run in the sandbox, from its record to its outcome.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use byleave_journal::Recorder;
use byleave_policy::{Containment, Opened, Sanitiser};
use byleave_store::Outcome;
use byleave_wire::{Json, object};

use crate::audit::shortened;
use crate::authorized::Authorized;
use crate::client::Client;
use crate::config::error::IdentifyError;
use crate::config::view::View;
use crate::gate::Gate;
use crate::hand_over::HandOver;
use crate::refused::Refused;
use crate::running::RunningCall;

/// The log names this many of the files that a line has changed. The journal has them all.
const MAX_LOGGED_FILES: usize = 20;

/// A line that is in the log, and may be started once. Dropping it logs it as `not_sent`.
#[must_use = "dropping this logs the call as not sent"]
pub struct ContainedLine {
    pub(crate) gate: Gate,
    pub(crate) client: Client,
    pub(crate) authorized: Authorized<HandOver>,
    pub(crate) opened: Opened,
}

/// A line that may begin now. Dropping it logs it as cancelled.
#[must_use = "dropping this logs the call as cancelled"]
pub struct StartedLine {
    running: RunningCall,
    /// The configuration in force when it started, which may be narrower than the one that judged it.
    view: Arc<View>,
    containment: Containment,
    recorder: Recorder,
}

/// How a line has ended.
pub enum LineEnd {
    /// Its shell has exited.
    Exited { status: u8, output_bytes: usize },
    /// It was killed, since its client gave it up or its agent was revoked.
    Killed,
    /// The sandbox could not start it.
    NotStarted,
}

/// Why a line that was authorized does not start.
#[derive(Debug, thiserror::Error)]
pub enum LineWithdrawn {
    #[error("{}", .0.message())]
    Refused(Refused),
    #[error(transparent)]
    Unidentified(#[from] IdentifyError),
    #[error("cannot work out what the line may use: {0}")]
    NoContainment(#[from] io::Error),
}

impl ContainedLine {
    /// The arguments that were judged.
    pub fn arguments(&self) -> &Json {
        &self.authorized.judged().call().arguments
    }

    /// The gate that authorized it.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// The client that asked for it.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Checks the permission once more, and works out what the line may use.
    pub async fn start(self) -> Result<StartedLine, LineWithdrawn> {
        let view = self.gate.fresh_view(&self.client).await?;
        let facts = self.gate.facts()?;
        let containment = view
            .policy()
            .containment(&view.caller, &self.opened, &facts)?;

        let recorder = self.begin_recording(&view, &containment);
        let started = self.authorized.start_after_checking().await;
        let (_, running) = started.map_err(LineWithdrawn::Refused)?;

        Ok(StartedLine {
            running,
            view,
            containment,
            recorder,
        })
    }

    fn begin_recording(&self, view: &View, containment: &Containment) -> Recorder {
        let judged = self.authorized.judged();
        let mut info = self.authorized.call_info(&self.client.session);
        info.scope.clone_from(&containment.write);

        if !judged.tool().is_some_and(|tool| tool.has_redactions()) {
            let line = self.arguments().get_str("command").unwrap_or_default();
            info.summary = shortened(&view.masked(&line));
        }

        let recorder = self.authorized.journal().begin(info);
        match judged.unjournalled {
            Some(_) => recorder.switched_off(),
            None => recorder,
        }
    }
}

impl StartedLine {
    /// All that the line may use.
    pub fn containment(&self) -> &Containment {
        &self.containment
    }

    /// Where its changes must be journalled.
    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// What its output must pass through.
    pub fn sanitiser(&self) -> Sanitiser {
        self.view.config.sanitiser.for_command_output()
    }

    /// Logs how the line has ended, and the files that it has changed so far.
    pub async fn finish(self, end: LineEnd) {
        let (outcome, status, bytes) = match end {
            LineEnd::Exited {
                status,
                output_bytes,
            } => {
                let outcome = if status == 0 {
                    Outcome::Ok
                } else {
                    Outcome::ToolError
                };
                (outcome, Some(u32::from(status)), Some(output_bytes))
            }
            LineEnd::Killed => (Outcome::Cancelled, None, None),
            LineEnd::NotStarted => (Outcome::Failed, None, None),
        };

        let changed = self.recorder.changed_files();
        let shape = object! {
            "exit" => status,
            "bytes" => bytes,
            "files_changed" => changed.len(),
            "files" => self.names_for_log(&changed),
        };

        self.running.finish_with_shape(outcome, shape).await;
    }

    /// A file's name may repeat a secret, or an argument that the row redacts.
    fn names_for_log(&self, files: &[PathBuf]) -> Vec<String> {
        let tool = self.running.judged().tool();
        if tool.is_some_and(|tool| tool.has_redactions()) {
            return Vec::new();
        }

        let first_files = files.iter().take(MAX_LOGGED_FILES);
        first_files
            .map(|file| self.view.masked(&file.to_string_lossy()))
            .collect()
    }
}

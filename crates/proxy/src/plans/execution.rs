//! Running the steps of an approved plan, and taking them back when one fails.

use std::io;
use std::sync::Arc;

use byleave_gate::approvals::{BoundFile, FolderBinding, Progress, Step, StepState, Undo};
use byleave_gate::{ApprovedPlan, Outcome, Refused, RestoreError, Status};
use byleave_policy::Effect;
use byleave_wire::{Exchange, Json};
use tokio::sync::oneshot;
use tokio::task::{JoinError, spawn_blocking};

use super::report::{Report, ending_of, text_block};
use super::restoring::{JournalledStep, NotRestored};
use crate::connection::Connection;
use crate::delivery::deliver;
use crate::executor::McpServers;
use crate::request::RequestContext;
use crate::results::reply::Reply;
use crate::shared::Shared;

pub struct Execution {
    shared: Arc<Shared>,
    connection: Connection,
    plan: ApprovedPlan,
    progress: Progress,
    /// One for each step that has been reached.
    reached: Vec<ReachedStep>,
}

/// What is kept of a step, for the report and for taking it back.
#[derive(Default)]
struct ReachedStep {
    content: Vec<Json>,
    result: Option<Json>,
    /// `None` if it was never sent.
    journalled: Option<JournalledStep>,
}

/// Why a step could not be taken back.
#[derive(Debug, thiserror::Error)]
enum UndoError {
    #[error("it has no way back")]
    Impossible,
    #[error("{}", .0.message())]
    Refused(Refused),
    /// The undo was sent, and this is what came back.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    NotPermitted(#[from] RestoreError),
    #[error(transparent)]
    NotRestored(#[from] NotRestored),
    #[error(transparent)]
    Interrupted(#[from] JoinError),
}

impl Execution {
    pub fn new(shared: Arc<Shared>, connection: Connection, plan: ApprovedPlan) -> Self {
        Self {
            shared,
            connection,
            plan,
            progress: Progress::default(),
            reached: Vec::new(),
        }
    }

    /// Runs the plan to its end, or takes it back. It stops early if nobody awaits the reply.
    pub async fn run(mut self, reply_sender: oneshot::Sender<Reply>) {
        let step_count = self.plan.request().steps.len();
        let mut failed_at = None;

        for position in 0..step_count {
            let has_client_left = reply_sender.is_closed();

            if has_client_left {
                self.progress.0.push(StepState::NotRun);
            }
            if has_client_left || self.run_step(position).await != StepState::Ran {
                failed_at = Some(position);
                break;
            }
        }

        let reply = match failed_at {
            None => {
                let headline = format!("The plan has run: all {step_count} steps succeeded.");
                self.reply(Outcome::Ok, None, &headline)
            }
            Some(position) => {
                self.take_back_all().await;
                self.failure_reply(position)
            }
        };

        if let Err(error) = self.plan.close(self.progress).await {
            tracing::error!("cannot store how a plan ended: {error}");
        }

        // This fails only if the client has left.
        let _ = reply_sender.send(reply);
    }

    async fn run_step(&mut self, position: usize) -> StepState {
        self.progress.0.push(StepState::Unknown);

        let mut reached = ReachedStep::default();
        let state = match self.check_files(position).await {
            Ok(()) => self.send_step(&mut reached).await,
            Err(error) => {
                reached.content = vec![text_block(&format!("It was not sent: {error}"))];
                StepState::NotRun
            }
        };

        self.reached.push(reached);
        self.progress.0[position] = state;
        state
    }

    /// Checks that the step's files are still as the approver saw them.
    async fn check_files(&self, position: usize) -> io::Result<()> {
        let steps = &self.plan.request().steps;
        let untouched = files_left_alone(&steps[position], &steps[..position]);

        let checking = spawn_blocking(move || {
            for file in untouched {
                if BoundFile::observe(&file.path, FolderBinding::Existence)? != file {
                    let path = file.path.display();
                    let why = format!("{path} has changed since the plan was approved");
                    return Err(io::Error::other(why));
                }
            }
            Ok(())
        });

        checking.await?
    }

    async fn send_step(&mut self, reached: &mut ReachedStep) -> StepState {
        let exchange = Exchange::default();
        let request = RequestContext::internal(&self.shared, &self.connection, &exchange);
        let executor = McpServers::of(&request);

        let authorizing = request
            .gate()
            .authorize_step(&mut self.plan, &self.progress, &executor);
        let reply = match authorizing.await {
            Ok(authorized) => {
                reached.journalled = Some(JournalledStep {
                    journal: authorized.journal(),
                    info: authorized.call_info(&self.connection.client.session),
                });
                deliver(&request, authorized).await
            }
            Err(refused) => {
                reached.content = vec![text_block(refused.message())];
                return StepState::NotRun;
            }
        };

        reached.content = content_of(&reply);
        reached.result = reply.answer.ok();

        match reply.outcome {
            Outcome::Ok => StepState::Ran,
            Outcome::NotSent => StepState::NotRun,
            Outcome::Unknown | Outcome::Withheld => StepState::Unknown,
            _ => StepState::Failed,
        }
    }

    /// Takes back each step that has been reached, last first.
    async fn take_back_all(&mut self) {
        for position in (0..self.reached.len()).rev() {
            if let Err(error) = self.take_back(position).await {
                let note = format!("It could not be taken back: {error}");
                self.reached[position].content.push(text_block(&note));
            }
        }
    }

    async fn take_back(&mut self, position: usize) -> Result<(), UndoError> {
        let undo = self.plan.request().steps[position].undo.clone();

        match (self.progress.state(position), undo) {
            (StepState::NotRun, _) | (_, Undo::NotNeeded) => Ok(()),

            (StepState::Ran, Undo::Files) => {
                self.progress.0[position] = StepState::Undoing;
                let restored = self.restore_files(position).await;
                self.note_undo(position, &restored);
                restored
            }
            // A step that has failed may still have written part of a file.
            (_, Undo::Files) => self.restore_files(position).await,

            (StepState::Ran, Undo::Call { .. }) => self.call_undo(position).await,
            (StepState::Ran, Undo::Impossible) => {
                self.progress.0[position] = StepState::Stands;
                Err(UndoError::Impossible)
            }
            (_, Undo::Call { .. } | Undo::Impossible) => Ok(()),
        }
    }

    async fn restore_files(&mut self, position: usize) -> Result<(), UndoError> {
        let permission = self
            .plan
            .authorize_restore(position, &self.progress)
            .await?;
        let Some(step) = self.reached[position].journalled.take() else {
            return Ok(());
        };

        let undo_id = permission.id().0;
        let has_restored = spawn_blocking(move || step.restore(permission)).await??;

        // A step that has failed may not be what changed the file.
        if has_restored && self.progress.state(position) != StepState::Undoing {
            let note = format!(
                "A file changed during this step, and has been restored. A person can have that \
                 version back with `byleave undo {undo_id}`."
            );
            self.reached[position].content.push(text_block(&note));
        }

        Ok(())
    }

    async fn call_undo(&mut self, position: usize) -> Result<(), UndoError> {
        self.progress.0[position] = StepState::Undoing;

        let undone = match self.send_undo(position).await {
            Err(refused) => Err(UndoError::Refused(refused)),
            Ok(reply) => match reply.outcome {
                Outcome::Ok => Ok(()),
                // Nobody knows whether it has been taken back, so it stays `Undoing`.
                Outcome::Unknown | Outcome::Withheld => {
                    return Err(UndoError::Failed(reply.text()));
                }
                _ => Err(UndoError::Failed(reply.text())),
            },
        };

        self.note_undo(position, &undone);
        undone
    }

    async fn send_undo(&mut self, position: usize) -> Result<Reply, Refused> {
        let exchange = Exchange::default();
        let request = RequestContext::internal(&self.shared, &self.connection, &exchange);
        let executor = McpServers::of(&request);
        let result = self.reached[position].result.as_ref();

        let gate = request.gate();
        let authorizing =
            gate.authorize_undo(&mut self.plan, position, result, &self.progress, &executor);

        Ok(deliver(&request, authorizing.await?).await)
    }

    fn note_undo(&mut self, position: usize, undone: &Result<(), UndoError>) {
        self.progress.0[position] = match undone {
            Ok(()) => StepState::Undone,
            Err(_) => StepState::Stands,
        };
    }

    fn failure_reply(&mut self, failed_at: usize) -> Reply {
        let (outcome, status, advice) = ending_of(&self.progress);

        let step_count = self.plan.request().steps.len();
        let headline = format!(
            "The plan stopped at step {} of {step_count}. {advice}",
            failed_at + 1
        );

        self.reply(outcome, Some(status), &headline)
    }

    fn reply(&mut self, outcome: Outcome, status: Option<Status>, headline: &str) -> Reply {
        let report = Report {
            request: self.plan.request(),
            progress: &self.progress,
            status,
            headline,
            details: self.reached.drain(..).map(|step| step.content).collect(),
        };

        Reply::new(outcome, Ok(report.into_result()))
    }
}

/// The step's files that no earlier step can have changed.
fn files_left_alone(step: &Step, earlier_steps: &[Step]) -> Vec<BoundFile> {
    let mut files = Vec::new();

    for file in &step.files {
        if file.is_plain()
            && !earlier_steps
                .iter()
                .any(|earlier| may_change(earlier, file))
        {
            files.push(file.clone());
        }
    }

    files
}

fn may_change(step: &Step, file: &BoundFile) -> bool {
    let overlaps =
        |own: &BoundFile| own.path.starts_with(&file.path) || file.path.starts_with(&own.path);

    step.effects.contains(&Effect::Execute) || step.files.iter().any(overlaps)
}

fn content_of(reply: &Reply) -> Vec<Json> {
    if reply.outcome == Outcome::InputRequired {
        return vec![text_block(
            "It asked a question, which a plan cannot answer.",
        )];
    }

    match &reply.answer {
        Ok(result) => result.get("content").unwrap_or_default().items().collect(),
        Err(error) => vec![text_block(&error.message)],
    }
}

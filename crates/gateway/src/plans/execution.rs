//! Running an approved plan, and taking it back when a step fails.

use std::io;

use byleave_policy::Effect;
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Exchange, Json, Method, RpcError, object};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::account::{Progress, Standing, text_block};
use super::snapshots::{self, Snapshot};
use crate::approvals::{Approval, BoundFile, FileState, Request, Step, Undo};
use crate::gateway::{Connection, Failure, Gateway};
use crate::pipeline::{Outcome, Permit, Reply, Status, Stop, Turn};

struct Execution {
    gateway: Gateway,
    connection: Connection,
    request: Request,
    approval: Approval,
    progress: Progress,
    /// For each step that has been reached: its content blocks, its files as they were, and its result.
    details: Vec<Vec<Json>>,
    snapshots: Vec<Vec<Snapshot>>,
    results: Vec<Option<Json>>,
}

/// Which of a step's two calls to make.
#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Back,
}

pub async fn run(turn: &Turn<'_>, permit: Permit, request: Request) -> Result<Json, Stop> {
    let recorded = turn.record(permit).await?;
    let broken = || {
        Stop::Error(RpcError::new(
            INTERNAL_ERROR,
            "The plan was broken off. `byleave log` shows which steps ran.",
        ))
    };
    let execution = Execution {
        gateway: turn.gateway.clone(),
        connection: turn.connection.clone(),
        approval: recorded.approval().cloned().ok_or_else(broken)?,
        request,
        progress: Progress::default(),
        details: Vec::new(),
        snapshots: Vec::new(),
        results: Vec::new(),
    };
    // A task of its own, so that a caller who cancels cannot leave the plan half taken back.
    let (report, reported) = oneshot::channel();
    turn.gateway.chores.spawn(execution.run(report));
    let reply = reported.await.map_err(|_| broken())?;
    turn.record_outcome(recorded, reply).await.into_answer()
}

impl Execution {
    async fn run(mut self, report: oneshot::Sender<Reply>) {
        let (mut failed, count) = (None, self.request.steps.len());
        for position in 0..count {
            // A call runs only while its caller waits.
            if report.is_closed() || !self.run_step(position).await {
                failed = Some(position);
                break;
            }
        }
        let reply = match failed {
            None => {
                let headline = format!("The plan has run: all {count} steps succeeded.");
                Reply::new(
                    Outcome::Ok,
                    Ok(self
                        .progress
                        .report(&self.request, None, &headline, &self.details)),
                )
            }
            Some(position) => self.take_back(position).await,
        };
        let (progress, id) = (self.progress, self.request.id);
        if let Err(error) = self
            .gateway
            .options
            .store
            .write_async(move |tx| progress.save(tx, &id))
            .await
        {
            tracing::error!("cannot store how a plan ended: {error}");
        }
        // The caller may have left.
        let _ = report.send(reply);
    }

    async fn run_step(&mut self, position: usize) -> bool {
        let step = &self.request.steps[position];
        let paths: Vec<_> = step
            .files
            .iter()
            .filter(|_| step.undo == Undo::Files)
            .map(|file| file.path.clone())
            .collect();
        let untouched = self.files_left_alone_before(position);
        let taking = spawn_blocking(move || {
            for file in untouched {
                if BoundFile::observe(&file.path, false)? != file {
                    return Err(io::Error::other(format!(
                        "{} has changed since the plan was approved",
                        file.path.display()
                    )));
                }
            }
            paths
                .iter()
                .map(|path| Snapshot::take(path))
                .collect::<io::Result<Vec<_>>>()
        });
        self.progress.0.push(Standing::Unknown);
        let (mut snapshots, sent) = match taking.await.map_err(io::Error::other).flatten() {
            Ok(snapshots) => (snapshots, self.send(position, Direction::Forward).await),
            Err(error) => (Vec::new(), Err(format!("It was not sent: {error}"))),
        };
        let noting = spawn_blocking(move || {
            snapshots.iter_mut().for_each(Snapshot::note_after);
            snapshots
        });
        self.snapshots.push(noting.await.unwrap_or_default());
        self.progress.0[position] = match sent.as_ref().map(|reply| reply.outcome) {
            Ok(Outcome::Ok) => Standing::Ran,
            Ok(Outcome::Unknown | Outcome::Withheld) => Standing::Unknown,
            Ok(_) => Standing::Failed,
            Err(_) => Standing::NotRun,
        };
        self.details.push(match &sent {
            Ok(Reply {
                outcome: Outcome::InputRequired,
                ..
            }) => {
                vec![text_block(
                    "It asked a question, which a plan cannot answer.",
                )]
            }
            Ok(Reply {
                answer: Ok(result), ..
            }) => result.get("content").unwrap_or_default().items().collect(),
            Ok(reply) => vec![text_block(&reply.text())],
            Err(why) => vec![text_block(why)],
        });
        self.results
            .push(sent.ok().and_then(|reply| reply.answer.ok()));
        self.progress.0[position] == Standing::Ran
    }

    /// The files of a step that must still be as the approver saw them, because no earlier step can have changed them.
    fn files_left_alone_before(&self, position: usize) -> Vec<BoundFile> {
        let (earlier, step) = (
            &self.request.steps[..position],
            &self.request.steps[position],
        );
        let may_have_changed = |file: &BoundFile, by: &Step| {
            by.effects.contains(&Effect::Execute)
                || by.files.iter().any(|other| {
                    other.path.starts_with(&file.path) || file.path.starts_with(&other.path)
                })
        };
        let is_plain =
            |file: &&BoundFile| matches!(file.state, FileState::Absent | FileState::File(_));
        step.files
            .iter()
            .filter(is_plain)
            .filter(|file| !earlier.iter().any(|by| may_have_changed(file, by)))
            .cloned()
            .collect()
    }

    async fn take_back(&mut self, failed: usize) -> Reply {
        for position in (0..self.progress.0.len()).rev() {
            let (standing, undo) = (
                self.progress.0[position],
                self.request.steps[position].undo.clone(),
            );
            let undone = match (standing, undo) {
                (Standing::NotRun, _) | (_, Undo::NotNeeded) => continue,
                // A step that failed may have written part of a file.
                (_, Undo::Files) => self.restore_files(position).await,
                (Standing::Ran, Undo::Call { .. }) => self.call_undo(position).await,
                (Standing::Ran, Undo::Impossible) => Err("it has no way back".to_owned()),
                _ => continue,
            };
            if standing == Standing::Ran && self.progress.0[position] != Standing::Undoing {
                self.progress.0[position] = if undone.is_ok() {
                    Standing::Undone
                } else {
                    Standing::Stands
                };
            }
            self.details[position].extend(
                undone
                    .err()
                    .map(|why| text_block(&format!("It could not be taken back: {why}"))),
            );
        }
        let any = |standing| self.progress.0.contains(&standing);
        let (outcome, status, rest) = if any(Standing::Unknown) || any(Standing::Undoing) {
            (
                Outcome::Unknown,
                Status::OutcomeUnknown,
                "The outcome of a step is unknown: check it before you go on.",
            )
        } else if any(Standing::Stands) {
            (
                Outcome::Failed,
                Status::Failed,
                "Some earlier steps could not be taken back, and stand.",
            )
        } else {
            (
                Outcome::Failed,
                Status::Failed,
                "Every earlier change has been taken back.",
            )
        };
        let headline = format!(
            "The plan stopped at step {} of {}. {rest}",
            failed + 1,
            self.request.steps.len()
        );
        Reply::new(
            outcome,
            Ok(self
                .progress
                .report(&self.request, Some(status), &headline, &self.details)),
        )
    }

    async fn restore_files(&mut self, position: usize) -> Result<(), String> {
        let snapshots = std::mem::take(&mut self.snapshots[position]);
        let paths: Vec<_> = snapshots
            .iter()
            .map(|snapshot| snapshot.path().to_string_lossy())
            .collect();
        let details =
            object! { "request" => self.request.id, "step" => position + 1, "files" => paths };
        let (mut progress, approval) = (self.progress.clone(), self.approval.clone());
        if progress.0[position] == Standing::Ran {
            progress.0[position] = Standing::Undoing;
        }
        let recording = self.gateway.options.store.write_async(move |tx| {
            progress
                .save(tx, &approval.request)
                .and_then(|()| tx.log_change(&approval.by, "restore files", details))
        });
        recording
            .await
            .map_err(|_| "byleave cannot use its store")?;
        // A step that failed may not be what changed the file, so what is displaced is kept.
        let home = &self.gateway.options.dirs.byleave_home;
        let keep_in = (self.progress.0[position] != Standing::Ran)
            .then(|| home.join("displaced").join(&self.request.id));
        let restoring =
            spawn_blocking(move || snapshots::restore_all(&snapshots, keep_in.as_deref()));
        let kept = restoring.await.map_err(|error| error.to_string())??;
        let note = |copy: &std::path::PathBuf| {
            text_block(&format!(
                "A file changed during this step. That version is kept as {}.",
                copy.display()
            ))
        };
        self.details[position].extend(kept.iter().map(note));
        Ok(())
    }

    async fn call_undo(&mut self, position: usize) -> Result<(), String> {
        self.progress.0[position] = Standing::Undoing;
        let sent = self.send(position, Direction::Back).await;
        if !matches!(
            sent,
            Ok(Reply {
                outcome: Outcome::Unknown | Outcome::Withheld,
                ..
            })
        ) {
            self.progress.0[position] = Standing::Ran;
        }
        sent.and_then(|reply| {
            if reply.outcome == Outcome::Ok {
                Ok(())
            } else {
                Err(reply.text())
            }
        })
    }

    /// One call through the pipeline, as the caller is now. The error is why it was not sent.
    async fn send(&self, position: usize, direction: Direction) -> Result<Reply, String> {
        let (exchange, params) = (Exchange::default(), Json::default());
        let mut turn = Turn::begin(
            &self.gateway,
            &self.connection,
            Method::CallTool,
            &params,
            &exchange,
        )
        .await
        .map_err(in_words)?;
        loop {
            let attempt = async {
                turn.carry_out(self.permit(&turn, position, direction).await?)
                    .await
            };
            match attempt.await {
                Ok(reply) => return Ok(reply),
                Err(stop) => {
                    if let Some(refusal) = turn.conclude(stop, &params).await.map_err(in_words)? {
                        return Err(Reply::new(Outcome::Failed, Ok(refusal)).text());
                    }
                }
            }
        }
    }

    async fn permit(
        &self,
        turn: &Turn<'_>,
        position: usize,
        direction: Direction,
    ) -> Result<Permit, Stop> {
        let step: &Step = &self.request.steps[position];
        let (Direction::Back, Undo::Call { tool, arguments }) = (direction, &step.undo) else {
            return turn
                .permit_step(step, &self.approval, self.progress.clone())
                .await;
        };
        // The undo that the approver saw, whatever the row says now.
        let template = byleave_policy::CallTemplate {
            tool: tool.clone(),
            arguments: arguments.clone(),
        };
        let filled = template.fill(&step.arguments, self.results[position].as_ref());
        let arguments = filled.map_err(|why| {
            Stop::Error(RpcError::invalid_params(format!(
                "its undo cannot be filled in: {why}"
            )))
        })?;
        turn.permit_undo(
            turn.real_call(&step.server, tool, arguments)?,
            template.uses_result(),
            &self.approval,
            self.progress.clone(),
        )
        .await
    }
}

fn in_words(failure: Failure) -> String {
    match failure {
        Failure::Rpc(error) => error.message,
        Failure::Unauthenticated => "the agent has been revoked".to_owned(),
        Failure::InsufficientScope(grants) => format!("the agent lacks {}", grants.join(" and ")),
    }
}

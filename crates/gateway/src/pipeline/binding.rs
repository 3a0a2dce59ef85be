//! What an approval is bound to, and the check that none of it has moved.

use std::io;
use std::path::Path;

use byleave_policy::{BUILTIN, CallTemplate, Confirm, Effect, Subject, Verdict};
use byleave_wire::mcp::META;
use byleave_wire::{Digest, Exchange};

use super::{Judged, Outcome, Permit, Status, Stop, Turn};
use crate::approvals::{BoundFile, Guard, Request, Step, Undo, ledger};

impl Turn<'_> {
    /// The call as the approver will see it, with the state of the world that it depends on.
    pub async fn bind(&self, judged: &Judged) -> Result<Step, Stop> {
        Ok(Step {
            files: observe_files(judged).await?,
            guard: self.run_guard(judged).await?,
            ..describe(judged)
        })
    }

    /// A request whose ground has moved is void from then on.
    pub(super) async fn check_binding(
        &self,
        judged: &Judged,
        step: &Step,
        request: &Request,
        approver: Option<&str>,
    ) -> Result<(), Stop> {
        let Some(what) = self.what_moved(judged, step, approver).await? else {
            return Ok(());
        };
        let (id, reason) = (request.id.clone(), what.clone());
        self.write(judged.call(), move |tx| {
            ledger::mark_conflict(tx, &id, &reason)
        })
        .await?;
        Err(judged.refuse(Status::Conflict, what).about(request).into())
    }

    async fn what_moved(
        &self,
        judged: &Judged,
        step: &Step,
        approver: Option<&str>,
    ) -> Result<Option<String>, Stop> {
        if let Some(what) = difference(judged, step, approver) {
            return Ok(Some(what));
        }
        // A slow start must not come between this look and the call.
        self.ready_to_ask(judged).await?;
        if self.run_guard(judged).await?.map(|now| now.result)
            != step.guard.as_ref().map(|then| then.result)
        {
            return Ok(Some(format!(
                "what {} depends on has changed since the request was made",
                step.tool
            )));
        }
        let files = observe_files(judged).await?;
        let moved = files
            .iter()
            .zip(&step.files)
            .find(|(now, then)| now != then);
        Ok(moved.map(|(file, _)| {
            format!(
                "{} has changed since the request was made",
                file.path.display()
            )
        }))
    }

    /// Nobody is asked about a call that could not be sent.
    pub async fn ready_to_ask(&self, judged: &Judged) -> Result<(), Stop> {
        if judged.call().server == BUILTIN {
            Ok(())
        } else {
            self.ready(judged, None).await.map(drop)
        }
    }

    async fn run_guard(&self, judged: &Judged) -> Result<Option<Guard>, Stop> {
        let call = judged.call();
        let Some(template) = call.tool.as_ref().and_then(|tool| tool.guard.as_ref()) else {
            return Ok(None);
        };
        let failed = |why: String| {
            Stop::from(judged.refuse(
                Status::Failed,
                format!("its guard, {}, {why}", template.tool),
            ))
        };
        match Box::pin(self.read_guard(judged, template)).await {
            Ok(Ok(guard)) => Ok(Some(guard)),
            Ok(Err(why)) => Err(failed(why)),
            Err(Stop::Refused(refusal)) => {
                self.record_refusal(&refusal).await?;
                Err(failed(format!("was refused: {}", refusal.why)))
            }
            Err(other) => Err(other),
        }
    }

    async fn read_guard(
        &self,
        guarded: &Judged,
        template: &CallTemplate,
    ) -> Result<Result<Guard, String>, Stop> {
        let arguments = match template.fill(&guarded.call().arguments, None) {
            Ok(arguments) => arguments,
            Err(why) => return Ok(Err(format!("cannot be filled in: {why}"))),
        };
        let exchange = Exchange::default();
        let errand = self.errand(&exchange);
        let judged = errand
            .decide(self.real_call(&guarded.call().server, &template.tool, arguments.clone())?)
            .await?;
        let Some(permit) = Permit::by_map(judged)
            .ok()
            .filter(|permit| !permit.judged().ruling().changes_data())
        else {
            return Ok(Err("is not a read that the map allows".to_owned()));
        };
        let reply = errand.carry_out(permit).await?;
        // A tool's error is a state too: the thing does not exist yet.
        Ok(match (reply.outcome, reply.answer) {
            (Outcome::Ok | Outcome::ToolError, Ok(result)) => Ok(Guard {
                tool: template.tool.clone(),
                arguments,
                result: Digest::of_json(&result.without(&[META])),
            }),
            _ => Err("gave no result".to_owned()),
        })
    }
}

/// The call itself, without the state of the world.
pub fn describe(judged: &Judged) -> Step {
    let (call, ruling) = (judged.call(), judged.ruling());
    Step {
        server: call.server.clone(),
        tool: call.name.clone(),
        arguments: call.arguments.clone(),
        asked: Some(judged.asked().clone()).filter(|asked| asked.bytes() != call.arguments.bytes()),
        definition: call
            .tool
            .as_ref()
            .map(|tool| tool.definition.clone())
            .unwrap_or_default(),
        effects: ruling.effects.clone(),
        because: ruling.because.clone(),
        subjects: ruling.subjects.clone(),
        files: Vec::new(),
        guard: None,
        undo: Undo::Impossible,
        extendable: ruling.asks == Some(Confirm::Extendable),
    }
}

/// How a call, as it is judged now, is no longer what was approved. `approver` is `None` for a handshake.
pub fn difference(judged: &Judged, step: &Step, approver: Option<&str>) -> Option<String> {
    let (call, ruling) = (judged.call(), judged.ruling());
    let may_answer = match approver {
        _ if ruling.verdict == Verdict::Allow => true,
        Some(person) => ruling.approvers.iter().any(|approver| approver == person),
        None => ruling.asks == Some(Confirm::Agent),
    };
    let what = if call
        .tool
        .as_ref()
        .is_none_or(|tool| tool.definition != step.definition)
    {
        "its definition has changed"
    } else if call.arguments != step.arguments {
        "the map now sets other arguments for it"
    } else if !ruling.effects.is_subset(&step.effects) {
        "it now has another effect"
    } else if ruling.subjects != step.subjects {
        "a path in it now leads somewhere else"
    } else if !may_answer {
        "it now needs someone else's approval"
    } else {
        return None;
    };
    Some(format!("{} is not what was approved: {what}", step.tool))
}

pub fn changed_paths(judged: &Judged) -> impl Iterator<Item = &Path> {
    judged
        .ruling()
        .subjects
        .iter()
        .filter_map(|subject| match subject {
            Subject::Path {
                resolved,
                changed: true,
                ..
            } => Some(resolved.as_path()),
            _ => None,
        })
}

async fn observe_files(judged: &Judged) -> Result<Vec<BoundFile>, Stop> {
    let paths: std::collections::BTreeSet<_> = changed_paths(judged).map(Path::to_owned).collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let deletes = judged.ruling().effects.contains(&Effect::Delete);
    let observing = tokio::task::spawn_blocking(move || {
        paths
            .iter()
            .map(|path| BoundFile::observe(path, deletes))
            .collect()
    });
    let observed: io::Result<_> = observing.await.map_err(io::Error::other).flatten();
    observed.map_err(|error| {
        judged
            .refuse(
                Status::Failed,
                format!("byleave cannot look at the files that it changes: {error}"),
            )
            .into()
    })
}

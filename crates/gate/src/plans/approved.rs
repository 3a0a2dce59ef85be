//! A plan whose approval has been spent, and which may now run each of its parts once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_policy::{CallTemplate, REDACTED, ValidCall};
use byleave_store::{CallId, StoreError};
use byleave_wire::{Json, object};

use crate::approvals::ledger;
use crate::approvals::progress::Progress;
use crate::approvals::request::{Approval, Request, Step, Undo};
use crate::attempt::Attempt;
use crate::call::{Call, Continuation, PlanClaim, PlanPart};
use crate::client::Client;
use crate::refusal::Refusal;
use crate::services::Services;

/// The right to run one approved plan. Only the gate makes one, and it cannot be copied.
///
/// The steps run in order and once each. Only a step that has been reached can be taken back.
pub struct ApprovedPlan {
    services: Arc<Services>,
    client: Client,
    request: Request,
    approval: Approval,
    /// For each step that has been reached, the call as it was authorized, if it was.
    reached: Vec<Option<ValidCall>>,
    /// The positions of the steps whose undo has been used.
    taken_back: BTreeSet<usize>,
}

/// Permission to put back the files that one step of a plan has changed. It is in the log.
#[must_use]
pub struct FileRestore {
    id: CallId,
    paths: Vec<PathBuf>,
}

/// Why a step's files may not be put back.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("the approved plan has no such files left to restore")]
    NotInPlan,
    #[error("byleave cannot use its store")]
    Store(#[from] StoreError),
}

impl ApprovedPlan {
    pub(crate) fn new(attempt: &Attempt<'_>, request: Request, approval: Approval) -> Self {
        Self {
            services: Arc::clone(attempt.services),
            client: attempt.client.clone(),
            request,
            approval,
            reached: Vec::new(),
            taken_back: BTreeSet::new(),
        }
    }

    /// The plan as it was approved.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Logs that the files of the step at `position` are about to be put back, and permits it.
    ///
    /// This needs no grant. It only removes what the plan itself has done, which is also right
    /// when the plan has stopped because its agent was revoked.
    pub async fn authorize_restore(
        &mut self,
        position: usize,
        progress: &Progress,
    ) -> Result<FileRestore, RestoreError> {
        let step = self.take_undo(position).ok_or(RestoreError::NotInPlan)?;
        if step.undo != Undo::Files {
            return Err(RestoreError::NotInPlan);
        }

        let paths = step.files.iter().map(|file| file.path.clone()).collect();
        let details = object! {
            "request" => self.request.id,
            "step" => position + 1,
            "files" => logged_paths(&step),
        };

        let approval = self.approval.clone();
        let progress = progress.clone();
        let logging = self.services.store.write_async(move |tx| {
            if !ledger::is_running(tx, &approval)? {
                return Err(RestoreError::NotInPlan);
            }

            progress.save(tx, approval.request())?;
            let id = tx.log_numbered_change(approval.by(), "restore files", details)?;
            Ok(FileRestore { id, paths })
        });

        logging.await
    }

    /// Stores what has become of each step in the end.
    pub async fn close(self, progress: Progress) -> Result<(), StoreError> {
        let id = self.request.id;
        let saving = self
            .services
            .store
            .write_async(move |tx| progress.save(tx, &id));

        saving.await
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    /// The call for the next step that has not been reached.
    pub(crate) fn next_step(&mut self, progress: &Progress) -> Result<Call, Refusal> {
        let position = self.reached.len();
        let step = self.request.steps.get(position).ok_or(Refusal::NotInPlan)?;
        self.reached.push(None);

        let part = PlanPart::Step(Box::new(step.clone()));
        Ok(Call::of_step(step).with_continuation(self.claim(part, progress)))
    }

    /// Notes how the step that was reached last has been authorized.
    pub(crate) fn note_authorized(&mut self, call: Option<&ValidCall>) {
        if let Some(last) = self.reached.last_mut() {
            *last = call.cloned();
        }
    }

    /// The call that takes back the step at `position`, which gave `result`.
    pub(crate) fn undo_of(
        &mut self,
        position: usize,
        result: Option<&Json>,
        progress: &Progress,
    ) -> Result<Call, Refusal> {
        let step = self.take_undo(position).ok_or(Refusal::NotInPlan)?;
        let Undo::Call { tool, arguments } = step.undo else {
            return Err(Refusal::NotInPlan);
        };

        // This is the undo that the approver saw, whatever the row says now.
        let template = CallTemplate { tool, arguments };
        let arguments = template
            .fill(&step.arguments, result)
            .map_err(|why| Refusal::UndoUnfilled(why.to_string()))?;

        let part = PlanPart::Undo {
            uses_result: template.uses_result(),
        };

        Ok(Call {
            derived_from: self.reached.get(position).cloned().flatten(),
            continuation: self.claim(part, progress),
            ..Call::tool(&step.server, &template.tool, arguments)
        })
    }

    /// The step at `position`, if it has been authorized and not yet taken back.
    fn take_undo(&mut self, position: usize) -> Option<Step> {
        let was_authorized = matches!(self.reached.get(position), Some(Some(_)));

        if !was_authorized || !self.taken_back.insert(position) {
            return None;
        }

        self.request.steps.get(position).cloned()
    }

    fn claim(&self, part: PlanPart, progress: &Progress) -> Continuation {
        Continuation::Plan(Box::new(PlanClaim {
            approval: self.approval.clone(),
            progress: progress.clone(),
            part,
        }))
    }
}

impl FileRestore {
    /// The number of its record in the log.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// Whether `path` is one of the step's paths, or a folder on the way to one, or inside one.
    pub fn covers(&self, path: &Path) -> bool {
        let is_related = |covered: &PathBuf| covered.starts_with(path) || path.starts_with(covered);
        self.paths.iter().any(is_related)
    }
}

fn logged_paths(step: &Step) -> Vec<String> {
    let mut paths = Vec::new();

    for file in &step.files {
        if step.has_redactions {
            paths.push(REDACTED.to_owned());
        } else {
            paths.push(file.path.to_string_lossy().into_owned());
        }
    }

    paths
}

//! A call that the policy has not denied.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use byleave_policy::{
    Audience, Confirm, Decision, EarlierCall, Opinion, Subject, Tool, Unjournalled, ValidCall,
    Verdict,
};
use byleave_store::CallId;
use byleave_wire::Json;

use crate::approvals::request::{Approver, Step, Undo};
use crate::call::Call;
use crate::config::view::View;
use crate::conflict::{Conflict, Difference};

/// A call that has been looked up, validated, shown to its hooks and judged, and is not denied.
///
/// Only the gate makes one. Its arguments are those that were judged, and so those to send.
#[derive(Clone)]
pub struct JudgedCall {
    pub(crate) view: Arc<View>,
    pub(crate) call: Call,
    pub(crate) decision: Decision,
    /// The row of the tool that is called, or of the tool that started the task.
    pub(crate) tool: Option<Arc<Tool>>,
    /// `None` unless a tool is called.
    pub(crate) hooked: Option<HookedCall>,
    /// The last identical change, if that is still running or has an unknown outcome.
    pub(crate) repeats: Option<Repeat>,
    /// Set if it changes files whose earlier state the journal cannot keep.
    pub(crate) unjournalled: Option<Unjournalled>,
}

/// An identical change that is in flight.
#[derive(Clone, Copy)]
pub(crate) struct Repeat {
    /// The last call that has attempted it.
    pub call: CallId,
    pub state: EarlierCall,
    /// How long it has been in that state.
    pub age: Duration,
}

/// A tool call that is valid, and on which every hook has had its say.
#[derive(Clone)]
pub(crate) struct HookedCall {
    pub valid: ValidCall,
    /// The arguments before any hook rewrote them.
    pub asked: Json,
    /// Whether the agent sent `confirmed: true` in answer to a handshake.
    pub confirmed: bool,
    pub opinions: Vec<Opinion>,
}

impl JudgedCall {
    /// The client and configuration by which it was judged.
    pub fn view(&self) -> &Arc<View> {
        &self.view
    }

    /// The call, with the arguments that were judged.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// The verdict, with its reasons, effects and subjects.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// The row of the tool that is called, or of the tool that started the task.
    pub fn tool(&self) -> Option<&Arc<Tool>> {
        self.tool.as_ref()
    }

    /// The validated call, if a tool is called. The filters of its result need it.
    pub fn valid(&self) -> Option<&ValidCall> {
        self.hooked.as_ref().map(|hooked| &hooked.valid)
    }

    /// Whether running it twice does no harm. A read that has gained an effect is not idempotent.
    pub fn is_idempotent(&self) -> bool {
        let Some(tool) = &self.tool else {
            return true;
        };

        let effects = &self.decision.effects;
        tool.idempotent && effects.iter().all(|effect| *effect <= tool.effect)
    }

    /// The arguments as the agent gave them, before any hook.
    pub(crate) fn asked_arguments(&self) -> &Json {
        match &self.hooked {
            Some(hooked) => &hooked.asked,
            None => &self.call.arguments,
        }
    }

    /// Makes the call ask its tool's approvers, whatever the rules allow.
    pub(crate) fn ask_about(&mut self, repeat: Repeat) {
        let Some(tool) = &self.tool else {
            return;
        };

        let approvers = self.view.policy().approvers(&self.view.caller, tool);
        self.decision.ask_about_repeat(repeat.state, approvers);
        self.repeats = Some(repeat);
    }

    /// Makes the call ask, whatever the rules allow, and run unjournalled if it is approved.
    pub(crate) fn ask_about_journal(&mut self, why: Unjournalled) {
        let Some(tool) = &self.tool else {
            return;
        };

        let approvers = self.view.policy().approvers(&self.view.caller, tool);
        self.decision.ask_about_journal(why, approvers);
        self.unjournalled = Some(why);
    }

    fn repeated_call(&self) -> Option<CallId> {
        self.repeats.map(|repeat| repeat.call)
    }

    pub(crate) fn is_allowed(&self) -> bool {
        self.decision.verdict == Verdict::Allow
    }

    pub(crate) fn is_handshake(&self) -> bool {
        self.decision.confirm == Some(Confirm::Agent)
    }

    /// The local paths that it changes, with links resolved.
    pub(crate) fn changed_paths(&self) -> BTreeSet<&Path> {
        let mut paths = BTreeSet::new();

        for subject in &self.decision.subjects {
            if let Subject::Path {
                resolved,
                changed: true,
                ..
            } = subject
            {
                paths.insert(resolved.as_path());
            }
        }

        paths
    }

    /// The call as an approver sees it, not yet bound to any file or guard.
    pub(crate) fn to_step(&self) -> Step {
        let asked = self.asked_arguments();
        let was_rewritten = asked.bytes() != self.call.arguments.bytes();

        let definition = match &self.tool {
            Some(tool) => tool.definition.clone(),
            None => Json::default(),
        };

        Step {
            server: self.call.server.clone(),
            tool: self.call.name.clone(),
            arguments: self.call.arguments.clone(),
            asked: was_rewritten.then(|| asked.clone()),
            definition,
            effects: self.decision.effects.clone(),
            because: self.decision.reasons(Audience::Agent),
            subjects: self.decision.subjects.clone(),
            placement: self.decision.placement.clone(),
            files: Vec::new(),
            guard: None,
            undo: Undo::Impossible,
            extendable: self.decision.confirm == Some(Confirm::Extendable),
            repeats: self.repeated_call(),
            is_unjournalled: self.unjournalled.is_some(),
            has_redactions: self.tool.as_ref().is_some_and(|tool| tool.has_redactions()),
        }
    }

    /// Whether it is the same tool of the same server as `step`.
    pub(crate) fn names_same_tool(&self, step: &Step) -> bool {
        self.call.server == step.server && self.call.name == step.tool
    }

    /// Checks that the call, as it is judged now, is the step that `approver` said yes to.
    pub(crate) fn compare_with(&self, step: &Step, approver: Approver<'_>) -> Result<(), Conflict> {
        let definition = self.tool.as_ref().map(|tool| &tool.definition);

        let how = if !self.names_same_tool(step) || definition != Some(&step.definition) {
            Difference::Definition
        } else if self.call.arguments != step.arguments {
            Difference::Arguments
        } else if !self.decision.effects.is_subset(&step.effects) {
            Difference::Effects
        } else if self.decision.subjects != step.subjects {
            Difference::Subjects
        } else if self.decision.placement != step.placement {
            Difference::Placement
        } else if self.repeats.is_some() && self.repeated_call() != step.repeats {
            Difference::Repeat
        } else if self.unjournalled.is_some() && !step.is_unjournalled {
            Difference::Journal
        } else if !self.may_be_approved_by(approver) {
            Difference::Approver
        } else {
            return Ok(());
        };

        Err(Conflict::Differs {
            tool: step.tool.clone(),
            how,
        })
    }

    /// Whether this approver's yes is enough for it. A call that is allowed needs nobody's.
    pub(crate) fn may_be_approved_by(&self, approver: Approver<'_>) -> bool {
        if self.is_allowed() {
            return true;
        }

        match approver {
            Approver::Agent => self.is_handshake(),
            Approver::Person { name, .. } => {
                self.decision.approvers.iter().any(|listed| listed == name)
            }
        }
    }
}

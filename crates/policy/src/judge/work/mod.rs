//! What `work` makes of a call to a client's own tool.
//!
//! The checks are the same in every mode. Before them, [`Route::choose`] works out where the call
//! would run, and takes out of its analysis what needs no asking there. After them,
//! [`Route::decide`] turns their objections into the decision.

mod connect;
mod kernel;
mod leaving;
mod merging;
mod opening;
mod own_servers;
mod requests;
mod unconfined;

use std::path::PathBuf;

use self::leaving::Leaving;
pub(super) use self::merging::merge;
use super::analysis::CallAnalysis;
use super::{LayerCall, unopposed};
use crate::contained::Surroundings;
use crate::map::Kind;
use crate::rules::Test;
use crate::temporary::TemporaryFiles;
use crate::{
    ArgumentProblem, CONNECT, Cause, Confirm, Decision, Effect, Opened, Placement, Reason, Verdict,
    Work,
};

/// The way by which a call would run.
pub(super) enum Route {
    /// As under `work = "ask"`, and as for every server.
    Usual,
    /// It is the connection of a contained command.
    Connect,
    LeftToClient,
    /// It is a call of an edit or read tool under `work = "contained"`.
    FileTool,
    Contained(Opened),
    Leaving(Leaving),
}

/// What a contained command finds around its scope.
struct Sandbox<'a> {
    call: LayerCall<'a>,
    /// The folders that are inside every scope of the row.
    roots: Vec<PathBuf>,
    surroundings: Surroundings<'a>,
    temporary: &'a TemporaryFiles<'a>,
}

impl Route {
    /// `temporary` is given exactly under `work = "contained"`.
    pub fn choose<'a>(
        call: LayerCall<'a>,
        work: Work,
        temporary: Option<&'a TemporaryFiles<'a>>,
        analysis: &mut CallAnalysis<'a>,
    ) -> Self {
        if call.tool.server_config.is_run_by_client() && call.tool.name == CONNECT {
            return Self::Connect;
        }
        if work == Work::Client {
            return Self::LeftToClient;
        }
        let Some(temporary) = temporary else {
            return Self::Usual;
        };

        for file in &mut analysis.files {
            temporary.redirect(&mut file.readings);
        }

        let sandbox = Sandbox {
            call,
            roots: call.tool.row.roots(call.project, call.facts),
            surroundings: Surroundings::new(&call.layer.map, call.facts),
            temporary,
        };
        if !call.tool.row.has(Kind::Shell) {
            sandbox.exempt_outside_sandbox(analysis);
            return Self::FileTool;
        }

        sandbox.route_line(analysis)
    }

    /// `hook_allow` is a hook's allow. It counts only when there is no objection.
    pub fn decide(
        self,
        call: LayerCall,
        analysis: &CallAnalysis,
        mut objections: Vec<Reason>,
        hook_allow: Option<&Reason>,
    ) -> Decision {
        match self {
            Self::Usual => usual(call, analysis, objections, hook_allow),
            Self::Connect => connect::decide(call, analysis, objections),
            Self::Leaving(leaving) => leaving.decide(call, analysis, objections),

            Self::FileTool => match why_tool_runs(call, analysis) {
                Some(cause) if objections.is_empty() => allowed(cause, analysis),
                _ => usual(call, analysis, objections, hook_allow),
            },

            Self::LeftToClient => {
                objections.retain(holds_for_client);
                objections.extend(rule_on_hidden_command(call, analysis));

                if !objections.is_empty() || lasting_effect(analysis).is_some() {
                    return stopped(call, analysis, objections);
                }
                allowed(Cause::LeftToClient, analysis).placed(Placement::LeftToClient)
            }

            Self::Contained(opened) => {
                objections.retain(|objection| !is_doubt_about_line(objection));
                objections.extend(rule_on_hidden_command(call, analysis));
                opening::explain(call, analysis, &opened, &mut objections);

                let decision = if objections.is_empty() && lasting_effect(analysis).is_none() {
                    allowed(Cause::Contained, analysis)
                } else {
                    stopped(call, analysis, objections)
                };
                decision.placed(Placement::Contained { opened })
            }
        }
    }
}

impl Decision {
    fn placed(mut self, placement: Placement) -> Self {
        self.placement = placement;
        self
    }
}

fn usual(
    call: LayerCall,
    analysis: &CallAnalysis,
    objections: Vec<Reason>,
    hook_allow: Option<&Reason>,
) -> Decision {
    if objections.is_empty() {
        return unopposed::decide(call, analysis, hook_allow);
    }

    Decision::from_objections(objections, &analysis.worst_effects())
}

fn allowed(cause: Cause, analysis: &CallAnalysis) -> Decision {
    let because = vec![Reason::allow(cause)];
    Decision::new(because, Confirm::PersonOnly, analysis.worst_effects())
}

/// The decision on a call that has an objection or a lasting effect. Both are named.
fn stopped(call: LayerCall, analysis: &CallAnalysis, mut objections: Vec<Reason>) -> Decision {
    if objections.is_empty() {
        return unopposed::decide(call, analysis, None);
    }

    if let Some(effect) = lasting_effect(analysis) {
        objections.insert(0, Reason::ask(Cause::AlwaysAsks(effect)));
    }
    Decision::from_objections(objections, &analysis.worst_effects())
}

/// An effect that always asks, unless it is only the deletion of files by a shell line.
fn lasting_effect(analysis: &CallAnalysis) -> Option<Effect> {
    let mut commands = analysis.commands.iter();
    let deletes_only_files = !analysis.declared_effects.contains(&Effect::Delete)
        && !commands.any(|command| command.value.deletes_more_than_files());

    let mut effects = analysis.effects.iter().copied();
    effects
        .rfind(|effect| effect.always_asks() && !(*effect == Effect::Delete && deletes_only_files))
}

/// Why a call that is no shell line needs no allow rule, if it needs none.
fn why_tool_runs(call: LayerCall, analysis: &CallAnalysis) -> Option<Cause> {
    let has_only = |effects: &[Effect]| analysis.effects.iter().all(|own| effects.contains(own));

    if analysis.addresses.is_empty() {
        let only_edits = analysis.changes_a_file() && has_only(&[Effect::Read, Effect::Write]);
        return only_edits.then_some(Cause::EditInScope);
    }

    // Any contained command could fetch it. A private name means another machine in there, though.
    let mut addresses = analysis.addresses.iter().map(|address| &address.value);
    let is_reached =
        addresses.all(|address| !address.is_private() && connect::is_in_reach(call, address));
    (is_reached && has_only(&[Effect::Read])).then_some(Cause::InReach)
}

/// Whether an objection stands under `work = "client"`.
fn holds_for_client(objection: &Reason) -> bool {
    let is_clients_own_question = matches!(
        objection.cause,
        Cause::PathOutsideScope { .. }
            | Cause::NoPathsInScope(_)
            | Cause::HostOutsideScope(_)
            | Cause::PrivateAddress(_)
    ) || is_doubt_about_line(objection);

    objection.verdict == Verdict::Deny || !is_clients_own_question
}

/// Whether it says only that a part of a client's shell line could not be followed.
fn is_doubt_about_line(objection: &Reason) -> bool {
    matches!(
        &objection.cause,
        Cause::UnanalysableArgument { argument, problem: ArgumentProblem::OfKind(_) }
            if argument == "command"
    )
}

/// No kernel holds a rule on commands. So a line whose commands cannot all be seen asks, if there
/// is any such rule.
fn rule_on_hidden_command(call: LayerCall, analysis: &CallAnalysis) -> Option<Reason> {
    let line = analysis.texts_of(Kind::Shell).next()?;
    if !analysis.may_hide_commands {
        return None;
    }

    let mut rules = call.rules().iter();
    let bound = rules.find(|bound| {
        let mut tests = bound.tests.iter();

        bound.rule.restricts()
            && tests.any(|test| matches!(test, Test::Commands(_)))
            && call.meets_condition(&bound.rule) != Ok(false)
    })?;

    let cause = Cause::RuleMayMatch {
        rule: bound.rule.to_string(),
        command: line.quote(),
    };
    Some(Reason::ask(cause).at(&bound.rule.origin))
}

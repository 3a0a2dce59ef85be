//! The verdict on one call.
//!
//! The call's arguments are first read into a [`analysis::CallAnalysis`]. Each check then adds its
//! objections, and the strictest objection decides. Only when there is none do allow rules and the
//! call's effects matter.

mod allow;
mod analysis;
mod arguments;
mod base_folders;
mod cache;
mod client_rules;
mod client_search;
mod identity;
mod protected;
mod rules;
mod scope;
mod unopposed;
mod work;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem;

use byleave_wire::Json;

pub(crate) use self::cache::CachedFacts;
use self::work::{Route, merge};
use crate::layer::Layer;
use crate::map::{Kind, RelativeTo};
use crate::project::Project;
use crate::reason::Logging;
use crate::rules::{BoundRule, ConditionError, Rule};
use crate::selector::Selector;
use crate::temporary::{TemporaryFiles, Viewer};
use crate::{
    Caller, Cause, Confirm, Decision, Effect, Facts, Invalid, Opinion, Placement, Policy, Reason,
    Remark, Sanitiser, TemporaryLinks, Tool, ValidCall, Verdict, Work,
};

/// A call can hold thousands of values that are all wrong in the same way.
const MAX_REASONS: usize = 12;

/// One call, as one layer of the policy sees it.
#[derive(Clone, Copy)]
struct LayerCall<'a> {
    layer: &'a Layer,
    caller: &'a Caller,
    /// The tool as this layer has it.
    tool: &'a Tool,
    /// The tool as it was applied. Its redactions and its `confirmation` count in every layer.
    applied_tool: &'a Tool,
    arguments: &'a Json,
    facts: &'a dyn Facts,
    project: &'a Project,
}

impl Policy {
    /// Decides a call. `opinions` are the answers of its hooks.
    ///
    /// The error is for a change whose arguments hold the marker of a masked secret. Whether a
    /// call is a change is known only once it has been judged.
    pub fn judge(
        &self,
        caller: &Caller,
        call: &ValidCall,
        opinions: &[Opinion],
        facts: &dyn Facts,
    ) -> Result<Decision, Invalid> {
        let tool = call.tool();
        let facts = CachedFacts::new(facts);
        let from_hooks = self.reasons_from_hooks(call, opinions);

        let mut decision = self.applied.decide(caller, call, &from_hooks, &facts);
        for layer in &self.edits {
            decision = merge(decision, layer.decide(caller, call, &from_hooks, &facts));
        }

        if decision.verdict != Verdict::Deny && writes_back_a_mask(&decision, call) {
            return Err(Invalid::HoldsMask);
        }

        if decision.verdict == Verdict::Ask {
            decision.approvers = self.approvers(caller, tool);
        }
        decision.hold = !opinions.iter().any(|opinion| opinion.defer);
        Ok(decision)
    }

    /// The hooks' opinions that count.
    fn reasons_from_hooks(&self, call: &ValidCall, opinions: &[Opinion]) -> Vec<Reason> {
        let tool = call.tool();
        let mut reasons = Vec::new();

        for opinion in opinions {
            let verdict = if opinion.defer {
                opinion.verdict.max(Verdict::Ask)
            } else {
                opinion.verdict
            };

            // A hook's allow is worth an allow rule of its file, and so is worth nothing on the
            // server of a higher file.
            if verdict == Verdict::Allow && self.is_from_lower_file(opinion, tool) {
                continue;
            }

            let remark = match opinion.reason.as_str() {
                "" => None,
                words => Some(remark_about(tool, call.arguments(), words)),
            };
            let cause = Cause::Hook {
                verdict,
                remark,
                hook: opinion.origin.clone(),
            };
            reasons.push(Reason::new(verdict, cause));
        }
        reasons
    }

    fn is_from_lower_file(&self, opinion: &Opinion, tool: &Tool) -> bool {
        let mut hooks = self.hooks(tool).iter();
        hooks.any(|hook| hook.origin == opinion.origin && hook.rank > tool.server_config.rank)
    }
}

impl Layer {
    fn decide(
        &self,
        caller: &Caller,
        call: &ValidCall,
        from_hooks: &[Reason],
        facts: &dyn Facts,
    ) -> Decision {
        let applied_tool = call.tool();

        let tool = match self.visible_tool(caller, &applied_tool.server, &applied_tool.name) {
            Ok(tool) => tool,
            Err(reason) => {
                return Decision::from_objections(vec![reason], &applied_tool.row.effects);
            }
        };

        let call = LayerCall {
            layer: self,
            caller,
            tool,
            applied_tool,
            arguments: call.arguments(),
            facts,
            project: &self.project_of(&tool.server_config, facts),
        };

        let works = tool.server_config.works.iter();
        let decisions = works.map(|work| call.decide_under(*work, from_hooks));
        let decision = decisions.reduce(merge);
        decision.unwrap_or_else(|| call.decide_under(Work::Ask, from_hooks))
    }
}

impl<'a> LayerCall<'a> {
    fn decide_under(self, work: Work, from_hooks: &[Reason]) -> Decision {
        if work != Work::Contained {
            return self.decide(work, None, from_hooks);
        }

        let viewer = if self.tool.row.has(Kind::Shell) {
            Viewer::ContainedCommand
        } else {
            Viewer::Client
        };
        let temporary = TemporaryFiles::new(&self.layer.map, viewer, self.facts);
        let call = LayerCall {
            facts: &temporary,
            ..self
        };
        call.decide(work, Some(&temporary), from_hooks)
    }

    fn decide(
        self,
        work: Work,
        temporary: Option<&'a TemporaryFiles<'a>>,
        from_hooks: &[Reason],
    ) -> Decision {
        let mut analysis = arguments::analyse(self);
        let route = Route::choose(self, work, temporary, &mut analysis);

        let mut objections = mem::take(&mut analysis.problems);
        protected::check(self, &analysis, &mut objections);
        identity::check(self, &analysis, &mut objections);
        scope::check(self, &analysis, &mut objections);
        rules::check(self, &analysis, &mut objections);
        client_rules::check(self, &analysis, &mut objections);

        let against = from_hooks
            .iter()
            .filter(|said| said.verdict != Verdict::Allow);
        objections.extend(against.cloned());

        // A missing grant is worth naming only when it is all that stands in the way.
        let mut missing_grants = Vec::new();
        if !any_denies(&objections) {
            missing_grants = identity::check_grants(self, &analysis, &mut objections);
        }

        // If no hook objected, any that spoke allows the call.
        let mut decision = route.decide(self, &analysis, objections, from_hooks.first());

        if let Some(temporary) = temporary
            && !matches!(decision.placement, Placement::Contained { .. })
        {
            decision.temporary = temporary.links_for(analysis.named_paths());
        }
        decision.missing_grants = missing_grants;
        decision.subjects = analysis.subjects();
        decision
    }

    /// The rules of this layer that can match the call.
    fn rules(self) -> &'a [BoundRule] {
        self.tool.rules(&self.layer.map)
    }

    /// Whether the rule's condition holds. A rule without one always applies.
    fn meets_condition(self, rule: &Rule) -> Result<bool, ConditionError> {
        match &rule.when {
            Some(condition) => condition.holds(self.caller, self.tool, self.arguments),
            None => Ok(true),
        }
    }

    /// A top-level argument, or its default in the schema when it is omitted or null.
    fn argument_or_default(self, name: &str) -> Option<Json> {
        match self.arguments.get(name) {
            Some(value) if !value.is_null() => Some(value),
            _ => self.tool.schema.default_at(&Selector::key(name).0),
        }
    }

    /// Whether the log may hold what is derived from this argument.
    fn logging_of(self, argument: &Selector) -> Logging {
        // A resolved path also spells out the argument that it is relative to.
        let base_is_redacted = match &self.tool.row.relative_to {
            RelativeTo::Argument(base) => self.applied_tool.redacts(&Selector::key(base)),
            _ => false,
        };

        if base_is_redacted || self.applied_tool.redacts(argument) {
            Logging::Redacted
        } else {
            Logging::Logged
        }
    }
}

impl Decision {
    /// The strictest reason decides. Among equally strict ones, the earlier comes first.
    ///
    /// `confirm` says what can answer the call, should the verdict be to ask.
    fn new(mut because: Vec<Reason>, confirm: Confirm, effects: BTreeSet<Effect>) -> Self {
        because.sort_by_key(|reason| Reverse(reason.verdict));
        because.dedup();
        because.truncate(MAX_REASONS);

        let verdict = match because.first() {
            Some(strictest) => strictest.verdict,
            None => Verdict::Deny,
        };

        Self {
            verdict,
            because,
            effects,
            approvers: Vec::new(),
            confirm: (verdict == Verdict::Ask).then_some(confirm),
            objected: false,
            hold: true,
            missing_grants: Vec::new(),
            subjects: Vec::new(),
            placement: Placement::Direct,
            temporary: TemporaryLinks::default(),
        }
    }

    /// Only a person can overrule an objection that asks.
    fn from_objections(objections: Vec<Reason>, effects: &BTreeSet<Effect>) -> Self {
        Self {
            objected: true,
            ..Self::new(objections, Confirm::PersonOnly, effects.clone())
        }
    }

    /// The stricter of two layers' decisions, with the effects and subjects of both.
    fn stricter(mut self, mut other: Self) -> Self {
        if other.strictness() > self.strictness() {
            mem::swap(&mut self, &mut other);
        }

        self.effects.extend(other.effects);
        self.objected |= other.objected;

        if other.subjects != self.subjects {
            other
                .subjects
                .retain(|subject| !self.subjects.contains(subject));
            self.subjects.append(&mut other.subjects);
        }
        self
    }

    /// A denial that no grant would lift is stricter than one that a grant would.
    fn strictness(&self) -> (Verdict, Option<Confirm>, bool) {
        (self.verdict, self.confirm, self.missing_grants.is_empty())
    }
}

fn any_denies(reasons: &[Reason]) -> bool {
    reasons.iter().any(|reason| reason.verdict == Verdict::Deny)
}

/// Wraps words that may quote any of the arguments.
fn remark_about(tool: &Tool, arguments: &Json, words: &str) -> Remark {
    Remark::new(words.to_owned(), tool.text_for_log(arguments, words))
}

/// Whether the call would store the marker that stood for a secret in an earlier result. Where
/// results are never masked, such a marker is the user's own text.
fn writes_back_a_mask(decision: &Decision, call: &ValidCall) -> bool {
    let server = &call.tool().server_config;

    // What a contained command prints is masked too. A line may well search for the marker.
    let may_store = if server.works.contains(&Work::Contained) {
        decision.effects.contains(&Effect::Write)
    } else {
        decision.changes_data() && server.has_masked_results()
    };
    may_store && Sanitiser::holds_mask(call.arguments())
}

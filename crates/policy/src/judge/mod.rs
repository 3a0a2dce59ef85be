//! The verdict on one call. Every check adds its objections, and the strictest decides.

mod identity;
mod memo;
mod protected;
mod redact;
mod rules;
mod scope;
mod starts;
mod survey;

use std::collections::BTreeSet;

use byleave_wire::Json;

use self::memo::Memo;
use self::survey::Survey;
use crate::policy::Layer;
use crate::text::joined;
use crate::{
    Asks, Call, Caller, Confirmation, Decision, Effect, Facts, Opinion, Policy, Reason, Tool,
    Verdict,
};

/// A call can hold thousands of values that are wrong in the same way.
const MAX_REASONS: usize = 12;

/// One call, before one layer of the policy.
#[derive(Clone, Copy)]
struct Case<'a> {
    layer: &'a Layer,
    caller: &'a Caller,
    tool: &'a Tool,
    arguments: &'a Json,
    facts: &'a dyn Facts,
}

impl Policy {
    /// Decides a call. `opinions` are the answers of its hooks.
    pub fn judge(
        &self,
        caller: &Caller,
        call: &Call,
        opinions: &[Opinion],
        facts: &dyn Facts,
    ) -> Decision {
        let (tool, facts) = (call.tool(), &Memo::new(facts));
        // INVARIANT: only the applied map's hooks and `confirmation` count, in every layer.
        let confirmation = self
            .map()
            .server(&tool.server)
            .map(|server| server.confirmation)
            .unwrap_or_default();
        let hold = !opinions.iter().any(|opinion| opinion.defer);
        let opinions: Vec<Reason> = opinions
            .iter()
            .filter_map(|opinion| self.weigh(opinion, tool))
            .collect();
        let decide = |layer: &Layer| match layer.visible_tool(caller, &tool.server, &tool.name) {
            Ok(tool) => Case {
                layer,
                caller,
                tool,
                arguments: call.arguments(),
                facts,
            }
            .decide(&opinions, confirmation),
            Err(reason) => Decision::new(vec![reason], Asks::No, tool.row.effects.clone()),
        };
        let mut decision = self
            .layers()
            .skip(1)
            .map(decide)
            .fold(decide(&self.own), Decision::stricter);
        if decision.verdict == Verdict::Ask {
            decision.approvers = self.approvers(tool);
        }
        decision.hold = hold;
        redact::reasons(&mut decision.because, call);
        decision
    }

    /// A hook's allow is worth one allow rule of its file, and so nothing on the server of a higher one.
    fn weigh(&self, opinion: &Opinion, tool: &Tool) -> Option<Reason> {
        let verdict = if opinion.defer {
            opinion.verdict.max(Verdict::Ask)
        } else {
            opinion.verdict
        };
        let is_from_below = self
            .hooks(tool)
            .iter()
            .any(|hook| hook.origin == opinion.origin && hook.rank > tool.home.rank);
        let why = if opinion.reason.is_empty() {
            String::new()
        } else {
            format!(": {}", opinion.reason)
        };
        let reason = Reason::new(
            verdict,
            format!("a hook says {verdict}{why} ({})", opinion.origin),
        );
        (verdict != Verdict::Allow || !is_from_below).then_some(reason)
    }
}

impl Case<'_> {
    fn decide(self, opinions: &[Reason], confirmation: Confirmation) -> Decision {
        let mut survey = Survey::of(self);
        let mut objections = std::mem::take(&mut survey.doubts);
        protected::object(self, &survey, &mut objections);
        identity::object(self, &survey, &mut objections);
        scope::object(self, &survey, &mut objections);
        rules::object(self, &survey, &mut objections);
        objections.extend(
            opinions
                .iter()
                .filter(|opinion| opinion.verdict != Verdict::Allow)
                .cloned(),
        );

        // A grant is worth naming only when it is all that stands in the way.
        let is_denied = objections
            .iter()
            .any(|reason| reason.verdict == Verdict::Deny);
        let missing_grants = if is_denied {
            Vec::new()
        } else {
            identity::missing_grants(self, &survey, &mut objections)
        };

        let objected = !objections.is_empty();
        let (because, asks) = if objections.is_empty() {
            let allowance =
                rules::allowance(self, &survey).or_else(|| Some(vec![opinions.first()?.clone()]));
            self.unopposed(&survey, allowance, confirmation)
        } else {
            (objections, Asks::Firmly)
        };
        Decision {
            objected,
            missing_grants,
            subjects: survey.subjects(),
            ..Decision::new(because, asks, survey.worst_effects().collect())
        }
    }

    /// The verdict when nothing denies or asks.
    fn unopposed(
        self,
        survey: &Survey,
        allowance: Option<Vec<Reason>>,
        confirmation: Confirmation,
    ) -> (Vec<Reason>, Asks) {
        let by_default =
            |verdict, text: String| vec![Reason::new(verdict, text).at(&self.tool.row.origin)];
        let only =
            |effects: &[Effect]| survey.effects.iter().all(|effect| effects.contains(effect));
        let changes = || {
            joined(
                survey
                    .effects
                    .iter()
                    .filter(|&&effect| effect != Effect::Read),
                " and ",
            )
        };
        // INVARIANT: this looks at the call's final effects, before any allowance, so no rule or hook lifts it.
        let why = match (
            survey.effects.iter().find(|effect| effect.always_asks()),
            allowance,
        ) {
            (Some(effect), _) => format!("a call that would {effect} always asks"),
            (None, Some(reasons)) => return (reasons, Asks::No),
            (None, None) if !only(&[Effect::Read]) => {
                format!("it would {}, and no rule allows that", changes())
            }
            (None, None) if survey.leaves_every_scope(self) => "no rule allows this address".into(),
            (None, None) => {
                return (
                    by_default(Verdict::Allow, "it only reads, within its scope".into()),
                    Asks::No,
                );
            }
        };
        let asks = match confirmation {
            Confirmation::Disabled => {
                return (
                    by_default(
                        Verdict::Allow,
                        "it would ask, but confirmation is disabled".into(),
                    ),
                    Asks::No,
                );
            }
            _ if only(&[Effect::Read]) => Asks::Firmly,
            Confirmation::Handshake if only(&[Effect::Read, Effect::Write, Effect::Delete]) => {
                Asks::Handshake
            }
            _ if only(&[Effect::Read, Effect::Write]) => Asks::ByDefault,
            _ => Asks::Firmly,
        };
        (by_default(Verdict::Ask, why), asks)
    }
}

impl Decision {
    /// Deny, then ask, then allow. Among equals, the earlier reason is first.
    fn new(mut because: Vec<Reason>, asks: Asks, effects: BTreeSet<Effect>) -> Self {
        because.sort_by_key(|reason| std::cmp::Reverse(reason.verdict));
        because.dedup();
        because.truncate(MAX_REASONS);
        let verdict = because
            .first()
            .map_or(Verdict::Deny, |reason| reason.verdict);
        let asks = if verdict == Verdict::Ask {
            asks
        } else {
            Asks::No
        };
        Self {
            verdict,
            because,
            effects,
            approvers: Vec::new(),
            asks,
            objected: false,
            hold: true,
            missing_grants: Vec::new(),
            subjects: Vec::new(),
        }
    }

    fn stricter(self, other: Self) -> Self {
        let strictness = |it: &Self| (it.verdict, it.asks, it.missing_grants.is_empty());
        let (mut stricter, milder) = if strictness(&other) > strictness(&self) {
            (other, self)
        } else {
            (self, other)
        };
        stricter.effects.extend(milder.effects);
        stricter.objected |= milder.objected;
        if milder.subjects != stricter.subjects {
            let unseen: Vec<_> = milder
                .subjects
                .into_iter()
                .filter(|it| !stricter.subjects.contains(it))
                .collect();
            stricter.subjects.extend(unseen);
        }
        stricter
    }
}

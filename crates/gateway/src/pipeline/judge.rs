//! Validating a call, running its hooks and judging it.

use std::collections::BTreeSet;

use byleave_auth::Vault;
use byleave_policy::{Audience, Confirm, Disk, Effect, Opinion, Subject, Tool, Verdict};
use byleave_wire::{Json, Method, object, random_id};

use super::{Call, Refusal, Status, Stop, Turn};
use crate::gateway::Failure;
use crate::{hooks, resources};

pub struct Valid {
    call: Call,
    /// `None` for a method other than a tool call, which looking it up has decided.
    prepared: Option<byleave_policy::ValidCall>,
}

pub struct Hooked {
    valid: Valid,
    before: Before,
}

/// What was known of a call before it was judged.
#[derive(Clone)]
struct Before {
    /// The arguments before any hook rewrote them.
    asked: Json,
    confirmed: bool,
    opinions: Vec<Opinion>,
}

/// A call that is not denied. Its arguments are the ones that were judged.
pub struct Judged {
    call: Call,
    prepared: Option<byleave_policy::ValidCall>,
    ruling: Ruling,
    before: Before,
}

#[derive(Clone)]
pub struct Ruling {
    pub verdict: Verdict,
    pub because: Vec<String>,
    pub effects: BTreeSet<Effect>,
    pub approvers: Vec<String>,
    pub asks: Option<Confirm>,
    pub objected: bool,
    pub hold: bool,
    pub subjects: Vec<Subject>,
}

impl Ruling {
    pub fn new(verdict: Verdict, because: impl Into<String>) -> Self {
        let asks = if verdict == Verdict::Ask {
            Some(Confirm::PersonOnly)
        } else {
            None
        };
        let because = vec![because.into()];
        Self {
            verdict,
            because,
            effects: BTreeSet::new(),
            approvers: Vec::new(),
            asks,
            objected: false,
            hold: true,
            subjects: Vec::new(),
        }
    }

    pub fn changes_data(&self) -> bool {
        self.effects.iter().any(|effect| *effect != Effect::Read)
    }
}

impl Judged {
    pub fn call(&self) -> &Call {
        &self.call
    }

    pub fn ruling(&self) -> &Ruling {
        &self.ruling
    }

    pub fn prepared(&self) -> Option<&byleave_policy::ValidCall> {
        self.prepared.as_ref()
    }

    pub fn asked(&self) -> &Json {
        &self.before.asked
    }

    /// Whether the agent sent `confirmed: true`.
    pub fn confirmed(&self) -> bool {
        self.before.confirmed
    }

    pub fn refuse(&self, status: Status, why: impl Into<String>) -> Refusal {
        Refusal::new(status, &self.call, why).after(&self.ruling)
    }

    /// A whole plan as one call, which asks whatever its steps do.
    pub fn plan(call: Call, approvers: Vec<String>, steps: &[Self]) -> Self {
        let effects = steps
            .iter()
            .flat_map(|step| step.ruling.effects.clone())
            .collect();
        let ruling = Ruling {
            approvers,
            effects,
            ..Ruling::new(Verdict::Ask, "a plan always needs a person")
        };
        Self {
            before: Before {
                asked: call.arguments.clone(),
                confirmed: false,
                opinions: Vec::new(),
            },
            call,
            prepared: None,
            ruling,
        }
    }
}

impl Turn<'_> {
    pub(super) fn validate(&self, mut call: Call) -> Result<Valid, Stop> {
        let Some(tool) = call
            .tool
            .as_ref()
            .filter(|_| call.method == Method::CallTool)
        else {
            return Ok(Valid {
                call,
                prepared: None,
            });
        };
        match self
            .view
            .policy()
            .prepare(&self.view.caller, tool, call.arguments.clone())
        {
            Ok(prepared) => {
                call.arguments = prepared.arguments().clone();
                Ok(Valid {
                    call,
                    prepared: Some(prepared),
                })
            }
            Err(invalid) => Err(Refusal::new(Status::Invalid, &call, invalid.to_string()).into()),
        }
    }

    pub(super) async fn run_hooks(&self, valid: Valid) -> Result<Hooked, Stop> {
        let confirmed = valid
            .prepared
            .as_ref()
            .is_some_and(|prepared| prepared.confirmed());
        let mut hooked = Hooked {
            before: Before {
                asked: valid.call.arguments.clone(),
                confirmed,
                opinions: Vec::new(),
            },
            valid,
        };
        if let Some(tool) = hooked
            .valid
            .prepared
            .as_ref()
            .map(|prepared| prepared.tool().clone())
            && !self.view.policy().hooks(&tool).is_empty()
        {
            hooked = Box::pin(self.consult_hooks(&tool, hooked)).await?;
        }
        Ok(hooked)
    }

    /// Each hook may rewrite the arguments once, in the map's order. Then every hook has its say on the final ones,
    /// so that no rewrite slips past a hook that ran before it, or rides on that hook's allow.
    async fn consult_hooks(&self, tool: &Tool, mut hooked: Hooked) -> Result<Hooked, Stop> {
        let hooks = self.view.policy().hooks(tool);
        let (mut last_rewriter, use_id) = (0, random_id());
        for (position, hook) in hooks.iter().enumerate() {
            let said = self.consult(hook, &hooked.valid.call, &use_id).await?;
            if let Some(arguments) = said
                .rewrite
                .filter(|arguments| *arguments != hooked.valid.call.arguments)
            {
                hooked.valid = self.validate(Call {
                    arguments,
                    ..hooked.valid.call
                })?;
                hooked
                    .before
                    .opinions
                    .retain(|opinion| opinion.verdict != Verdict::Allow);
                last_rewriter = position;
            }
            hooked.before.opinions.extend(said.opinion);
        }
        for hook in &hooks[..last_rewriter] {
            let said = self.consult(hook, &hooked.valid.call, &use_id).await?;
            // An allow that comes with a rewrite is for the rewritten call, which is not the one that will be sent.
            let is_for_another = said
                .rewrite
                .is_some_and(|arguments| arguments != hooked.valid.call.arguments);
            hooked.before.opinions.extend(
                said.opinion
                    .filter(|opinion| !is_for_another || opinion.verdict != Verdict::Allow),
            );
        }
        Ok(hooked)
    }

    async fn consult(
        &self,
        hook: &byleave_policy::Hook,
        call: &Call,
        use_id: &str,
    ) -> Result<hooks::Said, Stop> {
        let options = &self.gateway.options;
        let input = object! {
            "session_id" => format!("{:.32}", self.view.owner),
            "transcript_path" => "",
            "cwd" => options.dirs.cwd.to_string_lossy(),
            "permission_mode" => "default",
            "hook_event_name" => "PreToolUse",
            "tool_name" => call.tool.as_ref().map(|tool| &tool.rule_name),
            "tool_input" => call.arguments,
            "tool_use_id" => use_id,
            "byleave" => object! {
                "agent" => self.view.caller.agent, "person" => self.view.caller.person, "server" => call.server, "tool" => call.name,
            },
        };
        let vault = Vault::new(&options.store, &options.dirs.byleave_home);
        let undecided = Ruling::new(
            Verdict::Deny,
            "it was cancelled before its hooks had answered",
        );
        let waiting = self.record_if_dropped(call, &undecided, None);
        let said = hooks::run(hook, &input, &vault).await;
        waiting.disarm();
        said.map_err(|why| Refusal::new(Status::Denied, call, why).into())
    }

    pub(super) fn judge(&self, hooked: Hooked) -> Result<Judged, Stop> {
        let Hooked {
            valid: Valid { call, prepared },
            before,
        } = hooked;
        let Some(prepared) = prepared else {
            if matches!(call.method, Method::GetPrompt | Method::Complete)
                && resources::names_hidden(&self.view, &call)
            {
                return Err(Refusal::new(
                    Status::Denied,
                    &call,
                    "it names a collection that is not available",
                )
                .into());
            }
            return Ok(Judged {
                call,
                prepared: None,
                ruling: Ruling::new(Verdict::Allow, "the map exposes it"),
                before,
            });
        };
        let (policy, caller) = (self.view.policy(), &self.view.caller);
        let decision = policy
            .judge(caller, &prepared, &before.opinions, &self.facts())
            .map_err(|invalid| Refusal::new(Status::Invalid, &call, invalid.to_string()))?;
        let mut ruling = Ruling {
            verdict: decision.verdict,
            because: decision.reasons(Audience::Log),
            effects: decision.effects,
            approvers: decision.approvers,
            asks: decision.confirm,
            objected: decision.objected,
            hold: decision.hold,
            subjects: decision.subjects,
        };
        if ruling.verdict == Verdict::Deny {
            let refusal =
                Refusal::new(Status::Denied, &call, ruling.because.join("; ")).after(&ruling);
            let step_up = self.view.identity.can_step_up && !decision.missing_grants.is_empty();
            return Err(if step_up {
                refusal.answered_with(Failure::InsufficientScope(decision.missing_grants))
            } else {
                refusal
            }
            .into());
        }
        if ruling.changes_data() && self.is_in_doubt(&call) {
            ruling.because.insert(
                0,
                "an identical call was sent before and its outcome is unknown, so this may do it twice".into(),
            );
            (ruling.verdict, ruling.asks, ruling.approvers) = (
                Verdict::Ask,
                Some(Confirm::PersonOnly),
                policy.approvers(caller, prepared.tool()),
            );
        }
        Ok(Judged {
            call,
            prepared: Some(prepared),
            ruling,
            before,
        })
    }

    fn is_in_doubt(&self, call: &Call) -> bool {
        let person = &self.view.caller.person;
        self.view.snapshot.doubts.cover(person, call)
            || self.gateway.unstored_doubts.lock().cover(person, call)
            || self.gateway.unfinished.cover(person, call)
    }

    /// The same call with the bytes that were stored for it, since those are what will be sent.
    pub(super) fn judge_stored(&self, judged: Judged, stored: &Json) -> Result<Judged, Stop> {
        if judged.call.arguments.bytes() == stored.bytes() {
            return Ok(judged);
        }
        let valid = self.validate(Call {
            arguments: stored.clone(),
            ..judged.call
        })?;
        self.judge(Hooked {
            valid,
            before: judged.before,
        })
    }

    /// Who answers for this tool. With nobody named, it is the caller's own person.
    pub fn approvers(&self, tool: &Tool) -> Vec<String> {
        self.view.policy().approvers(&self.view.caller, tool)
    }

    pub fn facts(&self) -> Disk {
        Disk {
            own_ports: self.gateway.options.reach.own_ports(),
        }
    }
}

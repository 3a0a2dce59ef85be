//! What a change to the map would have done to calls that were already made.

use std::collections::{BTreeMap, BTreeSet};

use byleave_wire::{Json, reveal_line};

use super::counted;
use crate::sanitise::MASK;
use crate::{Caller, Cause, Expected, Facts, Policy};

/// How much of a call's arguments is shown as an example, in bytes.
const EXAMPLE_LENGTH: usize = 160;

/// A call from the log.
pub struct PastCall {
    /// Who made it, with the groups and grants that they have now.
    pub caller: Caller,
    pub server: String,
    pub tool: String,
    /// The arguments as the log has them, with secrets masked.
    pub arguments: Json,
    /// Whether it was allowed or asked about, as opposed to denied or invalid.
    pub was_accepted: bool,
    /// Whether its arguments were refused as invalid.
    pub was_invalid: bool,
}

/// The calls of one tool whose outcome changes in the same way.
#[derive(Default)]
struct Difference<'a> {
    count: usize,
    latest_arguments: &'a str,
}

impl Policy {
    /// One line for each tool and change of outcome among these calls, which are oldest first.
    ///
    /// Each call is judged afresh by both policies. Hooks, and files that have moved since the
    /// call, therefore make no difference.
    pub fn decided_differently(
        &self,
        before: &Self,
        calls: &[PastCall],
        facts: &dyn Facts,
    ) -> Vec<String> {
        let mut differences = BTreeMap::<String, Difference>::new();

        for call in calls {
            let Some((was, now)) = self.changed_outcome(before, call, facts) else {
                continue;
            };

            let change = format!("{}.{}: was {was}, now {now}", call.server, call.tool);
            let difference = differences.entry(change).or_default();
            difference.count += 1;
            difference.latest_arguments = call.arguments.text();
        }

        let lines = differences.iter();
        lines
            .map(|(change, calls)| calls.describe(change))
            .collect()
    }

    /// The call's outcome under `before` and under this policy, if the two differ.
    fn changed_outcome(
        &self,
        before: &Self,
        call: &PastCall,
        facts: &dyn Facts,
    ) -> Option<(Expected, Expected)> {
        let arguments = call.arguments_to_judge();
        let outcome = |policy: &Self, caller: &Caller| {
            let trial = policy.trial(caller, &call.server, &call.tool, arguments.clone(), facts);
            trial.outcome()
        };

        for caller in before.possible_callers(call) {
            let was = outcome(before, &caller);
            let now = outcome(self, &caller);
            if was != now {
                return Some((was, now));
            }
        }
        None
    }

    /// Who may have made the call.
    ///
    /// The groups in a provider's token are neither stored nor logged. If a call was accepted
    /// although no known role of its person lists the tool, the token must have had a group whose
    /// role does. Each such group is then tried.
    fn possible_callers(&self, call: &PastCall) -> Vec<Caller> {
        let groups = self.groups_with_tool(&call.server, &call.tool);
        if !call.was_accepted || groups.is_empty() || !self.lacks_role(call) {
            return vec![call.caller.clone()];
        }

        let with_group = |group: &String| {
            let mut caller = call.caller.clone();
            caller.groups.push(group.clone());
            caller
        };
        groups.into_iter().map(with_group).collect()
    }

    fn lacks_role(&self, call: &PastCall) -> bool {
        match self.look_up(&call.caller, &call.server, &call.tool) {
            Ok(_) => false,
            Err(reason) => matches!(reason.cause, Cause::NoRole { .. }),
        }
    }

    /// The groups that get a role which lists the tool.
    fn groups_with_tool(&self, server: &str, tool: &str) -> BTreeSet<&String> {
        let Some(tool) = self.applied.tool(server, tool) else {
            return BTreeSet::new();
        };

        let roles = self.map().all_roles().filter(|role| role.lists(tool));
        roles.flat_map(|role| &role.groups).collect()
    }
}

impl PastCall {
    /// The log puts the mask in place of a secret that the agent really sent. Left there, it would
    /// make a change invalid under both policies, and hide any difference between them.
    fn arguments_to_judge(&self) -> Json {
        if self.was_invalid {
            return self.arguments.clone();
        }

        let unmasked = self.arguments.map_strings(|string| {
            let text = string.as_str()?;
            text.contains(MASK).then(|| text.replace(MASK, "secret"))
        });
        unmasked.unwrap_or_else(|_| self.arguments.clone())
    }
}

impl Difference<'_> {
    fn describe(&self, change: &str) -> String {
        let arguments = self.latest_arguments;
        let start = &arguments[..arguments.floor_char_boundary(EXAMPLE_LENGTH)];
        let ellipsis = if start == arguments { "" } else { "…" };

        let calls = counted(self.count, "call");
        let line = format!("{change} ({calls}; the latest: {start}{ellipsis})");
        reveal_line(&line).into_owned()
    }
}

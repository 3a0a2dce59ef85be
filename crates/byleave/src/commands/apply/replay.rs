//! Reads recent calls from the log, so that a change to the map can be tried on them.

use anyhow::Result;
use byleave_auth::Directory;
use byleave_policy::review::PastCall;
use byleave_policy::{Caller, Dirs, Narrowing, Policy, Verdict};
use byleave_store::{Filter, LoggedCall, Outcome, Store};

use crate::commands::view::{live_facts, person_as_caller};

/// How many of the latest calls are replayed.
const RECENT_CALLS: usize = 500;

/// One line for each tool whose recent calls `after` decides differently from `before`.
pub fn decided_differently(
    store: &Store,
    dirs: &Dirs,
    before: Option<&Policy>,
    after: &Policy,
) -> Result<Vec<String>> {
    let Some(before) = before else {
        return Ok(Vec::new());
    };

    let directory = store.read(Directory::load)?;
    let recent = Filter {
        method: Some("tools/call".into()),
        last: Some(RECENT_CALLS),
        ..Filter::default()
    };

    let mut calls = Vec::new();
    for call in store.calls(&recent)? {
        calls.push(PastCall {
            caller: caller_of(&call, &directory),
            was_accepted: call.verdict != Verdict::Deny.as_str(),
            was_invalid: call.outcome == Outcome::Invalid.as_str(),
            server: call.server,
            tool: call.tool,
            arguments: call.arguments,
        });
    }

    Ok(after.decided_differently(before, &calls, &live_facts(dirs)?))
}

/// Who the call would come from if it were made again. The log does not say how a connection had
/// narrowed itself.
fn caller_of(call: &LoggedCall, directory: &Directory) -> Caller {
    if let Some(agent) = &call.agent
        && let Some(identity) = directory.identify_agent(agent)
        && identity.person == call.person
    {
        return identity.caller(Narrowing::default());
    }

    // An agent that has been revoked has no grants left to go by, so only its person's roles count.
    let mut caller = person_as_caller(directory, &call.person, Narrowing::default());
    caller.agent = call.agent.clone();
    caller
}

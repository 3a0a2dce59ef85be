//! What a change to the map would have done to recent calls.

use std::collections::BTreeMap;

use anyhow::Result;
use byleave_policy::{Caller, Disk, Policy};
use byleave_store::{Filter, Store};
use byleave_wire::reveal_line;

const RECENT: usize = 500;
const EXAMPLE_LENGTH: usize = 160;

/// One line for each tool and change of verdict. Each call is judged afresh by both maps, so that hooks, grants and
/// files that have moved since make no difference.
pub fn decided_differently(
    store: &Store,
    before: Option<&Policy>,
    after: &Policy,
) -> Result<Vec<String>> {
    let Some(before) = before else {
        return Ok(Vec::new());
    };
    let filter = Filter {
        method: Some("tools/call".into()),
        last: Some(RECENT),
        ..Filter::default()
    };
    let mut changes = BTreeMap::<String, (usize, String)>::new();
    for call in store.calls(&filter)? {
        let caller = Caller {
            person: call.person,
            agent: call.agent,
            ..Caller::default()
        };
        let outcome = |policy: &Policy| {
            policy
                .trial(
                    &caller,
                    &call.server,
                    &call.tool,
                    call.arguments.clone(),
                    &Disk::default(),
                )
                .outcome()
        };
        let (was, now) = (outcome(before), outcome(after));
        if was != now {
            let (count, latest) = changes
                .entry(format!(
                    "{}.{}: was {was}, now {now}",
                    call.server, call.tool
                ))
                .or_default();
            (*count, *latest) = (*count + 1, call.arguments.text().into());
        }
    }
    let line = |(change, (count, latest)): (String, (usize, String))| {
        let start = &latest[..latest.floor_char_boundary(EXAMPLE_LENGTH)];
        let (plural, rest) = (
            if count == 1 { "" } else { "s" },
            if start == latest { "" } else { "…" },
        );
        reveal_line(&format!(
            "{change} ({count} call{plural}; the latest: {start}{rest})"
        ))
        .into_owned()
    };
    Ok(changes.into_iter().map(line).collect())
}

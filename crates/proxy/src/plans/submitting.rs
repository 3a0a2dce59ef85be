//! `byleave_plan`: reads the agent's steps, and has the gate open a request for them.

use byleave_gate::{Call, Proposal, Refusal};
use byleave_wire::{Json, Kind};

use crate::executor::McpServers;
use crate::failure::{Failure, refusal_answer};
use crate::listing::Listing;
use crate::request::RequestContext;

const MAX_STEPS: usize = 1000;

/// Nothing runs. At best, the answer says who must approve the plan.
pub async fn submit(
    request: &RequestContext<'_>,
    listing: &Listing,
    arguments: &Json,
) -> Result<Json, Failure> {
    let refused = match read_proposal(listing, arguments) {
        Ok(proposal) => {
            let client = &request.connection.client;
            let executor = McpServers::of(request);
            request
                .gate()
                .propose_plan(client, &proposal, &executor)
                .await
        }
        Err(refusal) => request.refuse(&Call::plan(), refusal).await,
    };

    refusal_answer(request.method, &refused)
}

fn read_proposal(listing: &Listing, arguments: &Json) -> Result<Proposal, Refusal> {
    let Some(reason) = arguments.get_str("reason") else {
        return Err(Refusal::Malformed("a plan needs a `reason`".to_owned()));
    };

    let calls = arguments.get("calls").unwrap_or_default();
    if calls.kind() != Kind::Array || !(1..=MAX_STEPS).contains(&calls.items().count()) {
        let why = format!("`calls` must be a list of 1 to {MAX_STEPS} calls");
        return Err(Refusal::Malformed(why));
    }

    let mut steps = Vec::new();
    for call in calls.items() {
        let number = steps.len() + 1;
        steps.push(read_step(listing, &call, number)?);
    }

    Ok(Proposal {
        reason: reason.into_owned(),
        steps,
    })
}

fn read_step(listing: &Listing, call: &Json, number: usize) -> Result<Call, Refusal> {
    let name = call.get_str("name").unwrap_or_default();
    let Some(tool) = listing.tool(&name) else {
        return Err(Refusal::Malformed(format!(
            "step {number}: unknown tool {name:.100}"
        )));
    };

    let arguments = call.get("arguments").unwrap_or_default();
    let has_other_keys = call.keys().any(|key| key != "name" && key != "arguments");

    if !arguments.is_object() || has_other_keys {
        let why = format!("step {number} must have only a `name` and an object of `arguments`");
        return Err(Refusal::Malformed(why));
    }

    Ok(Call::tool(&tool.server, &tool.name, arguments))
}

//! Finding what a call names. Whatever is hidden from a client is refused as if it did not exist.

use std::sync::Arc;

use byleave_policy::{Facts, Tool};

use crate::call::{Call, Operation};
use crate::config::view::View;
use crate::refusal::Refusal;

/// What a call has turned out to name.
pub enum Found {
    /// A tool, whose call has yet to be judged.
    Tool(Arc<Tool>),
    /// A task of this tool.
    Task(Arc<Tool>),
    /// A prompt or resource. That the map exposes it is all there is to decide.
    Exposed,
}

pub fn look_up(view: &View, call: &Call, facts: &dyn Facts) -> Result<Found, Refusal> {
    let policy = view.policy();
    let caller = &view.caller;
    let server = call.server.as_str();
    let exposes_resource = |uri: &str| policy.exposes_resource(caller, server, uri, facts);

    let is_exposed = match &call.operation {
        Operation::CallTool => return visible_tool(view, call, &call.name).map(Found::Tool),
        Operation::Task { tool, .. } => return visible_tool(view, call, tool).map(Found::Task),

        Operation::GetPrompt | Operation::CompletePrompt => {
            policy.exposes_prompt(caller, server, &call.name)
        }
        Operation::ReadResource => exposes_resource(&call.name),
        Operation::CompleteResource => {
            policy.exposes_template(caller, server, &call.name) || exposes_resource(&call.name)
        }
        Operation::ListResources => true,
        Operation::Listen { uris } => uris.iter().all(|uri| exposes_resource(uri)),

        Operation::Plan | Operation::Unresolved(_) | Operation::Unreadable(_) => false,
    };

    if !is_exposed || !policy.sees_server(caller, server) {
        return Err(hidden(call));
    }

    let takes_arguments = matches!(
        call.operation,
        Operation::GetPrompt | Operation::CompletePrompt | Operation::CompleteResource
    );
    if takes_arguments && names_hidden_collection(view, call) {
        return Err(Refusal::HiddenCollection);
    }

    Ok(Found::Exposed)
}

/// The refusal of a call that names something unknown.
pub fn hidden(call: &Call) -> Refusal {
    Refusal::Hidden {
        name: call.name.clone(),
        reason: None,
    }
}

fn visible_tool(view: &View, call: &Call, name: &str) -> Result<Arc<Tool>, Refusal> {
    let policy = view.policy();

    if let Some(tool) = policy.tool(&view.caller, &call.server, name) {
        return Ok(tool);
    }

    Err(Refusal::Hidden {
        name: call.name.clone(),
        reason: policy
            .look_up(&view.caller, &call.server, name)
            .err()
            .map(Box::new),
    })
}

/// Whether some argument is the name of a hidden collection. Prose that mentions one is not.
fn names_hidden_collection(view: &View, call: &Call) -> bool {
    let mut found = false;

    let visited = call.arguments.map_strings(|string| {
        let text = string.as_str()?;
        let is_one_word = !text.trim().contains(char::is_whitespace);

        if is_one_word
            && view
                .policy()
                .redact_hidden(&view.caller, &call.server, &text)
                != text
        {
            found = true;
        }
        None
    });

    found || visited.is_err()
}

//! What a server may know of the client, and what reaches the client while a call runs.

use std::sync::Arc;

use byleave_gate::{JudgedCall, Operation, View};
use byleave_policy::MayRequest;
use byleave_wire::mcp::{TASKS_EXTENSION, shift_progress};
use byleave_wire::{Events, Exchange, Json, RpcError, object};

use crate::hiding::without_hidden;
use crate::request::RequestContext;
use crate::servers::running::RunningServer;

/// The client's side of the request, as this server gets to see it.
pub fn exchange_for(
    request: &RequestContext<'_>,
    judged: &JudgedCall,
    server: &Arc<RunningServer>,
) -> Exchange {
    let declared = &request.exchange.capabilities;
    let declares_nothing = declared.bytes() == b"{}";

    let capabilities = if declares_nothing || server.is_for_one_call {
        Json::default()
    } else {
        allowed_capabilities(declared, judged.view().policy().may_request(&server.name))
    };

    // A listener checks each notification itself, by the map as it is when that arrives.
    let is_listener = matches!(judged.call().operation, Operation::Listen { .. });
    let events = match request.exchange.events.clone() {
        Some(events) if !is_listener => {
            let view = Arc::clone(judged.view());
            Some(filtered_events(
                events,
                view,
                Arc::clone(server),
                request.progress_sent(),
            ))
        }
        events => events,
    };

    Exchange {
        client: None,
        capabilities,
        log_level: request.exchange.log_level.clone(),
        events,
    }
}

/// A server's protocol error, as the client may see it.
pub fn filtered_error(view: &View, server: &RunningServer, error: &RpcError) -> RpcError {
    let filtered = filtered(view, server, &error.to_json());

    match filtered.as_ref().and_then(RpcError::read) {
        Some(error) => error,
        None => RpcError::new(error.code, "The server's message is withheld"),
    }
}

fn allowed_capabilities(declared: &Json, may_request: MayRequest) -> Json {
    let if_allowed =
        |key: &str, is_allowed: bool| if is_allowed { declared.get(key) } else { None };

    let sampling = if_allowed("sampling", may_request.sampling);
    let extensions = declared.get("extensions").unwrap_or_default();
    let tasks = extensions.get(TASKS_EXTENSION);

    object! {
        "sampling" => sampling.map(|sampling| sampling.without(&["context"])),
        "elicitation" => if_allowed("elicitation", may_request.elicitation),
        "roots" => if_allowed("roots", may_request.roots),
        "extensions" => tasks.map(|tasks| object! { TASKS_EXTENSION => tasks }),
    }
}

/// Passes on progress and log messages, and nothing else.
///
/// Progress must only grow, so the server's is counted on from that of a hold before it.
fn filtered_events(
    events: Events,
    view: Arc<View>,
    server: Arc<RunningServer>,
    progress_sent: u32,
) -> Events {
    Arc::new(move |method, params| {
        let params = match method {
            "notifications/progress" if progress_sent > 0 => {
                shift_progress(&params, f64::from(progress_sent))
            }
            "notifications/progress" | "notifications/message" => params,
            _ => return,
        };

        if let Some(params) = filtered(&view, &server, &params) {
            events(method, params);
        }
    })
}

fn filtered(view: &View, server: &RunningServer, value: &Json) -> Option<Json> {
    let sanitised = server.sanitised(view, value).ok()?;
    without_hidden(view, &server.name, &sanitised)
}

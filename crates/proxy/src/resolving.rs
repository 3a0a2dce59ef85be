//! From a request's params to the call that it means.
//!
//! Whatever is hidden from a connection gets the very answer that an unknown name gets.

use std::sync::Arc;

use byleave_gate::{Call, OWN_SERVER, Operation, PLAN_TOOL, Refusal, TaskAction, shortened};
use byleave_policy::Tool;
use byleave_wire::mcp::META;
use byleave_wire::rpc::case_variant;
use byleave_wire::{Json, Method, RpcError, object};

use crate::failure::{Failure, refusal_error};
use crate::listing::Listing;
use crate::names;
use crate::own_tools::{self, RESUME_TOOL};
use crate::request::RequestContext;
use crate::resources::routing::Router;

/// The keys of params that byleave reads or passes on.
const PARAM_KEYS: [&str; 11] = [
    "name",
    "arguments",
    "uri",
    "ref",
    "argument",
    "context",
    "taskId",
    "cursor",
    "inputResponses",
    "requestState",
    META,
];

/// What a request asks for.
pub enum Wanted {
    /// One call to one server.
    Call(Call),
    /// `byleave_resume`, as a call of that tool.
    Resume(Call),
    /// `byleave_plan`, with these arguments.
    Plan(Json),
    ResourceList,
    /// Something to be done with the task that has this id.
    Task(TaskAction, String),
}

/// Why a request means no call.
pub enum Unresolved {
    /// It breaks the protocol, in the way that the text says.
    Malformed(String),
    /// It names nothing that this connection is offered.
    Unknown,
}

pub async fn resolve(
    request: &RequestContext<'_>,
    listing: &Listing,
) -> Result<Wanted, Unresolved> {
    let params = &request.params;
    check_params(params)?;

    let name = match request.method.named_by() {
        Some(key) => params
            .get_str(key)
            .ok_or_else(|| Unresolved::Malformed(format!("The request needs a string {key:?}")))?,
        None => "".into(),
    };

    let arguments = arguments_in(params);
    if !arguments.is_object() {
        return Err(Unresolved::Malformed(
            "The arguments must be an object".to_owned(),
        ));
    }

    let wanted = match request.method {
        Method::CallTool => tool(listing, &name, arguments),
        Method::GetPrompt => prompt(listing, &name, arguments),
        Method::ReadResource => Box::pin(resource(request, listing, &name)).await,
        Method::Complete => completion(request, listing),
        Method::ListResources => Some(Wanted::ResourceList),
        method => TaskAction::of(method).map(|action| Wanted::Task(action, name.into_owned())),
    };

    wanted.ok_or(Unresolved::Unknown)
}

/// Logs a request that means no call, and gives its error.
pub async fn turn_away(
    request: &RequestContext<'_>,
    listing: &Listing,
    unresolved: Unresolved,
) -> Failure {
    let call = as_meant(request, Some(listing));

    let (refusal, error) = match unresolved {
        Unresolved::Malformed(why) => (
            Refusal::Malformed(why.clone()),
            RpcError::invalid_params(why),
        ),
        Unresolved::Unknown => (hidden(listing, &call), unknown_error(request)),
    };

    refusal_error(&request.refuse(&call, refusal).await, error)
}

/// The error for a request that names something unknown or hidden.
pub fn unknown_error(request: &RequestContext<'_>) -> RpcError {
    let name = name_in(request);

    let (kind, name) = match request.method {
        Method::ReadResource => {
            let error = RpcError::invalid_params("Resource not found");
            return error.with_data(object! { "uri" => name });
        }
        Method::Complete => ("reference", Reference::read(&request.params).name),
        Method::GetPrompt => ("prompt", name),
        _ => ("tool", name),
    };

    RpcError::invalid_params(format!("Unknown {kind}: {}", shortened(&name)))
}

/// For the log, the request under the names that its client seems to have meant.
pub fn as_meant(request: &RequestContext<'_>, listing: Option<&Listing>) -> Call {
    let listed_name = name_in(request);
    let operation = Operation::Unresolved(request.method);
    let only_server = request.connection.server.as_deref();

    // Without a listing, or inside a plan, nothing here says which arguments a row redacts.
    let listing = match listing {
        Some(listing) if listed_name != PLAN_TOOL => listing,
        _ => {
            return Call::new(
                operation,
                only_server.unwrap_or_default(),
                &listed_name,
                Json::default(),
            );
        }
    };
    let arguments = arguments_in(&request.params);

    if request.method == Method::CallTool
        && let Some(tool) = mapped_tool(request, listing, &listed_name)
    {
        return Call::new(operation, &tool.server, &tool.name, arguments);
    }

    if let Some(server) = only_server {
        return Call::new(operation, server, &listed_name, arguments);
    }

    if let Some((server, name)) = listed_name.split_once("__")
        && listing.view.policy().map().servers.contains_key(server)
    {
        return Call::new(operation, server, name, arguments);
    }

    Call::new(operation, "", &listed_name, arguments)
}

/// The tool that has this listed name, or that would have it if it were not hidden.
fn mapped_tool(request: &RequestContext<'_>, listing: &Listing, name: &str) -> Option<Arc<Tool>> {
    if let Some(tool) = listing.tool(name) {
        return Some(Arc::clone(tool));
    }

    let policy = listing.view.policy();
    for server in policy.map().proxied_servers() {
        if !request.connection.includes(&server.name) {
            continue;
        }

        // An untagged name can be taken apart, so only the tagged ones need looking for.
        let mut tools = policy.all_tools(&server.name);
        if let Some(tool) = tools.find(|tool| names::is_tagged(name, &tool.server, &tool.name)) {
            return Some(tool);
        }
    }

    None
}

/// The `ref` of a completion request.
struct Reference {
    kind: String,
    /// The key under which that kind of reference has its name.
    key: &'static str,
    name: String,
}

impl Reference {
    fn read(params: &Json) -> Self {
        let reference = params.get("ref").unwrap_or_default();
        let kind = reference.get_str("type").unwrap_or_default().into_owned();
        let key = if kind == "ref/prompt" { "name" } else { "uri" };
        let name = reference.get_str(key).unwrap_or_default().into_owned();

        Self { kind, key, name }
    }
}

/// Refuses params that a server might read differently from byleave.
fn check_params(params: &Json) -> Result<(), Unresolved> {
    if let Some(key) = case_variant(params, &PARAM_KEYS) {
        let why = format!("The key {key:?} differs from a protocol key only in case");
        return Err(Unresolved::Malformed(why));
    }

    if params.has_lone_surrogate() {
        let why = "A string holds half of a surrogate pair, which servers read in different ways";
        return Err(Unresolved::Malformed(why.to_owned()));
    }

    Ok(())
}

fn tool(listing: &Listing, name: &str, arguments: Json) -> Option<Wanted> {
    if let Some(tool) = listing.tool(name) {
        return Some(Wanted::Call(Call::tool(
            &tool.server,
            &tool.name,
            arguments,
        )));
    }

    if name == RESUME_TOOL {
        let operation = Operation::Unresolved(Method::CallTool);
        return Some(Wanted::Resume(Call::new(
            operation, OWN_SERVER, name, arguments,
        )));
    }

    if name == PLAN_TOOL && own_tools::offers_plans(listing.view.caller.narrowing) {
        return Some(Wanted::Plan(arguments));
    }

    None
}

fn prompt(listing: &Listing, name: &str, arguments: Json) -> Option<Wanted> {
    let prompt = listing.prompt(name)?;
    let call = Call::new(
        Operation::GetPrompt,
        &prompt.server,
        &prompt.name,
        arguments,
    );

    Some(Wanted::Call(call))
}

async fn resource(request: &RequestContext<'_>, listing: &Listing, uri: &str) -> Option<Wanted> {
    let router = Router::new(request, listing);
    router.learn(request, &[uri.to_owned()]).await;

    let server = router.server_of(uri)?;
    let call = Call::new(
        Operation::ReadResource,
        server,
        uri,
        object! { "uri" => uri },
    );

    Some(Wanted::Call(call))
}

/// A completion is exposed exactly when the prompt or resource that it refers to is.
fn completion(request: &RequestContext<'_>, listing: &Listing) -> Option<Wanted> {
    let reference = Reference::read(&request.params);

    let (operation, server, name) = match reference.kind.as_str() {
        "ref/prompt" => {
            let prompt = listing.prompt(&reference.name)?;
            (
                Operation::CompletePrompt,
                prompt.server.as_str(),
                &prompt.name,
            )
        }
        "ref/resource" => {
            let server = Router::new(request, listing).server_of_template(&reference.name)?;
            (Operation::CompleteResource, server, &reference.name)
        }
        _ => return None,
    };

    let params = object! {
        "ref" => object! { "type" => reference.kind, reference.key => name },
        "argument" => request.params.get("argument"),
        "context" => request.params.get("context"),
    };

    Some(Wanted::Call(Call::new(operation, server, name, params)))
}

/// For a tool, the log is told why it is hidden.
fn hidden(listing: &Listing, call: &Call) -> Refusal {
    let view = &listing.view;
    let mut reason = None;

    if call.method() == Some(Method::CallTool) {
        reason = view
            .policy()
            .look_up(&view.caller, &call.server, &call.name)
            .err();
    }

    Refusal::Hidden {
        name: call.name.clone(),
        reason: reason.map(Box::new),
    }
}

fn name_in(request: &RequestContext<'_>) -> String {
    let key = request.method.named_by();
    let name = key.and_then(|key| request.params.get_str(key));

    name.unwrap_or_default().into_owned()
}

fn arguments_in(params: &Json) -> Json {
    match params.get("arguments") {
        Some(arguments) if !arguments.is_null() => arguments,
        _ => Json::default(),
    }
}

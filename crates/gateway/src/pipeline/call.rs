//! Looking up what a request names. Whatever is hidden gets the very answer that an unknown name gets.

use std::sync::Arc;
use std::time::Duration;

use byleave_policy::Tool;
use byleave_wire::mcp::META;
use byleave_wire::rpc::case_variant;
use byleave_wire::{Json, Method, ObjectWriter, RpcError, object};

use super::rounds::{Answers, Retry};
use super::{Refusal, Status, Stop, Turn};
use crate::approvals::{Request, Step};
use crate::{own_tools, resources};

/// For requests that have no row to say otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// A name that the map does not know is cut to this many characters in the log.
const MAX_LOGGED_NAME: usize = 2000;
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

/// A request under its real names.
#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub server: String,
    /// The tool, prompt or URI.
    pub name: String,
    /// A tool's or prompt's arguments. For other methods, the params to send.
    pub arguments: Json,
    /// The row of the tool that is called, or that started the task.
    pub tool: Option<Arc<Tool>>,
}

pub enum Wanted {
    Call(Call),
    Plan(Call),
    Resume(Call),
    Resources,
    Task(Call),
}

impl Call {
    pub fn new(method: Method, server: &str, name: &str, arguments: Json) -> Self {
        Self {
            method,
            server: server.to_owned(),
            name: name.to_owned(),
            arguments,
            tool: None,
        }
    }

    pub fn of_tool(tool: &Arc<Tool>, arguments: Json) -> Self {
        Self {
            tool: Some(Arc::clone(tool)),
            ..Self::new(Method::CallTool, &tool.server, &tool.name, arguments)
        }
    }

    /// Built from what was judged, so nothing else that the client sent can travel.
    pub fn params(&self, answers: Option<&Answers>, meta: Option<&Json>) -> Json {
        let params = match self.method {
            Method::CallTool | Method::GetPrompt => ObjectWriter::new()
                .member("name", &self.name)
                .member("arguments", &self.arguments),
            _ => ObjectWriter::new().members_of(&self.arguments, &[]),
        };
        let params = match answers {
            Some(answers) => params
                .member("inputResponses", &answers.responses)
                .member("requestState", &answers.state),
            None => params,
        };
        params.member(META, &meta).finish()
    }

    pub fn timeout(&self) -> Option<Duration> {
        (self.method != Method::Listen).then(|| {
            self.tool
                .as_ref()
                .map_or(DEFAULT_TIMEOUT, |tool| tool.timeout)
        })
    }
}

impl Turn<'_> {
    pub(super) fn look_up(&self, params: &Json) -> Result<Wanted, Stop> {
        let malformed = |why: String| {
            Stop::from(self.turn_away(params, Status::Invalid, RpcError::invalid_params(why)))
        };
        if let Some(key) = case_variant(params, &PARAM_KEYS) {
            return Err(malformed(format!(
                "The key {key:?} differs from a protocol key only in case"
            )));
        }
        if params.has_lone_surrogate() {
            return Err(malformed(
                "A string holds half of a surrogate pair, which servers read in different ways"
                    .into(),
            ));
        }
        if let Retry::Unknown = self.retry {
            return Err(malformed(
                "The requestState is unknown, used or expired, or belongs to another call".into(),
            ));
        }
        let name = match self.method.named_by() {
            Some(key) => params
                .get_str(key)
                .ok_or_else(|| malformed(format!("The request needs a string {key:?}")))?,
            None => "".into(),
        };
        let arguments = arguments_of(params);
        if !arguments.is_object() {
            return Err(malformed("The arguments must be an object".into()));
        }
        match self.method {
            Method::CallTool => self.look_up_tool(params, &name, arguments),
            Method::GetPrompt => {
                let prompt = self
                    .view
                    .prompt(&name)
                    .ok_or_else(|| self.unknown(params, "prompt", &name))?;
                Ok(Wanted::Call(Call::new(
                    self.method,
                    &prompt.server,
                    &prompt.name,
                    arguments,
                )))
            }
            Method::ReadResource => {
                let server = resources::server_of(self, &name).ok_or_else(|| {
                    let error = RpcError::invalid_params("Resource not found")
                        .with_data(object! { "uri" => name });
                    self.turn_away(params, Status::Denied, error)
                })?;
                Ok(Wanted::Call(Call::new(
                    self.method,
                    &server,
                    &name,
                    object! { "uri" => name },
                )))
            }
            Method::Complete => self.look_up_completion(params).map(Wanted::Call),
            Method::ListResources => Ok(Wanted::Resources),
            Method::GetTask | Method::UpdateTask | Method::CancelTask => Ok(Wanted::Task(
                Call::new(self.method, "", &name, params.without(&[META])),
            )),
            _ => Err(Stop::Error(RpcError::method_not_found())),
        }
    }

    fn look_up_tool(&self, params: &Json, name: &str, arguments: Json) -> Result<Wanted, Stop> {
        if let Some(tool) = self.view.tool(name) {
            return Ok(Wanted::Call(Call::of_tool(tool, arguments)));
        }
        let own = Call::new(self.method, "byleave", name, arguments);
        match name {
            own_tools::RESUME => Ok(Wanted::Resume(own)),
            own_tools::PLAN if !self.view.caller.narrowing.readonly => Ok(Wanted::Plan(own)),
            _ => Err(self.unknown(params, "tool", name)),
        }
    }

    /// A completion is exposed exactly when the prompt or resource that it refers to is.
    fn look_up_completion(&self, params: &Json) -> Result<Call, Stop> {
        let reference = params.get("ref").unwrap_or_default();
        let kind = reference.get_str("type").unwrap_or_default();
        let key = if kind == "ref/prompt" { "name" } else { "uri" };
        let named = reference.get_str(key).unwrap_or_default();
        let found = match &*kind {
            "ref/prompt" => self
                .view
                .prompt(&named)
                .map(|prompt| (prompt.server.clone(), prompt.name.as_str())),
            "ref/resource" => {
                resources::server_of_template(self, &named).map(|server| (server, &*named))
            }
            _ => None,
        };
        let (server, name) = found.ok_or_else(|| self.unknown(params, "reference", &named))?;
        let sent = object! {
            "ref" => object! { "type" => kind, key => name },
            "argument" => params.get("argument"),
            "context" => params.get("context"),
        };
        Ok(Call::new(self.method, &server, name, sent))
    }

    /// The request that `byleave_resume` names. Another agent's or person's is as good as none.
    pub(super) async fn own_request(&self, call: &Call) -> Result<Request, Stop> {
        let id = call
            .arguments
            .get_str("id")
            .unwrap_or_default()
            .trim()
            .to_owned();
        let is_id =
            !id.is_empty() && id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let request = if is_id {
            self.read(call, move |tx| tx.get::<Request>(&id)).await?
        } else {
            None
        };
        let own = request.filter(|request| request.owner == self.view.owner);
        own.ok_or_else(|| {
            Refusal::new(Status::Invalid, call, "you have no request with that `id`").into()
        })
    }

    /// A stored step as the agent asked for it, to be judged again.
    pub fn call_of_step(&self, step: &Step) -> Result<Call, Stop> {
        let arguments = step.asked.as_ref().unwrap_or(&step.arguments);
        self.real_call(&step.server, &step.tool, arguments.clone())
    }

    pub fn real_call(&self, server: &str, name: &str, arguments: Json) -> Result<Call, Stop> {
        let Some(tool) = self.view.real_tool(server, name) else {
            // Without the row, nothing says which arguments must stay out of the log.
            let call = Call::new(Method::CallTool, server, name, Json::default());
            return Err(Refusal::new(
                Status::Denied,
                &call,
                format!("this connection may not call {name}"),
            )
            .into());
        };
        Ok(Call::of_tool(&tool, arguments))
    }

    fn unknown(&self, params: &Json, what: &str, name: &str) -> Stop {
        self.turn_away(
            params,
            Status::Denied,
            RpcError::invalid_params(format!("Unknown {what}: {}", shortened(name))),
        )
        .into()
    }

    /// A protocol error, logged under the names that the client seems to have meant.
    fn turn_away(&self, params: &Json, status: Status, error: RpcError) -> Refusal {
        let named = self
            .method
            .named_by()
            .and_then(|key| params.get_str(key))
            .unwrap_or_default();
        let is_mapped =
            |(server, _): &(&str, &str)| self.view.policy().map().servers.contains_key(*server);
        let (server, name) = match &self.connection.server {
            Some(server) => (server.as_str(), &*named),
            None => named
                .split_once("__")
                .filter(is_mapped)
                .unwrap_or(("", &named)),
        };
        // A hidden row's redactions still hold.
        let tool = self.view.tool(&named).cloned().or_else(|| {
            self.view
                .policy()
                .all_tools(server)
                .find(|tool| tool.name == name)
        });
        let call = Call {
            tool,
            ..Call::new(self.method, server, &shortened(name), arguments_of(params))
        };
        let why = match status {
            Status::Denied if self.method == Method::CallTool => {
                let hidden = self
                    .view
                    .policy()
                    .look_up(&self.view.caller, server, name)
                    .err();
                hidden.map_or_else(
                    || "this connection lists no tool of that name".to_owned(),
                    |reason| reason.render(byleave_policy::Audience::Log),
                )
            }
            Status::Denied => "it is unknown, or hidden from this connection".to_owned(),
            _ => error.message.clone(),
        };
        Refusal::new(status, &call, why).answered_with(error.into())
    }
}

fn arguments_of(params: &Json) -> Json {
    params
        .get("arguments")
        .filter(|arguments| !arguments.is_null())
        .unwrap_or_default()
}

pub fn shortened(name: &str) -> String {
    name.chars().take(MAX_LOGGED_NAME).collect()
}

//! What a client asks the gate to authorize.

use byleave_policy::ValidCall;
use byleave_wire::{Json, Method};

use crate::approvals::progress::Progress;
use crate::approvals::request::{Approval, Step};
use crate::approvals::round::Round;
use crate::moment::Moment;

/// The server under which the log lists byleave's own tools.
pub const OWN_SERVER: &str = "byleave";

/// The tool by which an agent submits a plan, and the name under which the log lists one.
pub const PLAN_TOOL: &str = "byleave_plan";

/// A call, under the names that the map uses. Nothing about it has been checked.
#[derive(Clone)]
pub struct Call {
    pub operation: Operation,
    pub server: String,
    /// The tool, prompt, URI or task.
    pub name: String,
    /// A tool's or prompt's arguments. For any other operation, the params to send.
    pub arguments: Json,
    /// The W3C trace context that the client sent.
    pub traceparent: Option<String>,
    /// Whether the call has waited for a person. If so, it runs only while its client is there.
    pub was_held: bool,
    /// Whether its caller is willing to be kept waiting.
    pub(crate) may_wait: bool,
    pub(crate) continuation: Continuation,
    /// When the gate first saw the call, if this is not the first time.
    pub(crate) arrival: Option<Moment>,
    /// For a guard or an undo, the call whose arguments were filled into it.
    pub(crate) derived_from: Option<ValidCall>,
}

/// What a call does with the thing that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    CallTool,
    GetPrompt,
    ReadResource,
    ListResources,
    /// Completes an argument of the named prompt.
    CompletePrompt,
    /// Completes an argument of the named resource or resource template.
    CompleteResource,
    /// Subscribes to these resources, and perhaps to tasks and changes of lists.
    Listen {
        uris: Vec<String>,
    },
    /// Follows a task that this tool has started.
    Task {
        action: TaskAction,
        tool: String,
    },
    /// A plan as a whole. Its steps are authorized one by one.
    Plan,
    /// A request that names nothing which the client may use. It can only be refused.
    Unresolved(Method),
    /// A message, with this method, that could not be read as a request. It can only be refused.
    Unreadable(String),
}

/// What a client does with one of its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskAction {
    Get,
    Update,
    Cancel,
}

/// What has come before a call, and so on what grounds it may run.
#[derive(Clone, Default)]
pub(crate) enum Continuation {
    #[default]
    New,
    /// It has been held for the request with this id. If the map comes to allow it, it may run.
    Held(String),
    /// It runs on the approval of the request with this id, or not at all.
    Resumed(String),
    /// It carries the answers to a server's questions.
    Round(Box<Round>),
    /// It is a step or an undo of a plan that has begun.
    Plan(Box<PlanClaim>),
}

/// A call's claim to be covered by the approval of a running plan.
#[derive(Clone)]
pub(crate) struct PlanClaim {
    pub approval: Approval,
    /// The plan's progress, which is stored with the call's record.
    pub progress: Progress,
    pub part: PlanPart,
}

#[derive(Clone)]
pub(crate) enum PlanPart {
    Step(Box<Step>),
    /// An undo. If `uses_result`, some of its arguments come from a result that nobody approved.
    Undo {
        uses_result: bool,
    },
}

impl Call {
    /// A new call that does `operation` with the thing that `server` and `name` name.
    pub fn new(operation: Operation, server: &str, name: &str, arguments: Json) -> Self {
        Self {
            operation,
            server: server.to_owned(),
            name: name.to_owned(),
            arguments,
            traceparent: None,
            was_held: false,
            may_wait: false,
            continuation: Continuation::New,
            arrival: None,
            derived_from: None,
        }
    }

    /// A new call of a tool.
    pub fn tool(server: &str, tool: &str, arguments: Json) -> Self {
        Self::new(Operation::CallTool, server, tool, arguments)
    }

    /// A stored step as the agent asked for it, so that it is judged again from the start.
    pub fn of_step(step: &Step) -> Self {
        Self::tool(&step.server, &step.tool, step.asked_arguments().clone())
    }

    /// A plan as a whole. It has no arguments until the gate knows which of them to redact.
    pub fn plan() -> Self {
        Self::new(Operation::Plan, OWN_SERVER, PLAN_TOOL, Json::default())
    }

    /// The same call, to be run on the approval of an earlier request of this client's.
    #[must_use]
    pub fn resuming(self, request_id: &str) -> Self {
        self.with_continuation(Continuation::Resumed(request_id.to_owned()))
    }

    /// The same call, as a further round that answers its server's questions.
    #[must_use]
    pub fn continuing(self, round: Round) -> Self {
        self.with_continuation(Continuation::Round(Box::new(round)))
    }

    /// The round whose questions this call answers, if it does.
    pub fn round(&self) -> Option<&Round> {
        match &self.continuation {
            Continuation::Round(round) => Some(round),
            _ => None,
        }
    }

    /// The MCP method that carries it, unless the message was unreadable.
    pub fn method(&self) -> Option<Method> {
        Some(match &self.operation {
            Operation::CallTool | Operation::Plan => Method::CallTool,
            Operation::GetPrompt => Method::GetPrompt,
            Operation::ReadResource => Method::ReadResource,
            Operation::ListResources => Method::ListResources,
            Operation::CompletePrompt | Operation::CompleteResource => Method::Complete,
            Operation::Listen { .. } => Method::Listen,
            Operation::Task { action, .. } => action.method(),
            Operation::Unresolved(method) => *method,
            Operation::Unreadable(_) => return None,
        })
    }

    pub(crate) fn with_continuation(self, continuation: Continuation) -> Self {
        Self {
            continuation,
            ..self
        }
    }

    /// The name of its method, for the log.
    pub(crate) fn method_name(&self) -> &str {
        match &self.operation {
            Operation::Unreadable(method) => method,
            _ => self.method().map_or("", Method::as_str),
        }
    }

    /// The id of the request that it was held for or resumes.
    pub(crate) fn request_id(&self) -> Option<&str> {
        match &self.continuation {
            Continuation::Held(id) | Continuation::Resumed(id) => Some(id),
            _ => None,
        }
    }

    /// Whether it is a step or an undo of a running plan.
    pub(crate) fn is_part_of_plan(&self) -> bool {
        matches!(self.continuation, Continuation::Plan(_))
    }

    /// Whether it goes on with something that has already been permitted to begin.
    pub(crate) fn has_begun(&self) -> bool {
        matches!(
            self.continuation,
            Continuation::Round(_) | Continuation::Plan(_)
        )
    }
}

impl TaskAction {
    /// The action that an MCP method stands for.
    pub fn of(method: Method) -> Option<Self> {
        match method {
            Method::GetTask => Some(Self::Get),
            Method::UpdateTask => Some(Self::Update),
            Method::CancelTask => Some(Self::Cancel),
            _ => None,
        }
    }

    fn method(self) -> Method {
        match self {
            Self::Get => Method::GetTask,
            Self::Update => Method::UpdateTask,
            Self::Cancel => Method::CancelTask,
        }
    }
}

//! Clients of 2024-11-05 to 2025-11-25, which describe themselves once, in `initialize`.

mod downgrade;
mod finished_tasks;
mod listening;
mod progress;
mod questions;
mod rounds;
mod tasks;

use std::sync::Arc;

use byleave_proxy::Failure;
use byleave_wire::mcp::{META, META_SERVER_INFO, TASKS_EXTENSION};
use byleave_wire::rpc::{INVALID_PARAMS, RESOURCE_NOT_FOUND};
use byleave_wire::{Exchange, Json, Message, Method, Revision, RpcError, object};
use parking_lot::Mutex;

use crate::link::Link;
use crate::meta::{read_log_level, without_reserved_meta};
use crate::stateless;

/// The most that a session keeps of its client's name, and of its capabilities.
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;
/// In these revisions a server may log before it is told a level.
const INITIAL_LOG_LEVEL: &str = "info";

/// What byleave remembers of a client from its `initialize` request onwards.
pub struct HandshakeSession {
    /// The revision that was agreed on.
    pub revision: Revision,
    pub questions: questions::OpenQuestions,
    client_info: Option<Json>,
    /// The client's capabilities, in the shape of the stateless revision.
    capabilities: Json,
    log_level: Mutex<Arc<str>>,
    tool_list: downgrade::ToolListCache,
    listening: listening::Listening,
    tasks: tasks::Tasks,
}

impl HandshakeSession {
    /// The session that `message` begins, if it is an `initialize` request.
    pub fn opened_by(message: &Message) -> Option<Result<Arc<Self>, RpcError>> {
        let Message::Request { method, params, .. } = message else {
            return None;
        };
        if method != "initialize" || stateless::is_claimed_by(params) {
            return None;
        }

        Some(Self::new(params).map(Arc::new))
    }

    fn new(params: &Json) -> Result<Self, RpcError> {
        let Some(requested) = params.get_str("protocolVersion") else {
            return Err(RpcError::invalid_params(
                "initialize needs a protocolVersion",
            ));
        };
        let revision = match Revision::parse(&requested) {
            Some(revision) if !revision.is_stateless() => revision,
            _ => Revision::NEWEST_HANDSHAKE,
        };

        // Both are written afresh, so that the session does not keep the whole message in memory.
        let client_info = params.get("clientInfo").map(|info| {
            object! {
                "name" => info.get("name"),
                "title" => info.get("title"),
                "version" => info.get("version"),
            }
        });
        let capabilities = stateless_capabilities(&params.get("capabilities").unwrap_or_default());

        let is_too_large = |part: &Json| part.bytes().len() > MAX_DESCRIPTION_BYTES;
        if client_info.as_ref().is_some_and(is_too_large) || is_too_large(&capabilities) {
            let limit = MAX_DESCRIPTION_BYTES >> 10;
            let message = format!("A client's name and capabilities may take {limit} KiB each");
            return Err(RpcError::invalid_params(message));
        }

        Ok(Self {
            revision,
            questions: Default::default(),
            client_info,
            capabilities,
            log_level: Mutex::new(INITIAL_LOG_LEVEL.into()),
            tool_list: Default::default(),
            listening: Default::default(),
            tasks: Default::default(),
        })
    }

    /// Runs one of the client's requests, and returns its result in the client's revision.
    pub async fn answer(
        &self,
        link: &Link,
        method_name: &str,
        params: Json,
    ) -> Result<Json, Failure> {
        let params = without_reserved_meta(params);

        // The rarer paths are boxed, so that a plain call does not carry their state.
        let method = match Method::parse(method_name) {
            Some(method) if is_in_every_revision(method) => method,
            _ => return Box::pin(self.answer_older_method(link, method_name, params)).await,
        };
        if method == Method::CallTool && params.has("task") && self.tasks.are_offered() {
            return Box::pin(self.start_task(link, params)).await;
        }

        let outcome = self
            .run_rounds(link, method, params.without(&["task"]), self.exchange(link))
            .await;
        let result = outcome.map_err(|failure| with_older_code(method, failure))?;
        Ok(self.downgrade(method, &params, result))
    }

    /// The methods that the stateless revision has dropped or changed.
    async fn answer_older_method(
        &self,
        link: &Link,
        method_name: &str,
        params: Json,
    ) -> Result<Json, Failure> {
        let has_tasks = self.tasks.are_offered();
        let uri = || required_string(&params, "uri");
        let task_id = || required_string(&params, "taskId");

        match method_name {
            "initialize" => self.initialize(link).await,
            "ping" => Ok(Json::default()),
            "logging/setLevel" => {
                let level = params.get("level").unwrap_or_default();
                *self.log_level.lock() = read_log_level(&level)?;
                Ok(Json::default())
            }
            "resources/subscribe" => {
                self.subscribe(link, &uri()?).await?;
                Ok(Json::default())
            }
            "resources/unsubscribe" => {
                self.unsubscribe(&uri()?);
                Ok(Json::default())
            }
            "tasks/get" if has_tasks => self.get_task(link, &task_id()?).await,
            "tasks/result" if has_tasks => self.task_result(link, &task_id()?).await,
            "tasks/cancel" if has_tasks => self.cancel_task(link, &task_id()?).await,
            _ => Err(link.refuse(method_name, RpcError::method_not_found()).await),
        }
    }

    /// The result of `initialize`, made from that of `server/discover`.
    async fn initialize(&self, link: &Link) -> Result<Json, Failure> {
        let exchange = self.exchange(link);
        let discovered = link
            .handle(Method::Discover, Json::default(), &exchange)
            .await?;

        let offered = discovered.get("capabilities").unwrap_or_default();
        let extensions = offered.get("extensions").unwrap_or_default();
        if extensions.has(TASKS_EXTENSION) && self.revision == Revision::V2025_11_25 {
            self.tasks.offer();
        }

        let capabilities = offered
            .with("extensions", &extensions_without_tasks(&offered))
            .with("tasks", &self.tasks.capability());
        Ok(object! {
            "protocolVersion" => self.revision.as_str(),
            "capabilities" => capabilities,
            "serverInfo" => discovered.get(META).and_then(|meta| meta.get(META_SERVER_INFO)),
            "instructions" => discovered.get("instructions"),
        })
    }

    /// What a stateless client would have sent with each request.
    fn exchange(&self, link: &Link) -> Exchange {
        let log_level = Arc::clone(&self.log_level.lock());
        let events = link.events(Some(&log_level), None);

        Exchange {
            client: self.client_info.clone(),
            capabilities: self.capabilities.clone(),
            log_level: Some(log_level),
            events: Some(events),
        }
    }
}

fn is_in_every_revision(method: Method) -> bool {
    matches!(
        method,
        Method::CallTool
            | Method::GetPrompt
            | Method::ReadResource
            | Method::Complete
            | Method::ListTools
            | Method::ListPrompts
            | Method::ListResources
            | Method::ListResourceTemplates
    )
}

/// A client's declared capabilities, as the stateless revision would state them.
///
/// These clients ask for a task call by call, so the extension is declared only for those calls.
fn stateless_capabilities(declared: &Json) -> Json {
    // `roots` loses its `listChanged`, since no server is told of such a change.
    let roots = declared.get("roots").map(|_| Json::default());

    declared
        .without(&["tasks"])
        .with("roots", &roots)
        .with("extensions", &extensions_without_tasks(declared))
}

/// `None` if there is no other extension.
fn extensions_without_tasks(capabilities: &Json) -> Option<Json> {
    let others = capabilities.get("extensions")?.without(&[TASKS_EXTENSION]);
    if has_members(&others) {
        Some(others)
    } else {
        None
    }
}

fn has_members(object: &Json) -> bool {
    object.members().next().is_some()
}

fn required_string(params: &Json, key: &str) -> Result<String, RpcError> {
    match params.get_str(key) {
        Some(value) => Ok(value.into()),
        None => Err(RpcError::invalid_params(format!("{key} must be a string"))),
    }
}

/// These revisions have an error code of their own for a missing resource.
fn with_older_code(method: Method, mut failure: Failure) -> Failure {
    if let Failure::Rpc(error) = &mut failure
        && method == Method::ReadResource
        && error.code == INVALID_PARAMS
        && error.data.as_ref().is_some_and(|data| data.has("uri"))
    {
        error.code = RESOURCE_NOT_FOUND;
    }
    failure
}

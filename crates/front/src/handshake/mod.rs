//! Clients of 2024-11-05 to 2025-11-25, which say who they are once, in `initialize`.

mod downgrade;
mod listening;
mod questions;
mod rounds;
mod tasks;

use std::sync::Arc;

use byleave_gateway::Failure;
use byleave_wire::mcp::{META, META_SERVER_INFO, TASKS_EXTENSION};
use byleave_wire::rpc::{INVALID_PARAMS, RESOURCE_NOT_FOUND};
use byleave_wire::{Exchange, Json, Message, Method, Revision, RpcError, object};
use parking_lot::Mutex;

use crate::link::{Link, log_level, without_reserved_meta};
use crate::stateless;

/// The most that a session keeps of what its client said about itself.
const MAX_INTRODUCTION_BYTES: usize = 16 << 10;
/// In this era a server may log before it is told a level.
const FIRST_LOG_LEVEL: &str = "info";

pub struct Session {
    pub revision: Revision,
    pub questions: questions::Questions,
    client: Option<Json>,
    capabilities: Json,
    log_level: Mutex<Arc<str>>,
    tools: downgrade::Tools,
    listening: listening::Listening,
    tasks: tasks::Tasks,
}

impl Session {
    /// The session that `message` begins, if it is an `initialize` request.
    pub fn opened_by(message: &Message) -> Option<Result<Arc<Self>, RpcError>> {
        match message {
            Message::Request { method, params, .. }
                if method == "initialize" && !stateless::is_claimed_by(params) =>
            {
                Some(Self::new(params).map(Arc::new))
            }
            _ => None,
        }
    }

    fn new(params: &Json) -> Result<Self, RpcError> {
        let requested = params.get_str("protocolVersion");
        let requested = requested
            .ok_or_else(|| RpcError::invalid_params("initialize needs a protocolVersion"))?;
        let revision = Revision::parse(&requested).filter(|revision| !revision.is_stateless());
        // Both are written afresh, so that the session does not keep the whole message alive.
        let client = params.get("clientInfo").map(|client| {
            object! { "name" => client.get("name"), "title" => client.get("title"), "version" => client.get("version") }
        });
        let capabilities = inner_capabilities(&params.get("capabilities").unwrap_or_default());
        if client
            .iter()
            .chain([&capabilities])
            .any(|part| part.bytes().len() > MAX_INTRODUCTION_BYTES)
        {
            let limit = MAX_INTRODUCTION_BYTES >> 10;
            return Err(RpcError::invalid_params(format!(
                "A client's name and capabilities may take {limit} KiB each"
            )));
        }
        Ok(Self {
            revision: revision.unwrap_or(Revision::NEWEST_HANDSHAKE),
            questions: Default::default(),
            client,
            capabilities,
            log_level: Mutex::new(FIRST_LOG_LEVEL.into()),
            tools: Default::default(),
            listening: Default::default(),
            tasks: Default::default(),
        })
    }

    pub async fn answer(&self, link: &Link, name: &str, params: Json) -> Result<Json, Failure> {
        use Method::{
            CallTool, Complete, GetPrompt, ListPrompts, ListResourceTemplates, ListResources,
            ListTools, ReadResource,
        };
        let params = without_reserved_meta(params);
        match Method::parse(name) {
            Some(CallTool) if params.has("task") && self.has_tasks() => {
                Box::pin(self.start_task(link, params)).await
            }
            Some(
                method @ (CallTool
                | GetPrompt
                | ReadResource
                | Complete
                | ListTools
                | ListPrompts
                | ListResources
                | ListResourceTemplates),
            ) => {
                let outcome = self
                    .rounds(link, method, params.without(&["task"]), self.exchange(link))
                    .await;
                let result = outcome.map_err(|failure| with_older_code(method, failure))?;
                Ok(self.downgrade(method, &params, result))
            }
            // Boxed, so that a plain call does not carry the state of all these.
            _ => Box::pin(self.answer_at_the_edge(link, name, params)).await,
        }
    }

    async fn answer_at_the_edge(
        &self,
        link: &Link,
        name: &str,
        params: Json,
    ) -> Result<Json, Failure> {
        match name {
            "initialize" => return self.introduce(link).await,
            "ping" => {}
            "logging/setLevel" => *self.log_level.lock() = log_level(params.get("level"))?,
            "resources/subscribe" => self.subscribe(link, &required(&params, "uri")?).await?,
            "resources/unsubscribe" => self.unsubscribe(&required(&params, "uri")?),
            "tasks/get" if self.has_tasks() => {
                return self.get_task(link, &required(&params, "taskId")?).await;
            }
            "tasks/result" if self.has_tasks() => {
                return self.task_result(link, &required(&params, "taskId")?).await;
            }
            "tasks/cancel" if self.has_tasks() => {
                return self.cancel_task(link, &required(&params, "taskId")?).await;
            }
            _ => return Err(link.refuse(name, RpcError::method_not_found()).await),
        }
        Ok(Json::default())
    }

    async fn introduce(&self, link: &Link) -> Result<Json, Failure> {
        let about = link
            .handle(Method::Discover, Json::default(), &self.exchange(link))
            .await?;
        let offered = about.get("capabilities").unwrap_or_default();
        let offers_tasks = offered
            .get("extensions")
            .is_some_and(|extensions| extensions.has(TASKS_EXTENSION));
        if offers_tasks && self.revision == Revision::V2025_11_25 {
            self.tasks.offer();
        }
        let capabilities = offered
            .with("extensions", &extensions_but_tasks(&offered))
            .with("tasks", &self.has_tasks().then(tasks::capability));
        Ok(object! {
            "protocolVersion" => self.revision.as_str(),
            "capabilities" => capabilities,
            "serverInfo" => about.get(META).and_then(|meta| meta.get(META_SERVER_INFO)),
            "instructions" => about.get("instructions"),
        })
    }

    fn exchange(&self, link: &Link) -> Exchange {
        let log_level = Some(Arc::clone(&self.log_level.lock()));
        let events = Some(link.events(log_level.as_deref(), None));
        Exchange {
            client: self.client.clone(),
            capabilities: self.capabilities.clone(),
            log_level,
            events,
        }
    }

    fn has_tasks(&self) -> bool {
        self.tasks.are_offered()
    }
}

/// In this era a client asks for a task call by call, so the extension is declared only for those calls.
fn inner_capabilities(declared: &Json) -> Json {
    declared
        .without(&["tasks"])
        .with("roots", &declared.has("roots").then(Json::default))
        .with("extensions", &extensions_but_tasks(declared))
}

fn extensions_but_tasks(capabilities: &Json) -> Option<Json> {
    Some(capabilities.get("extensions")?.without(&[TASKS_EXTENSION]))
        .filter(|rest| rest.members().next().is_some())
}

fn required(params: &Json, key: &str) -> Result<String, RpcError> {
    params
        .get_str(key)
        .map(Into::into)
        .ok_or_else(|| RpcError::invalid_params(format!("{key} must be a string")))
}

/// This era has a code of its own for a missing resource.
fn with_older_code(method: Method, mut failure: Failure) -> Failure {
    if let Failure::Rpc(error) = &mut failure
        && (method, error.code) == (Method::ReadResource, INVALID_PARAMS)
        && error.data.as_ref().is_some_and(|data| data.has("uri"))
    {
        error.code = RESOURCE_NOT_FOUND;
    }
    failure
}

//! What comes back from a server: checked, filtered and sanitised before the caller sees it.

use std::sync::Arc;

use byleave_policy::Withheld;
use byleave_upstream::UpstreamError;
use byleave_wire::mcp::{META, META_DECISION, TASKS_EXTENSION};
use byleave_wire::rpc::{Answer, URL_ELICITATION_REQUIRED, case_variant};
use byleave_wire::{Events, Exchange, Json, JsonError, Kind, Method, RpcError, object};

use super::refusal::status_answer;
use super::{Call, Judged, Recorded, Status, Stop, Turn};
use crate::servers::Running;
use crate::view::View;
use crate::{catalog, resources, tasks};

pub struct Reply {
    pub outcome: Outcome,
    pub answer: Answer,
}

pub use byleave_store::Outcome;

impl Reply {
    pub fn new(outcome: Outcome, answer: Answer) -> Self {
        Self { outcome, answer }
    }

    /// byleave's own words in place of the server's answer.
    pub fn own(outcome: Outcome, method: Method, status: Status, text: &str) -> Self {
        Self::new(
            outcome,
            status_answer(method, text, &object! { "status" => status.as_str() }),
        )
    }

    pub fn into_answer(self) -> Result<Json, Stop> {
        self.answer.map_err(Stop::Error)
    }

    pub fn text(&self) -> String {
        self.answer
            .as_ref()
            .map_or_else(|error| error.message.clone(), text_of)
    }
}

/// Why a server's result does not reach the caller.
pub enum Unfit {
    Malformed(String),
    Withheld(String),
    /// The server asked the client for something that the map does not let it ask.
    Forbidden(String),
}

impl From<Withheld> for Unfit {
    fn from(withheld: Withheld) -> Self {
        Self::Withheld(withheld.to_string())
    }
}

impl Turn<'_> {
    /// What the server may know of the client, and the only way by which its notifications reach it.
    pub fn exchange_for(&self, call: &Call, server: &Arc<Running>) -> Exchange {
        let declared = &self.exchange.capabilities;
        let capabilities = if declared.bytes() == b"{}" || server.is_for_one_call {
            Json::default()
        } else {
            let may = self.view.policy().may_request(&call.server);
            let tasks = declared
                .get("extensions")
                .and_then(|extensions| extensions.get(TASKS_EXTENSION));
            object! {
                "sampling" => declared.get("sampling").filter(|_| may.sampling).map(|sampling| sampling.without(&["context"])),
                "elicitation" => declared.get("elicitation").filter(|_| may.elicitation),
                "roots" => declared.get("roots").filter(|_| may.roots),
                "extensions" => tasks.map(|tasks| object! { TASKS_EXTENSION => tasks }),
            }
        };
        let events = self
            .exchange
            .events
            .clone()
            .map(|events| self.sanitised_events(events, call, server));
        Exchange {
            client: None,
            capabilities,
            log_level: self.exchange.log_level.clone(),
            events,
        }
    }

    fn sanitised_events(&self, events: Events, call: &Call, server: &Arc<Running>) -> Events {
        if call.method == Method::Listen {
            // `listen` checks each of its notifications against the map as it is when they arrive.
            return events;
        }
        let (view, offset) = (Arc::clone(&self.view), self.holding.lock().progress);
        let server = Arc::clone(server);
        Arc::new(move |method, params| {
            let params = match method {
                "notifications/progress" if offset > 0 => {
                    let shifted = |key| {
                        params
                            .get(key)
                            .and_then(|value| value.as_f64())
                            .map(|value| value + f64::from(offset))
                    };
                    params
                        .with("progress", &shifted("progress"))
                        .with("total", &shifted("total"))
                }
                "notifications/progress" | "notifications/message" => params,
                _ => return,
            };
            if let Some(params) = cleaned_aside(&view, &server, &params) {
                events(method, params);
            }
        })
    }

    pub(super) async fn sanitise(
        &self,
        recorded: &Recorded<'_>,
        server: &Running,
        answer: Result<Answer, UpstreamError>,
    ) -> Reply {
        let call = recorded.call();
        let unfit = match answer {
            Ok(Ok(result)) => match self.fit_result(recorded, server, result).await {
                Ok(reply) => return reply,
                Err(unfit) => unfit,
            },
            Ok(Err(error)) if error.code == URL_ELICITATION_REQUIRED => {
                Unfit::Forbidden("to send the user to a web page".into())
            }
            Ok(Err(error)) => {
                return Reply::new(
                    Outcome::ProtocolError,
                    Err(cleaned_error(&self.view, server, &error)),
                );
            }
            Err(UpstreamError::NotSent(why)) => {
                let text = format!(
                    "Nothing ran: the server {} is not available: {why}",
                    call.server
                );
                return Reply::own(
                    Outcome::Failed,
                    call.method,
                    Status::Failed,
                    &self.view.snapshot.sanitiser.text(&text),
                );
            }
            Err(UpstreamError::Withdrawn) => {
                let text = "Nothing ran: a grant or the map changed before the call was sent.";
                return Reply::own(Outcome::NotSent, call.method, Status::Failed, text);
            }
            Err(lost) => Unfit::Malformed(lost.to_string()),
        };
        let (outcome, status, text) = match unfit {
            Unfit::Malformed(why) if recorded.changes_data() => {
                let advice = "It may or may not have taken effect, so check before you go on. Repeating it needs a person's approval.";
                (
                    Outcome::Unknown,
                    Status::OutcomeUnknown,
                    format!(
                        "The outcome is unknown: the call was sent to {}, but {why}. {advice}",
                        call.server
                    ),
                )
            }
            Unfit::Malformed(why) => (
                Outcome::Failed,
                Status::Failed,
                format!("The call to {} failed: {why}.", call.server),
            ),
            Unfit::Withheld(why) => (
                Outcome::Withheld,
                Status::Failed,
                format!("The call ran, but its result is withheld: {why}."),
            ),
            Unfit::Forbidden(what) => {
                let text = format!(
                    "The call was broken off: {} asked {what}, which the map's `may_request` does not allow.",
                    call.server
                );
                (Outcome::Withheld, Status::Denied, text)
            }
        };
        Reply::own(
            outcome,
            call.method,
            status,
            &self.view.snapshot.sanitiser.text(&text),
        )
    }

    async fn fit_result(
        &self,
        recorded: &Recorded<'_>,
        server: &Running,
        result: Json,
    ) -> Result<Reply, Unfit> {
        let call = recorded.call();
        if !result.is_object() {
            return Err(Unfit::Malformed("its result is not an object".into()));
        }
        spelled_as_read(&result, &["resultType"])?;
        let (outcome, result) = match (result.get_str("resultType").as_deref(), call.method) {
            (None | Some("complete"), _) => {
                self.fit_complete(recorded.judged(), result.clone()).await?
            }
            (
                Some("input_required"),
                Method::CallTool | Method::GetPrompt | Method::ReadResource,
            ) => (
                Outcome::InputRequired,
                Box::pin(self.open_round(recorded, server, &result)).await?,
            ),
            (Some("task"), Method::CallTool) if !server.is_for_one_call => (
                Outcome::Task,
                Box::pin(tasks::adopt(self, call, &result)).await?,
            ),
            (Some(_), _) => {
                return Err(Unfit::Malformed("its result is of an unknown type".into()));
            }
        };
        let result = cleaned(&self.view, server, &result)
            .map_err(|error| Unfit::Withheld(error.to_string()))?;
        Ok(Reply::new(outcome, Ok(result)))
    }

    async fn fit_complete(&self, judged: &Judged, result: Json) -> Result<(Outcome, Json), Unfit> {
        let (call, policy, caller) = (judged.call(), self.view.policy(), &self.view.caller);
        let result = match (call.method, judged.prepared()) {
            (_, Some(prepared)) => {
                let is_error = result.get("isError").and_then(|flag| flag.as_bool()) == Some(true);
                let result = policy.filter_call_result(caller, prepared, well_formed(result)?)?;
                return Ok((
                    if is_error {
                        Outcome::ToolError
                    } else {
                        Outcome::Ok
                    },
                    result,
                ));
            }
            (Method::GetTask, _) => Box::pin(tasks::fit_state(self, call, &result)).await?,
            (method, _) => policy.filter_content(
                caller,
                &call.server,
                resources::fit_result(self, &call.server, method, result)?,
            )?,
        };
        Ok((Outcome::Ok, result))
    }
}

/// A client that ignores case would take a look-alike for one of `keys`, and so read what no check has seen.
pub fn spelled_as_read(result: &Json, keys: &[&str]) -> Result<(), Unfit> {
    match case_variant(result, keys) {
        Some(key) => Err(Unfit::Malformed(format!(
            "its key {key:?} differs from a protocol key only in case"
        ))),
        None => Ok(()),
    }
}

/// A tool's result, if it has the shape of one.
pub fn well_formed(result: Json) -> Result<Json, Unfit> {
    let is_whole = result
        .get("content")
        .map_or(result.has("structuredContent"), |content| {
            content.kind() == Kind::Array
        });
    if !is_whole {
        return Err(Unfit::Malformed("its result has no list of content".into()));
    }
    // Only byleave speaks under its key.
    Ok(
        match result.get(META).filter(|meta| meta.has(META_DECISION)) {
            Some(meta) => result.with(META, &meta.without(&[META_DECISION])),
            None => result,
        },
    )
}

fn cleaned(view: &View, server: &Running, value: &Json) -> Result<Json, JsonError> {
    server
        .token_mask
        .apply(view.snapshot.sanitiser.json(value)?)
}

fn cleaned_aside(view: &View, server: &Running, value: &Json) -> Option<Json> {
    swept(view, &server.name, &cleaned(view, server, value).ok()?)
}

/// An error, a notification or a task's status. No row describes those, so what is hidden is taken out by name.
pub fn swept(view: &View, server: &str, value: &Json) -> Option<Json> {
    let value = catalog::without_hidden(view, server, value).ok()?;
    let as_result = object! { "text" => value.get("message"), "structuredContent" => value };
    view.policy()
        .filter_content(&view.caller, server, as_result)
        .ok()?
        .get("structuredContent")
}

fn cleaned_error(view: &View, server: &Running, error: &RpcError) -> RpcError {
    let cleaned =
        cleaned_aside(view, server, &error.to_json()).and_then(|error| RpcError::read(&error));
    cleaned.unwrap_or_else(|| RpcError::new(error.code, "The server's message is withheld"))
}

/// What the log keeps of an answer: its size and the kinds of its parts, never its content.
pub fn shape(answer: &Answer) -> Json {
    const KINDS: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];
    const MOST_BLOCKS: usize = 16;
    match answer {
        Err(error) => object! { "error" => error.code },
        Ok(result) => {
            let kind = |block: Json| {
                KINDS
                    .into_iter()
                    .find(|kind| block.get_str("type").as_deref() == Some(kind))
                    .unwrap_or("other")
            };
            object! {
                "bytes" => result.bytes().len(),
                "content" => result.get("content").map(|content| content.items().take(MOST_BLOCKS).map(kind).collect::<Vec<_>>()),
                "structured" => result.has("structuredContent").then_some(true),
            }
        }
    }
}

pub fn text_of(result: &Json) -> String {
    let content = result.get("content").unwrap_or_default();
    content
        .items()
        .filter_map(|block| block.get_str("text").map(String::from))
        .collect::<Vec<_>>()
        .join("\n")
}

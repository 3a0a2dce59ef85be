//! What becomes of each message from a server.

use std::sync::Arc;

use byleave_wire::mcp::{META, META_RELATED_TASK, META_SUBSCRIPTION_ID, severity};
use byleave_wire::rpc::{Answer, INVALID_REQUEST, METHOD_NOT_FOUND};
use byleave_wire::{Json, JsonError, Message, RpcError};

use super::calls::{Audience, Question};
use super::{Peer, without_meta};
use crate::error::Fault;
use crate::http::Heard;
use byleave_wire::frames::{Frame, outline_of, parse};
use byleave_wire::questions::capability_for;

/// Longer noise is not repeated.
const LONGEST_NOISE: usize = 4096;

/// The request whose reply is being read. Its answer goes straight to it.
struct Awaited {
    id: u64,
    heard: Heard,
    outcome: Option<Result<Answer, Fault>>,
}

impl Awaited {
    /// The call that every message here belongs to.
    fn owner(&self) -> Option<u64> {
        (self.heard == Heard::InReply).then_some(self.id)
    }
}

impl Peer {
    /// Takes a message from a stream that all calls share.
    pub(super) fn receive(self: &Arc<Self>, frame: Frame) {
        self.read(&frame, None);
    }

    pub(super) fn receive_in_reply(
        self: &Arc<Self>,
        frame: Frame,
        id: u64,
        heard: Heard,
    ) -> Result<Option<Answer>, Fault> {
        let mut awaited = Awaited {
            id,
            heard,
            outcome: None,
        };
        self.read(&frame, Some(&mut awaited));
        awaited.outcome.transpose()
    }

    fn read(self: &Arc<Self>, frame: &Frame, mut awaited: Option<&mut Awaited>) {
        match parse(frame) {
            Ok(batch) if batch.items().any(|item| item.has("jsonrpc")) => {
                batch
                    .items()
                    .for_each(|message| self.route(&message, awaited.as_deref_mut()));
            }
            Ok(message) => self.route(&message, awaited),
            // The key is the server's own text, which an error must not carry past the filters.
            Err(JsonError::DuplicateKey(_)) => {
                self.refuse(frame, "a key appears twice in one object", awaited)
            }
            Err(error) => self.refuse(frame, &error.to_string(), awaited),
        }
    }

    fn route(self: &Arc<Self>, message: &Json, awaited: Option<&mut Awaited>) {
        let owner = awaited.as_deref().and_then(Awaited::owner);
        match Message::read(message) {
            Ok(Message::Response { id, answer }) => {
                let id = if id.is_null() {
                    owner.or_else(|| self.calls.lock().only())
                } else {
                    call_id(&id)
                };
                self.settle(id, Ok(answer), awaited);
            }
            Ok(Message::Notification { method, params }) => self.notice(method, params, owner),
            Ok(Message::Request { id, method, .. }) if method == "ping" => {
                self.respond(id, Ok(Json::default()))
            }
            Ok(Message::Request { id, method, params }) => {
                if let Err(why) = self.ask(
                    Question {
                        id: id.clone(),
                        method,
                        params,
                    },
                    owner,
                ) {
                    self.turn_down(id, why);
                }
            }
            Err(_) => self.refuse(&Ok(message.to_bytes()), "it is not valid JSON-RPC", awaited),
        }
    }

    /// Fails the call that an unreadable message was meant for, and that call alone.
    fn refuse(self: &Arc<Self>, frame: &Frame, why: &str, awaited: Option<&mut Awaited>) {
        let outline = outline_of(frame).unwrap_or_default();
        let is_protocol = outline.has("jsonrpc") || outline.has("result");
        let id = outline.get("id").filter(|_| is_protocol);
        let owner = awaited.as_deref().and_then(Awaited::owner);
        let failed = if outline.has("method") {
            None
        } else {
            owner.or_else(|| call_id(id.as_ref()?))
        };
        match (frame, id) {
            (_, Some(id)) if outline.has("method") => {
                self.respond(id, Err(RpcError::new(INVALID_REQUEST, why)))
            }
            _ if failed.is_some() => {
                self.settle(failed, Err(Fault::Malformed(why.into())), awaited)
            }
            (Ok(noise), _) if !is_protocol && noise.len() <= LONGEST_NOISE => {
                self.note(&format!(
                    "skipped output that is not MCP: {}",
                    String::from_utf8_lossy(noise)
                ));
            }
            _ => self.note(&format!("skipped a message: {why}")),
        }
    }

    fn settle(
        &self,
        id: Option<u64>,
        outcome: Result<Answer, Fault>,
        awaited: Option<&mut Awaited>,
    ) {
        match (id, awaited) {
            (Some(id), Some(awaited)) if id == awaited.id => awaited.outcome = Some(outcome),
            // One request's reply never answers another.
            (_, Some(awaited)) if awaited.owner().is_some() => {
                awaited.outcome = Some(Err(Fault::Malformed("it has another request's id".into())));
            }
            (Some(id), _) => self.calls.lock().settle(id, outcome),
            (None, _) => {}
        }
    }

    /// Answers a question that goes no further.
    pub fn turn_down(self: &Arc<Self>, id: Json, why: &str) {
        self.respond(
            id,
            Err(RpcError::new(
                METHOD_NOT_FOUND,
                format!("byleave cannot pass this on: {why}"),
            )),
        );
    }

    fn ask(&self, mut question: Question, owner: Option<u64>) -> Result<(), &'static str> {
        if self.is_stateless() {
            return Err("the session is not open to requests");
        }
        let capability = capability_for(&question.method).ok_or("the method is unknown")?;
        if !self.surroundings.capabilities.has(capability) {
            return Err("the map does not list it in this server's `may_request`");
        }
        let mut calls = self.calls.lock();
        let task = question
            .params
            .get(META)
            .and_then(|meta| meta.get(META_RELATED_TASK)?.get("taskId"));
        let id = match task {
            Some(task) => calls.by_task(&task).ok_or("no call is waiting")?,
            None => owner.map_or_else(|| calls.taker_of_questions(), Ok)?,
        };
        let slot = calls.slot(id).filter(|slot| slot.audience.answers);
        let slot = slot.ok_or("this kind of request has no way to ask")?;
        question.params = without_meta(&question.params, META_RELATED_TASK);
        slot.ask(question)
    }

    fn notice(&self, method: String, params: Json, owner: Option<u64>) {
        match method.strip_prefix("notifications/").unwrap_or_default() {
            "progress" => self.report_progress(&method, &params, owner),
            "message" => self.log(&method, params, owner),
            "cancelled" if self.is_stateless() => self.end_listen(&params),
            "tools/list_changed" | "prompts/list_changed" | "resources/list_changed" => {
                self.doubt_lists();
                self.announce(method, params, owner);
            }
            "resources/updated" => self.announce(method, params, owner),
            "subscriptions/acknowledged" | "tasks" if self.is_stateless() => {
                self.announce(method, params, owner)
            }
            _ => {}
        }
    }

    fn report_progress(&self, method: &str, params: &Json, owner: Option<u64>) {
        let token = params
            .get("progressToken")
            .and_then(|token| call_id(&token));
        let audience = token.and_then(|token| self.calls.lock().by_progress_token(token).cloned());
        if let Some(Audience {
            events: Some(events),
            progress_token: Some(own),
            caller,
            ..
        }) = audience
            && (owner.is_none() || self.audience(owner).caller == caller)
        {
            events(
                method,
                without_meta(&params.with("progressToken", &own), META_RELATED_TASK),
            );
        }
    }

    fn log(&self, method: &str, params: Json, owner: Option<u64>) {
        let taker = owner.or_else(|| self.calls.lock().taker_of_logs());
        if let Audience {
            events: Some(events),
            least_severity: Some(least),
            ..
        } = self.audience(taker)
            && params
                .get_str("level")
                .and_then(|level| severity(&level))
                .is_some_and(|level| level >= least)
        {
            events(method, params);
        }
    }

    fn announce(&self, method: String, params: Json, owner: Option<u64>) {
        if !self.is_stateless() {
            // It fails only when nobody listens.
            let _ = self.changes.send((method, params));
            return;
        }
        let listen = owner.or_else(|| call_id(&params.get(META)?.get(META_SUBSCRIPTION_ID)?));
        if let Audience {
            events: Some(events),
            listens: true,
            ..
        } = self.audience(listen)
        {
            events(&method, without_meta(&params, META_SUBSCRIPTION_ID));
        }
    }

    fn end_listen(&self, cancellation: &Json) {
        let id = cancellation.get("requestId").and_then(|id| call_id(&id));
        if self.audience(id).listens {
            self.settle(id, Ok(Ok(Json::default())), None);
        }
    }

    /// A copy, so that no lock is held while its callback runs.
    fn audience(&self, call: Option<u64>) -> Audience {
        call.and_then(|id| Some(self.calls.lock().slot(id)?.audience.clone()))
            .unwrap_or_default()
    }
}

/// Some servers hand a number back as a string.
fn call_id(id: &Json) -> Option<u64> {
    id.text().trim_matches('"').parse().ok()
}

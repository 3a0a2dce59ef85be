//! The JSON-RPC conversation with one process or one HTTP session.

mod call;
mod calls;
mod outbox;
mod process;
mod receive;
mod remote;
mod stdin;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use byleave_wire::mcp::META;
use byleave_wire::rpc::Answer;
use byleave_wire::{Json, Message};
use parking_lot::Mutex;
use tokio::sync::{SetOnce, broadcast};
use tokio_util::task::TaskTracker;

pub use call::{Call, Step};
use calls::Calls;
pub use calls::{Audience, Caller, Question, Task};
use outbox::Outbox;

use crate::Diagnostics;
use crate::error::Fault;
use crate::http::Conversation;
use crate::permission::Origin;

/// How many changes a listener may fall behind before it misses the oldest.
const CHANGES_KEPT: usize = 256;
const POST_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this, a server that asks without listening gets no more answers.
const MOST_UNSENT_MESSAGES: usize = 4096;

/// What every peer of one server has in common.
#[derive(Clone)]
pub struct Surroundings {
    /// The client capabilities that the server may rely on.
    pub capabilities: Json,
    pub diagnostics: Diagnostics,
    /// Empty once the last peer has wound down.
    pub tasks: TaskTracker,
}

pub struct Peer {
    pub surroundings: Surroundings,
    link: Link,
    calls: Mutex<Calls>,
    is_stateless: AtomicBool,
    /// An older server's notifications of change, as method and params.
    changes: broadcast::Sender<(String, Json)>,
    /// Advances whenever the server's lists may have changed.
    generation: AtomicU64,
    /// Why the peer takes no more calls.
    ended: SetOnce<String>,
}

enum Link {
    Pipe(Outbox),
    Http(Conversation),
}

impl Peer {
    fn new(link: Link, surroundings: &Surroundings) -> Arc<Self> {
        Arc::new(Self {
            surroundings: surroundings.clone(),
            link,
            calls: Mutex::default(),
            is_stateless: AtomicBool::new(true),
            changes: broadcast::Sender::new(CHANGES_KEPT),
            generation: AtomicU64::new(0),
            ended: SetOnce::new(),
        })
    }

    pub fn is_stateless(&self) -> bool {
        self.is_stateless.load(Ordering::Relaxed)
    }

    pub fn set_stateless(&self, is_stateless: bool) {
        self.is_stateless.store(is_stateless, Ordering::Relaxed);
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        match &self.link {
            Link::Http(conversation) => Some(conversation),
            Link::Pipe(_) => None,
        }
    }

    pub fn changes(&self) -> broadcast::Receiver<(String, Json)> {
        self.changes.subscribe()
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    pub fn doubt_lists(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    pub fn note(&self, line: &str) {
        (self.surroundings.diagnostics)(line);
    }

    pub fn is_open(&self) -> bool {
        self.ended.get().is_none()
    }

    /// Waits until the peer takes no more calls, and says why.
    pub async fn ended(&self) -> &str {
        self.ended.wait().await
    }

    /// Fails every call, and winds down the process or the session.
    pub fn end(&self, why: &str) {
        self.retire(why);
        let mut calls = self.calls.lock();
        if let Link::Pipe(outbox) = &self.link {
            outbox
                .close()
                .into_iter()
                .for_each(|id| calls.settle(id, Err(Fault::Expired(why.into()))));
        }
        calls.fail_all(&Fault::Lost(why.into()));
    }

    /// Takes no more calls. Those that have a stream of their own may still finish.
    pub fn retire(&self, why: &str) {
        // The first reason stands.
        let _ = self.ended.set(why.into());
    }

    /// Sends a notification or a response. What is sent afterwards arrives afterwards.
    pub async fn tell(&self, message: &Message, origin: Origin) -> Result<(), Fault> {
        let message = message.to_json();
        match &self.link {
            Link::Http(conversation) => conversation.tell(&message, origin).await,
            Link::Pipe(outbox) => outbox.send_message(&message, origin).await,
        }
    }

    /// Sends a request whose answer nobody waits for.
    pub fn post_request(self: &Arc<Self>, method: &str, params: Json) {
        let id = Json::of(&self.calls.lock().next_id());
        self.post(Message::Request {
            id,
            method: method.into(),
            params,
        });
    }

    fn respond(self: &Arc<Self>, id: Json, answer: Answer) {
        self.post(Message::Response { id, answer });
    }

    /// Sends a message in the background. Nobody learns whether it arrived.
    fn post(self: &Arc<Self>, message: Message) {
        let tasks = &self.surroundings.tasks;
        if let Link::Pipe(outbox) = &self.link {
            outbox.push_message(&message.to_json());
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && tasks.len() < MOST_UNSENT_MESSAGES
        {
            let peer = Arc::clone(self);
            tasks.spawn_on(
                async move {
                    tokio::time::timeout(POST_TIMEOUT, peer.tell(&message, Origin::Own)).await
                },
                &runtime,
            );
        }
    }
}

/// `object` without one key of its `_meta`, and without `_meta` if that was all.
pub fn without_meta(object: &Json, key: &str) -> Json {
    let Some(meta) = object.get(META).filter(|meta| meta.has(key)) else {
        return object.clone();
    };
    object.with(
        META,
        &Some(meta.without(&[key])).filter(|rest| rest.members().next().is_some()),
    )
}

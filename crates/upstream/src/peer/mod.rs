//! JSON-RPC with one process or one HTTP session: sending messages, and matching answers to calls.

mod call;
mod call_table;
mod notifications;
mod outbox;
mod process;
mod questions;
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
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

pub use call::{CallEvent, RpcCall};
use call_table::CallTable;
pub use call_table::{AwaitedTask, CallerId, Recipient};
use outbox::Outbox;
pub use questions::{Question, QuestionRefusal};

use crate::Diagnostics;
use crate::error::Fault;
use crate::http::HttpChannel;
use crate::permission::Origin;

/// Why a peer has ended, when byleave itself ended it.
pub const STOPPED: &str = "the server was stopped";
/// How many changes a subscription may fall behind before it misses the oldest.
const MAX_UNREAD_CHANGES: usize = 256;
const BACKGROUND_SEND_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this, a server that keeps asking and never reads gets no more responses.
const MAX_UNSENT_MESSAGES: usize = 4096;

/// What all the peers of one server have in common.
#[derive(Clone)]
pub struct PeerContext {
    /// The client capabilities that the server may rely on.
    pub capabilities: Json,
    pub diagnostics: Diagnostics,
    /// The peers' background tasks. Waiting for them waits until the last peer has wound down.
    pub tasks: TaskTracker,
}

/// The other end of one process's pipes, or of one HTTP session.
pub struct Peer {
    pub context: PeerContext,
    channel: Channel,
    calls: Mutex<CallTable>,
    is_stateless: AtomicBool,
    /// An older server's notifications of change, as method and params.
    changes: broadcast::Sender<(String, Json)>,
    /// Advances whenever the server's lists may have changed.
    list_generation: AtomicU64,
    /// Why the peer takes no more calls.
    ended: SetOnce<String>,
}

/// How messages get to the server.
enum Channel {
    Pipe(Outbox),
    Http(HttpChannel),
}

impl PeerContext {
    /// The context of a server that has no peer yet.
    pub fn new(capabilities: Json, diagnostics: Diagnostics) -> Self {
        // A closed tracker still takes tasks, and its `wait` returns whenever there are none.
        let tasks = TaskTracker::new();
        tasks.close();

        Self {
            capabilities,
            diagnostics,
            tasks,
        }
    }
}

impl Peer {
    fn new(channel: Channel, context: &PeerContext) -> Arc<Self> {
        Arc::new(Self {
            context: context.clone(),
            channel,
            calls: Mutex::default(),
            is_stateless: AtomicBool::new(true),
            changes: broadcast::Sender::new(MAX_UNREAD_CHANGES),
            list_generation: AtomicU64::new(0),
            ended: SetOnce::new(),
        })
    }

    /// Whether the server is spoken to in the stateless revision, as it is until a handshake.
    pub fn is_stateless(&self) -> bool {
        self.is_stateless.load(Ordering::Relaxed)
    }

    /// Speaks a revision that has a handshake from now on.
    pub fn switch_to_handshake(&self) {
        self.is_stateless.store(false, Ordering::Relaxed);
    }

    /// Speaks the stateless revision again, after a handshake that was not needed.
    pub fn switch_to_stateless(&self) {
        self.is_stateless.store(true, Ordering::Relaxed);
    }

    /// `None` for a process.
    pub fn http(&self) -> Option<&HttpChannel> {
        match &self.channel {
            Channel::Http(http) => Some(http),
            Channel::Pipe(_) => None,
        }
    }

    /// Whether each request stands alone, with neither a process nor a session behind it.
    pub fn is_stateless_http(&self) -> bool {
        self.is_stateless() && self.http().is_some()
    }

    /// An older server's notifications of change from now on, as method and params.
    pub fn subscribe_to_changes(&self) -> broadcast::Receiver<(String, Json)> {
        self.changes.subscribe()
    }

    /// A number that differs from an earlier one if the server's lists may have changed since.
    pub fn list_generation(&self) -> u64 {
        self.list_generation.load(Ordering::Relaxed)
    }

    /// Notes that the server's lists may have changed.
    pub fn invalidate_lists(&self) {
        self.list_generation.fetch_add(1, Ordering::Relaxed);
    }

    /// Writes a line to the server's diagnostics.
    pub fn report(&self, line: &str) {
        (self.context.diagnostics)(line);
    }

    /// Whether the peer still takes calls.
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
        if let Channel::Pipe(outbox) = &self.channel {
            for unsent in outbox.close() {
                calls.settle(unsent, Err(Fault::Expired(why.into())));
            }
        }
        calls.fail_all(&Fault::Lost(why.into()));
    }

    /// Takes no more calls. Those that have a stream of their own may still finish.
    pub fn retire(&self, why: &str) {
        // If the peer has ended already, the first reason stands.
        let _ = self.ended.set(why.into());
    }

    /// Sends a notification or a response. What is sent after this returns arrives after it.
    pub async fn send_message(&self, message: &Message, origin: Origin) -> Result<(), Fault> {
        let message = message.to_json();

        match &self.channel {
            Channel::Http(http) => http.send_message(&message, origin).await,
            Channel::Pipe(outbox) => outbox.send_message(&message, origin).await,
        }
    }

    /// Sends a request of byleave's own, whose answer nobody waits for.
    pub fn request_in_background(self: &Arc<Self>, method: &str, params: Json) {
        let id = Json::of(&self.calls.lock().next_id());
        self.send_in_background(Message::Request {
            id,
            method: method.into(),
            params,
        });
    }

    fn respond(self: &Arc<Self>, id: Json, answer: Answer) {
        self.send_in_background(Message::Response { id, answer });
    }

    /// Sends a message of byleave's own. Nobody learns whether it arrived.
    fn send_in_background(self: &Arc<Self>, message: Message) {
        if let Channel::Pipe(outbox) = &self.channel {
            outbox.push_message(&message.to_json());
            return;
        }

        // This is also called from destructors, which may run after the runtime has gone.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        if self.context.tasks.len() >= MAX_UNSENT_MESSAGES {
            return;
        }

        let peer = Arc::clone(self);
        let sending = async move {
            timeout(
                BACKGROUND_SEND_TIMEOUT,
                peer.send_message(&message, Origin::Own),
            )
            .await
        };
        self.context.tasks.spawn_on(sending, &runtime);
    }
}

/// `object` without one key of its `_meta`, and without `_meta` if that was its only key.
pub fn without_meta(object: &Json, key: &str) -> Json {
    let Some(meta) = object.get(META).filter(|meta| meta.has(key)) else {
        return object.clone();
    };

    let rest = meta.without(&[key]);
    if rest.members().next().is_none() {
        return object.without(&[META]);
    }
    object.with(META, &rest)
}

/// The number in an id or a progress token. Some servers hand a number back as a string.
fn read_call_id(id: &Json) -> Option<u64> {
    id.text().trim_matches('"').parse().ok()
}

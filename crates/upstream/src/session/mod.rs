//! One run of a server, which callers see as the stateless revision whatever it speaks.
//!
//! A server whose revision begins with a handshake is called an older server here.

mod catalog;
mod handshake;
mod log_level;
mod older;
mod parked;
mod stateless;
mod subscriptions;

use std::sync::{Arc, LazyLock};

use byleave_wire::mcp::{
    META, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_PROTOCOL_VERSION,
    severity,
};
use byleave_wire::rpc::{Answer, UNSUPPORTED_VERSION};
use byleave_wire::{Json, Kind, Method, ObjectWriter, RpcError, object};
use parking_lot::Mutex;

pub use handshake::Connector;
use handshake::ServerDescription;
pub use subscriptions::Subscription;

use crate::Outgoing;
use crate::error::Fault;
use crate::http::{Resend, SendOptions};
use crate::peer::{CallerId, Peer, Recipient, RpcCall, STOPPED};
use crate::permission::Origin;

const PROGRESS_TOKEN: &str = "progressToken";
/// The `_meta` keys that byleave writes itself, and so never copies from a caller's request.
const OWN_META_KEYS: [&str; 5] = [
    PROGRESS_TOKEN,
    META_PROTOCOL_VERSION,
    META_CLIENT_INFO,
    META_CLIENT_CAPABILITIES,
    META_LOG_LEVEL,
];

static CLIENT_INFO: LazyLock<Json> =
    LazyLock::new(|| object! { "name" => "byleave", "version" => env!("CARGO_PKG_VERSION") });

/// A server from its handshake until it exits or forgets the session. Dropping it ends it.
pub struct ServerSession {
    pub peer: Arc<Peer>,
    pub parked: parked::ParkedCalls,
    description: ServerDescription,
    catalog: catalog::CatalogCache,
    subscribed_resources: subscriptions::SubscribedResources,
    /// The least severity that an older server has been asked to log.
    least_severity: Mutex<Option<usize>>,
}

impl ServerSession {
    fn new(peer: Arc<Peer>) -> Self {
        Self {
            peer,
            parked: Default::default(),
            description: Default::default(),
            catalog: Default::default(),
            subscribed_resources: Default::default(),
            least_severity: Default::default(),
        }
    }

    /// Sends one round of a request, and waits for its answer.
    pub async fn request(&self, request: &Outgoing<'_>, resend: Resend) -> Result<Answer, Fault> {
        let answer = if self.peer.is_stateless() {
            self.request_stateless(request, resend).await?
        } else {
            self.request_older(request, resend).await?
        };

        match &answer {
            Ok(result) => check_shape(result)?,
            Err(error) if error.code == UNSUPPORTED_VERSION => {
                self.peer
                    .retire("the server no longer speaks the revision that it did");
            }
            Err(_) => {}
        }
        Ok(answer)
    }

    /// Sends a request of byleave's own, in whichever revision the server speaks.
    fn send_own(&self, method: Method, params: &Json) -> Result<RpcCall, Fault> {
        let recipient = Recipient {
            is_subscription: method == Method::Listen,
            ..Recipient::default()
        };

        if self.peer.is_stateless() {
            self.send_own_stateless(method, params, recipient)
        } else {
            self.send_unchanged(method.as_str(), params, recipient, Origin::Own)
        }
    }

    /// Sends an older server a request with exactly these params.
    fn send_unchanged(
        &self,
        method: &str,
        params: &Json,
        recipient: Recipient,
        origin: Origin,
    ) -> Result<RpcCall, Fault> {
        let options = SendOptions {
            opens_session: method == "initialize",
            ..SendOptions::new(origin)
        };

        let mut call = self.peer.open_call(recipient)?;
        call.send(method, params, options)?;
        Ok(call)
    }

    /// The fault for one of byleave's own requests that the server has answered with an error.
    ///
    /// The server's own words go only to the diagnostics, where secrets are masked.
    fn report_refusal(&self, method: &str, error: &RpcError) -> Fault {
        self.peer.report(&format!("{method} failed: {error}"));
        Fault::Refused(format!(
            "the server answered {method} with error {}",
            error.code
        ))
    }
}

impl Drop for ServerSession {
    fn drop(&mut self) {
        self.peer.end(STOPPED);
    }
}

fn check_shape(result: &Json) -> Result<(), Fault> {
    if !result.is_object() {
        return Err(Fault::Malformed("its result is not an object".into()));
    }

    if let Some(content) = result.get("content")
        && content.kind() != Kind::Array
    {
        return Err(Fault::Malformed("its content is not a list".into()));
    }
    Ok(())
}

/// Whether a request may be answered with `input_required`.
fn has_rounds(method: Method) -> bool {
    matches!(
        method,
        Method::CallTool | Method::GetPrompt | Method::ReadResource
    )
}

fn recipient_of(request: &Outgoing) -> Recipient {
    let meta = request.params.get(META);

    Recipient {
        caller: Some(CallerId::of(request.caller)),
        events: request.exchange.events.clone(),
        progress_token: meta.and_then(|meta| meta.get(PROGRESS_TOKEN)),
        least_severity: request.exchange.log_level.as_deref().and_then(severity),
        takes_questions: has_rounds(request.method),
        is_subscription: request.method == Method::Listen,
    }
}

/// Writes the members of the caller's `_meta` that go on to the server.
///
/// The call's id takes the place of a progress token, since two callers may choose the same one.
fn write_callers_meta(writer: ObjectWriter, call_id: u64, params: &Json) -> ObjectWriter {
    let Some(meta) = params.get(META) else {
        return writer;
    };

    let writer = writer.members_of(&meta, &OWN_META_KEYS);
    if meta.has(PROGRESS_TOKEN) {
        return writer.member(PROGRESS_TOKEN, &call_id);
    }
    writer
}

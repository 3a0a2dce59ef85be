//! One life of a server, seen as the stateless revision whatever it speaks.

mod catalog;
mod handshake;
mod listen;
mod older;
mod parked;

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use byleave_wire::mcp::{
    META, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_PROTOCOL_VERSION,
    severity,
};
use byleave_wire::rpc::{Answer, UNSUPPORTED_VERSION};
use byleave_wire::{Exchange, Json, Kind, Method, ObjectWriter, Revision, RpcError, object};
use http::HeaderValue;
use parking_lot::Mutex;

pub use handshake::Connector;
use handshake::Greeting;
pub use listen::Listener;

use crate::Outgoing;
use crate::error::Fault;
use crate::http::{Post, Resend};
use crate::peer::{Audience, Call, Caller, Peer};
use crate::permission::Origin;
use byleave_wire::mirrored::request_headers;

/// The capabilities that the map grants one by one.
const QUESTION_CAPABILITIES: [&str; 3] = ["elicitation", "roots", "sampling"];
const PROGRESS_TOKEN: &str = "progressToken";

static CLIENT_INFO: LazyLock<Json> =
    LazyLock::new(|| object! { "name" => "byleave", "version" => env!("CARGO_PKG_VERSION") });

pub struct Session {
    pub peer: Arc<Peer>,
    greeting: Greeting,
    catalog: catalog::Cache,
    parked: parked::Lot,
    subscriptions: listen::Subscriptions,
    /// The least severity that an older server has been asked to log.
    least_severity: Mutex<Option<usize>>,
}

/// What goes into a request of the stateless revision, whether a caller's or byleave's own.
struct StatelessRequest<'a> {
    method: Method,
    params: &'a Json,
    exchange: &'a Exchange,
    definition: Option<&'a Json>,
    origin: Origin,
}

impl<'a> From<&'a Outgoing<'a>> for StatelessRequest<'a> {
    fn from(request: &'a Outgoing<'a>) -> Self {
        Self {
            method: request.method,
            params: &request.params,
            exchange: request.exchange,
            definition: request.definition,
            origin: request.origin(),
        }
    }
}

impl Session {
    fn new(peer: Arc<Peer>) -> Self {
        let (greeting, catalog, parked, subscriptions, least_severity) = Default::default();
        Self {
            peer,
            greeting,
            catalog,
            parked,
            subscriptions,
            least_severity,
        }
    }

    /// Sends one round of a request, and waits for its answer.
    pub async fn request(&self, request: &Outgoing<'_>, resend: Resend) -> Result<Answer, Fault> {
        let answer = if !self.peer.is_stateless() {
            self.request_older(request, resend).await?
        } else if let Some(error) = refusal_in(&request.params) {
            // The server holds nothing open, and has no way to hear an error.
            return Ok(Err(error));
        } else {
            self.send_stateless(&request.into(), audience_of(request), resend)?
                .answer()
                .await?
        };
        match &answer {
            Ok(result) if !result.is_object() => {
                Err(Fault::Malformed("its result is not an object".into()))
            }
            Ok(result)
                if result
                    .get("content")
                    .is_some_and(|content| content.kind() != Kind::Array) =>
            {
                Err(Fault::Malformed("its content is not a list".into()))
            }
            Err(error) if error.code == UNSUPPORTED_VERSION => {
                self.peer
                    .retire("the server no longer speaks the revision that it did");
                Ok(answer)
            }
            _ => Ok(answer),
        }
    }

    fn send_stateless(
        &self,
        request: &StatelessRequest,
        audience: Audience,
        resend: Resend,
    ) -> Result<Call, Fault> {
        let mut call = self.peer.call(audience)?;
        let (version, method) = (Revision::STATELESS.as_str(), request.method.as_str());
        let granted = &self.peer.surroundings.capabilities;
        let is_withheld = |name: &str| QUESTION_CAPABILITIES.contains(&name) && !granted.has(name);
        let declared = request
            .exchange
            .capabilities
            .members()
            .filter(|(name, _)| !is_withheld(name));
        let (id, write) = (
            call.id(),
            |kept: ObjectWriter, (name, value): (Cow<str>, Json)| kept.member(&name, &value),
        );
        let meta = |meta| {
            callers_meta(meta, id, request.params)
                .member(META_PROTOCOL_VERSION, version)
                .member(META_CLIENT_INFO, &*CLIENT_INFO)
                .object(META_CLIENT_CAPABILITIES, |kept| declared.fold(kept, write))
                .member(META_LOG_LEVEL, &request.exchange.log_level)
        };
        let params = |params: ObjectWriter| {
            params
                .members_of(request.params, &[META])
                .object(META, meta)
        };
        let headers = match self.peer.conversation() {
            Some(_) => request_headers(
                HeaderValue::from_static(version),
                method,
                request.params,
                request.definition,
            ),
            None => Vec::new(),
        };
        call.send_written(
            method,
            params,
            Post {
                headers,
                resend,
                ..Post::new(request.origin.clone())
            },
        )?;
        Ok(call)
    }

    /// Sends an older server a request as it is.
    fn send_plain(
        &self,
        method: &str,
        params: &Json,
        audience: Audience,
        origin: Origin,
    ) -> Result<Call, Fault> {
        let mut call = self.peer.call(audience)?;
        call.send(
            method,
            params,
            Post {
                opens: method == "initialize",
                ..Post::new(origin)
            },
        )?;
        Ok(call)
    }

    /// Sends a request that is the gateway's own, and no caller's.
    fn send_own(&self, method: Method, params: Json) -> Result<Call, Fault> {
        let audience = Audience {
            listens: method == Method::Listen,
            ..Audience::default()
        };
        if !self.peer.is_stateless() {
            return self.send_plain(method.as_str(), &params, audience, Origin::Own);
        }
        let exchange = &Exchange {
            capabilities: self.peer.surroundings.capabilities.clone(),
            ..Exchange::default()
        };
        let request = StatelessRequest {
            method,
            params: &params,
            exchange,
            definition: None,
            origin: Origin::Own,
        };
        self.send_stateless(&request, audience, Resend::Never)
    }

    /// The server's own words go to the diagnostics, where secrets are masked.
    fn refused(&self, method: &str, error: &RpcError) -> Fault {
        self.peer.note(&format!("{method} failed: {error}"));
        Fault::Refused(format!(
            "the server answered {method} with error {}",
            error.code
        ))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.peer.end("the server was stopped");
    }
}

fn refusal_in(params: &Json) -> Option<RpcError> {
    params
        .get(parked::INPUT_RESPONSES)?
        .members()
        .find_map(|(_, response)| parked::answer_in(response).err())
}

/// Whether a request may be answered with `input_required`.
fn has_rounds(method: Method) -> bool {
    matches!(
        method,
        Method::CallTool | Method::GetPrompt | Method::ReadResource
    )
}

fn audience_of(request: &Outgoing) -> Audience {
    let Exchange {
        log_level, events, ..
    } = request.exchange;
    Audience {
        caller: Some(Caller::named(request.caller)),
        events: events.clone(),
        progress_token: request
            .params
            .get(META)
            .and_then(|meta| meta.get(PROGRESS_TOKEN)),
        least_severity: log_level.as_deref().and_then(severity),
        answers: has_rounds(request.method),
        listens: request.method == Method::Listen,
    }
}

/// The request's `_meta`, with the call's id for a progress token: two callers may have chosen the same one.
fn callers_meta(writer: ObjectWriter, call: u64, params: &Json) -> ObjectWriter {
    let Some(meta) = params.get(META) else {
        return writer;
    };
    let token = meta.has(PROGRESS_TOKEN).then_some(call);
    let ours = [
        PROGRESS_TOKEN,
        META_PROTOCOL_VERSION,
        META_CLIENT_INFO,
        META_CLIENT_CAPABILITIES,
        META_LOG_LEVEL,
    ];
    writer
        .members_of(&meta, &ours)
        .member(PROGRESS_TOKEN, &token)
}

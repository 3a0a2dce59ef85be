//! Posts the client's messages, and opens its session again when the gateway has forgotten it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::frames::{Frame, parse};
use byleave_wire::mcp::{META, META_PROTOCOL_VERSION};
use byleave_wire::mirrored::request_headers;
use byleave_wire::rpc::{Answer, HEADER_MISMATCH, INTERNAL_ERROR};
use byleave_wire::{Json, Kind, Message, Method, RpcError, object};
use futures_util::future::join_all;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use crate::error::Fault;
use crate::http::{Endpoint, HttpChannel, SendOptions, StreamItem};
use crate::permission::Origin;

const RENEWAL_RETRY_DELAY: Duration = Duration::from_secs(1);

/// One client's side of the conversation with the gateway.
pub struct Relay {
    pub endpoint: Arc<Endpoint>,
    to_client: mpsc::UnboundedSender<Json>,
    /// `None` until the client has sent `initialize`.
    session: watch::Sender<Option<Arc<HttpChannel>>>,
    /// The messages that brought the session to its present state.
    setup: Mutex<BTreeMap<SetupMessage, Json>>,
    /// Held while renewing, so that many requests cause one renewal.
    renewing: tokio::sync::Mutex<()>,
    /// The listed tools by name, which say what arguments the headers must repeat.
    tools: Mutex<HashMap<String, Json>>,
}

/// The kinds of message that are sent again in a new session, in the order in which they are sent.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SetupMessage {
    Initialize,
    Initialized,
    LogLevel,
    /// The subscription to this URI.
    Subscription(String),
}

impl Relay {
    /// Everything for the client is put in `to_client`.
    pub fn new(endpoint: Endpoint, to_client: mpsc::UnboundedSender<Json>) -> Self {
        Self {
            endpoint: Arc::new(endpoint),
            to_client,
            session: Default::default(),
            setup: Default::default(),
            renewing: Default::default(),
            tools: Default::default(),
        }
    }

    /// Queues a line for the client.
    pub fn send_to_client(&self, message: Json) {
        // This fails only if the receiver is gone, and that outlives the relay's work.
        let _ = self.to_client.send(message);
    }

    /// Passes on one message or batch of the client's, and sends the client what answers it.
    pub async fn relay_line(&self, line: &Json) {
        if line.kind() != Kind::Array {
            if let Some(response) = self.relay_message(line.clone()).await {
                self.send_to_client(response);
            }
            return;
        }

        let responses = join_all(line.items().map(|message| self.relay_message(message))).await;
        let responses: Vec<_> = responses.into_iter().flatten().collect();
        if !responses.is_empty() {
            self.send_to_client(Json::of(&responses));
        }
    }

    /// Relays the GET stream of each session in turn. It never returns.
    pub async fn follow_get_stream(&self) {
        let mut sessions = self.session.subscribe();

        loop {
            let session = sessions.borrow_and_update().clone();
            let following = async {
                if let Some(session) = &session {
                    self.follow_until_renewed(session).await;
                }
                std::future::pending().await
            };

            tokio::select! {
                () = following => {}
                _ = sessions.changed() => {}
            }
        }
    }

    /// Tells the gateway that the client has left.
    pub async fn end_session(&self) {
        if let Some(session) = self.session.send_replace(None) {
            session.end_session().await;
        }
    }

    async fn follow_until_renewed(&self, session: &Arc<HttpChannel>) {
        let receive = |item| {
            if let StreamItem::Message(frame) = item
                && let Ok(message) = parse(&frame)
            {
                self.send_to_client(message);
            }
        };

        while let Err(Fault::Expired(_)) = session.follow_get_stream(receive).await {
            if self.renew(session).await.is_ok() {
                return;
            }
            sleep(RENEWAL_RETRY_DELAY).await;
        }
    }

    /// Passes on one message. A request always gets a response, even if the gateway gives none.
    async fn relay_message(&self, message: Json) -> Option<Json> {
        let outcome = self.send(&message).await;
        let id = request_id(&message)?;

        let answer = match outcome {
            Ok(Some(answer)) => answer,
            Ok(None) => Err(error_for_client(&Fault::Malformed("it is missing".into()))),
            Err(fault) => Err(error_for_client(&fault)),
        };
        Some(Message::Response { id, answer }.to_json())
    }

    async fn send(&self, message: &Json) -> Result<Option<Answer>, Fault> {
        let method = message.get_str("method").unwrap_or_default();
        let params = message.get("params").unwrap_or_default();
        let session = self.session.borrow().clone();

        let answer = if method == "initialize" {
            let (session, answer) = self.open_session(message).await?;
            if let Some(Ok(_)) = answer {
                self.session.send_replace(Some(session));
            }
            answer
        } else if let Some(session) = session
            && stateless_version(&params).is_none()
        {
            self.send_in_session(&session, message).await?
        } else if method == "notifications/cancelled" {
            // Without a session, closing the request's connection has cancelled it already.
            return Ok(None);
        } else {
            return self.send_stateless(message, &params).await;
        };

        if !matches!(answer, Some(Err(_))) {
            self.remember_setup(&method, &params, message);
        }
        Ok(answer)
    }

    /// A message that meets an expired session never started, so it is sent again in a new one.
    async fn send_in_session(
        &self,
        session: &Arc<HttpChannel>,
        message: &Json,
    ) -> Result<Option<Answer>, Fault> {
        match self.post(session, message).await {
            Err(Fault::Expired(_)) => {
                let renewed = self.renew(session).await?;
                self.post(&renewed, message).await
            }
            outcome => outcome,
        }
    }

    async fn send_stateless(&self, message: &Json, params: &Json) -> Result<Option<Answer>, Fault> {
        let channel = HttpChannel::new(Arc::clone(&self.endpoint));
        let answer = self.post(&channel, message).await?;

        let is_header_mismatch =
            matches!(&answer, Some(Err(error)) if error.code == HEADER_MISMATCH);
        if !is_header_mismatch || !params.has("arguments") {
            return Ok(answer);
        }

        // The client has called a tool without listing it here, so its headers were not known.
        let list_tools = message
            .with("method", Method::ListTools.as_str())
            .with("params", &object! { META => params.get(META) });
        self.post(&channel, &list_tools).await?;

        self.post(&channel, message).await
    }

    async fn open_session(
        &self,
        initialize: &Json,
    ) -> Result<(Arc<HttpChannel>, Option<Answer>), Fault> {
        let session = HttpChannel::new(Arc::clone(&self.endpoint));
        let answer = self.post(&session, initialize).await?;

        if let Some(Ok(result)) = &answer {
            session.set_version(&result.get_str("protocolVersion").unwrap_or_default());
        }
        Ok((Arc::new(session), answer))
    }

    /// The session that replaces `expired`. Many requests may find it expired, and one renews it.
    async fn renew(&self, expired: &Arc<HttpChannel>) -> Result<Arc<HttpChannel>, Fault> {
        let _renewing = self.renewing.lock().await;
        if let Some(current) = self.session.borrow().clone()
            && !Arc::ptr_eq(&current, expired)
        {
            return Ok(current);
        }

        // Whatever goes wrong here, the client's own request has not been sent.
        let session = self.replay_setup().await.map_err(|fault| {
            Fault::Refused(format!("the session ended and cannot be renewed: {fault}"))
        })?;

        self.session.send_replace(Some(Arc::clone(&session)));
        Ok(session)
    }

    /// Opens a session, and brings it to the state that the last one had.
    async fn replay_setup(&self) -> Result<Arc<HttpChannel>, Fault> {
        let setup: Vec<_> = self.setup.lock().values().cloned().collect();
        let Some((initialize, later_messages)) = setup.split_first() else {
            return Err(Fault::Refused("its handshake is not known".into()));
        };

        let (session, answer) = self.open_session(initialize).await?;
        if let Some(Err(error)) = answer {
            return Err(Fault::Refused(error.to_string()));
        }

        for message in later_messages {
            self.post(&session, message).await?;
        }
        Ok(session)
    }

    fn remember_setup(&self, method: &str, params: &Json, message: &Json) {
        let subscription =
            || SetupMessage::Subscription(params.get_str("uri").unwrap_or_default().into());

        let kind = match method {
            "initialize" => SetupMessage::Initialize,
            "notifications/initialized" => SetupMessage::Initialized,
            "logging/setLevel" => SetupMessage::LogLevel,
            "resources/subscribe" => subscription(),
            "resources/unsubscribe" => {
                self.setup.lock().remove(&subscription());
                return;
            }
            _ => return,
        };
        self.setup.lock().insert(kind, message.clone());
    }

    async fn post(&self, channel: &HttpChannel, message: &Json) -> Result<Option<Answer>, Fault> {
        let method = message.get_str("method").unwrap_or_default();
        let params = message.get("params").unwrap_or_default();

        // The gateway at the other end decides what may run, so no permission is checked here.
        let mut options = SendOptions::new(Origin::Own);
        options.opens_session = method == "initialize";
        if let Some(version) = stateless_version(&params) {
            let tool = self.tool_named_in(&params);
            options.headers = request_headers(version, &method, &params, tool.as_ref());
        }

        let receive = |frame, _| self.receive(&frame);
        let answer = channel.post(message.to_bytes(), options, receive).await?;

        if method == Method::ListTools.as_str()
            && let Some(Ok(result)) = &answer
        {
            self.remember_tools(result);
        }
        Ok(answer)
    }

    fn tool_named_in(&self, params: &Json) -> Option<Json> {
        let name = params.get_str("name")?;
        self.tools.lock().get(&*name).cloned()
    }

    fn remember_tools(&self, list_result: &Json) {
        let listed = list_result.get("tools").unwrap_or_default();

        let mut tools = self.tools.lock();
        for tool in listed.items() {
            if let Some(name) = tool.get_str("name") {
                tools.insert(name.into_owned(), tool.clone());
            }
        }
    }

    /// Returns the answer in a frame, or else passes the frame's message on to the client.
    fn receive(&self, frame: &Frame) -> Result<Option<Answer>, Fault> {
        let json = parse(frame).map_err(|error| Fault::Malformed(error.to_string()))?;
        let message = Message::read(&json).map_err(|error| Fault::Malformed(error.message))?;

        if let Message::Response { answer, .. } = message {
            return Ok(Some(answer));
        }
        self.send_to_client(json);
        Ok(None)
    }
}

/// The id of a message that is a request.
pub fn request_id(message: &Json) -> Option<Json> {
    if message.has("method") {
        message.get("id")
    } else {
        None
    }
}

/// The revision that a request names for itself, as only those of the stateless revision do.
fn stateless_version(params: &Json) -> Option<HeaderValue> {
    let meta = params.get(META)?;
    HeaderValue::from_str(&meta.get_str(META_PROTOCOL_VERSION)?).ok()
}

fn error_for_client(fault: &Fault) -> RpcError {
    let outcome = if fault.may_have_run() {
        "The call may or may not have run."
    } else {
        "Nothing has run."
    };
    RpcError::new(
        INTERNAL_ERROR,
        format!("byleave connect: {fault}. {outcome}"),
    )
}

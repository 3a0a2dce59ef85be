//! Posts the client's messages, and opens its session again when the gateway has forgotten it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::mcp::{META, META_PROTOCOL_VERSION};
use byleave_wire::rpc::{Answer, HEADER_MISMATCH, INTERNAL_ERROR};
use byleave_wire::{Json, Kind, Message, Method, RpcError, object};
use futures_util::future::join_all;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use super::request_id;
use crate::error::Fault;
use crate::http::{Conversation, Endpoint, Post, Resend};
use crate::permission::Origin;
use byleave_wire::frames::{Frame, parse};
use byleave_wire::mirrored::request_headers;

const RENEWAL_PAUSE: Duration = Duration::from_secs(1);

pub struct Relay {
    pub endpoint: Arc<Endpoint>,
    to_client: mpsc::UnboundedSender<Json>,
    /// `None` until the client shakes hands.
    session: watch::Sender<Option<Arc<Conversation>>>,
    /// The messages that brought the session to its present state.
    settings: Mutex<BTreeMap<Setting, Json>>,
    renewing: tokio::sync::Mutex<()>,
    /// The listed tools by name, for the arguments that headers must repeat.
    tools: Mutex<HashMap<String, Json>>,
}

/// In the order in which they are sent again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Setting {
    Initialize,
    Initialized,
    LogLevel,
    Subscription(String),
}

impl Relay {
    pub fn new(endpoint: Endpoint, to_client: mpsc::UnboundedSender<Json>) -> Self {
        let (session, settings, renewing, tools) = Default::default();
        Self {
            endpoint: endpoint.into(),
            to_client,
            session,
            settings,
            renewing,
            tools,
        }
    }

    pub fn write(&self, message: Json) {
        // The receiver outlives the relay's work.
        let _ = self.to_client.send(message);
    }

    /// Passes on one line of the client's, and writes what answers it.
    pub async fn pass(&self, line: &Json) {
        if line.kind() != Kind::Array {
            return self
                .respond_to(line.clone())
                .await
                .into_iter()
                .for_each(|response| self.write(response));
        }
        let responses = join_all(line.items().map(|message| self.respond_to(message))).await;
        let responses: Vec<_> = responses.into_iter().flatten().collect();
        if !responses.is_empty() {
            self.write(Json::of(&responses));
        }
    }

    /// Relays the general stream of each session in turn. Never returns.
    pub async fn follow(&self) {
        let mut sessions = self.session.subscribe();
        loop {
            let session = sessions.borrow_and_update().clone();
            let following = async {
                if let Some(session) = &session {
                    let hear = |frame: Option<Frame>| {
                        frame
                            .iter()
                            .flat_map(parse)
                            .for_each(|message| self.write(message))
                    };
                    while let Err(Fault::Expired(_)) = session.listen(hear).await
                        && self.renew(session).await.is_err()
                    {
                        sleep(RENEWAL_PAUSE).await;
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                () = following => {}
                _ = sessions.changed() => {}
            }
        }
    }

    pub async fn end(&self) {
        if let Some(session) = self.session.send_replace(None) {
            session.end().await;
        }
    }

    async fn respond_to(&self, message: Json) -> Option<Json> {
        let outcome = self.send(&message).await;
        let id = request_id(&message)?;
        let answer =
            outcome.and_then(|answer| answer.ok_or(Fault::Malformed("it is missing".into())));
        let answer = answer.unwrap_or_else(|fault| {
            let outcome = match fault {
                Fault::Unreachable(_)
                | Fault::Refused(_)
                | Fault::Expired(_)
                | Fault::Withdrawn => "Nothing has run.",
                Fault::Lost(_) | Fault::TimedOut | Fault::Malformed(_) => {
                    "The call may or may not have run."
                }
            };
            Err(RpcError::new(
                INTERNAL_ERROR,
                format!("byleave connect: {fault}. {outcome}"),
            ))
        });
        Some(Message::Response { id, answer }.to_json())
    }

    async fn send(&self, message: &Json) -> Result<Option<Answer>, Fault> {
        let method = message.get_str("method").unwrap_or_default();
        let params = message.get("params").unwrap_or_default();
        let session = self.session.borrow().clone();
        let answer = match session {
            _ if method == "initialize" => {
                let (session, answer) = self.shake_hands(message).await?;
                if matches!(answer, Some(Ok(_))) {
                    self.session.send_replace(Some(session));
                }
                answer
            }
            Some(session) if stateless_version(&params).is_none() => match self
                .post(&session, message)
                .await
            {
                Err(Fault::Expired(_)) => self.post(&*self.renew(&session).await?, message).await?,
                outcome => outcome?,
            },
            // Dropping the request has said it.
            _ if method == "notifications/cancelled" => None,
            _ => return self.send_stateless(message, &params).await,
        };
        if !matches!(answer, Some(Err(_))) {
            self.remember(&method, &params, message);
        }
        Ok(answer)
    }

    async fn send_stateless(&self, message: &Json, params: &Json) -> Result<Option<Answer>, Fault> {
        let alone = Conversation::new(Arc::clone(&self.endpoint));
        let answer = self.post(&alone, message).await?;
        if !matches!(&answer, Some(Err(error)) if error.code == HEADER_MISMATCH)
            || !params.has("arguments")
        {
            return Ok(answer);
        }
        // The client called a tool that it had not listed through us.
        let listing = object! { META => params.get(META) };
        self.post(
            &alone,
            &message
                .with("method", Method::ListTools.as_str())
                .with("params", &listing),
        )
        .await?;
        self.post(&alone, message).await
    }

    async fn shake_hands(
        &self,
        initialize: &Json,
    ) -> Result<(Arc<Conversation>, Option<Answer>), Fault> {
        let session = Conversation::new(Arc::clone(&self.endpoint));
        let answer = self.post(&session, initialize).await?;
        if let Some(Ok(result)) = &answer {
            session.agree_on(&result.get_str("protocolVersion").unwrap_or_default());
        }
        Ok((session.into(), answer))
    }

    /// The session that replaces `expired`. Many calls may find it expired, and one of them renews it.
    async fn renew(&self, expired: &Arc<Conversation>) -> Result<Arc<Conversation>, Fault> {
        let _turn = self.renewing.lock().await;
        if let Some(newer) = self
            .session
            .borrow()
            .clone()
            .filter(|current| !Arc::ptr_eq(current, expired))
        {
            return Ok(newer);
        }
        let mut settings = self
            .settings
            .lock()
            .values()
            .cloned()
            .collect::<Vec<_>>()
            .into_iter();
        let not_sent = |fault: Fault| {
            Fault::Refused(format!("the session ended and cannot be renewed: {fault}"))
        };
        let (session, answer) = self
            .shake_hands(&settings.next().unwrap_or_default())
            .await
            .map_err(not_sent)?;
        answer
            .transpose()
            .map_err(|error| not_sent(Fault::Refused(error.to_string())))?;
        for setting in settings {
            self.post(&session, &setting).await.map_err(not_sent)?;
        }
        self.session.send_replace(Some(Arc::clone(&session)));
        Ok(session)
    }

    fn remember(&self, method: &str, params: &Json, message: &Json) {
        let mut settings = self.settings.lock();
        let subscription =
            || Setting::Subscription(params.get_str("uri").unwrap_or_default().into());
        let setting = match method {
            "initialize" => Setting::Initialize,
            "notifications/initialized" => Setting::Initialized,
            "logging/setLevel" => Setting::LogLevel,
            "resources/subscribe" => subscription(),
            "resources/unsubscribe" => return drop(settings.remove(&subscription())),
            _ => return,
        };
        settings.insert(setting, message.clone());
    }

    async fn post(
        &self,
        conversation: &Conversation,
        message: &Json,
    ) -> Result<Option<Answer>, Fault> {
        let method = message.get_str("method").unwrap_or_default();
        let params = message.get("params").unwrap_or_default();
        let tool = params
            .get_str("name")
            .and_then(|name| self.tools.lock().get(name.as_ref()).cloned());
        let headers = stateless_version(&params)
            .map(|version| request_headers(version, &method, &params, tool.as_ref()));
        let post = Post {
            body: message.to_bytes(),
            headers: headers.unwrap_or_default(),
            origin: Origin::Own,
            resend: Resend::Never,
            opens: method == "initialize",
        };
        let answer = conversation
            .post(post, |frame, _| self.hear(&frame))
            .await?;
        if let Some(Ok(result)) = answer
            .as_ref()
            .filter(|_| method == Method::ListTools.as_str())
        {
            let tools = result.get("tools").unwrap_or_default();
            let by_name = tools
                .items()
                .filter_map(|tool| Some((tool.get_str("name")?.into_owned(), tool)));
            self.tools.lock().extend(by_name);
        }
        Ok(answer)
    }

    fn hear(&self, frame: &Frame) -> Result<Option<Answer>, Fault> {
        let message = parse(frame).map_err(|error| Fault::Malformed(error.to_string()))?;
        match Message::read(&message).map_err(|error| Fault::Malformed(error.message))? {
            Message::Response { answer, .. } => return Ok(Some(answer)),
            Message::Request { .. } | Message::Notification { .. } => self.write(message),
        }
        Ok(None)
    }
}

/// The revision that a request names itself, as only those of the stateless revisions do.
fn stateless_version(params: &Json) -> Option<HeaderValue> {
    HeaderValue::from_str(&params.get(META)?.get_str(META_PROTOCOL_VERSION)?).ok()
}

//! Finding out what a server speaks, and opening a session in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_sandbox::{Profile, Program};
use byleave_wire::mcp::{META, META_SERVER_INFO};
use byleave_wire::rpc::{Answer, UNSUPPORTED_VERSION};
use byleave_wire::{Json, Message, Method, Revision, RpcError, object};
use futures_util::FutureExt;
use tokio::time::timeout;

use super::{CLIENT_INFO, Session};
use crate::Transport;
use crate::error::Fault;
use crate::http::Endpoint;
use crate::peer::{Audience, Call, Peer, Surroundings};
use crate::permission::Origin;

/// A process that leaves `server/discover` unanswered for this long is tried with `initialize`.
const SILENCE: Duration = Duration::from_secs(5);
/// How long HTTP+SSE may take to say where messages go.
const STREAM_PATIENCE: Duration = Duration::from_secs(20);

/// What a server says of itself when a session opens.
#[derive(Default)]
pub struct Greeting {
    pub info: Option<Json>,
    pub capabilities: Json,
    pub instructions: Option<String>,
}

/// Opens one session after another with a server.
pub struct Connector {
    pub transport: Transport,
    pub surroundings: Surroundings,
    /// Whether the last session began with `initialize`, so that the next need not probe.
    shook_hands: AtomicBool,
}

impl Connector {
    pub fn new(transport: Transport, surroundings: Surroundings) -> Self {
        Self {
            transport,
            surroundings,
            shook_hands: AtomicBool::new(false),
        }
    }

    pub async fn open(&self) -> Result<Session, Fault> {
        let probes = !self.shook_hands.swap(false, Ordering::Relaxed);
        let session = match &self.transport {
            Transport::Stdio { program, profile } => {
                self.open_process(program, profile.as_ref(), probes).await?
            }
            Transport::Http {
                url,
                headers,
                tokens,
            } => {
                let endpoint =
                    Endpoint::new(url, headers, tokens.clone()).map_err(Fault::Unreachable)?;
                self.open_remote(&endpoint.into(), probes).await?
            }
        };
        self.shook_hands
            .store(!session.peer.is_stateless(), Ordering::Relaxed);
        Ok(session)
    }

    async fn open_process(
        &self,
        program: &Program,
        profile: Option<&Profile>,
        probes: bool,
    ) -> Result<Session, Fault> {
        let start = || async {
            self.surroundings.tasks.wait().await;
            Peer::spawn(program, profile, &self.surroundings)
                .await
                .map(Session::new)
        };
        let mut session = start().await?;
        if !probes {
            return session.initialized().await;
        }
        let mut probe = session.send_own(Method::Discover, Json::default())?;
        let first_answer = timeout(SILENCE, session.discovery(&mut probe)).await;
        if let Ok(Some(greeting)) = first_answer.as_ref().map(discovered) {
            return Ok(session.greeted(greeting));
        }
        let shaken = session.initialize().await;
        let late_answer = match (&first_answer, &shaken) {
            (Ok(_), _) => None,
            // A slow server that refuses the handshake may answer the two out of order.
            (Err(_), Ok(Err(_))) => timeout(SILENCE, probe.answer()).await.ok(),
            (Err(_), _) => probe.answer().now_or_never(),
        };
        probe.forget();
        match (late_answer.as_ref().and_then(discovered), shaken) {
            // It was only slow. Its revision, and so its definitions, must not depend on how slow.
            (Some(greeting), shaken) => {
                if matches!(shaken, Ok(Ok(_))) || !session.peer.is_open() {
                    drop(session);
                    session = start().await?;
                }
                session.peer.set_stateless(true);
                Ok(session.greeted(greeting))
            }
            // Some servers die of any first message but `initialize`.
            (None, Err(_) | Ok(Err(_))) if !session.peer.is_open() => {
                drop(session);
                start().await?.initialized().await
            }
            (None, shaken) => session.opened_by(shaken?),
        }
    }

    async fn open_remote(&self, endpoint: &Arc<Endpoint>, probes: bool) -> Result<Session, Fault> {
        let session = Session::new(Peer::remote(endpoint, &self.surroundings));
        if probes {
            let mut probe = session.send_own(Method::Discover, Json::default())?;
            let answer = session.discovery(&mut probe).await;
            if let Some(greeting) = discovered(&answer) {
                return Ok(session.greeted(greeting));
            } else if let Err(fault @ Fault::Unreachable(_)) = answer {
                return Err(fault);
            }
        }
        let fault = match session.initialized().await {
            outcome @ (Ok(_) | Err(Fault::Unreachable(_))) => return outcome,
            Err(fault) => fault,
        };
        let session = Session::new(Peer::remote(endpoint, &self.surroundings));
        match timeout(STREAM_PATIENCE, session.peer.open_one_stream()).await {
            Ok(Ok(())) => session.initialized().await,
            Ok(Err(unreachable @ Fault::Unreachable(_))) => Err(unreachable),
            _ => Err(fault),
        }
    }
}

impl Session {
    fn greeted(mut self, greeting: Greeting) -> Self {
        self.greeting = greeting;
        self
    }

    /// A server that refuses the revision and yet lists it is asked once more.
    async fn discovery(&self, probe: &mut Call) -> Result<Answer, Fault> {
        match probe.answer().await? {
            Err(RpcError {
                code: UNSUPPORTED_VERSION,
                data: Some(data),
                ..
            }) if lists_stateless(&data, "supported") => {
                *probe = self.send_own(Method::Discover, Json::default())?;
                probe.answer().await
            }
            answer => Ok(answer),
        }
    }

    async fn initialized(self) -> Result<Self, Fault> {
        let shaken = self.initialize().await?;
        self.opened_by(shaken)
    }

    fn opened_by(self, shaken: Result<Greeting, RpcError>) -> Result<Self, Fault> {
        let greeting = shaken.map_err(|error| self.refused("initialize", &error))?;
        Ok(self.greeted(greeting))
    }

    /// The inner error is the server's refusal, which is no failure if it turns out to be stateless.
    async fn initialize(&self) -> Result<Result<Greeting, RpcError>, Fault> {
        let peer = &self.peer;
        peer.set_stateless(false);
        let params = object! {
            "protocolVersion" => Revision::NEWEST_HANDSHAKE.as_str(),
            "capabilities" => peer.surroundings.capabilities,
            "clientInfo" => *CLIENT_INFO,
        };
        let mut call = self.send_plain("initialize", &params, Audience::default(), Origin::Own)?;
        let answer = call.answer().await;
        call.forget();
        let result = match answer? {
            Ok(result) => result,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let revision = result
            .get_str("protocolVersion")
            .and_then(|name| Revision::parse(&name));
        let revision = revision
            .ok_or_else(|| Fault::Refused("the server speaks an unknown revision of MCP".into()))?;
        if let Some(conversation) = peer.conversation() {
            conversation.agree_on(revision.as_str());
        }
        let initialized = Message::Notification {
            method: "notifications/initialized".into(),
            params: Json::default(),
        };
        peer.tell(&initialized, Origin::Own).await?;
        peer.follow_session();
        let greeting = Greeting::read(&result, result.get("serverInfo"));
        // Its tasks are waited for here, and never reach a caller.
        Ok(Ok(Greeting {
            capabilities: greeting.capabilities.without(&["tasks"]),
            ..greeting
        }))
    }
}

#[cfg(test)]
#[cfg(unix)]
impl Session {
    /// As if the peer had shaken hands.
    pub fn older(peer: Arc<Peer>) -> Self {
        peer.set_stateless(false);
        Self::new(peer)
    }
}

impl Greeting {
    fn read(result: &Json, info: Option<Json>) -> Self {
        let capabilities = result
            .get("capabilities")
            .filter(Json::is_object)
            .unwrap_or_default();
        Self {
            info,
            capabilities,
            instructions: result.get_str("instructions").map(Into::into),
        }
    }
}

/// The greeting of a server that speaks the stateless revision.
fn discovered(answer: &Result<Answer, Fault>) -> Option<Greeting> {
    let result = answer.as_ref().ok()?.as_ref().ok()?;
    let info = result.get(META).and_then(|meta| meta.get(META_SERVER_INFO));
    lists_stateless(result, "supportedVersions").then(|| Greeting::read(result, info))
}

fn lists_stateless(object: &Json, key: &str) -> bool {
    let versions = object.get(key).unwrap_or_default();
    versions
        .items()
        .any(|version| version.as_str().as_deref() == Some(Revision::STATELESS.as_str()))
}

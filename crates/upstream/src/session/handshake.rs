//! Finding out which revision and transport a server speaks, and opening a session in them.
//!
//! byleave first probes with `server/discover`, which only a stateless server answers. Failing
//! that, it tries `initialize`, and over HTTP then the legacy HTTP+SSE transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_sandbox::{Profile, Program};
use byleave_wire::mcp::{META, META_SERVER_INFO};
use byleave_wire::rpc::{Answer, UNSUPPORTED_VERSION};
use byleave_wire::{Json, Message, Method, Revision, RpcError, object};
use futures_util::FutureExt;
use tokio::time::timeout;

use super::{CLIENT_INFO, ServerSession};
use crate::Transport;
use crate::error::Fault;
use crate::http::Endpoint;
use crate::peer::{Peer, PeerContext, Recipient, RpcCall};
use crate::permission::Origin;

/// A process that leaves the probe unanswered for this long is tried with `initialize`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a server of HTTP+SSE may take to say where messages go.
const LEGACY_SSE_TIMEOUT: Duration = Duration::from_secs(20);

/// What a server says of itself when a session opens.
#[derive(Default)]
pub struct ServerDescription {
    pub info: Option<Json>,
    pub capabilities: Json,
    pub instructions: Option<String>,
}

/// Opens one session after another with a server.
pub struct Connector {
    pub transport: Transport,
    pub context: PeerContext,
    /// Whether the last session began with `initialize`, so that the next one need not probe.
    is_known_to_be_older: AtomicBool,
}

/// The request with which a session begins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FirstRequest {
    Probe,
    Initialize,
}

/// A server's answer to `initialize`. A refusal is no failure if it turns out to be stateless.
type Handshake = Result<ServerDescription, RpcError>;

impl Connector {
    /// A connector that knows nothing yet of what the server speaks.
    pub fn new(transport: Transport, context: PeerContext) -> Self {
        Self {
            transport,
            context,
            is_known_to_be_older: AtomicBool::new(false),
        }
    }

    /// Starts or reaches the server, and returns a session that is ready for calls.
    pub async fn open(&self) -> Result<ServerSession, Fault> {
        // If this attempt fails, the next one probes again.
        let first_request = if self.is_known_to_be_older.swap(false, Ordering::Relaxed) {
            FirstRequest::Initialize
        } else {
            FirstRequest::Probe
        };

        let session = match &self.transport {
            Transport::Stdio { program, profile } => {
                self.open_process(program, profile.as_ref(), first_request)
                    .await?
            }
            Transport::Http {
                url,
                headers,
                tokens,
            } => {
                let endpoint = Endpoint::new(url, headers, tokens.clone())
                    .map_err(|error| Fault::Unreachable(error.to_string()))?;
                self.open_remote(&Arc::new(endpoint), first_request).await?
            }
        };

        let is_older = !session.peer.is_stateless();
        self.is_known_to_be_older.store(is_older, Ordering::Relaxed);
        Ok(session)
    }

    async fn open_process(
        &self,
        program: &Program,
        profile: Option<&Profile>,
        first_request: FirstRequest,
    ) -> Result<ServerSession, Fault> {
        let mut session = self.spawn(program, profile).await?;
        if first_request == FirstRequest::Initialize {
            return session.initialized().await;
        }

        let mut probe = session.send_probe()?;
        let first_answer = timeout(PROBE_TIMEOUT, session.await_probe(&mut probe)).await;
        if let Ok(answer) = &first_answer
            && let Some(description) = read_discovery(answer)
        {
            return Ok(session.with_description(description));
        }

        let handshake = session.initialize().await;
        let late_description = match first_answer {
            Ok(_) => None,
            Err(_elapsed) => late_discovery(&mut probe, &handshake).await,
        };
        probe.forget();
        let has_handshake = matches!(handshake, Ok(Ok(_)));

        // The server was only slow. Its revision, and so its definitions, must not depend on how
        // slow it was, so a process that has taken the handshake is replaced.
        if let Some(description) = late_description {
            if has_handshake || !session.peer.is_open() {
                drop(session);
                session = self.spawn(program, profile).await?;
            }
            session.peer.switch_to_stateless();
            return Ok(session.with_description(description));
        }

        // Some servers exit on any first message but `initialize`.
        if !has_handshake && !session.peer.is_open() {
            drop(session);
            return self.spawn(program, profile).await?.initialized().await;
        }

        session.with_handshake(handshake?)
    }

    /// Starts the process, once the previous one has ended. Its session must have been dropped.
    async fn spawn(
        &self,
        program: &Program,
        profile: Option<&Profile>,
    ) -> Result<ServerSession, Fault> {
        self.context.tasks.wait().await;

        let peer = Peer::spawn(program, profile, &self.context).await?;
        Ok(ServerSession::new(peer))
    }

    /// A server that cannot be reached is not tried in any further way.
    async fn open_remote(
        &self,
        endpoint: &Arc<Endpoint>,
        first_request: FirstRequest,
    ) -> Result<ServerSession, Fault> {
        let session = ServerSession::new(Peer::remote(endpoint, &self.context));

        if first_request == FirstRequest::Probe {
            let mut probe = session.send_probe()?;
            let answer = session.await_probe(&mut probe).await;
            if let Some(description) = read_discovery(&answer) {
                return Ok(session.with_description(description));
            }
            if let Err(fault @ Fault::Unreachable(_)) = answer {
                return Err(fault);
            }
        }

        let streamable_fault = match session.initialized().await {
            Ok(session) => return Ok(session),
            Err(fault @ Fault::Unreachable(_)) => return Err(fault),
            Err(fault) => fault,
        };

        let session = ServerSession::new(Peer::remote(endpoint, &self.context));
        match timeout(LEGACY_SSE_TIMEOUT, session.peer.open_legacy_sse()).await {
            Ok(Ok(())) => session.initialized().await,
            Ok(Err(fault @ Fault::Unreachable(_))) => Err(fault),
            Ok(Err(_)) | Err(_) => Err(streamable_fault),
        }
    }
}

impl ServerSession {
    fn with_description(mut self, description: ServerDescription) -> Self {
        self.description = description;
        self
    }

    fn with_handshake(self, handshake: Handshake) -> Result<Self, Fault> {
        match handshake {
            Ok(description) => Ok(self.with_description(description)),
            Err(error) => Err(self.report_refusal("initialize", &error)),
        }
    }

    fn send_probe(&self) -> Result<RpcCall, Fault> {
        self.send_own(Method::Discover, &Json::default())
    }

    /// A server that refuses the stateless revision, and yet lists it, is asked once more.
    async fn await_probe(&self, probe: &mut RpcCall) -> Result<Answer, Fault> {
        let answer = probe.answer().await?;

        if let Err(error) = &answer
            && error.code == UNSUPPORTED_VERSION
            && let Some(data) = &error.data
            && lists_stateless_revision(data, "supported")
        {
            *probe = self.send_probe()?;
            return probe.answer().await;
        }
        Ok(answer)
    }

    /// This session after a handshake, which the server must accept.
    async fn initialized(self) -> Result<Self, Fault> {
        let handshake = self.initialize().await?;
        self.with_handshake(handshake)
    }

    async fn initialize(&self) -> Result<Handshake, Fault> {
        self.peer.switch_to_handshake();
        let params = object! {
            "protocolVersion" => Revision::NEWEST_HANDSHAKE.as_str(),
            "capabilities" => self.peer.context.capabilities,
            "clientInfo" => *CLIENT_INFO,
        };

        let mut call =
            self.send_unchanged("initialize", &params, Recipient::default(), Origin::Own)?;
        let answer = call.answer().await;
        call.forget();

        match answer? {
            Ok(result) => self.complete_handshake(&result).await.map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    async fn complete_handshake(&self, result: &Json) -> Result<ServerDescription, Fault> {
        let version = result.get_str("protocolVersion");
        let Some(revision) = version.as_deref().and_then(Revision::parse) else {
            return Err(Fault::Refused(
                "the server speaks an unknown revision of MCP".into(),
            ));
        };
        if let Some(http) = self.peer.http() {
            http.set_version(revision.as_str());
        }

        let initialized = Message::Notification {
            method: "notifications/initialized".into(),
            params: Json::default(),
        };
        self.peer.send_message(&initialized, Origin::Own).await?;
        self.peer.follow_session();

        // byleave itself waits for an older server's tasks, so callers are not told of them.
        let mut description = ServerDescription::read(result, result.get("serverInfo"));
        description.capabilities = description.capabilities.without(&["tasks"]);
        Ok(description)
    }
}

#[cfg(test)]
#[cfg(unix)]
impl ServerSession {
    /// A session as it would be after a handshake with this peer.
    pub fn after_handshake(peer: Arc<Peer>) -> Self {
        peer.switch_to_handshake();
        Self::new(peer)
    }
}

impl ServerDescription {
    fn read(result: &Json, info: Option<Json>) -> Self {
        let capabilities = result.get("capabilities").filter(Json::is_object);

        Self {
            info,
            capabilities: capabilities.unwrap_or_default(),
            instructions: result.get_str("instructions").map(Into::into),
        }
    }
}

/// Looks again at a probe that had timed out before `initialize` was sent.
async fn late_discovery(
    probe: &mut RpcCall,
    handshake: &Result<Handshake, Fault>,
) -> Option<ServerDescription> {
    let answer = match handshake {
        // A slow server that refuses the handshake may answer the two requests out of order.
        Ok(Err(_refusal)) => timeout(PROBE_TIMEOUT, probe.answer()).await.ok()?,
        _ => probe.answer().now_or_never()?,
    };
    read_discovery(&answer)
}

/// The server's description, if its answer to the probe shows that it is stateless.
fn read_discovery(answer: &Result<Answer, Fault>) -> Option<ServerDescription> {
    let Ok(Ok(result)) = answer else {
        return None;
    };
    if !lists_stateless_revision(result, "supportedVersions") {
        return None;
    }

    let info = result.get(META).and_then(|meta| meta.get(META_SERVER_INFO));
    Some(ServerDescription::read(result, info))
}

fn lists_stateless_revision(object: &Json, key: &str) -> bool {
    let versions = object.get(key).unwrap_or_default();
    versions
        .items()
        .any(|version| version.as_str().as_deref() == Some(Revision::STATELESS.as_str()))
}

//! The handle by which the gateway uses a server, and the rules for sending a request again.

mod supervisor;

use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_wire::rpc::Answer;
use byleave_wire::{Catalog, Method};
use tokio::time::{sleep, timeout};

use crate::error::Fault;
use crate::http::Resend;
use crate::session::{Listener, Session};
use crate::{Diagnostics, Launch, Outgoing, UpstreamError};
use supervisor::{LONGEST_PAUSE, Supervisor};

/// How long a request waits for a server to start.
const START_PATIENCE: Duration = Duration::from_secs(10);
const LISTEN_PAUSE: Duration = Duration::from_millis(250);

/// A supervised server. Dropping the last clone stops it.
#[derive(Clone)]
pub struct Server(Arc<Handle>);

struct Handle(Arc<Supervisor>);

impl Server {
    pub fn new(launch: Launch, diagnostics: Diagnostics) -> Self {
        Self(Handle(Supervisor::new(launch, diagnostics).into()).into())
    }

    /// Starts the server in the background, unless it runs already.
    pub fn start(&self) {
        self.supervisor().start();
    }

    /// Waits until the server is ready. The same `Arc` comes back for as long as nothing changes.
    pub async fn catalog(&self) -> Result<Arc<Catalog>, UpstreamError> {
        match self
            .supervisor()
            .running()
            .and_then(|session| session.fresh_catalog())
        {
            Some(catalog) => Ok(catalog),
            None => Box::pin(self.fetch_catalog())
                .await
                .map_err(|fault| UpstreamError::NotSent(fault.to_string())),
        }
    }

    /// One round of a request, or one page of a list. `Method::Listen` lasts until its stream ends.
    pub async fn request(&self, request: Outgoing<'_>) -> Result<Answer, UpstreamError> {
        let _in_use = self.supervisor().keep_in_use();
        Ok(match request.timeout {
            _ if request.method == Method::Listen => Box::pin(self.listen(&request)).await?,
            Some(limit) => timeout(limit, self.send(&request))
                .await
                .map_err(Fault::from)??,
            None => self.send(&request).await?,
        })
    }

    /// Cancels the call that waits behind an `input_required` result which nobody will answer.
    pub fn abandon(&self, request_state: &str) {
        if let Some(session) = self.supervisor().running() {
            session.abandon(request_state);
        }
    }

    /// Returns once the process or the session has ended. The server does not start again.
    pub async fn stop(&self) {
        self.supervisor().stop();
        self.supervisor().wound_down().await;
    }

    fn supervisor(&self) -> &Arc<Supervisor> {
        &self.0.0
    }

    async fn fetch_catalog(&self) -> Result<Arc<Catalog>, Fault> {
        match self.supervisor().session().await?.catalog().await {
            Err(Fault::Expired(_) | Fault::Lost(_)) => {
                self.supervisor().session().await?.catalog().await
            }
            outcome => outcome,
        }
    }

    async fn send(&self, request: &Outgoing<'_>) -> Result<Answer, Fault> {
        let session = match self.supervisor().running() {
            Some(session) => session,
            None => Box::pin(self.next_session(request)).await?,
        };
        let resend = if request.idempotent {
            Resend::Allowed
        } else {
            Resend::Never
        };
        let fault = match session.request(request, resend).await {
            Ok(answer) => {
                self.supervisor().note_health();
                return Ok(answer);
            }
            Err(fault) => fault,
        };
        drop(session);
        Box::pin(self.send_again(request, fault)).await
    }

    /// Once, and only a request that never started or that may run twice.
    async fn send_again(&self, request: &Outgoing<'_>, first: Fault) -> Result<Answer, Fault> {
        let may_have_run = match first {
            Fault::Expired(_) => false,
            Fault::Lost(_) if request.idempotent => true,
            _ => return Err(first),
        };
        let Ok(session) = self.next_session(request).await else {
            return Err(first);
        };
        match session.request(request, Resend::Never).await {
            Err(Fault::Withdrawn) if may_have_run => Err(first),
            Err(second) if may_have_run => Err(second.after_start()),
            outcome => outcome,
        }
    }

    /// A session that opens soon, and in which the tool is still the one that was judged.
    async fn next_session(&self, request: &Outgoing<'_>) -> Result<Arc<Session>, Fault> {
        let checked = async {
            let session = self.supervisor().session().await?;
            let Some(judged) = request.definition else {
                return Ok(session);
            };
            let catalog = session
                .catalog()
                .await
                .map_err(|fault| Fault::Refused(fault.to_string()))?;
            let name = judged.get_str("name");
            let is_same = catalog
                .tools
                .iter()
                .any(|tool| tool.get_str("name") == name && tool == judged);
            is_same
                .then_some(session)
                .ok_or_else(|| Fault::Refused("the tool changed when its server restarted".into()))
        };
        let in_time = timeout(START_PATIENCE, checked).await;
        in_time.map_err(|_| Fault::Refused("the server is still starting: try again".into()))?
    }

    /// Once acknowledged, a subscription is renewed in each new session.
    async fn listen(&self, request: &Outgoing<'_>) -> Result<Answer, Fault> {
        let (listener, mut pause) = (Listener::new(request), LISTEN_PAUSE);
        let mut interruption: Option<Fault> = None;
        loop {
            let since = Instant::now();
            let outcome =
                async { listener.listen(&*self.supervisor().session().await?).await }.await;
            match outcome {
                Err(_) if self.supervisor().is_stopped() => return outcome,
                Err(Fault::Withdrawn) => return Err(interruption.unwrap_or(Fault::Withdrawn)),
                Err(fault) if listener.is_acknowledged() => {
                    interruption = Some(fault.after_start())
                }
                Err(Fault::Expired(_)) => {}
                outcome => return outcome,
            }
            pause = if since.elapsed() > LONGEST_PAUSE {
                LISTEN_PAUSE
            } else {
                (pause * 2).min(LONGEST_PAUSE)
            };
            sleep(pause).await;
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.stop();
    }
}

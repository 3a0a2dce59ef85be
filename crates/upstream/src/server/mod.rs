//! The handle by which a server is used, and the rules for sending a request again.

mod supervisor;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_wire::rpc::Answer;
use byleave_wire::{Catalog, Json, Method};
use tokio::time::{sleep, timeout};

use crate::error::Fault;
use crate::http::Resend;
use crate::session::{ServerSession, Subscription};
use crate::{Diagnostics, Launch, Outgoing, UpstreamError};
use supervisor::{MAX_RESTART_DELAY, Supervisor};

/// How long a request waits for its server to start.
const MAX_WAIT_FOR_START: Duration = Duration::from_secs(10);
/// The shortest wait before a subscription is renewed.
const MIN_RENEWAL_DELAY: Duration = Duration::from_millis(250);

/// A supervised server. It starts when it is first needed, and dropping the last clone stops it.
#[derive(Clone)]
pub struct Server(Arc<StopOnDrop>);

/// The supervisor's own tasks keep it alive, so it cannot tell by itself when it is unused.
struct StopOnDrop(Arc<Supervisor>);

impl Server {
    /// A server that has not been started.
    pub fn new(launch: Launch, diagnostics: Diagnostics) -> Self {
        let supervisor = Arc::new(Supervisor::new(launch, diagnostics));
        Self(Arc::new(StopOnDrop(supervisor)))
    }

    /// Starts the server in the background, unless it runs already.
    pub fn start(&self) {
        self.supervisor().start();
    }

    /// Waits until the server is ready, and returns its definitions.
    ///
    /// The same `Arc` comes back for as long as nothing changes.
    pub async fn catalog(&self) -> Result<Arc<Catalog>, UpstreamError> {
        if let Some(session) = self.supervisor().running_session()
            && let Some(catalog) = session.cached_catalog()
        {
            return Ok(catalog);
        }

        // Here and below, the rarer paths are boxed so that an ordinary call's future stays small.
        let fetched = Box::pin(self.fetch_catalog()).await;
        fetched.map_err(|fault| UpstreamError::NotSent(fault.to_string()))
    }

    /// Sends one round of a request, or asks for one page of a list.
    ///
    /// `Method::Listen` lasts until its stream ends. Dropping the future cancels the request.
    pub async fn request(&self, request: Outgoing<'_>) -> Result<Answer, UpstreamError> {
        let _in_use = self.supervisor().keep_in_use();

        let outcome = if request.method == Method::Listen {
            Box::pin(self.listen(&request)).await
        } else if let Some(limit) = request.timeout {
            timeout(limit, self.send(&request))
                .await
                .map_err(Fault::from)?
        } else {
            self.send(&request).await
        };
        Ok(outcome?)
    }

    /// Cancels the call that waits behind an `input_required` result which nobody will answer.
    pub fn abandon(&self, request_state: &str) {
        if let Some(session) = self.supervisor().running_session() {
            session.parked.abandon(request_state);
        }
    }

    /// Returns once the process or the session has ended. The server does not start again.
    pub async fn stop(&self) {
        self.supervisor().stop();
        self.supervisor().wait_until_down().await;
    }

    fn supervisor(&self) -> &Arc<Supervisor> {
        &self.0.0
    }

    /// Tries once more if the session ends meanwhile.
    async fn fetch_catalog(&self) -> Result<Arc<Catalog>, Fault> {
        let first = self.supervisor().session().await?.catalog().await;

        match first {
            Err(Fault::Expired(_) | Fault::Lost(_)) => {
                self.supervisor().session().await?.catalog().await
            }
            outcome => outcome,
        }
    }

    async fn send(&self, request: &Outgoing<'_>) -> Result<Answer, Fault> {
        let session = match self.supervisor().running_session() {
            Some(session) => session,
            None => Box::pin(self.next_session(request)).await?,
        };
        let resend = if request.idempotent {
            Resend::Allowed
        } else {
            Resend::Never
        };

        match session.request(request, resend).await {
            Ok(answer) => {
                self.supervisor().note_healthy();
                Ok(answer)
            }
            Err(fault) => {
                // A session that has ended must not be kept alive while the next one starts.
                drop(session);
                Box::pin(self.send_again(request, fault)).await
            }
        }
    }

    /// Makes one more attempt, and only for a request that never started or that may run twice.
    async fn send_again(&self, request: &Outgoing<'_>, first: Fault) -> Result<Answer, Fault> {
        let may_send_again = match first {
            Fault::Expired(_) => true,
            Fault::Lost(_) => request.idempotent,
            _ => false,
        };
        if !may_send_again {
            return Err(first);
        }

        let Ok(session) = self.next_session(request).await else {
            return Err(first);
        };

        // If the first attempt may have run, the caller must not be told that nothing did.
        match session.request(request, Resend::Never).await {
            Err(Fault::Withdrawn) if first.may_have_run() => Err(first),
            Err(second) if first.may_have_run() => Err(second.after_start()),
            outcome => outcome,
        }
    }

    /// A session that opens soon, and in which the tool is still the one that was judged.
    async fn next_session(&self, request: &Outgoing<'_>) -> Result<Arc<ServerSession>, Fault> {
        let opening = async {
            let session = self.supervisor().session().await?;
            if let Some(judged) = request.definition {
                check_tool_is_unchanged(&session, judged).await?;
            }
            Ok(session)
        };

        match timeout(MAX_WAIT_FOR_START, opening).await {
            Ok(outcome) => outcome,
            Err(_elapsed) => Err(Fault::Refused(
                "the server is still starting: try again".into(),
            )),
        }
    }

    /// Once it has been acknowledged, a subscription is renewed in each new session.
    async fn listen(&self, request: &Outgoing<'_>) -> Result<Answer, Fault> {
        let subscription = Subscription::new(request);
        let mut delay = MIN_RENEWAL_DELAY;
        let mut last_interruption: Option<Fault> = None;

        loop {
            let started = Instant::now();
            let outcome = match self.supervisor().session().await {
                Ok(session) => subscription.run_in(&session).await,
                Err(fault) => Err(fault),
            };

            let Err(fault) = outcome else {
                return outcome;
            };
            if matches!(fault, Fault::Withdrawn) {
                return Err(last_interruption.unwrap_or(fault));
            }

            let is_acknowledged = subscription.is_acknowledged();
            let is_renewable = is_acknowledged || matches!(fault, Fault::Expired(_));
            if !is_renewable || self.supervisor().is_stopped() {
                return Err(fault);
            }
            if is_acknowledged {
                last_interruption = Some(fault.after_start());
            }

            delay = if started.elapsed() > MAX_RESTART_DELAY {
                MIN_RENEWAL_DELAY
            } else {
                (delay * 2).min(MAX_RESTART_DELAY)
            };
            sleep(delay).await;
        }
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

async fn check_tool_is_unchanged(session: &ServerSession, judged: &Json) -> Result<(), Fault> {
    let catalog = match session.catalog().await {
        Ok(catalog) => catalog,
        Err(fault) => return Err(Fault::Refused(fault.to_string())),
    };

    // Names are compared first, because that is much cheaper than comparing whole definitions.
    let name = judged.get_str("name");
    let is_judged = |tool: &Json| tool.get_str("name") == name && tool == judged;
    if !catalog.tools.iter().any(is_judged) {
        return Err(Fault::Refused(
            "the tool changed when its server restarted".into(),
        ));
    }
    Ok(())
}

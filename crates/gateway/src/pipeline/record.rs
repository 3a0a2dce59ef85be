//! No record, no call.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use byleave_auth::Credential;
use byleave_auth::agents::REVOKE_GRACE;
use byleave_policy::{Subject, Verdict};
use byleave_store::{CallId, RecordError, Tx};
use byleave_upstream::Permission;
use byleave_wire::{Json, Method};
use futures_util::future::{BoxFuture, OptionFuture};
use parking_lot::Mutex;

use super::line::{Line, at_epoch};
use super::permit::{Basis, Claim};
use super::reply::shape;
use super::rounds::Answers;
use super::turn::store_failed;
use super::unfinished::note_repeated;
use super::{Call, Judged, Outcome, Permit, Refusal, Reply, Status, Stop, Turn};
use crate::approvals::{Approval, ledger};
use crate::confinement::{Beyond, sandbox_profile};
use crate::doubts;
use crate::gateway::Gateway;
use crate::outside::Observation;
use crate::servers::{NotReady, Running};
use crate::view::View;

/// A call leaves within this long of the check of its grants. `revoke` waits out a longer time before it returns.
const LEASE: Duration = REVOKE_GRACE.saturating_sub(Duration::from_millis(100));
/// A call that has waited longer, for a hook or its server, looks again whether the map's files were edited.
const FILES_STAY_FRESH: Duration = Duration::from_millis(1);

/// A call that is in the log. Dropping it records its outcome.
pub struct Recorded<'a> {
    turn: &'a Turn<'a>,
    id: CallId,
    pub permission: Arc<dyn Permission>,
    judged: Judged,
    answers: Option<Answers>,
    approval: Option<Approval>,
    spent_request: bool,
    outcome: Outcome,
    result: Option<Json>,
}

impl Recorded<'_> {
    pub fn call(&self) -> &Call {
        self.judged.call()
    }

    pub fn judged(&self) -> &Judged {
        &self.judged
    }

    pub fn pairing(&self) -> &str {
        &self.turn.view.identity.pairing
    }

    pub fn answers(&self) -> Option<&Answers> {
        self.answers.as_ref()
    }

    pub fn approval(&self) -> Option<&Approval> {
        self.approval.as_ref()
    }

    pub fn changes_data(&self) -> bool {
        self.judged.ruling().changes_data()
    }

    /// Whether it may be sent again after a failure. A read that has gained an effect may not.
    pub fn may_repeat(&self) -> bool {
        match &self.call().tool {
            Some(tool) => {
                tool.idempotent
                    && self
                        .judged
                        .ruling()
                        .effects
                        .iter()
                        .all(|effect| *effect <= tool.effect)
            }
            None => true,
        }
    }
}

/// The time until which a caller's grants and map are known to be what its call was judged by.
struct Lease {
    gateway: Gateway,
    credential: Credential,
    view: Arc<View>,
    checked_at: Mutex<Option<Instant>>,
}

impl Permission for Lease {
    fn try_begin(&self) -> bool {
        self.checked_at
            .lock()
            .is_some_and(|checked_at| checked_at.elapsed() <= LEASE)
    }

    fn renew(&self) -> BoxFuture<'_, bool> {
        Box::pin(async {
            let checked_at = Instant::now();
            let Ok(now) = self.gateway.live.fresh().await else {
                return false;
            };
            let identity = now
                .directory
                .identify(&self.credential, jiff::Timestamp::now());
            let same_grants = identity.is_some_and(|now| {
                now.grant_generation == self.view.identity.grant_generation
                    && now.grants == self.view.identity.grants
            });
            if !same_grants || now.applied().version != self.view.snapshot.applied().version {
                return false;
            }
            *self.checked_at.lock() = Some(checked_at);
            true
        })
    }
}

/// After a slow record: whether this caller's grants and map are still what the call was judged by.
async fn renew_lease(lease: &dyn Permission) -> bool {
    for _ in 0..10 {
        if !lease.renew().await {
            return false;
        }
        if lease.try_begin() {
            return true;
        }
    }
    false
}

impl Drop for Recorded<'_> {
    fn drop(&mut self) {
        self.turn
            .gateway
            .options
            .store
            .record_outcome(byleave_store::Ending {
                call: self.id,
                outcome: self.outcome,
                result: self.result.take(),
                change: None,
            });
        self.turn.observe(
            self.judged.call(),
            self.judged.ruling().verdict,
            self.outcome.as_str(),
        );
        // A client that gives a change up often sends it again, and nobody knows whether the first one took effect.
        if self.outcome == Outcome::Cancelled && self.changes_data() && !self.may_repeat() {
            doubts::raise(
                self.turn.gateway,
                doubts::key(&self.turn.view.caller.person, self.call()),
            );
        }
    }
}

impl Turn<'_> {
    /// Waits for the call's server. This comes before the record, so that nothing slow lies between that and sending.
    /// A running sandbox takes no further folder, so a call that is approved to leave it gets a process of its own.
    pub async fn ready_to_send(&self, permit: &Permit) -> Result<Arc<Running>, Stop> {
        let (judged, name) = (permit.judged(), &permit.judged().call().server);
        let was_asked = judged.ruling().verdict == Verdict::Ask;
        let server = was_asked
            .then(|| self.view.policy().map().servers.get(name))
            .flatten();
        self.ready(
            judged,
            server.and_then(|server| Beyond::scope_of(server, &judged.ruling().subjects)),
        )
        .await
    }

    pub(super) async fn ready(
        &self,
        judged: &Judged,
        beyond: Option<Beyond>,
    ) -> Result<Arc<Running>, Stop> {
        let call = judged.call();
        let unavailable = |why: String| {
            judged.refuse(
                Status::Failed,
                format!("the server {} is not available: {why}", call.server),
            )
        };
        let running = match beyond {
            None => self.gateway.servers.of(&self.view, &call.server),
            Some(beyond) => Running::new(&self.view, &call.server, Some(beyond)),
        };
        let running = running.map_err(unavailable)?;
        let waiting = self.record_if_dropped(call, judged.ruling(), None);
        let readiness = running.ready_for(call, &self.view.snapshot).await;
        waiting.disarm();
        match readiness {
            Ok(()) => Ok(running),
            Err(NotReady::Unavailable(why)) => Err(unavailable(why).into()),
            Err(NotReady::Changed) => {
                let why = format!(
                    "{} has changed the definition of {} since the map was applied. A person must review the difference with `byleave apply`",
                    call.server, call.name
                );
                Err(judged.refuse(Status::Suspended, why).into())
            }
        }
    }

    /// Puts the call in the log. The same transaction checks that no map or grant has changed, and spends any approval.
    pub async fn record(&self, permit: Permit) -> Result<Recorded<'_>, Stop> {
        let (judged, basis, answers) = permit.into_parts();
        if matches!(basis, Basis::Request(_)) && self.caller_may_have_left() {
            return Err(Stop::Again);
        }
        let checked_at = Instant::now();
        if checked_at - self.files_seen > FILES_STAY_FRESH && self.view.snapshot.files_changed() {
            return Err(Stop::Again);
        }
        let window = self.take_from_rate(&judged, &basis)?;
        let line = Line::new(&self.view, judged.call(), judged.ruling());
        let spent_request = matches!(basis, Basis::Request(_));
        let written = match basis {
            Basis::Map => {
                let (store, sync) = (&self.gateway.options.store, judged.ruling().changes_data());
                store
                    .record(&line.record(None), at_epoch(self.view.snapshot.epoch, sync))
                    .await
                    .map(|id| (id, None))
            }
            basis => Box::pin(self.record_claim(line, basis)).await,
        };
        let (id, approval) = written.map_err(|error| {
            window.inspect(|window| window.give_back());
            match error {
                RecordError::Stale | RecordError::RateLimited { .. } | RecordError::InFlight(_) => {
                    Stop::Again
                }
                RecordError::Store(error) => store_failed(judged.call(), &error),
            }
        })?;
        let mut recorded = Recorded {
            turn: self,
            permission: self.lease(Some(checked_at)),
            id,
            judged,
            answers,
            approval,
            spent_request,
            outcome: Outcome::Cancelled,
            result: None,
        };
        if recorded.approval.is_some() {
            self.admit_hosts(&recorded.judged);
        }
        if checked_at.elapsed() > LEASE && !renew_lease(&*recorded.permission).await {
            recorded.outcome = Outcome::NotSent;
            return Err(Stop::Again);
        }
        Ok(recorded)
    }

    /// A host that a person has approved must not be stopped by the server's sandbox.
    fn admit_hosts(&self, judged: &Judged) {
        let server = self.view.policy().map().servers.get(&judged.call().server);
        let profile = server.and_then(|server| {
            sandbox_profile(&self.gateway.options.dirs, server, &self.view.caller.person)
        });
        let Some(profile) = profile.filter(|profile| profile.admits_hosts) else {
            return;
        };
        for subject in &judged.ruling().subjects {
            if let Subject::Host(host) = subject
                && let Err(error) = byleave_sandbox::admit(&profile, host)
            {
                tracing::warn!("cannot let an approved host through the sandbox: {error}");
            }
        }
    }

    async fn record_claim(
        &self,
        line: Line,
        basis: Basis,
    ) -> Result<(CallId, Option<Approval>), RecordError> {
        let recording = self.gateway.options.store.write_async(move |tx| {
            if tx.epoch()? != line.view.snapshot.epoch {
                return Err(RecordError::Stale);
            }
            let Claim::Granted(approval) = basis.claim(tx)? else {
                return Err(RecordError::Stale);
            };
            Ok((
                tx.record(
                    &line.record(approval.as_ref()),
                    at_epoch(line.view.snapshot.epoch, true),
                )?,
                approval,
            ))
        });
        recording.await
    }

    /// With no `checked_at`, the store is asked before anything is sent.
    pub fn lease(&self, checked_at: Option<Instant>) -> Arc<dyn Permission> {
        Arc::new(Lease {
            gateway: self.gateway.clone(),
            credential: self.connection.credential.clone(),
            view: Arc::clone(&self.view),
            checked_at: Mutex::new(checked_at),
        })
    }

    fn take_from_rate(
        &self,
        judged: &Judged,
        basis: &Basis,
    ) -> Result<Option<Arc<crate::rates::Window>>, Stop> {
        // A round is no new call, and a limit must not break off a plan that a person approved whole.
        let counts = judged.call().method == Method::CallTool
            && !matches!(basis, Basis::Round(_) | Basis::Plan(..));
        let Some(tool) = judged.call().tool.as_ref().filter(|_| counts) else {
            return Ok(None);
        };
        let shared = || self.gateway.rates.window(self.view.owner, tool);
        let window = Arc::clone(
            self.view
                .windows
                .lock()
                .entry(Arc::as_ptr(tool).addr())
                .or_insert_with(shared),
        );
        match window.take(&tool.rate, Instant::now()) {
            Ok(()) => Ok(Some(window)),
            Err(wait) => {
                let (calls, per, seconds) = (tool.rate.calls, tool.rate.per, wait.as_secs() + 1);
                let why = format!(
                    "{} is limited to {calls} calls in {per:?}. Retry in {seconds} s",
                    tool.name
                );
                Err(Refusal {
                    retry_after: Some(wait),
                    ..judged.refuse(Status::RateLimited, why)
                }
                .into())
            }
        }
    }

    pub async fn record_outcome(&self, mut recorded: Recorded<'_>, reply: Reply) -> Reply {
        (recorded.outcome, recorded.result) = (reply.outcome, Some(shape(&reply.answer)));
        if reply.outcome == Outcome::Unknown || recorded.spent_request {
            Box::pin(self.settle(&recorded)).await;
        }
        reply
    }

    /// Raises a doubt about the call, or else ends its request, and any doubt that the approval answered.
    async fn settle(&self, recorded: &Recorded<'_>) {
        let doubt = doubts::key(&self.view.caller.person, recorded.call());
        let Some(approval) = recorded
            .approval()
            .filter(|_| recorded.outcome != Outcome::Unknown)
        else {
            OptionFuture::from(doubts::raise(self.gateway, doubt)).await;
            return;
        };
        self.gateway.unstored_doubts.lock().forget(&doubt);
        let (request, repeated) = (
            approval.request.clone(),
            self.take_unfinished(&recorded.judged),
        );
        let finish = move |tx: &mut Tx| {
            ledger::finish(tx, &request)?;
            note_repeated(tx, &repeated)?;
            doubts::clear(tx, &doubt)
        };
        if let Err(error) = self.gateway.options.store.write_async(finish).await {
            tracing::error!("cannot store how a call ended: {error}");
        }
    }

    pub(super) fn observe(&self, call: &Call, verdict: Verdict, outcome: &str) {
        let Some(observer) = &self.gateway.options.observer else {
            return;
        };
        let duration = self.started.elapsed();
        observer.call_ended(&Observation {
            method: call.method.as_str(),
            server: &call.server,
            tool: call.tool.as_ref().map_or("", |tool| &tool.name),
            verdict: verdict.as_str(),
            outcome,
            started: SystemTime::now() - duration,
            duration,
            traceparent: self
                .meta
                .as_ref()
                .and_then(|meta| meta.get_str("traceparent"))
                .as_deref(),
        });
    }
}

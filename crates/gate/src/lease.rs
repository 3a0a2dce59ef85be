//! The check of a call's permission at the moment of sending.
//!
//! No check can be in the same instant as the write that follows it, so a check is a lease: it is
//! good for a short time. `revoke` waits longer than that after its commit before it returns. By
//! then every lease from before the commit has run out, and every later check has seen it.

use std::sync::Arc;
use std::time::Duration;

use byleave_auth::agents::REVOKE_GRACE;
use byleave_policy::Hook;
use parking_lot::Mutex;

use crate::approvals::request::Approval;
use crate::call::Operation;
use crate::client::Client;
use crate::config::view::View;
use crate::judged::JudgedCall;
use crate::moment::Moment;
use crate::services::Services;
use crate::steps::judging::judge_again;

/// The margin covers the time between a successful check and the write.
const LEASE_TIME: Duration = REVOKE_GRACE.saturating_sub(Duration::from_millis(100));

/// A check that takes longer than a lease is worth nothing. After this many, the call is refused.
const MAX_SLOW_CHECKS: usize = 10;

/// Permission to begin sending, which must be asked for immediately before the first byte.
#[derive(Clone)]
pub struct Lease(Arc<Terms>);

struct Terms {
    services: Arc<Services>,
    client: Client,
    subject: Subject,
    state: Mutex<State>,
}

/// What a lease is for.
pub(crate) enum Subject {
    Call {
        judged: Arc<JudgedCall>,
        approval: Option<Approval>,
    },
    /// Something that carries nothing of the client's, and needs only that it is not revoked.
    Connection(Arc<View>),
}

struct State {
    /// When the last successful check started. It is `None` before the first.
    checked_at: Option<Moment>,
    has_begun: bool,
    is_over: bool,
}

impl Lease {
    pub(crate) fn new(
        services: &Arc<Services>,
        client: Client,
        subject: Subject,
        checked_at: Option<Moment>,
    ) -> Self {
        Self(Arc::new(Terms {
            services: Arc::clone(services),
            client,
            subject,
            state: Mutex::new(State {
                checked_at,
                has_begun: false,
                is_over: false,
            }),
        }))
    }

    /// Whether the first byte may be written right now. It does not wait.
    ///
    /// After a yes, the call counts as sent. After a no, [`Self::renew`] may help.
    pub fn try_begin(&self) -> bool {
        let mut state = self.0.state.lock();
        let clock = self.0.services.clock();

        let is_fresh = state
            .checked_at
            .is_some_and(|checked_at| checked_at.is_within(LEASE_TIME, clock));
        if state.is_over || !is_fresh {
            return false;
        }

        state.has_begun = true;
        true
    }

    /// Checks the call against the configuration as it is now. Any error withdraws it for good.
    pub async fn renew(&self) -> bool {
        let terms = &self.0;
        let checked_at = Moment::now(terms.services.clock());

        let still_holds = match terms.services.config.fresh_view(&terms.client).await {
            Ok(view) => terms.holds_under(&view),
            Err(_) => false,
        };

        let mut state = terms.state.lock();
        if !still_holds {
            state.is_over = true;
        }
        state.checked_at = Some(checked_at);

        !state.is_over
    }

    /// As [`Self::try_begin`], renewing the lease if that is needed.
    pub async fn begin(&self) -> bool {
        for _ in 0..MAX_SLOW_CHECKS {
            if self.try_begin() {
                return true;
            }
            if !self.renew().await {
                return false;
            }
        }

        false
    }

    /// Lets nothing begin from now on. Returns whether anything has begun.
    pub(crate) fn end(&self) -> bool {
        let mut state = self.0.state.lock();
        state.is_over = true;
        state.has_begun
    }
}

impl Terms {
    fn holds_under(&self, now: &Arc<View>) -> bool {
        let then = match &self.subject {
            Subject::Call { judged, .. } => &judged.view,
            Subject::Connection(view) => view,
        };

        if Arc::ptr_eq(&then.config, &now.config) {
            return true;
        }
        if then.identity.grant_generation != now.identity.grant_generation {
            return false;
        }

        match &self.subject {
            Subject::Call { judged, approval } => self.call_holds(judged, approval.as_ref(), now),
            Subject::Connection(_) => true,
        }
    }

    /// Most changes of configuration have nothing to do with this call, and must not stop it.
    fn call_holds(&self, then: &JudgedCall, approval: Option<&Approval>, view: &Arc<View>) -> bool {
        let approver = approval.map(Approval::approver);
        if approver.is_some_and(|approver| !approver.exists_in(&view.config.directory)) {
            return false;
        }

        // Nothing is sent for a plan as a whole, and each of its steps is judged in its turn.
        if then.call.operation == Operation::Plan {
            return true;
        }

        let Ok(facts) = self.services.facts() else {
            return false;
        };
        let Ok(now) = judge_again(view, then, then.call.clone(), &facts) else {
            return false;
        };

        // A hook that is new has not seen the call.
        if hooks_of(&now) != hooks_of(then) {
            return false;
        }

        match approver {
            Some(approver) => now.compare_with(&then.to_step(), approver).is_ok(),
            None => {
                now.is_allowed()
                    && now.call.arguments == then.call.arguments
                    && now.decision.placement == then.decision.placement
            }
        }
    }
}

fn hooks_of(judged: &JudgedCall) -> &[Hook] {
    match judged.valid() {
        Some(valid) => judged.view.policy().hooks(valid.tool()),
        None => &[],
    }
}

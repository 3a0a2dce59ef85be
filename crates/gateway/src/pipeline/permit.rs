//! The grounds on which a judged call may go. There are no others.

use byleave_policy::{Confirm, Verdict};
use byleave_store::{StoreError, Tx};
use byleave_wire::Exchange;

use super::ask::Asked;
use super::rounds::{Answers, Retry, Round};
use super::{Call, Judged, Status, Stop, Turn};
use crate::approvals::{Approval, Extension, Request, Step, ledger};
use crate::plans::Progress;

pub struct Permit {
    judged: Judged,
    basis: Basis,
    answers: Option<Answers>,
}

/// Each is checked, and used up, in the transaction that records the call.
#[derive(Clone)]
pub enum Basis {
    /// The verdict is allow.
    Map,
    Request(String),
    Extension(String),
    /// A further round of a call that has already been permitted.
    Round(String),
    /// A step or an undo of a plan whose approval has been spent.
    Plan(Approval, Progress),
}

pub enum Claim {
    Granted(Option<Approval>),
    /// Something else used or withdrew it first.
    Gone,
}

impl Basis {
    pub fn claim(&self, tx: &mut Tx) -> Result<Claim, StoreError> {
        let granted = match self {
            Self::Map => Some(None),
            Self::Request(id) => ledger::spend(tx, id)?.map(Some),
            Self::Extension(key) => tx
                .get::<Extension>(key)?
                .map(|extension| Some(extension.approval)),
            Self::Round(key) => Round::take(tx, key)?.map(|round| round.approval),
            Self::Plan(approval, progress) => Some(
                progress
                    .save(tx, &approval.request)
                    .map(|()| Some(approval.clone()))?,
            ),
        };
        Ok(granted.map_or(Claim::Gone, Claim::Granted))
    }
}

impl Permit {
    pub fn judged(&self) -> &Judged {
        &self.judged
    }

    pub(super) fn into_parts(self) -> (Judged, Basis, Option<Answers>) {
        (self.judged, self.basis, self.answers)
    }

    /// `Err` gives the call back when its verdict is not allow.
    pub fn by_map(judged: Judged) -> Result<Self, Box<Judged>> {
        if judged.ruling().verdict == Verdict::Allow {
            Ok(Self::new(judged, Basis::Map))
        } else {
            Err(Box::new(judged))
        }
    }

    fn new(judged: Judged, basis: Basis) -> Self {
        Self {
            judged,
            basis,
            answers: None,
        }
    }
}

impl Turn<'_> {
    pub(super) async fn approve(
        &self,
        judged: Judged,
        resumed: Option<Request>,
    ) -> Result<Permit, Stop> {
        if let Retry::Round(key, round) = &self.retry {
            return self.permit_round(judged, key, round);
        }
        let asking = if resumed.is_some() || self.caller_may_have_left() {
            judged
        } else {
            match Permit::by_map(judged) {
                Ok(permit) => return Ok(permit),
                Err(judged) => *judged,
            }
        };
        Box::pin(self.ask(asking, resumed)).await
    }

    async fn ask(&self, judged: Judged, resumed: Option<Request>) -> Result<Permit, Stop> {
        let asked = Asked::call(&judged);
        let found = if resumed.is_some() {
            resumed
        } else {
            self.find_request(&judged, &asked).await?
        };
        let Some(request) = found else {
            if let Some(key) = self.covering_extension(&judged).await? {
                return Ok(Permit::new(judged, Basis::Extension(key)));
            }
            self.ready_to_ask(&judged).await?;
            let step = self.bind(&judged).await?;
            return Err(self.open_request(&judged, asked, vec![step]).await);
        };
        let approver = self.await_answer(&judged, &request).await?;
        let step = request
            .steps
            .first()
            .ok_or_else(|| judged.refuse(Status::Invalid, "the request holds no call"))?;
        let judged = self.judge_stored(judged, &step.arguments)?;
        self.check_binding(&judged, step, &request, approver)
            .await?;
        Ok(Permit::new(judged, Basis::Request(request.id)))
    }

    /// Lets a plan begin: it is approved, and every step, judged again, is still what the approver saw.
    pub async fn permit_plan(&self, whole: Judged, request: &Request) -> Result<Permit, Stop> {
        let approver = self.await_answer(&whole, request).await?;
        for step in &request.steps {
            let judged = self.judge_step(step).await?;
            self.check_binding(&judged, step, request, approver).await?;
        }
        Ok(Permit::new(whole, Basis::Request(request.id.clone())))
    }

    /// One step of a plan that has begun. Earlier steps have changed files, but not where this one leads.
    pub async fn permit_step(
        &self,
        step: &Step,
        approval: &Approval,
        progress: Progress,
    ) -> Result<Permit, Stop> {
        let judged = self.judge_step(step).await?;
        match super::binding::difference(&judged, step, Some(&approval.by)) {
            Some(what) => Err(judged.refuse(Status::Conflict, what).into()),
            None => Ok(Permit::new(judged, Basis::Plan(approval.clone(), progress))),
        }
    }

    /// The approver saw each undo with the plan, so the approval answers its ask. A denial still stops it.
    /// Nobody saw what a result filled in, so that may not lead anywhere that a rule or scope asks about.
    pub async fn permit_undo(
        &self,
        undo: Call,
        from_result: bool,
        approval: &Approval,
        progress: Progress,
    ) -> Result<Permit, Stop> {
        let judged = self.decide(undo).await?;
        let ruling = judged.ruling();
        if ruling.verdict == Verdict::Ask && !ruling.approvers.contains(&approval.by) {
            return Err(judged
                .refuse(
                    Status::Denied,
                    format!("{} may not approve this undo", approval.by),
                )
                .into());
        }
        if from_result && ruling.objected && !ruling.subjects.is_empty() {
            let why = format!(
                "the step's result leads its undo where nobody approved: {}",
                ruling.because.join("; ")
            );
            return Err(judged.refuse(Status::Denied, why).into());
        }
        Ok(Permit::new(judged, Basis::Plan(approval.clone(), progress)))
    }

    async fn judge_step(&self, step: &Step) -> Result<Judged, Stop> {
        let exchange = Exchange::default();
        let judged = self
            .errand(&exchange)
            .decide(self.call_of_step(step)?)
            .await?;
        self.judge_stored(judged, &step.arguments)
    }

    /// One approval carries a call through the server's further rounds, for as long as it is the call that was approved.
    fn permit_round(&self, judged: Judged, key: &str, round: &Round) -> Result<Permit, Stop> {
        let judged = self.judge_stored(judged, &round.step.arguments)?;
        let moved = match &round.approval {
            _ if judged.ruling().verdict == Verdict::Allow => None,
            Some(approval) => super::binding::difference(&judged, &round.step, approval.person()),
            None => Some("the call has come to need approval since it began".to_owned()),
        };
        match moved {
            Some(what) => Err(judged.refuse(Status::Conflict, what).into()),
            None => Ok(Permit {
                judged,
                basis: Basis::Round(key.to_owned()),
                answers: Some(round.answers(&self.params)),
            }),
        }
    }

    async fn covering_extension(&self, judged: &Judged) -> Result<Option<String>, Stop> {
        if judged.ruling().asks != Some(Confirm::Extendable) {
            return Ok(None);
        }
        let (call, prefix) = (judged.call(), format!("{}/", self.view.owner));
        let changed: Vec<_> = super::binding::changed_paths(judged).collect();
        let covers = |(_, extension): &(String, Extension)| {
            (extension.server == call.server && extension.tool == call.name)
                && extension.pairing == self.view.identity.grant_generation
                && judged.ruling().approvers.contains(&extension.approval.by)
                && !changed.is_empty()
                && changed
                    .iter()
                    .all(|path| path.starts_with(&extension.folder))
        };
        let extensions = self
            .read(call, move |tx| tx.list::<Extension>(&prefix))
            .await?;
        Ok(extensions.into_iter().find(covers).map(|(key, _)| key))
    }
}

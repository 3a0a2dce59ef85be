//! The grounds on which a judged call may run. There are no others.

use byleave_store::{StoreError, Tx};

use crate::approvals::extension::Extension;
use crate::approvals::ledger;
use crate::approvals::progress::Progress;
use crate::approvals::request::Approval;
use crate::approvals::round::StoredRound;
use crate::judged::JudgedCall;
use crate::refusal::Refusal;

/// A judged call, with the grounds on which it may run.
pub struct Permitted {
    pub judged: JudgedCall,
    pub grounds: Grounds,
    /// Whether it had to wait for those grounds. If so, it runs only while its client is there.
    pub had_to_wait: bool,
}

/// Each is checked again, and used up, in the transaction that records the call.
pub enum Grounds {
    /// The verdict is allow.
    Map,
    /// A person has approved the request with this id.
    Approval(String),
    /// The agent has confirmed the request with this id.
    Handshake(String),
    /// The extension with this key covers the call.
    Extension(String),
    /// The call goes on from the round with this id.
    Round(String),
    /// The call is a step or an undo of the plan on which this approval has been spent.
    Plan(Approval, Progress),
}

/// What came of claiming the grounds.
pub enum Claim {
    Granted(Option<Approval>),
    /// Something else has used or withdrawn them first.
    Gone,
}

impl Permitted {
    pub fn new(judged: JudgedCall, grounds: Grounds) -> Self {
        Self {
            had_to_wait: judged.call.was_held,
            judged,
            grounds,
        }
    }
}

impl Grounds {
    pub fn claim(&self, tx: &mut Tx) -> Result<Claim, StoreError> {
        let claim = match self {
            Self::Map => Claim::Granted(None),

            Self::Approval(id) | Self::Handshake(id) => match ledger::spend(tx, id)? {
                Some(approval) => Claim::Granted(Some(approval)),
                None => Claim::Gone,
            },

            Self::Extension(key) => match tx.get::<Extension>(key)? {
                Some(extension) => Claim::Granted(Some(extension.approval)),
                None => Claim::Gone,
            },

            Self::Round(id) => match StoredRound::take(tx, id)? {
                Some(round) => Claim::Granted(round.approval),
                None => Claim::Gone,
            },

            Self::Plan(approval, progress) => {
                if !ledger::is_running(tx, approval)? {
                    return Ok(Claim::Gone);
                }

                progress.save(tx, approval.request())?;
                Claim::Granted(Some(approval.clone()))
            }
        };

        Ok(claim)
    }

    /// The refusal for grounds that are gone and cannot come back. For any others, the next
    /// attempt finds out what has become of them.
    pub fn refusal_if_gone(&self) -> Option<Refusal> {
        match self {
            Self::Round(_) => Some(Refusal::RoundUsed),
            Self::Plan(..) => Some(Refusal::NotInPlan),
            _ => None,
        }
    }

    /// The id of the request that the call uses up.
    pub fn spent_request(&self) -> Option<&str> {
        match self {
            Self::Approval(id) | Self::Handshake(id) => Some(id),
            _ => None,
        }
    }
}

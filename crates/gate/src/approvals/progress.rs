//! How far a plan has come.

use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use serde::{Deserialize, Serialize};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// The state of each step that a plan has reached, in order.
///
/// It is stored in the transaction that records each step, so it is still true after a crash.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress(pub Vec<StepState>);

impl Entry for Progress {
    const KIND: &'static str = "plan-progress";
}

/// What has become of one step of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    NotRun,
    /// It was sent, and no answer is known.
    Unknown,
    Ran,
    Failed,
    /// It is being taken back, and no answer to that is known.
    Undoing,
    Undone,
    /// It ran, and could not be taken back.
    Stands,
}

impl StepState {
    /// The state as a plan's result spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotRun => "not_run",
            Self::Unknown => "unknown",
            Self::Ran => "ran",
            Self::Failed => "failed",
            Self::Undoing => "undoing",
            Self::Undone => "undone",
            Self::Stands => "stands",
        }
    }
}

impl Progress {
    /// The state of the step at this position, counting from zero.
    pub fn state(&self, position: usize) -> StepState {
        self.0.get(position).copied().unwrap_or(StepState::NotRun)
    }

    /// Whether a step has done anything but run, so that the plan came to a stop.
    pub(crate) fn has_stopped(&self) -> bool {
        self.0.iter().any(|state| *state != StepState::Ran)
    }

    /// A plan with nothing stored has not reached its first step.
    pub(crate) fn load(tx: &mut Tx, request_id: &str) -> Result<Self, StoreError> {
        Ok(tx.get(request_id)?.unwrap_or_default())
    }

    pub(crate) fn save(&self, tx: &mut Tx, request_id: &str) -> Result<(), StoreError> {
        let kept_until = tx.after(KEPT_FOR);
        tx.put(request_id, self, Some(kept_until))
    }
}

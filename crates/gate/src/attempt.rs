//! One attempt to decide a call, under one configuration, and the two ways in which it stops early.

use std::sync::Arc;

use byleave_policy::{Decision, Disk};
use byleave_store::{StoreError, Tx};

use crate::call::Call;
use crate::client::Client;
use crate::config::view::View;
use crate::judged::JudgedCall;
use crate::moment::Moment;
use crate::refusal::Refusal;
use crate::services::Services;

/// What every step of one attempt knows.
#[derive(Clone)]
pub struct Attempt<'a> {
    pub services: &'a Arc<Services>,
    pub client: &'a Client,
    pub view: Arc<View>,
    /// When the gate first saw the call.
    pub arrival: Moment,
    /// Whether an earlier attempt at this call found something out of date.
    pub is_retry: bool,
}

/// Why an attempt stops before it has an answer.
pub enum Interrupt {
    /// Something that the attempt rested on has changed. It has sent and spent nothing.
    Outdated,
    Refuse(Box<UnloggedRefusal>),
}

/// A refusal, with what is known of the call for its record.
pub struct UnloggedRefusal {
    pub refusal: Refusal,
    /// The call as it was by then, if that is no longer as it came in.
    pub call: Option<Call>,
    pub decision: Option<Decision>,
    pub request_id: Option<String>,
}

impl Attempt<'_> {
    /// What the policy may learn of this machine.
    pub fn facts(&self) -> Result<Disk, Refusal> {
        self.services.facts().map_err(|error| {
            tracing::error!("cannot tell which ports are byleave's own: {error}");
            Refusal::OwnPortsUnknown
        })
    }

    /// Stops the attempt if a map file has been edited since its configuration was loaded.
    pub fn check_files(&self) -> Result<(), Interrupt> {
        if self.view.config.files_have_changed() {
            return Err(Interrupt::Outdated);
        }

        Ok(())
    }

    /// Reads the store, unless the configuration has changed.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Interrupt> {
        self.check_files()?;

        let query = at_epoch(self.view.config.epoch, query);
        interrupt_unless_done(self.services.store.read_async(query).await)
    }

    /// Writes to the store, unless the configuration has changed.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Interrupt> {
        self.check_files()?;

        let change = at_epoch(self.view.config.epoch, change);
        interrupt_unless_done(self.services.store.write_async(change).await)
    }
}

impl Interrupt {
    /// Refuses a call that has been judged.
    pub fn refuse(judged: &JudgedCall, refusal: Refusal) -> Self {
        Self::Refuse(Box::new(UnloggedRefusal {
            refusal,
            call: Some(judged.call.clone()),
            decision: Some(judged.decision.clone()),
            request_id: None,
        }))
    }

    /// Refuses a call that has been rewritten or summarised since it came in, but not judged.
    pub fn refuse_unjudged(call: Call, refusal: Refusal) -> Self {
        Self::Refuse(Box::new(UnloggedRefusal {
            refusal,
            call: Some(call),
            decision: None,
            request_id: None,
        }))
    }

    /// Names the call that a refusal is about, if it does not already.
    #[must_use]
    pub fn of_call(mut self, call: &Call) -> Self {
        if let Self::Refuse(unlogged) = &mut self {
            unlogged.call.get_or_insert_with(|| call.clone());
        }

        self
    }

    /// Names the request for approval that a refusal is about.
    #[must_use]
    pub fn about(mut self, request_id: &str) -> Self {
        if let Self::Refuse(unlogged) = &mut self {
            unlogged.request_id = Some(request_id.to_owned());
        }

        self
    }
}

impl From<Refusal> for Interrupt {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(Box::new(UnloggedRefusal {
            refusal,
            call: None,
            decision: None,
            request_id: None,
        }))
    }
}

/// Wraps `work` so that it gives `None`, and does nothing, if the store's epoch is another.
fn at_epoch<T>(
    epoch: i64,
    work: impl FnOnce(&mut Tx) -> Result<T, StoreError>,
) -> impl FnOnce(&mut Tx) -> Result<Option<T>, StoreError> {
    move |tx| {
        if tx.epoch()? != epoch {
            return Ok(None);
        }

        work(tx).map(Some)
    }
}

fn interrupt_unless_done<T>(result: Result<Option<T>, StoreError>) -> Result<T, Interrupt> {
    match result {
        Ok(Some(value)) => Ok(value),
        Ok(None) => Err(Interrupt::Outdated),
        Err(error) => Err(Refusal::store_failed(&error).into()),
    }
}

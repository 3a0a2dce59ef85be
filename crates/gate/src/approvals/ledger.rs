//! Every change of a request's state.
//!
//! Each runs inside a write transaction. Those are serial across all processes, so of two changes
//! that race, exactly one finds the state that it needs.

use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use super::request::{Approval, Request, State};

/// A request is kept this long past its expiry, so that the agent can be told what became of it.
const KEPT_AFTER_EXPIRY: Duration = Duration::from_secs(24 * 3600);

/// Once the agent has been told of a rejection, an identical call gets it again for this long.
const REJECTION_LASTS: Duration = Duration::from_secs(60);

/// Marks a request that waits for a person. Its key is [`principal_key`].
#[derive(Serialize, Deserialize)]
pub struct Waiting;

impl Entry for Waiting {
    const KIND: &'static str = "request-waiting";
}

/// The id of the request that an identical call belongs to. Its key is the request's `dedup_key`.
#[derive(Serialize, Deserialize)]
struct Duplicate(String);

impl Entry for Duplicate {
    const KIND: &'static str = "request-repeat";
}

/// What came of opening a request.
pub enum Opened {
    New(Box<Request>),
    /// An identical request was opened first.
    Duplicate,
    /// The agent already has as many requests waiting as it may.
    Full,
}

/// A key under which one principal's entries lie together.
pub fn principal_key(request: &Request) -> String {
    format!("{}{}", principal_prefix(request.principal), request.id)
}

/// What every [`principal_key`] of this principal starts with.
pub fn principal_prefix(principal: Digest) -> String {
    format!("{principal}/")
}

/// The request that a call with this key belongs to.
pub fn find_duplicate(tx: &mut Tx, dedup_key: Digest) -> Result<Option<Request>, StoreError> {
    match tx.get::<Duplicate>(&dedup_key.to_string())? {
        Some(Duplicate(id)) => tx.get(&id),
        None => Ok(None),
    }
}

/// Stores a new request. `replacing` is the id of a void request for the same call.
pub fn open(
    tx: &mut Tx,
    request: Request,
    replacing: Option<&str>,
    max_waiting: usize,
) -> Result<Opened, StoreError> {
    let dedup_key = request.dedup_key.to_string();

    if let Some(Duplicate(id)) = tx.get(&dedup_key)? {
        if replacing != Some(id.as_str()) {
            return Ok(Opened::Duplicate);
        }
        tx.remove::<Duplicate>(&dedup_key)?;
    }

    if !request.handshake {
        let waiting = tx.count::<Waiting>(&principal_prefix(request.principal))?;
        if waiting >= max_waiting {
            return Ok(Opened::Full);
        }
    }

    save(tx, &request)?;
    Ok(Opened::New(Box::new(request)))
}

/// Uses an approval up, and returns it. It is `None` if there is no approval left to use.
// INVARIANT: the caller records the call in this same transaction.
pub fn spend(tx: &mut Tx, id: &str) -> Result<Option<Approval>, StoreError> {
    let Some(mut request) = tx.get::<Request>(id)? else {
        return Ok(None);
    };
    if request.is_expired(tx.now()) {
        return Ok(None);
    }

    let approval = match &request.state {
        State::Approved(approval) => approval.clone(),
        State::Pending if request.handshake => Approval::by_agent(id, tx.now()),
        _ => return Ok(None),
    };

    request.state = State::Spent {
        approval: approval.clone(),
        finished: false,
    };
    save(tx, &request)?;

    Ok(Some(approval))
}

/// Whether this very approval has been spent on a plan that has not finished.
pub fn is_running(tx: &mut Tx, approval: &Approval) -> Result<bool, StoreError> {
    let Some(request) = tx.get::<Request>(approval.request())? else {
        return Ok(false);
    };

    Ok(match request.state {
        State::Spent {
            approval: spent,
            finished,
        } => spent == *approval && !finished,
        _ => false,
    })
}

/// Notes that the call on which an approval was spent has a known outcome.
pub fn finish(tx: &mut Tx, id: &str) -> Result<(), StoreError> {
    let Some(mut request) = tx.get::<Request>(id)? else {
        return Ok(());
    };

    if let State::Spent { finished, .. } = &mut request.state {
        *finished = true;
        save(tx, &request)?;
    }

    Ok(())
}

/// Voids a request whose approval was spent on a call that then never left.
pub fn mark_never_sent(tx: &mut Tx, id: &str) -> Result<(), StoreError> {
    let Some(mut request) = tx.get::<Request>(id)? else {
        return Ok(());
    };

    let why = "the call was approved, but lost its permission before it could be sent";
    request.state = State::Conflict(why.to_owned());
    save(tx, &request)
}

/// Voids a request, because something that it was bound to has changed.
pub fn mark_conflict(tx: &mut Tx, id: &str, what_changed: &str) -> Result<(), StoreError> {
    let Some(mut request) = tx.get::<Request>(id)? else {
        return Ok(());
    };

    if request.is_open() {
        request.state = State::Conflict(what_changed.to_owned());
        save(tx, &request)?;
    }

    Ok(())
}

/// Starts the short time after which the rejected call may ask again.
pub fn note_rejection_delivered(tx: &mut Tx, id: &str) -> Result<(), StoreError> {
    let Some(mut request) = tx.get::<Request>(id)? else {
        return Ok(());
    };

    let ends_at = tx.after(REJECTION_LASTS);
    if request.expires_at > ends_at {
        request.expires_at = ends_at;
        save(tx, &request)?;
    }

    Ok(())
}

/// Stores a request, and keeps the two entries that point at it in step with its state.
pub fn save(tx: &mut Tx, request: &Request) -> Result<(), StoreError> {
    let expires_at = Some(request.expires_at);
    let kept_until = request.expires_at.checked_add(KEPT_AFTER_EXPIRY).ok();
    tx.put(&request.id, request, kept_until)?;

    if request.is_pending(tx.now()) {
        tx.put(&principal_key(request), &Waiting, expires_at)?;
    } else {
        tx.remove::<Waiting>(&principal_key(request))?;
    }

    let dedup_key = request.dedup_key.to_string();
    if let Some(Duplicate(id)) = tx.get(&dedup_key)?
        && id != request.id
    {
        // A newer request for the same call has taken the key over.
        return Ok(());
    }

    match request.state {
        // An identical call now runs by the new rule. Should that be taken back, it must ask again.
        State::Approved(_) if request.is_remembered => {
            tx.remove::<Duplicate>(&dedup_key)?;
        }
        State::Pending | State::Approved(_) | State::Rejected { .. } => {
            tx.put(&dedup_key, &Duplicate(request.id.clone()), expires_at)?;
        }
        State::Spent { .. } | State::Conflict(_) => {
            tx.remove::<Duplicate>(&dedup_key)?;
        }
    }

    Ok(())
}

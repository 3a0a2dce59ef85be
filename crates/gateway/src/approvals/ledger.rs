//! Every change of a request's state. Each runs inside a write transaction, and those are serial,
//! so of two that race exactly one finds the state that it needs.

use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::{Digest, object};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Approval, Request, State};

/// How long a request is kept past its expiry, so that the agent can still be told what became of it.
const KEPT: Duration = Duration::from_secs(24 * 3600);
/// How long an identical call gets the same rejection, once the agent has been told of it.
const REJECTION_STANDS: Duration = Duration::from_secs(60);

/// Marks a request that waits for a person. Its key is `OWNER/ID`.
#[derive(Serialize, Deserialize)]
pub struct Waiting;

impl Entry for Waiting {
    const KIND: &'static str = "request-waiting";
}

/// The id of the request that an identical call belongs to. Its key is the request's `sameness`.
#[derive(Serialize, Deserialize)]
struct Repeat(String);

impl Entry for Repeat {
    const KIND: &'static str = "request-repeat";
}

pub enum Opened {
    New(Box<Request>),
    /// An identical request came first.
    Merged,
    /// The agent already has as many waiting as it may.
    Full,
}

pub fn after(duration: Duration) -> Timestamp {
    Timestamp::now()
        .checked_add(duration)
        .unwrap_or(Timestamp::MAX)
}

pub fn waiting_key(request: &Request) -> String {
    format!("{}/{}", request.owner, request.id)
}

pub fn find_identical(tx: &mut Tx, sameness: Digest) -> Result<Option<Request>, StoreError> {
    tx.get::<Repeat>(&sameness.to_string())?
        .map_or(Ok(None), |repeat| tx.get(&repeat.0))
}

pub fn open(tx: &mut Tx, request: Request, max_waiting: usize) -> Result<Opened, StoreError> {
    if tx.get::<Repeat>(&request.sameness.to_string())?.is_some() {
        return Ok(Opened::Merged);
    }
    if !request.is_handshake()
        && tx.count::<Waiting>(&format!("{}/", request.owner))? as usize >= max_waiting
    {
        return Ok(Opened::Full);
    }
    save(tx, &request)?;
    Ok(Opened::New(Box::new(request)))
}

/// The one way to use an approval. `None` if it is not there to be used.
// INVARIANT: the caller records the call in this same transaction.
pub fn spend(tx: &mut Tx, id: &str) -> Result<Option<Approval>, StoreError> {
    let Some(mut request) = tx
        .get::<Request>(id)?
        .filter(|request| !request.is_expired())
    else {
        return Ok(None);
    };
    let approval = match &request.state {
        State::Approved(approval) => approval.clone(),
        State::Pending if request.is_handshake() => Approval::by_agent(id),
        _ => return Ok(None),
    };
    request.state = State::Spent {
        approval: approval.clone(),
        finished: false,
    };
    save(tx, &request)?;
    Ok(Some(approval))
}

pub fn finish(tx: &mut Tx, id: &str) -> Result<(), StoreError> {
    if let Some(mut request) = tx.get::<Request>(id)?
        && let State::Spent { finished, .. } = &mut request.state
    {
        *finished = true;
        save(tx, &request)?;
    }
    Ok(())
}

pub fn mark_conflict(tx: &mut Tx, id: &str, what_moved: &str) -> Result<(), StoreError> {
    if let Some(mut request) = tx.get::<Request>(id)?
        && matches!(request.state, State::Pending | State::Approved(_))
    {
        request.state = State::Conflict(what_moved.to_owned());
        save(tx, &request)?;
    }
    Ok(())
}

/// Starts the short time after which the same call may ask again.
pub fn note_rejection_told(tx: &mut Tx, request: &Request) -> Result<(), StoreError> {
    if let Some(mut stored) = tx.get::<Request>(&request.id)?
        && stored.expires_at > after(REJECTION_STANDS)
    {
        stored.expires_at = after(REJECTION_STANDS);
        save(tx, &stored)?;
    }
    Ok(())
}

pub fn log_answer(
    tx: &mut Tx,
    by: &str,
    action: &str,
    request: &Request,
) -> Result<(), StoreError> {
    let tools: Vec<String> = request
        .steps
        .iter()
        .map(|step| format!("{}/{}", step.server, step.tool))
        .collect();
    let reason = if let State::Rejected { reason, .. } = &request.state {
        reason.as_deref()
    } else {
        None
    };
    let details = object! {
        "request" => request.id, "agent" => request.agent, "person" => request.person, "tools" => tools, "reason" => reason,
    };
    tx.log_change(by, action, details)
}

/// Stores a request, and keeps the two entries that point at it in step with its state.
pub fn save(tx: &mut Tx, request: &Request) -> Result<(), StoreError> {
    let until = Some(request.expires_at);
    tx.put(
        &request.id,
        request,
        request.expires_at.checked_add(KEPT).ok(),
    )?;
    if request.is_pending() {
        tx.put(&waiting_key(request), &Waiting, until)?;
    } else {
        tx.remove::<Waiting>(&waiting_key(request))?;
    }
    let key = request.sameness.to_string();
    // A newer request for the same call may have taken the key over.
    if tx
        .get::<Repeat>(&key)?
        .is_none_or(|repeat| repeat.0 == request.id)
    {
        match request.state {
            State::Pending | State::Approved(_) | State::Rejected { .. } => {
                tx.put(&key, &Repeat(request.id.clone()), until)?
            }
            State::Spent { .. } | State::Conflict(_) => drop(tx.remove::<Repeat>(&key)?),
        }
    }
    Ok(())
}

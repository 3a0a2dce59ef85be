//! Requests, and what people can do with them. Every method blocks.

mod extension;
mod files;
pub(crate) mod ledger;
mod request;
pub(crate) mod waiters;

use std::time::Duration;

use byleave_auth::{Directory, FreshProof, SignedIn};
use byleave_policy::Subject;
use byleave_store::{Entry, Store, StoreError, Tx};
use byleave_wire::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use extension::{Extension, MAX_EXTENSION};
pub use files::{BoundFile, FileState};
use ledger::Waiting;
pub use request::{Approval, Guard, Request, State, Step, Undo};

#[derive(Debug, thiserror::Error)]
pub enum ApprovalError {
    #[error("no such request; `byleave pending` lists those that wait")]
    NotFound,
    #[error("several requests begin with that; give more of the id")]
    Ambiguous,
    #[error("the request has expired; the agent must ask again")]
    Expired,
    #[error("the request {0}")]
    Settled(&'static str),
    #[error("only {} may answer this request", .0.join(" or "))]
    NotApprover(Vec<String>),
    #[error("a mapped server can drive this screen, so approving needs your passphrase or passkey")]
    NeedsFreshProof,
    #[error(
        "only a single write to a folder that no rule asks about can be extended, and for an hour at most"
    )]
    NotExtendable,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Marks a host or recipient that a person has approved before.
#[derive(Serialize, Deserialize)]
struct Familiar;

impl Entry for Familiar {
    const KIND: &'static str = "familiar";
}

#[derive(Clone)]
pub struct Approvals {
    store: Store,
}

impl Approvals {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
        }
    }

    /// The requests that wait for a person, oldest first.
    pub fn pending(&self) -> Result<Vec<Request>, StoreError> {
        self.store.read(|tx| {
            let directory = Directory::load(tx)?;
            let mut requests = Vec::new();
            for key in tx.keys::<Waiting>("")? {
                let request = tx.get::<Request>(key.rsplit('/').next().unwrap_or_default())?;
                requests.extend(request.filter(|request| {
                    request.is_pending() && directory.has_grant_generation(&request.pairing)
                }));
            }
            requests.sort_by_key(|request| request.created_at);
            Ok(requests)
        })
    }

    /// A number that changes when a request arrives or is answered, or an agent is revoked.
    pub fn generation(&self) -> Result<i64, StoreError> {
        self.store
            .read(|tx| Ok(tx.generation::<Waiting>()?.wrapping_add(tx.epoch()?)))
    }

    /// A request in any state, by its id or the start of it.
    pub fn find(&self, id: &str) -> Result<Request, ApprovalError> {
        self.store
            .read(|tx| match tx.keys::<Request>(id)?.as_slice() {
                [id_in_full] if !id.is_empty() => {
                    tx.get(id_in_full)?.ok_or(ApprovalError::NotFound)
                }
                [] | [_] => Err(ApprovalError::NotFound),
                _ => Err(ApprovalError::Ambiguous),
            })
    }

    /// Lets the request run once, when its agent next comes for it. `id` is the whole id.
    pub fn approve(
        &self,
        id: &str,
        person: &SignedIn,
        proof: Option<&FreshProof>,
        extend: Option<Duration>,
    ) -> Result<Request, ApprovalError> {
        let by = person.name();
        self.store.write(|tx| {
            let mut request = answerable(tx, id)?;
            if !person.is_named_in(&request.approvers, request.created_at) {
                return Err(ApprovalError::NotApprover(request.approvers));
            }
            if request.needs_fresh_proof && !proof.is_some_and(|proof| proof.is_for(person)) {
                return Err(ApprovalError::NeedsFreshProof);
            }
            let approval = Approval {
                by_id: Some(person.id().clone()),
                request: request.id.clone(),
                by: by.to_owned(),
                at: Timestamp::now(),
            };
            request.state = State::Approved(approval.clone());
            request.expires_at = ledger::after(request.lifetime);
            ledger::save(tx, &request)?;
            ledger::log_answer(tx, by, "approve", &request)?;
            for (key, _) in destinations(person.storage_name(), &request) {
                tx.put(&key, &Familiar, None)?;
            }
            extend.map_or(Ok(()), |duration| {
                add_extension(tx, &request, approval, duration)
            })?;
            Ok(request)
        })
    }

    /// Anyone who can reach the store may say no.
    pub fn reject(
        &self,
        id: &str,
        by: &str,
        reason: Option<&str>,
    ) -> Result<Request, ApprovalError> {
        self.store.write(|tx| {
            let mut request = answerable(tx, id)?;
            request.state = State::Rejected {
                by: by.to_owned(),
                reason: reason.map(str::to_owned),
            };
            ledger::save(tx, &request)?;
            ledger::log_answer(tx, by, "reject", &request)?;
            Ok(request)
        })
    }

    /// The request's hosts and recipients that this person has never approved.
    pub fn unfamiliar(
        &self,
        person: &SignedIn,
        request: &Request,
    ) -> Result<Vec<Subject>, StoreError> {
        self.store.read(|tx| {
            let mut unfamiliar = Vec::new();
            for (key, subject) in destinations(person.storage_name(), request) {
                if tx.get::<Familiar>(&key)?.is_none() {
                    unfamiliar.push(subject.clone());
                }
            }
            Ok(unfamiliar)
        })
    }

    /// The extensions in force.
    pub fn extensions(&self) -> Result<Vec<Extension>, StoreError> {
        self.store.read(|tx| {
            let directory = Directory::load(tx)?;
            let extensions = tx
                .list::<Extension>("")?
                .into_iter()
                .map(|(_, extension)| extension);
            Ok(extensions
                .filter(|extension| directory.has_grant_generation(&extension.pairing))
                .collect())
        })
    }

    /// `id` is `Extension::id`.
    pub fn revoke_extension(&self, id: &str, by: &str) -> Result<(), ApprovalError> {
        self.store.write(|tx| {
            let found = tx
                .list::<Extension>("")?
                .into_iter()
                .find(|(_, extension)| extension.id() == id);
            let (key, extension) = found.ok_or(ApprovalError::NotFound)?;
            tx.remove::<Extension>(&key)?;
            Ok(tx.log_change(by, "revoke extension", extension.details())?)
        })
    }
}

fn answerable(tx: &mut Tx, id: &str) -> Result<Request, ApprovalError> {
    let request = tx.get::<Request>(id)?.ok_or(ApprovalError::NotFound)?;
    let settled = match request.state {
        _ if request.is_expired() => return Err(ApprovalError::Expired),
        _ if !Directory::load(tx)?.has_grant_generation(&request.pairing) => {
            "is void: its agent has lost a grant since"
        }
        State::Pending if request.is_handshake() => {
            "is a handshake, which the agent confirms itself"
        }
        State::Pending => return Ok(request),
        State::Approved(_) => "has already been approved",
        State::Rejected { .. } => "has already been rejected",
        State::Spent { .. } => "has already run",
        State::Conflict(_) => "is void: what it depends on has changed",
    };
    Err(ApprovalError::Settled(settled))
}

fn add_extension(
    tx: &mut Tx,
    request: &Request,
    approval: Approval,
    duration: Duration,
) -> Result<(), ApprovalError> {
    let folder = request
        .extendable_folder()
        .filter(|_| duration <= MAX_EXTENSION);
    let (folder, step) = folder
        .zip(request.steps.first())
        .ok_or(ApprovalError::NotExtendable)?;
    let extension = Extension {
        approval,
        agent: request.agent.clone(),
        person: request.person.clone(),
        person_id: request.person_id.clone(),
        server: step.server.clone(),
        tool: step.tool.clone(),
        folder,
        until: ledger::after(duration),
        pairing: request.pairing.clone(),
    };
    tx.put(
        &ledger::waiting_key(request),
        &extension,
        Some(extension.until),
    )?;
    Ok(tx.log_change(&extension.approval.by, "extend", extension.details())?)
}

/// Each host and recipient of the request, with the key that marks it as familiar to `person`.
fn destinations<'a>(
    person: &'a str,
    request: &'a Request,
) -> impl Iterator<Item = (String, &'a Subject)> {
    request
        .steps
        .iter()
        .flat_map(|step| &step.subjects)
        .filter_map(move |subject| match subject {
            Subject::Host(name) | Subject::Recipient(name) => {
                Some((Digest::of_parts([person, name]).to_string(), subject))
            }
            _ => None,
        })
}

//! What people can do with requests. Every method blocks.

use std::time::Duration;

use byleave_auth::{Directory, FreshProof, SignedIn, people};
use byleave_policy::Subject;
use byleave_store::{Entry, Store, StoreError, Tx};
use byleave_wire::{Digest, object};
use serde::{Deserialize, Serialize};

use super::extension::{Extension, MAX_EXTENSION};
use super::ledger::{self, Waiting};
use super::request::{Approval, Request, State};
use crate::maps::remembered::RememberError;

/// Why a request could not be found or answered.
#[derive(Debug, thiserror::Error)]
pub enum ApprovalError {
    #[error("no such request; `byleave pending` lists those that wait")]
    NotFound,
    #[error("several requests begin with that; give more of the id")]
    Ambiguous,
    #[error("the request has expired; the agent must ask again")]
    Expired,
    #[error("the request {0}")]
    Closed(Closed),
    #[error("only {} may answer this request", .0.join(" or "))]
    NotApprover(Vec<String>),
    #[error("that sign-in has ended; sign in again")]
    SignedOut,
    #[error("a mapped server can drive this screen, so approving needs your passphrase or passkey")]
    NeedsFreshProof,
    #[error(
        "only a single write to a folder that no rule asks about can be extended, \
         and for an hour at most"
    )]
    NotExtendable,
    #[error("this request offers no rule, so it can only be approved once")]
    NoOffer,
    #[error("only the owner or an admin may put a rule in force; approve this call once instead")]
    MayNotRemember,
    #[error("nothing was approved: {0}")]
    NotRemembered(#[from] RememberError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Why no person can answer a request. Each message completes "the request …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Closed {
    #[error("is void: its agent has lost a grant since")]
    GrantRevoked,
    #[error("is a handshake, which the agent confirms itself")]
    Handshake,
    #[error("has already been approved")]
    Approved,
    #[error("has already been rejected")]
    Rejected,
    #[error("has already run")]
    Spent,
    #[error("is void: what it depends on has changed")]
    Conflict,
}

/// Marks a host or recipient that a person has approved before.
#[derive(Serialize, Deserialize)]
struct Familiar;

impl Entry for Familiar {
    const KIND: &'static str = "familiar";
}

/// The approvers' side of the gate. It needs only the store, so any process can answer a request.
#[derive(Clone)]
pub struct Approvals {
    pub(super) store: Store,
}

impl Approvals {
    /// The requests in this store.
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
                let Some((_principal, id)) = key.split_once('/') else {
                    continue;
                };

                if let Some(request) = tx.get::<Request>(id)?
                    && request.is_pending(tx.now())
                    && directory.has_grant_generation(&request.grant_generation)
                {
                    requests.push(request);
                }
            }

            requests.sort_by_key(|request| request.created_at);
            Ok(requests)
        })
    }

    /// A number that changes when a request arrives or is answered, or an agent is revoked.
    pub fn generation(&self) -> Result<i64, StoreError> {
        self.store.read(|tx| {
            let requests = tx.generation::<Waiting>()?;
            Ok(requests.wrapping_add(tx.epoch()?))
        })
    }

    /// A request in any state, by its id or the start of its id.
    pub fn find(&self, id: &str) -> Result<Request, ApprovalError> {
        if id.is_empty() {
            return Err(ApprovalError::NotFound);
        }

        self.store.read(|tx| {
            let matching = tx.keys::<Request>(id)?;

            match matching.as_slice() {
                [] => Err(ApprovalError::NotFound),
                [whole_id] => tx.get(whole_id)?.ok_or(ApprovalError::NotFound),
                _ => Err(ApprovalError::Ambiguous),
            }
        })
    }

    /// Lets the request run once, when its agent next comes for it. `id` is the whole id.
    ///
    /// With `extend`, later writes of the same tool in the same folder run unasked for that long.
    pub fn approve(
        &self,
        id: &str,
        person: &SignedIn,
        proof: Option<&FreshProof>,
        extend: Option<Duration>,
    ) -> Result<Request, ApprovalError> {
        self.store.write(|tx| {
            let mut request = answerable(tx, id)?;
            check_approver(tx, &request, person, proof)?;

            let approval = save_approval(tx, &mut request, person)?;
            if let Some(duration) = extend {
                add_extension(tx, &request, approval, duration)?;
            }

            Ok(request)
        })
    }

    /// Says no. That can only narrow, so anyone who can reach the store may do it.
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
            log_answer(tx, by, "reject", &request)?;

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

            for (key, subject) in destinations(person, request) {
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
            let mut in_force = Vec::new();

            for (_, extension) in tx.list::<Extension>("")? {
                if extension.is_in_force(&directory) {
                    in_force.push(extension);
                }
            }

            Ok(in_force)
        })
    }

    /// Ends the extension with this [`Extension::id`].
    pub fn revoke_extension(&self, id: &str, by: &str) -> Result<(), ApprovalError> {
        self.store.write(|tx| {
            for (key, extension) in tx.list::<Extension>("")? {
                if extension.id() == id {
                    tx.remove::<Extension>(&key)?;
                    tx.log_change(by, "revoke extension", extension.details())?;
                    return Ok(());
                }
            }

            Err(ApprovalError::NotFound)
        })
    }
}

/// The request, if a person can still answer it.
pub(super) fn answerable(tx: &mut Tx, id: &str) -> Result<Request, ApprovalError> {
    let request = tx.get::<Request>(id)?.ok_or(ApprovalError::NotFound)?;

    if request.is_expired(tx.now()) {
        return Err(ApprovalError::Expired);
    }
    if !Directory::load(tx)?.has_grant_generation(&request.grant_generation) {
        return Err(ApprovalError::Closed(Closed::GrantRevoked));
    }

    let closed = match request.state {
        State::Pending if request.handshake => Closed::Handshake,
        State::Pending => return Ok(request),
        State::Approved(_) => Closed::Approved,
        State::Rejected { .. } => Closed::Rejected,
        State::Spent { .. } => Closed::Spent,
        State::Conflict(_) => Closed::Conflict,
    };

    Err(ApprovalError::Closed(closed))
}

pub(super) fn check_approver(
    tx: &mut Tx,
    request: &Request,
    person: &SignedIn,
    proof: Option<&FreshProof>,
) -> Result<(), ApprovalError> {
    if !people::is_current(tx, person)? {
        return Err(ApprovalError::SignedOut);
    }

    if !person.is_named_in(&request.approvers, request.created_at) {
        return Err(ApprovalError::NotApprover(request.approvers.clone()));
    }

    let has_fresh_proof = proof.is_some_and(|proof| proof.is_for(person));
    if request.needs_fresh_proof && !has_fresh_proof {
        return Err(ApprovalError::NeedsFreshProof);
    }

    Ok(())
}

pub(super) fn save_approval(
    tx: &mut Tx,
    request: &mut Request,
    person: &SignedIn,
) -> Result<Approval, StoreError> {
    let approval = Approval::by_person(&request.id, person, tx.now());
    request.state = State::Approved(approval.clone());
    request.expires_at = tx.after(request.lifetime);
    ledger::save(tx, request)?;
    log_answer(tx, person.name(), "approve", request)?;

    for (key, _) in destinations(person, request) {
        tx.put(&key, &Familiar, None)?;
    }
    Ok(approval)
}

fn add_extension(
    tx: &mut Tx,
    request: &Request,
    approval: Approval,
    duration: Duration,
) -> Result<(), ApprovalError> {
    if duration > MAX_EXTENSION {
        return Err(ApprovalError::NotExtendable);
    }
    let Some(folder) = request.extendable_folder() else {
        return Err(ApprovalError::NotExtendable);
    };
    let Some(step) = request.steps.first() else {
        return Err(ApprovalError::NotExtendable);
    };

    let extension = Extension {
        approval,
        agent: request.agent.clone(),
        person: request.person.clone(),
        person_id: request.person_id.clone(),
        server: step.server.clone(),
        tool: step.tool.clone(),
        folder,
        until: tx.after(duration),
        grant_generation: request.grant_generation.clone(),
        has_redactions: step.has_redactions,
    };

    let key = ledger::principal_key(request);
    tx.put(&key, &extension, Some(extension.until))?;
    tx.log_change(extension.approval.by(), "extend", extension.details())?;

    Ok(())
}

fn log_answer(tx: &mut Tx, by: &str, action: &str, request: &Request) -> Result<(), StoreError> {
    let mut tools = Vec::new();
    for step in &request.steps {
        tools.push(format!("{}/{}", step.server, step.tool));
    }

    let reason = match &request.state {
        State::Rejected { reason, .. } => reason.as_deref(),
        _ => None,
    };

    let details = object! {
        "request" => request.id,
        "agent" => request.agent,
        "person" => request.person,
        "tools" => tools,
        "reason" => reason,
    };
    tx.log_change(by, action, details)
}

/// Each host and recipient of the request, with the key that marks it as familiar to `person`.
fn destinations<'a>(person: &SignedIn, request: &'a Request) -> Vec<(String, &'a Subject)> {
    let mut destinations = Vec::new();

    for subject in request.steps.iter().flat_map(|step| &step.subjects) {
        if let Subject::Host(name) | Subject::Recipient(name) = subject {
            let key = Digest::of_parts([person.storage_name(), name]);
            destinations.push((key.to_string(), subject));
        }
    }

    destinations
}

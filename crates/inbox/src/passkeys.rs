//! Passkeys. They are bound to the inbox's host name, and each answer to its exact origin.
//!
//! Everything here but the route blocks on the store.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use byleave_auth::people::resume;
use byleave_auth::{Sealed, SignedIn};
use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::{Digest, object, random_id};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use webauthn_rs::prelude::{
    Passkey, PasskeyAuthentication, PasskeyRegistration, PublicKeyCredential,
    RegisterPublicKeyCredential, Uuid,
};
use webauthn_rs::{Webauthn, WebauthnBuilder};

use crate::page::{Problem, blocking};
use crate::{Inbox, Session};

const CEREMONY_LIFETIME: SignedDuration = SignedDuration::from_mins(5);
const MAX_LABEL_CHARS: usize = 60;

pub(crate) fn routes() -> Router<Inbox> {
    Router::new().route("/passkeys/challenge", post(challenge))
}

/// Stored under `person/id`.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPasskey {
    pub id: String,
    pub label: String,
    pub added: Timestamp,
    /// A passkey ends with the passphrase that let it in.
    stamp: Digest,
    key: Passkey,
}

impl Entry for StoredPasskey {
    const KIND: &'static str = "passkey";
}

/// A challenge that waits for its answer. Anyone may ask for one, so the browser keeps it, sealed, and not the store.
#[derive(Serialize, Deserialize)]
struct Ceremony {
    id: String,
    expires: Timestamp,
    purpose: Purpose,
}

#[derive(Serialize, Deserialize)]
enum Purpose {
    Register {
        label: String,
        state: PasskeyRegistration,
    },
    Prove(PasskeyAuthentication),
}

/// Stored under the id of a ceremony that was answered rightly.
#[derive(Serialize, Deserialize)]
struct Answered;

impl Entry for Answered {
    const KIND: &'static str = "passkey_answered";
}

pub(crate) fn list(tx: &mut Tx, name: &str) -> Result<Vec<StoredPasskey>, StoreError> {
    let mut current = Vec::new();
    for (_, passkey) in tx.list::<StoredPasskey>(&key(name, ""))? {
        if resume(tx, name, passkey.stamp)?.is_some() {
            current.push(passkey);
        }
    }
    Ok(current)
}

pub(crate) fn remove(tx: &mut Tx, name: &str, id: &str) -> Result<(), StoreError> {
    if tx.remove::<StoredPasskey>(&key(name, id))? {
        tx.log_change(name, "passkey remove", object! { "id" => id })?;
    }
    Ok(())
}

/// Gives the challenge for a browser to create a passkey with.
pub(crate) fn begin_registration(
    inbox: &Inbox,
    person: &SignedIn,
    label: String,
) -> Result<Value, Problem> {
    let name = person.name();
    let known = inbox
        .store
        .read(|tx| list(tx, name))?
        .iter()
        .map(|passkey| passkey.key.cred_id().clone())
        .collect();
    // Homes share the host name `localhost`. With one handle, a passkey for one would replace another's.
    let handle =
        Uuid::from_slice(&Digest::of(person.stamp()).0[..16]).map_err(Problem::internal)?;
    let started = relying_party(inbox)?.start_passkey_registration(handle, name, name, Some(known));
    let (options, state) = started.map_err(Problem::internal)?;
    Ceremony::open(inbox, name, Purpose::Register { label, state }, options)
}

pub(crate) fn finish_registration(
    inbox: &Inbox,
    person: &SignedIn,
    answer: &str,
) -> Result<(), Problem> {
    let name = person.name();
    let (ceremony, credential) =
        Ceremony::read_answer::<RegisterPublicKeyCredential>(inbox, name, answer)?;
    let Purpose::Register { label, state } = &ceremony.purpose else {
        return Err(refused());
    };
    let created = relying_party(inbox)?
        .finish_passkey_registration(&credential, state)
        .map_err(|_| refused())?;
    let label = label.chars().take(MAX_LABEL_CHARS).collect();
    let passkey = StoredPasskey {
        id: random_id(),
        label,
        added: Timestamp::now(),
        stamp: person.stamp(),
        key: created,
    };
    inbox.store.write(|tx| {
        ceremony.spend(tx)?;
        tx.put(&key(name, &passkey.id), &passkey, None)?;
        Ok(tx.log_change(
            name,
            "passkey add",
            object! { "id" => passkey.id, "label" => passkey.label },
        )?)
    })
}

pub(crate) fn verify(inbox: &Inbox, name: &str, answer: &str) -> Result<SignedIn, Problem> {
    let (ceremony, credential) = Ceremony::read_answer::<PublicKeyCredential>(inbox, name, answer)?;
    let Purpose::Prove(state) = &ceremony.purpose else {
        return Err(refused());
    };
    let used = relying_party(inbox)?
        .finish_passkey_authentication(&credential, state)
        .map_err(|_| refused())?;
    inbox.store.write(|tx| {
        ceremony.spend(tx)?;
        let found = list(tx, name)?
            .into_iter()
            .find(|passkey| passkey.key.cred_id() == used.cred_id());
        let mut passkey = found.ok_or_else(refused)?;
        passkey.key.update_credential(&used);
        tx.put(&key(name, &passkey.id), &passkey, None)?;
        resume(tx, name, passkey.stamp)?.ok_or_else(refused)
    })
}

#[derive(Deserialize)]
struct Claim {
    name: String,
}

/// A challenge for the named person or, with no name, for the one who is signed in.
async fn challenge(State(inbox): State<Inbox>, parts: Parts, Form(claim): Form<Claim>) -> Response {
    let begun = async {
        let name = match (claim.name.trim(), Session::find(&inbox, &parts).await?) {
            ("", Some(session)) => session.name().to_owned(),
            ("", None) => {
                return Err(Problem::new(
                    StatusCode::BAD_REQUEST,
                    "Enter your name first.",
                ));
            }
            (name, _) => name.to_owned(),
        };
        blocking(move || begin_proof(&inbox, &name)).await
    };
    match begun.await {
        Ok(challenge) => Json(challenge).into_response(),
        Err(problem) => (problem.status, Json(json!({ "error": problem.text }))).into_response(),
    }
}

fn begin_proof(inbox: &Inbox, name: &str) -> Result<Value, Problem> {
    let keys: Vec<_> = inbox
        .store
        .read(|tx| list(tx, name))?
        .into_iter()
        .map(|passkey| passkey.key)
        .collect();
    if keys.is_empty() {
        return Err(Problem::forbidden(
            "That name has no passkey. Use the passphrase, then add one on your own page.",
        ));
    }
    let (options, state) = relying_party(inbox)?
        .start_passkey_authentication(&keys)
        .map_err(Problem::internal)?;
    Ceremony::open(inbox, name, Purpose::Prove(state), options)
}

impl Ceremony {
    fn open(
        inbox: &Inbox,
        name: &str,
        purpose: Purpose,
        options: impl Serialize,
    ) -> Result<Value, Problem> {
        let ceremony = Self {
            id: random_id(),
            expires: Timestamp::now() + CEREMONY_LIFETIME,
            purpose,
        };
        // The cause may name files, and the visitor may be nobody.
        let sealed = inbox
            .vault()
            .seal(&Self::label(name), &ceremony)
            .map_err(Problem::internal)?;
        Ok(json!({ "ceremony": sealed, "options": options }))
    }

    fn read_answer<C: DeserializeOwned>(
        inbox: &Inbox,
        name: &str,
        answer: &str,
    ) -> Result<(Self, C), Problem> {
        #[derive(Deserialize)]
        struct Answer<C> {
            ceremony: Sealed,
            credential: C,
        }
        let answer: Answer<C> = serde_json::from_str(answer).map_err(|_| refused())?;
        let ceremony = inbox
            .vault()
            .open(&Self::label(name), &answer.ceremony)
            .map_err(|_| refused())?;
        Ok((ceremony, answer.credential))
    }

    fn spend(&self, tx: &mut Tx) -> Result<(), Problem> {
        if tx.get::<Answered>(&self.id)?.is_some() || self.expires <= Timestamp::now() {
            return Err(refused());
        }
        // With room for a replica whose clock is behind.
        Ok(tx.put(&self.id, &Answered, Some(self.expires + CEREMONY_LIFETIME))?)
    }

    fn label(name: &str) -> String {
        format!("passkey ceremony {name}")
    }
}

fn relying_party(inbox: &Inbox) -> Result<Webauthn, Problem> {
    let builder =
        WebauthnBuilder::new(inbox.base_url.domain().unwrap_or_default(), &inbox.base_url);
    let built = builder.and_then(|builder| builder.rp_name("byleave").build());
    built.map_err(|_| {
        Problem::forbidden("Passkeys need the inbox to have a host name, not an IP address.")
    })
}

fn key(name: &str, id: &str) -> String {
    format!("{name}/{id}")
}

fn refused() -> Problem {
    Problem::forbidden("That passkey was not accepted. Try again.")
}

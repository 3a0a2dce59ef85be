//! Passkeys. They are bound to the inbox's host name, and each answer to its exact origin.
//!
//! Everything here but the route blocks on the store.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use byleave_auth::SignedIn;
use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::{Digest, object, random_id};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use webauthn_rs::prelude::{
    Passkey, PasskeyAuthentication, PasskeyRegistration, PublicKeyCredential, RegisterPublicKeyCredential, Uuid,
};
use webauthn_rs::{Webauthn, WebauthnBuilder};

use crate::page::{Problem, blocking};
use crate::session::resume;
use crate::{Inbox, Session};

const CEREMONY_LIFETIME: SignedDuration = SignedDuration::from_mins(5);
/// Anyone may start a ceremony, so their number is bounded.
const MAX_CEREMONIES: usize = 500;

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

/// A challenge that waits for its answer, stored under `person/id`.
#[derive(Serialize, Deserialize)]
enum Ceremony {
    Register { label: String, state: PasskeyRegistration },
    Prove(PasskeyAuthentication),
}

impl Entry for Ceremony {
    const KIND: &'static str = "passkey_ceremony";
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
pub(crate) fn begin_registration(inbox: &Inbox, person: &SignedIn, label: String) -> Result<Value, Problem> {
    let name = person.name();
    let known = inbox.store.read(|tx| list(tx, name))?.iter().map(|passkey| passkey.key.cred_id().clone()).collect();
    // Homes share the host name `localhost`. With one handle, a passkey for one would replace another's.
    let handle = Uuid::from_slice(&Digest::of(person.stamp()).0[..16]).map_err(Problem::internal)?;
    let started = relying_party(inbox)?.start_passkey_registration(handle, name, name, Some(known));
    let (options, state) = started.map_err(Problem::internal)?;
    open_ceremony(inbox, name, &Ceremony::Register { label, state }, options)
}

pub(crate) fn finish_registration(inbox: &Inbox, person: &SignedIn, answer: &str) -> Result<(), Problem> {
    let name = person.name();
    let (Ceremony::Register { label, state }, credential) =
        close_ceremony::<RegisterPublicKeyCredential>(inbox, name, answer)?
    else {
        return Err(refused());
    };
    let created = relying_party(inbox)?.finish_passkey_registration(&credential, &state).map_err(|_| refused())?;
    let passkey =
        StoredPasskey { id: random_id(), label, added: Timestamp::now(), stamp: person.stamp(), key: created };
    inbox.store.write(|tx| {
        tx.put(&key(name, &passkey.id), &passkey, None)?;
        Ok(tx.log_change(name, "passkey add", object! { "id" => passkey.id, "label" => passkey.label })?)
    })
}

pub(crate) fn verify(inbox: &Inbox, name: &str, answer: &str) -> Result<SignedIn, Problem> {
    let (Ceremony::Prove(state), credential) = close_ceremony::<PublicKeyCredential>(inbox, name, answer)? else {
        return Err(refused());
    };
    let used = relying_party(inbox)?.finish_passkey_authentication(&credential, &state).map_err(|_| refused())?;
    inbox.store.write(|tx| {
        let found = list(tx, name)?.into_iter().find(|passkey| passkey.key.cred_id() == used.cred_id());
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
            ("", None) => return Err(Problem::new(StatusCode::BAD_REQUEST, "Enter your name first.")),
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
    let keys: Vec<_> = inbox.store.read(|tx| list(tx, name))?.into_iter().map(|passkey| passkey.key).collect();
    if keys.is_empty() {
        return Err(Problem::forbidden("That name has no passkey. Use the passphrase, then add one on your own page."));
    }
    let (options, state) = relying_party(inbox)?.start_passkey_authentication(&keys).map_err(Problem::internal)?;
    open_ceremony(inbox, name, &Ceremony::Prove(state), options)
}

fn open_ceremony(inbox: &Inbox, name: &str, ceremony: &Ceremony, options: impl Serialize) -> Result<Value, Problem> {
    let id = random_id();
    inbox.store.write(|tx| {
        if tx.count::<Ceremony>(&key(name, ""))? >= MAX_CEREMONIES {
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "Too many tries. Use the passphrase for now."));
        }
        Ok(tx.put(&key(name, &id), ceremony, Some(Timestamp::now() + CEREMONY_LIFETIME))?)
    })?;
    Ok(json!({ "ceremony": id, "options": options }))
}

/// Spends the challenge, whether or not its answer turns out to be right.
fn close_ceremony<C: DeserializeOwned>(inbox: &Inbox, name: &str, answer: &str) -> Result<(Ceremony, C), Problem> {
    #[derive(Deserialize)]
    struct Answer<C> {
        ceremony: String,
        credential: C,
    }
    let answer: Answer<C> = serde_json::from_str(answer).map_err(|_| refused())?;
    let key = key(name, &answer.ceremony);
    inbox.store.write(|tx| {
        let ceremony = tx.get::<Ceremony>(&key)?.ok_or_else(refused)?;
        tx.remove::<Ceremony>(&key)?;
        Ok((ceremony, answer.credential))
    })
}

fn relying_party(inbox: &Inbox) -> Result<Webauthn, Problem> {
    let builder = WebauthnBuilder::new(inbox.base_url.domain().unwrap_or_default(), &inbox.base_url);
    let built = builder.and_then(|builder| builder.rp_name("byleave").build());
    built.map_err(|_| Problem::forbidden("Passkeys need the inbox to have a host name, not an IP address."))
}

fn key(name: &str, id: &str) -> String {
    format!("{name}/{id}")
}

fn refused() -> Problem {
    Problem::forbidden("That passkey was not accepted. Try again.")
}

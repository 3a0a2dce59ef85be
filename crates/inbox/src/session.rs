//! Browser sessions.
//!
//! The pages' script keeps the token and sends it in a header. There is no cookie, so no other page can
//! make a browser act for a person, and no other port of this host ever receives the token.

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use byleave_auth::{SignedIn, people};
use byleave_policy::Caller;
use byleave_store::{Entry, StoreError};
use byleave_wire::{Digest, Secret, object};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::page::{Frame, Page, Problem, render};
use crate::{Inbox, sign_in};

pub(crate) const SESSION_HEADER: &str = "byleave-session";
const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// A signed-in person. A visitor without a session gets the sign-in page, and then the page they asked for.
#[derive(Clone)]
pub(crate) struct Session {
    pub person: SignedIn,
    key: String,
}

/// Stored under a digest of the token and the inbox's address.
#[derive(Serialize, Deserialize)]
struct StoredSession {
    person: String,
    stamp: Digest,
}

impl Entry for StoredSession {
    const KIND: &'static str = "inbox_session";
}

impl Session {
    pub fn name(&self) -> &str {
        self.person.name()
    }

    /// Whether this person may see what is done for another: their agents, calls and extensions.
    pub fn oversees(&self, person: &str) -> bool {
        self.person.is_admin() || self.name() == person
    }

    /// The person alone, bounded by their roles and by no agent's grants.
    pub fn caller(&self) -> Caller {
        Caller {
            person: self.name().into(),
            groups: self.person.groups().to_vec(),
            ..Caller::default()
        }
    }

    pub async fn find(inbox: &Inbox, parts: &Parts) -> Result<Option<Self>, StoreError> {
        let Some(token) = parts.headers.get(SESSION_HEADER) else {
            return Ok(None);
        };
        let key = key_of(inbox, token.as_bytes());
        let resume =
            inbox.store.read_async(move |tx| {
                let Some(stored) = tx.get::<StoredSession>(&key)? else {
                    return Ok(None);
                };
                Ok(people::resume(tx, &stored.person, stored.stamp)?
                    .map(|person| Self { person, key }))
            });
        resume.await
    }

    pub async fn end(self, inbox: &Inbox) -> Result<(), StoreError> {
        inbox
            .store
            .write_async(move |tx| tx.remove::<StoredSession>(&self.key).map(drop))
            .await
    }
}

impl FromRequestParts<Inbox> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, inbox: &Inbox) -> Result<Self, Response> {
        let page = match (Self::find(inbox, parts).await, parts.uri.path_and_query()) {
            (Ok(Some(session)), _) => return Ok(session),
            (Err(error), _) => Err(error.into()),
            (Ok(None), Some(asked)) if parts.method.is_safe() => {
                sign_in::page(inbox, asked.as_str(), "", None).await
            }
            (Ok(None), _) => {
                let problem = Problem::new(
                    StatusCode::UNAUTHORIZED,
                    "You are not signed in, so nothing was done.",
                );
                sign_in::page(inbox, "/", "", Some(problem)).await
            }
        };
        Err(page.into_response())
    }
}

/// Opens a session, and answers with the page that hands it to the browser and moves on to `next`.
pub(crate) async fn begin(inbox: &Inbox, person: &SignedIn, next: &str) -> Page {
    #[derive(Template)]
    #[template(path = "signed_in.html")]
    struct Handover<'a> {
        frame: Frame,
        token: Secret,
        next: &'a str,
    }
    let token = Secret::random("byleave_session_");
    let key = key_of(inbox, token.expose().as_bytes());
    let stored = StoredSession {
        person: person.name().to_owned(),
        stamp: person.stamp(),
    };
    let save = inbox.store.write_async(move |tx| {
        tx.put(&key, &stored, Some(Timestamp::now() + LIFETIME))?;
        tx.log_change(&stored.person, "sign in", object! {})
    });
    save.await?;
    let is_ours = next.starts_with('/')
        && inbox
            .base_url
            .join(next)
            .is_ok_and(|url| url.origin() == inbox.base_url.origin());
    render(&Handover {
        frame: Frame::default(),
        token,
        next: if is_ours { next } else { "/" },
    })
}

/// A token that a browser kept for a port which the inbox has since lost to a stranger opens nothing.
fn key_of(inbox: &Inbox, token: &[u8]) -> String {
    Digest::of_parts([token, inbox.base_url.as_str().as_bytes()]).to_string()
}

//! Browser sessions.
//!
//! The pages' script keeps the session's token, and sends it in a header. There is no cookie, so no
//! other site can make a browser act for a person, and no other port of this host gets the token.

use std::time::Duration;

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use byleave_auth::{SignedIn, people};
use byleave_policy::Caller;
use byleave_store::{Entry, PersonId, StoreError, Tx};
use byleave_wire::{Digest, Secret, object};
use serde::{Deserialize, Serialize};

use crate::page::{Frame, Page, Problem, render};
use crate::{Inbox, sign_in};

pub(crate) const SESSION_HEADER: &str = "byleave-session";

const TOKEN_PREFIX: &str = "byleave_session_";
const LIFETIME: Duration = Duration::from_hours(12);

/// A person who is signed in to the web inbox.
///
/// A handler that takes one is never called without it: the visitor gets the sign-in page instead.
#[derive(Clone)]
pub(crate) struct Session {
    pub person: SignedIn,
    key: String,
}

/// A session. It is stored under [`key_of`] its token.
#[derive(Serialize, Deserialize)]
struct StoredSession {
    person: String,
    /// It ends the session when the person is removed, or their passphrase changes.
    stamp: Digest,
}

impl Entry for StoredSession {
    const KIND: &'static str = "inbox_session";
}

/// The page that hands a new session's token to the script, which then goes on to `next`.
#[derive(Template)]
#[template(path = "signed_in.html")]
struct SignedInPage<'a> {
    frame: Frame,
    token: Secret,
    next: &'a str,
}

/// Opens a session, and answers with the page that hands it to the browser and goes on to `next`.
pub(crate) async fn begin(inbox: &Inbox, person: &SignedIn, next: &str) -> Page {
    let token = Secret::random(TOKEN_PREFIX);
    let key = key_of(inbox, token.expose().as_bytes());
    let stored = StoredSession {
        person: person.name().to_owned(),
        stamp: person.stamp(),
    };

    let save = move |tx: &mut Tx| {
        tx.put(&key, &stored, Some(tx.after(LIFETIME)))?;
        tx.log_change(&stored.person, "sign in", object! {})
    };
    inbox.store.write_async(save).await?;

    // A link to the sign-in page must not be able to send the person on to another site.
    let next = if is_own_path(inbox, next) { next } else { "/" };
    render(&SignedInPage {
        frame: Frame::default(),
        token,
        next,
    })
}

impl Session {
    /// The session whose token a request carries, if it is still valid.
    pub async fn find(inbox: &Inbox, parts: &Parts) -> Result<Option<Self>, StoreError> {
        let Some(token) = parts.headers.get(SESSION_HEADER) else {
            return Ok(None);
        };

        let key = key_of(inbox, token.as_bytes());
        inbox.store.read_async(move |tx| Self::load(tx, key)).await
    }

    /// Signs the person out.
    pub async fn end(self, inbox: &Inbox) -> Result<(), StoreError> {
        inbox
            .store
            .write_async(move |tx| tx.remove::<StoredSession>(&self.key))
            .await?;
        Ok(())
    }

    pub fn name(&self) -> &str {
        self.person.name()
    }

    /// Whether this person may see what is done for the person with that id.
    pub fn oversees(&self, person: &PersonId) -> bool {
        self.person.is_admin() || self.person.id() == person
    }

    /// The person as a caller with no agent, so that only their roles limit them.
    pub fn caller(&self) -> Caller {
        Caller {
            person: self.name().to_owned(),
            groups: self.person.groups().to_vec(),
            ..Caller::default()
        }
    }

    fn load(tx: &mut Tx, key: String) -> Result<Option<Self>, StoreError> {
        let Some(stored) = tx.get::<StoredSession>(&key)? else {
            return Ok(None);
        };

        let person = people::resume(tx, &stored.person, stored.stamp)?;
        Ok(person.map(|person| Self { person, key }))
    }
}

impl FromRequestParts<Inbox> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, inbox: &Inbox) -> Result<Self, Response> {
        match Self::find(inbox, parts).await {
            Ok(Some(session)) => Ok(session),
            Ok(None) => Err(ask_to_sign_in(inbox, parts).await.into_response()),
            Err(error) => Err(Problem::from(error).into_response()),
        }
    }
}

/// After signing in, the visitor gets the page that they asked for. A form is not sent again.
async fn ask_to_sign_in(inbox: &Inbox, parts: &Parts) -> Page {
    if parts.method.is_safe()
        && let Some(asked) = parts.uri.path_and_query()
    {
        return sign_in::page(inbox, asked.as_str(), "", None).await;
    }

    let problem = Problem::new(
        StatusCode::UNAUTHORIZED,
        "You are not signed in, so nothing was done.",
    );
    sign_in::page(inbox, "/", "", Some(problem)).await
}

fn is_own_path(inbox: &Inbox, path: &str) -> bool {
    // To a browser, `//example.com` is another site, so the path is resolved as one would do it.
    let Ok(resolved) = inbox.base_url.join(path) else {
        return false;
    };
    path.starts_with('/') && resolved.origin() == inbox.base_url.origin()
}

/// The key depends on the inbox's URL. If another program takes over the inbox's port and gets a
/// token from a browser, that token is no good at the inbox's new port.
fn key_of(inbox: &Inbox, token: &[u8]) -> String {
    Digest::of_parts([token, inbox.base_url.as_str().as_bytes()]).to_string()
}

//! Signing in with a passphrase or a passkey, and signing out.

use askama::Template;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use byleave_auth::{FreshProof, SignedIn, people};
use byleave_wire::Secret;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::page::{Frame, Page, Problem, blocking, render, render_with_status};
use crate::{Inbox, Session, oauth, session};

pub(crate) fn routes() -> Router<Inbox> {
    Router::new()
        .route("/sign-in", post(sign_in))
        .route("/sign-out", post(sign_out))
        .route("/passkeys/challenge", post(passkey_challenge))
}

/// The fields of `proof.html`: a passphrase, or a passkey's response to a challenge.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ProofFields {
    passphrase: String,
    passkey: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    next: &'a str,
    name: &'a str,
    problem: Option<String>,
    /// The link to sign in at the organisation's provider, if there is one.
    provider: Option<String>,
}

#[derive(Deserialize)]
struct SignInForm {
    name: String,
    #[serde(default)]
    next: String,
    #[serde(flatten)]
    proof: ProofFields,
}

#[derive(Deserialize)]
struct ChallengeForm {
    /// It is empty on the pages of a person who is signed in already.
    name: String,
}

impl ProofFields {
    /// Checks that the fields were filled in by the named person.
    pub async fn check(self, inbox: &Inbox, name: &str) -> Result<(SignedIn, FreshProof), Problem> {
        let inbox = inbox.clone();
        let name = name.to_owned();
        let passphrase = Secret::new(self.passphrase);

        blocking(move || {
            if self.passkey.is_empty() {
                return Ok(people::sign_in_with_proof(
                    &inbox.store,
                    &name,
                    &passphrase,
                )?);
            }
            Ok(inbox
                .relying_party()?
                .finish_sign_in(&name, &self.passkey)?)
        })
        .await
    }
}

/// The sign-in page, with `name` filled in. Afterwards the person goes on to the path `next`.
pub(crate) async fn page(inbox: &Inbox, next: &str, name: &str, problem: Option<Problem>) -> Page {
    let settings = inbox.settings().await?;
    let mut page = SignInPage {
        frame: Frame::default(),
        next,
        name,
        problem: None,
        provider: oauth::provider_link(&settings, next),
    };

    let Some(problem) = problem else {
        return render(&page);
    };
    page.problem = Some(problem.text);
    render_with_status(problem.status, &page)
}

async fn sign_in(State(inbox): State<Inbox>, Form(form): Form<SignInForm>) -> Page {
    match form.proof.check(&inbox, form.name.trim()).await {
        Ok((person, _)) => session::begin(&inbox, &person, &form.next).await,
        Err(problem) => page(&inbox, &form.next, &form.name, Some(problem)).await,
    }
}

async fn sign_out(State(inbox): State<Inbox>, session: Session) -> Page {
    session.end(&inbox).await?;
    Ok(Redirect::to("/").into_response())
}

/// The pages' script calls this, so even a failure is JSON.
async fn passkey_challenge(
    State(inbox): State<Inbox>,
    parts: Parts,
    Form(form): Form<ChallengeForm>,
) -> Response {
    match challenge_for(inbox, &parts, form.name.trim()).await {
        Ok(challenge) => Json(challenge).into_response(),
        Err(problem) => (problem.status, Json(json!({ "error": problem.text }))).into_response(),
    }
}

/// A challenge for the named person or, with no name, for the one who is signed in.
async fn challenge_for(inbox: Inbox, parts: &Parts, name: &str) -> Result<Value, Problem> {
    let name = if name.is_empty() {
        let Some(session) = Session::find(&inbox, parts).await? else {
            return Err(Problem::bad_request("Enter your name first."));
        };
        session.name().to_owned()
    } else {
        name.to_owned()
    };

    blocking(move || Ok(inbox.relying_party()?.begin_sign_in(&name)?)).await
}

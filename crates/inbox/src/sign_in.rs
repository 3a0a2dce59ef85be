//! Signing in and out, and proving oneself afresh.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use axum::routing::post;
use axum::{Form, Router};
use byleave_auth::{SignedIn, people};
use byleave_wire::Secret;
use serde::Deserialize;

use crate::page::{Frame, Page, Problem, blocking, render};
use crate::{Inbox, Session, oauth, passkeys, session};

pub(crate) fn routes() -> Router<Inbox> {
    Router::new()
        .route("/sign-in", post(sign_in))
        .route("/sign-out", post(sign_out))
}

/// The fields of `proof.html`: a passphrase, or a passkey's answer to a challenge.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Proof {
    passphrase: String,
    passkey: String,
}

impl Proof {
    pub async fn check(self, inbox: &Inbox, name: &str) -> Result<SignedIn, Problem> {
        let (inbox, name, passphrase) =
            (inbox.clone(), name.to_owned(), Secret::new(self.passphrase));
        blocking(move || match self.passkey.as_str() {
            "" => Ok(people::sign_in(&inbox.store, &name, &passphrase)?),
            answer => passkeys::verify(&inbox, &name, answer),
        })
        .await
    }
}

pub(crate) async fn page(inbox: &Inbox, next: &str, name: &str, problem: Option<Problem>) -> Page {
    #[derive(Template)]
    #[template(path = "sign_in.html")]
    struct SignInPage<'a> {
        frame: Frame,
        next: &'a str,
        name: &'a str,
        problem: Option<String>,
        provider: Option<String>,
    }
    let settings = inbox.settings().await?;
    let status = problem
        .as_ref()
        .map_or(StatusCode::OK, |problem| problem.status);
    let (problem, provider) = (
        problem.map(|problem| problem.text),
        oauth::provider_link(&settings, next),
    );
    Ok((
        status,
        render(&SignInPage {
            frame: Frame::default(),
            next,
            name,
            problem,
            provider,
        })?,
    )
        .into_response())
}

#[derive(Deserialize)]
struct SignInForm {
    name: String,
    #[serde(default)]
    next: String,
    #[serde(flatten)]
    proof: Proof,
}

async fn sign_in(State(inbox): State<Inbox>, Form(form): Form<SignInForm>) -> Page {
    match form.proof.check(&inbox, form.name.trim()).await {
        Ok(person) => session::begin(&inbox, &person, &form.next).await,
        Err(problem) => page(&inbox, &form.next, &form.name, Some(problem)).await,
    }
}

async fn sign_out(State(inbox): State<Inbox>, session: Session) -> Page {
    session.end(&inbox).await?;
    Ok(Redirect::to("/").into_response())
}

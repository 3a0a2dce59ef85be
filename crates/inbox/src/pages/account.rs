//! A person's own page: their passkeys, and signing out.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use crate::page::{Frame, Page, blocking, render};
use crate::passkeys::{self, StoredPasskey};
use crate::sign_in::Proof;
use crate::{Inbox, Session};

const PATH: &str = "/account";

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(show))
        .route("/account/passkeys/begin", post(begin))
        .route("/account/passkeys/finish", post(finish))
        .route("/account/passkeys/{id}/remove", post(remove))
}

#[derive(Template)]
#[template(path = "account.html")]
struct Account {
    frame: Frame,
    passkeys: Vec<StoredPasskey>,
    /// Set once the person has proved themselves, and may create a passkey.
    challenge: Option<String>,
    problem: Option<String>,
}

impl Account {
    async fn of(inbox: &Inbox, session: Session) -> Result<Self, byleave_store::StoreError> {
        let frame = Frame::of(&session, PATH);
        let passkeys = inbox
            .store
            .read_async(move |tx| passkeys::list(tx, session.name()))
            .await?;
        Ok(Self {
            frame,
            passkeys,
            challenge: None,
            problem: None,
        })
    }
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    render(&Account::of(&inbox, session).await?)
}

#[derive(Deserialize)]
struct NewPasskey {
    label: String,
    #[serde(flatten)]
    proof: Proof,
}

/// A session is not enough: whatever drives the browser could add a passkey of its own.
async fn begin(State(inbox): State<Inbox>, session: Session, Form(form): Form<NewPasskey>) -> Page {
    let proved = form.proof.check(&inbox, session.name()).await;
    let account = Account::of(&inbox, session).await?;
    match proved {
        Ok(person) => {
            let challenge =
                blocking(move || passkeys::begin_registration(&inbox, &person, form.label)).await?;
            render(&Account {
                challenge: Some(challenge.to_string()),
                ..account
            })
        }
        Err(problem) => Ok((
            problem.status,
            render(&Account {
                problem: Some(problem.text),
                ..account
            })?,
        )
            .into_response()),
    }
}

#[derive(Deserialize)]
struct Created {
    passkey: String,
}

async fn finish(State(inbox): State<Inbox>, session: Session, Form(form): Form<Created>) -> Page {
    blocking(move || passkeys::finish_registration(&inbox, &session.person, &form.passkey)).await?;
    Ok(Redirect::to(PATH).into_response())
}

async fn remove(State(inbox): State<Inbox>, session: Session, Path(id): Path<String>) -> Page {
    inbox
        .store
        .write_async(move |tx| passkeys::remove(tx, session.name(), &id))
        .await?;
    Ok(Redirect::to(PATH).into_response())
}

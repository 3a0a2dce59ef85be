//! A person's own page: their passkeys, and signing out.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Router};
use byleave_auth::passkeys::{self, StoredPasskey};
use serde::Deserialize;

use crate::page::{Frame, Page, Problem, blocking, render, render_with_status};
use crate::sign_in::ProofFields;
use crate::{Inbox, Session};

const PATH: &str = "/account";

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(show))
        .route("/account/passkeys/begin", post(begin_passkey))
        .route("/account/passkeys/finish", post(finish_passkey))
        .route("/account/passkeys/{id}/remove", post(remove_passkey))
}

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage {
    frame: Frame,
    passkeys: Vec<StoredPasskey>,
    /// It is set once the person has proved who they are, and may create a passkey.
    challenge: Option<String>,
    problem: Option<String>,
}

#[derive(Deserialize)]
struct BeginForm {
    label: String,
    #[serde(flatten)]
    proof: ProofFields,
}

#[derive(Deserialize)]
struct FinishForm {
    /// The browser's response to the challenge, as JSON.
    passkey: String,
}

impl AccountPage {
    async fn load(inbox: &Inbox, session: &Session) -> Result<Self, Problem> {
        let name = session.name().to_owned();
        let passkeys = inbox
            .store
            .read_async(move |tx| passkeys::list(tx, &name))
            .await?;

        Ok(Self {
            frame: Frame::of(session, PATH),
            passkeys,
            challenge: None,
            problem: None,
        })
    }
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    render(&AccountPage::load(&inbox, &session).await?)
}

async fn begin_passkey(
    State(inbox): State<Inbox>,
    session: Session,
    Form(form): Form<BeginForm>,
) -> Page {
    let mut page = AccountPage::load(&inbox, &session).await?;

    let proof = match form.proof.check(&inbox, session.name()).await {
        Ok((_, proof)) => proof,
        Err(problem) => {
            page.problem = Some(problem.text);
            return render_with_status(problem.status, &page);
        }
    };

    blocking(move || {
        let relying_party = inbox.relying_party()?;
        let challenge = relying_party.begin_registration(&session.person, &proof, &form.label)?;

        page.challenge = Some(challenge.to_string());
        render(&page)
    })
    .await
}

async fn finish_passkey(
    State(inbox): State<Inbox>,
    session: Session,
    Form(form): Form<FinishForm>,
) -> Page {
    blocking(move || {
        let relying_party = inbox.relying_party()?;
        relying_party.finish_registration(&session.person, &form.passkey)?;
        Ok(Redirect::to(PATH).into_response())
    })
    .await
}

async fn remove_passkey(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
) -> Page {
    inbox
        .store
        .write_async(move |tx| passkeys::remove(tx, &session.person, &id))
        .await?;
    Ok(Redirect::to(PATH).into_response())
}

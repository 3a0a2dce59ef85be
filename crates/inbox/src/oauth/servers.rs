//! The page where a person signs in to the MCP servers that use OAuth, and out again.

use askama::Template;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Router};
use byleave_auth::Callback;
use byleave_auth::login::{self, Target};
use serde::Deserialize;

use super::policy_in_force;
use crate::page::{Frame, Page, Problem, blocking, render};
use crate::{Inbox, Session};

const PATH: &str = "/servers";
const CALLBACK: &str = "/servers/callback";

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(show))
        .route("/servers/sign-in", post(sign_in))
        .route("/servers/sign-out", post(sign_out))
        .route(CALLBACK, get(callback))
}

#[derive(Template)]
#[template(path = "oauth/servers.html")]
struct ServersPage {
    frame: Frame,
    /// Each server, with whether the person is signed in to it.
    servers: Vec<(Target, bool)>,
}

#[derive(Deserialize)]
struct ServerForm {
    server: String,
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    let targets = targets(&inbox, &session).await?;

    blocking(move || {
        let mut servers = Vec::new();
        for target in targets {
            let is_signed_in = target.is_signed_in(&inbox.vault(), session.name())?;
            servers.push((target, is_signed_in));
        }

        render(&ServersPage {
            frame: Frame::of(&session, PATH),
            servers,
        })
    })
    .await
}

async fn sign_in(
    State(inbox): State<Inbox>,
    session: Session,
    Form(form): Form<ServerForm>,
) -> Page {
    let target = find_target(&inbox, &session, &form.server).await?;
    let redirect = inbox.base_url.join(CALLBACK).map_err(Problem::internal)?;

    let location = login::begin(&inbox.vault(), &target, &session.person, &redirect).await?;
    Ok(Redirect::to(location.as_str()).into_response())
}

/// This needs the session of the person who began, so a link that is passed on signs nobody in.
async fn callback(
    State(inbox): State<Inbox>,
    session: Session,
    Query(callback): Query<Callback>,
) -> Page {
    let targets = targets(&inbox, &session).await?;

    login::finish(&inbox.vault(), &targets, &session.person, &callback).await?;
    Ok(Redirect::to(PATH).into_response())
}

async fn sign_out(
    State(inbox): State<Inbox>,
    session: Session,
    Form(form): Form<ServerForm>,
) -> Page {
    let target = find_target(&inbox, &session, &form.server).await?;

    target.sign_out(&inbox.vault(), &session.person).await?;
    Ok(Redirect::to(PATH).into_response())
}

async fn find_target(inbox: &Inbox, session: &Session, server: &str) -> Result<Target, Problem> {
    let targets = targets(inbox, session).await?;

    let found = targets.into_iter().find(|target| target.server == server);
    found.ok_or_else(|| Problem::not_found("There is no such server to sign in to."))
}

/// The servers within the person's roles that they could sign in to.
async fn targets(inbox: &Inbox, session: &Session) -> Result<Vec<Target>, Problem> {
    let inbox = inbox.clone();
    let person = session.caller();

    blocking(move || {
        let policy = policy_in_force(&inbox)?;

        let mut targets = Vec::new();
        for server in policy.map().servers.values() {
            if !policy.sees_server(&person, &server.name) {
                continue;
            }

            match Target::of(server, &inbox.vault()) {
                Ok(target) => targets.push(target),
                Err(error) if error.is_transient() => return Err(error.into()),
                // It is not a server that people sign in to.
                Err(_) => {}
            }
        }
        Ok(targets)
    })
    .await
}

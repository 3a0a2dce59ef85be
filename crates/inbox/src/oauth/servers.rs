//! The page where a person signs in to the servers that use OAuth.

use askama::Template;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Router};
use byleave_auth::Callback;
use byleave_auth::login::{self, Target};
use serde::Deserialize;

use super::policy;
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
struct Servers {
    frame: Frame,
    /// Each with whether the person is signed in to it.
    servers: Vec<(Target, bool)>,
}

#[derive(Deserialize)]
struct Chosen {
    server: String,
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    let targets = targets(&inbox, &session).await?;
    blocking(move || {
        let mut servers = Vec::new();
        for target in targets {
            let signed_in = target.is_signed_in(&inbox.vault(), session.name())?;
            servers.push((target, signed_in));
        }
        render(&Servers {
            frame: Frame::of(&session, PATH),
            servers,
        })
    })
    .await
}

async fn sign_in(State(inbox): State<Inbox>, session: Session, Form(chosen): Form<Chosen>) -> Page {
    let target = chosen.find(&inbox, &session).await?;
    let back = inbox.base_url.join(CALLBACK).map_err(Problem::internal)?;
    let onward = login::begin(&inbox.vault(), &target, &session.person, &back).await?;
    Ok(Redirect::to(onward.as_str()).into_response())
}

/// It needs the session of the person who began, so a link passed to another signs nobody in.
async fn callback(
    State(inbox): State<Inbox>,
    session: Session,
    Query(callback): Query<Callback>,
) -> Page {
    login::finish(
        &inbox.vault(),
        &targets(&inbox, &session).await?,
        &session.person,
        &callback,
    )
    .await?;
    Ok(Redirect::to(PATH).into_response())
}

async fn sign_out(
    State(inbox): State<Inbox>,
    session: Session,
    Form(chosen): Form<Chosen>,
) -> Page {
    let target = chosen.find(&inbox, &session).await?;
    target.sign_out(&inbox.vault(), &session.person).await?;
    Ok(Redirect::to(PATH).into_response())
}

impl Chosen {
    async fn find(&self, inbox: &Inbox, session: &Session) -> Result<Target, Problem> {
        let found = targets(inbox, session)
            .await?
            .into_iter()
            .find(|target| target.server == self.server);
        found.ok_or_else(|| Problem::not_found("There is no such server to sign in to."))
    }
}

/// The servers within the person's roles that they could sign in to.
async fn targets(inbox: &Inbox, session: &Session) -> Result<Vec<Target>, Problem> {
    let (inbox, person) = (inbox.clone(), session.caller());
    blocking(move || {
        let policy = policy(&inbox)?;
        let visible = policy
            .map()
            .servers
            .values()
            .filter(|server| policy.sees_server(&person, &server.name));
        Ok(visible
            .filter_map(|server| Target::of(server, &inbox.vault()).ok())
            .collect())
    })
    .await
}

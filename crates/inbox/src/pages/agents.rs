//! The page that lists the paired agents, and revokes them or their grants.

use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Router};
use byleave_auth::agents::{self, Agent};
use byleave_auth::{Capability, Collections};
use serde::Deserialize;

use crate::page::{Frame, Page, Problem, blocking, render};
use crate::{Inbox, Session};

const PATH: &str = "/agents";

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(show))
        .route("/agents/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "agents.html")]
struct AgentsPage {
    frame: Frame,
    agents: Vec<(String, Agent)>,
}

#[derive(Deserialize)]
struct RevokeForm {
    agent: String,
    /// Without one, the whole pairing is revoked.
    capability: Option<Capability>,
}

impl AgentsPage {
    /// The note beside a grant. One that covers every collection has none.
    fn covering(&self, collections: &Collections) -> String {
        let Some(collections) = collections else {
            return String::new();
        };

        let names: Vec<&str> = collections.iter().map(String::as_str).collect();
        format!("only {}", names.join(", "))
    }
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    blocking(move || {
        render(&AgentsPage {
            frame: Frame::of(&session, PATH),
            agents: visible_agents(&inbox, &session)?,
        })
    })
    .await
}

async fn revoke(
    State(inbox): State<Inbox>,
    session: Session,
    Form(form): Form<RevokeForm>,
) -> Page {
    blocking(move || {
        let visible = visible_agents(&inbox, &session)?;
        if !visible.iter().any(|(name, _)| *name == form.agent) {
            return Err(Problem::not_found(
                "There is no such agent, or it is not yours to revoke.",
            ));
        }

        agents::revoke(
            &inbox.store,
            &inbox.dirs.byleave_home,
            session.name(),
            &form.agent,
            form.capability.as_ref(),
            None,
        )?;
        Ok(Redirect::to(PATH).into_response())
    })
    .await
}

/// An admin sees every agent, and a member their own.
fn visible_agents(inbox: &Inbox, session: &Session) -> Result<Vec<(String, Agent)>, Problem> {
    let mut agents = agents::list(&inbox.store)?;

    // A name is enough here, because a person's agents are removed with them.
    if !session.person.is_admin() {
        agents.retain(|(_, agent)| agent.person == session.name());
    }
    Ok(agents)
}

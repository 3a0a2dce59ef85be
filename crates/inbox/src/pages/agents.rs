//! The paired agents, and revoking them or their grants.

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
struct Agents {
    frame: Frame,
    agents: Vec<(String, Agent)>,
}

impl Agents {
    fn covering(&self, collections: &Collections) -> String {
        collections
            .as_ref()
            .map(|only| format!("only {}", Vec::from_iter(only.iter().cloned()).join(", ")))
            .unwrap_or_default()
    }
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    blocking(move || {
        render(&Agents {
            frame: Frame::of(&session, PATH),
            agents: visible(&inbox, &session)?,
        })
    })
    .await
}

#[derive(Deserialize)]
struct Revocation {
    agent: String,
    /// The whole pairing if there is none.
    capability: Option<Capability>,
}

async fn revoke(
    State(inbox): State<Inbox>,
    session: Session,
    Form(form): Form<Revocation>,
) -> Page {
    blocking(move || {
        if !visible(&inbox, &session)?
            .iter()
            .any(|(name, _)| *name == form.agent)
        {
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

fn visible(inbox: &Inbox, session: &Session) -> Result<Vec<(String, Agent)>, Problem> {
    let mut agents = agents::list(&inbox.store)?;
    agents.retain(|(_, agent)| session.oversees(&agent.person));
    Ok(agents)
}

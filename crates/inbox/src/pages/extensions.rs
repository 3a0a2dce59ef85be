//! The extended approvals that are in force, and ending them.

use askama::Template;
use axum::Router;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use byleave_gateway::approvals::{Approvals, Extension};
use byleave_wire::Digest;

use crate::page::{Frame, Page, Problem, blocking, render};
use crate::{Inbox, Session, view};

const PATH: &str = "/extensions";

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(show))
        .route("/extensions/{id}/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "extensions.html")]
struct Extensions {
    frame: Frame,
    version: Digest,
    extensions: Vec<Extension>,
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    blocking(move || {
        let extensions = visible(&inbox, &session)?;
        let version = Digest::of_parts(extensions.iter().map(Extension::id));
        render(&Extensions {
            frame: Frame::of(&session, PATH),
            version,
            extensions,
        })
    })
    .await
}

async fn revoke(State(inbox): State<Inbox>, session: Session, Path(id): Path<String>) -> Page {
    blocking(move || {
        if visible(&inbox, &session)?
            .iter()
            .any(|extension| extension.id() == id)
        {
            Approvals::new(&inbox.store).revoke_extension(&id, session.name())?;
        }
        Ok(Redirect::to(PATH).into_response())
    })
    .await
}

fn visible(inbox: &Inbox, session: &Session) -> Result<Vec<Extension>, Problem> {
    let mut extensions = Approvals::new(&inbox.store).extensions()?;
    extensions.retain(|extension| {
        session.oversees(&extension.person) || extension.approval.by == session.name()
    });
    Ok(extensions)
}

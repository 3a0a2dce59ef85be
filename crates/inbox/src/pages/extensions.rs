//! The page that lists the extended approvals in force, and ends them.

use askama::Template;
use axum::Router;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use byleave_gate::approvals::{Approvals, Extension};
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
struct ExtensionsPage {
    frame: Frame,
    /// It changes with the list, which tells the script to replace the list on an open page.
    version: Digest,
    extensions: Vec<Extension>,
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    blocking(move || {
        let extensions = visible_extensions(&inbox, &session)?;

        render(&ExtensionsPage {
            frame: Frame::of(&session, PATH),
            version: Digest::of_parts(extensions.iter().map(Extension::id)),
            extensions,
        })
    })
    .await
}

async fn revoke(State(inbox): State<Inbox>, session: Session, Path(id): Path<String>) -> Page {
    blocking(move || {
        // One that has expired since the page was shown needs no revoking, so that is no error.
        let visible = visible_extensions(&inbox, &session)?;
        if visible.iter().any(|extension| extension.id() == id) {
            Approvals::new(&inbox.store).revoke_extension(&id, session.name())?;
        }

        Ok(Redirect::to(PATH).into_response())
    })
    .await
}

/// An admin sees every extension. A member sees those of their agents, and those that they gave.
fn visible_extensions(inbox: &Inbox, session: &Session) -> Result<Vec<Extension>, Problem> {
    let mut extensions = Approvals::new(&inbox.store).extensions()?;

    extensions.retain(|extension| {
        let gave_it = extension.approval.by_id() == Some(session.person.id());
        gave_it || session.oversees(&extension.person_id)
    });
    Ok(extensions)
}

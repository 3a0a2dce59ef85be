//! The inbox itself: showing the requests that wait, and taking the answers.

mod approver;

use std::time::Duration;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use byleave_gate::approvals::{ApprovalError, Request};
use serde::Deserialize;
use serde_json::json;

use self::approver::{ALWAYS, ApproverSession};
use crate::page::{Frame, Page, Problem, render, render_with_status, sentence};
use crate::sign_in::ProofFields;
use crate::{Inbox, Session, presence};

/// How often the queue is counted even though the store has not changed, since requests expire.
const RECOUNT_SECONDS: i64 = 5;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route("/", get(show_oldest))
        .route("/pulse", get(pulse))
        .route("/requests/{id}", get(show))
        .route("/requests/{id}/approve", post(approve))
        .route("/requests/{id}/reject", post(reject))
}

#[derive(Template)]
#[template(path = "nothing_waits.html")]
struct EmptyInboxPage {
    frame: Frame,
    /// What became of the request that the person answered just before.
    answered: Option<String>,
}

#[derive(Deserialize)]
struct ReceiptQuery {
    /// The id of the request that the person answered just before.
    answered: Option<String>,
}

#[derive(Deserialize)]
struct PulseQuery {
    /// The stamp of the last pulse that the page got.
    stamp: Option<String>,
}

#[derive(Deserialize)]
struct ApproveForm {
    /// For how many minutes to extend the approval, or [`ALWAYS`]. It is empty for this call only.
    #[serde(default)]
    extend: String,
    #[serde(flatten)]
    proof: ProofFields,
}

#[derive(Deserialize)]
struct RejectForm {
    #[serde(default)]
    reason: String,
}

async fn show_oldest(
    State(inbox): State<Inbox>,
    session: Session,
    Query(query): Query<ReceiptQuery>,
) -> Page {
    ApproverSession::run(&inbox, &session, move |approver| {
        let receipt = approver.receipt(query.answered.as_deref());
        let queue = approver.queue()?;
        let Some(oldest) = queue.first() else {
            return render(&EmptyInboxPage {
                frame: Frame::of(&approver.session, "/"),
                answered: receipt,
            });
        };

        // The id is passed on only if it gave a receipt. Otherwise it could be any text at all.
        let mut location = format!("/requests/{}", oldest.id);
        if receipt.is_some()
            && let Some(id) = query.answered
        {
            location += &format!("?answered={id}");
        }
        Ok(Redirect::to(&location).into_response())
    })
    .await
}

async fn show(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
    Query(query): Query<ReceiptQuery>,
) -> Page {
    ApproverSession::run(&inbox, &session, move |approver| {
        let mut page = approver.page(&id)?;
        page.answered = approver.receipt(query.answered.as_deref());
        render(&page)
    })
    .await
}

/// Tells an open page how many requests wait, and notes that the person is there.
///
/// Every open page asks for this each second, so the queue is read only when it may have changed.
async fn pulse(State(inbox): State<Inbox>, parts: Parts, Query(query): Query<PulseQuery>) -> Page {
    let Some(session) = Session::find(&inbox, &parts).await? else {
        return Ok(StatusCode::UNAUTHORIZED.into_response());
    };

    let store = inbox.store.clone();
    ApproverSession::run(&inbox, &session, move |approver| {
        presence::keep(&store, &approver.session.person)?;

        let generation = approver.approvals.generation()?;
        let period = store.clock().now().as_second() / RECOUNT_SECONDS;
        let stamp = format!("{generation}-{period}");
        if query.stamp.as_ref() == Some(&stamp) {
            return Ok(StatusCode::NO_CONTENT.into_response());
        }

        let waiting = approver.queue()?.len();
        let version = format!("{generation}-{waiting}");
        let body = json!({ "stamp": stamp, "version": version, "waiting": waiting });
        Ok(Json(body).into_response())
    })
    .await
}

async fn approve(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
    Form(form): Form<ApproveForm>,
) -> Page {
    let request =
        ApproverSession::run(&inbox, &session, move |approver| approver.find(&id)).await?;

    let proof = if request.needs_fresh_proof {
        let checked = form.proof.check(&inbox, session.name()).await;
        checked.map(|(_, proof)| Some(proof))
    } else {
        Ok(None)
    };
    let is_always = form.extend == ALWAYS;
    let extend = parse_extension(&form.extend);
    let byleave_home = inbox.dirs.byleave_home.clone();

    ApproverSession::run(&inbox, &session, move |approver| {
        let answer = proof.and_then(|proof| {
            require_approver(approver, &request)?;

            let approvals = &approver.approvals;
            let person = &approver.session.person;
            let proof = proof.as_ref();
            if is_always {
                Ok(approvals.approve_always(&request.id, person, proof, &byleave_home)?)
            } else {
                Ok(approvals.approve(&request.id, person, proof, extend)?)
            }
        });
        respond_to_answer(approver, &request.id, answer)
    })
    .await
}

async fn reject(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
    Form(form): Form<RejectForm>,
) -> Page {
    ApproverSession::run(&inbox, &session, move |approver| {
        let request = approver.find(&id)?;
        let reason = match form.reason.trim() {
            "" => None,
            reason => Some(reason),
        };

        let answer = require_approver(approver, &request).and_then(|()| {
            approver
                .approvals
                .reject(&id, approver.session.name(), reason)
        });
        respond_to_answer(approver, &id, answer.map_err(Problem::from))
    })
    .await
}

/// Anything but a number of minutes approves this call only, which is the narrower answer.
fn parse_extension(minutes: &str) -> Option<Duration> {
    let minutes: u16 = minutes.parse().ok()?;
    Some(Duration::from_mins(minutes.into()))
}

/// The request's own person can see it without being one of its approvers.
fn require_approver(approver: &ApproverSession, request: &Request) -> Result<(), ApprovalError> {
    if !approver.is_approver_of(request) {
        return Err(ApprovalError::NotApprover(request.approvers.clone()));
    }
    Ok(())
}

/// Moves on to the next request, or stays on this one and says why the answer was not taken.
fn respond_to_answer(
    approver: &ApproverSession,
    id: &str,
    answer: Result<Request, Problem>,
) -> Page {
    match answer {
        Ok(request) => Ok(Redirect::to(&format!("/?answered={}", request.id)).into_response()),
        Err(problem) => {
            let mut page = approver.page(id)?;
            page.problem = Some(problem.text);
            render_with_status(problem.status, &page)
        }
    }
}

impl From<ApprovalError> for Problem {
    fn from(error: ApprovalError) -> Self {
        match error {
            ApprovalError::Store(error) => error.into(),
            ApprovalError::NotApprover(_)
            | ApprovalError::NeedsFreshProof
            | ApprovalError::MayNotRemember => Self::forbidden(sentence(&error)),
            _ => Self::new(StatusCode::CONFLICT, sentence(&error)),
        }
    }
}

//! The inbox itself: the queue, one request beside it, and the answers.

use std::time::Duration;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use byleave_gateway::approvals::{ApprovalError, Approvals, MAX_EXTENSION, Request};
use byleave_wire::{Digest, reveal_line};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::page::{Frame, Page, Problem, blocking, render, sentence};
use crate::sign_in::Proof;
use crate::view::{self, RequestView, Summary};
use crate::{Inbox, Session, presence};

const EXTENSION_MINUTES: [u64; 3] = [5, 15, MAX_EXTENSION.as_secs() / 60];
/// A request that expires leaves the queue without a change to the store.
const RECOUNT_SECONDS: i64 = 5;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route("/", get(first))
        .route("/pulse", get(pulse))
        .route("/requests/{id}", get(show))
        .route("/requests/{id}/approve", post(approve))
        .route("/requests/{id}/reject", post(reject))
}

/// One person's side of the approvals. Every method blocks.
struct Desk {
    approvals: Approvals,
    session: Session,
}

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage {
    frame: Frame,
    view: RequestView,
    queue: Vec<Summary>,
    /// Why it cannot be answered here, if it cannot.
    standing: Option<String>,
    needs_proof: bool,
    extendable_folder: Option<String>,
    answered: Option<String>,
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "nothing_waits.html")]
struct NothingWaits {
    frame: Frame,
    answered: Option<String>,
}

/// The request that was answered just before, to say what became of it.
#[derive(Deserialize)]
struct After {
    answered: Option<String>,
}

impl Desk {
    async fn work<T: Send + 'static>(
        inbox: &Inbox,
        session: &Session,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let desk = Self {
            approvals: Approvals::new(&inbox.store),
            session: session.clone(),
        };
        blocking(move || work(&desk)).await
    }

    fn may_answer(&self, request: &Request) -> bool {
        request
            .approvers
            .iter()
            .any(|approver| approver == self.session.name())
    }

    fn queue(&self) -> Result<Vec<Summary>, Problem> {
        Ok(self
            .approvals
            .pending()?
            .iter()
            .filter(|request| self.may_answer(request))
            .map(Summary::of)
            .collect())
    }

    /// A request is for its approvers and its own person. To anyone else it does not exist.
    fn find(&self, id: &str) -> Result<Request, Problem> {
        match self.approvals.find(id) {
            Ok(request)
                if request.id == id
                    && (self.may_answer(&request) || request.person == self.session.name()) =>
            {
                Ok(request)
            }
            Err(ApprovalError::Store(error)) => Err(error.into()),
            _ => Err(Problem::not_found(
                "There is no such request, or it is not yours to see.",
            )),
        }
    }

    fn receipt(&self, after: &After) -> Option<String> {
        let request = self.find(after.answered.as_ref()?).ok()?;
        Some(format!(
            "{}: {}",
            Summary::of(&request).title,
            view::outcome(&request)?
        ))
    }

    fn page(&self, id: &str) -> Result<RequestPage, Problem> {
        let (queue, request) = (self.queue()?, self.find(id)?);
        let standing = view::outcome(&request).or_else(|| {
            match queue.iter().any(|waiting| waiting.id == id) {
                true => None,
                false if self.may_answer(&request) => {
                    Some("Void: its agent was revoked.".to_owned())
                }
                false => Some(format!("Waiting for {}.", request.approvers.join(" or "))),
            }
        });
        Ok(RequestPage {
            frame: Frame::of(&self.session, "/"),
            view: RequestView::new(&self.approvals, &request, self.session.name())?,
            queue,
            standing,
            needs_proof: request.needs_fresh_proof,
            extendable_folder: request
                .extendable_folder()
                .map(|folder| folder.to_string_lossy().into_owned()),
            answered: None,
            problem: None,
        })
    }

    /// Moves on to the next request, or stays on this one and says what went wrong.
    fn after_answer(&self, id: &str, answer: Result<Request, Problem>) -> Page {
        match answer {
            Ok(request) => Ok(Redirect::to(&format!("/?answered={}", request.id)).into_response()),
            Err(Problem { status, text }) => Ok((
                status,
                render(&RequestPage {
                    problem: Some(text),
                    ..self.page(id)?
                })?,
            )
                .into_response()),
        }
    }
}

async fn first(State(inbox): State<Inbox>, session: Session, Query(after): Query<After>) -> Page {
    Desk::work(&inbox, &session, move |desk| {
        let answered = desk.receipt(&after);
        let Some(oldest) = desk.queue()?.into_iter().next() else {
            return render(&NothingWaits {
                frame: Frame::of(&desk.session, "/"),
                answered,
            });
        };
        let query = answered
            .and(after.answered)
            .map(|id| format!("?answered={id}"))
            .unwrap_or_default();
        Ok(Redirect::to(&format!("/requests/{}{query}", oldest.id)).into_response())
    })
    .await
}

async fn show(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
    Query(after): Query<After>,
) -> Page {
    Desk::work(&inbox, &session, move |desk| {
        render(&RequestPage {
            answered: desk.receipt(&after),
            ..desk.page(&id)?
        })
    })
    .await
}

#[derive(Deserialize)]
struct Seen {
    stamp: Option<String>,
}

/// Every open page asks for this each second, so the queue is read only when it may have changed.
async fn pulse(State(inbox): State<Inbox>, parts: Parts, Query(seen): Query<Seen>) -> Page {
    let Some(session) = Session::find(&inbox, &parts).await? else {
        return Ok(StatusCode::UNAUTHORIZED.into_response());
    };
    let store = inbox.store.clone();
    Desk::work(&inbox, &session, move |desk| {
        presence::keep(&store, desk.session.name())?;
        let generation = desk.approvals.generation()?;
        let stamp = format!("{generation}-{}", Timestamp::now().as_second() / RECOUNT_SECONDS);
        if seen.stamp.as_ref() == Some(&stamp) {
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        let waiting = desk.queue()?.len();
        Ok(Json(json!({ "stamp": stamp, "version": format!("{generation}-{waiting}"), "waiting": waiting }))
            .into_response())
    })
    .await
}

#[derive(Deserialize)]
struct Yes {
    /// Minutes. Empty for this call only.
    #[serde(default)]
    extend: String,
    #[serde(flatten)]
    proof: Proof,
}

async fn approve(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
    Form(yes): Form<Yes>,
) -> Page {
    let request = Desk::work(&inbox, &session, move |desk| desk.find(&id)).await?;
    let person = if request.needs_fresh_proof {
        yes.proof.check(&inbox, session.name()).await
    } else {
        Ok(session.person.clone())
    };
    let extend = yes
        .extend
        .parse::<u16>()
        .ok()
        .map(|minutes| Duration::from_mins(minutes.into()));
    Desk::work(&inbox, &session, move |desk| {
        desk.after_answer(
            &request.id,
            person.and_then(|person| Ok(desk.approvals.approve(&request.id, &person, extend)?)),
        )
    })
    .await
}

#[derive(Deserialize)]
struct No {
    #[serde(default)]
    reason: String,
}

async fn reject(
    State(inbox): State<Inbox>,
    session: Session,
    Path(id): Path<String>,
    Form(no): Form<No>,
) -> Page {
    Desk::work(&inbox, &session, move |desk| {
        let request = desk.find(&id)?;
        let answer = match desk.may_answer(&request) {
            true => desk.approvals.reject(
                &id,
                desk.session.name(),
                Some(no.reason.trim()).filter(|reason| !reason.is_empty()),
            ),
            false => Err(ApprovalError::NotApprover(request.approvers)),
        };
        desk.after_answer(&id, answer.map_err(Problem::from))
    })
    .await
}

impl From<ApprovalError> for Problem {
    fn from(error: ApprovalError) -> Self {
        match error {
            ApprovalError::Store(error) => error.into(),
            ApprovalError::NotApprover(_) => Self::forbidden(sentence(&error)),
            _ => Self::new(StatusCode::CONFLICT, sentence(&error)),
        }
    }
}

impl RequestPage {
    fn queue_version(&self) -> Digest {
        Digest::of_parts(self.queue.iter().map(|waiting| &waiting.id))
    }

    /// A page would show a line break in a name or path as a space.
    fn one_line(&self, text: &str) -> String {
        reveal_line(text).into_owned()
    }
}

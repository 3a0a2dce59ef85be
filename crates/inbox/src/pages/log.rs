//! The pages of the log: the newest calls, filtered, and one call in full.
//!
//! An admin sees every call. A member sees only their own, and none of an earlier holder of their
//! name.

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::routing::get;
use byleave_store::{CallId, Filter, LoggedCall};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::page::{Frame, Page, Problem, blocking, render};
use crate::view::{self, Quote};
use crate::{Inbox, Session};

const PATH: &str = "/log";
const CALLS_PER_PAGE: usize = 50;
const PREVIEW_CHARS: usize = 160;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(list))
        .route("/log/{id}", get(show))
}

/// The form above the list. An empty field filters nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FilterForm {
    agent: String,
    server: String,
    tool: String,
    verdict: String,
    outcome: String,
    /// The id of the last call on the previous page.
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "log.html")]
struct LogPage {
    frame: Frame,
    form: FilterForm,
    /// The newest comes first.
    calls: Vec<LoggedCall>,
    /// The `before` of the next page, if there is one.
    older: Option<i64>,
}

#[derive(Template)]
#[template(path = "call.html")]
struct CallPage {
    frame: Frame,
    logged: LoggedCall,
    quotes: Vec<Quote>,
}

async fn list(
    State(inbox): State<Inbox>,
    session: Session,
    Query(form): Query<FilterForm>,
) -> Page {
    let mut filter = Filter {
        agent: filled_in(&form.agent),
        server: filled_in(&form.server),
        tool: filled_in(&form.tool),
        verdict: filled_in(&form.verdict),
        outcome: filled_in(&form.outcome),
        before: form.before.map(CallId),
        // The extra call shows whether there is another page.
        last: Some(CALLS_PER_PAGE + 1),
        ..Filter::default()
    };
    if !session.person.is_admin() {
        filter.person_identity = Some(session.person.log_identity().clone());
    }

    blocking(move || {
        let mut calls = inbox.store.calls(&filter)?;
        calls.reverse();

        let mut older = None;
        if calls.len() > CALLS_PER_PAGE {
            calls.truncate(CALLS_PER_PAGE);
            older = calls.last().map(|call| call.id.0);
        }

        render(&LogPage {
            frame: Frame::of(&session, PATH),
            form,
            calls,
            older,
        })
    })
    .await
}

async fn show(State(inbox): State<Inbox>, session: Session, Path(id): Path<i64>) -> Page {
    blocking(move || match inbox.store.call(CallId(id))? {
        Some(call) if may_see(&session, &call) => render(&CallPage {
            frame: Frame::of(&session, PATH),
            quotes: view::arguments::quote(&call.arguments),
            logged: call,
        }),
        _ => Err(Problem::not_found(
            "There is no such call, or it is not yours to see.",
        )),
    })
    .await
}

fn may_see(session: &Session, call: &LoggedCall) -> bool {
    session.person.is_admin() || session.person.log_identity().owns(call)
}

fn filled_in(field: &str) -> Option<String> {
    match field.trim() {
        "" => None,
        text => Some(text.to_owned()),
    }
}

/// What a call was made to: its server and tool or, if it has neither, its method.
fn target(call: &LoggedCall) -> String {
    match (call.server.as_str(), call.tool.as_str()) {
        ("", "") => call.method.clone(),
        ("", name) | (name, "") => name.to_owned(),
        (server, tool) => format!("{server} / {tool}"),
    }
}

fn preview(text: &str) -> String {
    text.chars().take(PREVIEW_CHARS).collect()
}

/// A time in this machine's time zone.
fn local(time: &Timestamp, format: &str) -> String {
    let zoned = time.to_zoned_datetime(TimeZone::system());
    zoned.strftime(format).to_string()
}

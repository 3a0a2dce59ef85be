//! The log: the newest calls, filtered, and one call in full.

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
const CALLS_A_PAGE: usize = 50;
const PREVIEW_CHARS: usize = 160;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(PATH, get(list))
        .route("/log/{id}", get(show))
}

/// The filter form. An empty field filters nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    agent: String,
    server: String,
    tool: String,
    verdict: String,
    outcome: String,
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "log.html")]
struct Calls {
    frame: Frame,
    wanted: Wanted,
    /// Newest first.
    calls: Vec<LoggedCall>,
    /// Where the next page starts, if there is one.
    older: Option<i64>,
}

#[derive(Template)]
#[template(path = "call.html")]
struct OneCall {
    frame: Frame,
    logged: LoggedCall,
    quotes: Vec<Quote>,
}

async fn list(State(inbox): State<Inbox>, session: Session, Query(wanted): Query<Wanted>) -> Page {
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let filter = Filter {
        person: (!session.person.is_admin()).then(|| session.name().to_owned()),
        agent: given(&wanted.agent),
        server: given(&wanted.server),
        tool: given(&wanted.tool),
        verdict: given(&wanted.verdict),
        outcome: given(&wanted.outcome),
        before: wanted.before.map(CallId),
        last: Some(CALLS_A_PAGE + 1),
        ..Filter::default()
    };
    blocking(move || {
        let mut calls = inbox.store.calls(&filter)?;
        calls.reverse();
        let has_more = calls.len() > CALLS_A_PAGE;
        calls.truncate(CALLS_A_PAGE);
        let older = calls.last().filter(|_| has_more).map(|call| call.id.0);
        render(&Calls {
            frame: Frame::of(&session, PATH),
            wanted,
            calls,
            older,
        })
    })
    .await
}

async fn show(State(inbox): State<Inbox>, session: Session, Path(id): Path<i64>) -> Page {
    blocking(move || {
        let call = inbox
            .store
            .call(CallId(id))?
            .filter(|call| session.oversees(&call.person));
        let call = call.ok_or_else(|| {
            Problem::not_found("There is no such call, or it is not yours to see.")
        })?;
        render(&OneCall {
            frame: Frame::of(&session, PATH),
            quotes: view::arguments::quote(&call.arguments),
            logged: call,
        })
    })
    .await
}

fn target(call: &LoggedCall) -> String {
    let named: Vec<&str> = [&*call.server, &*call.tool]
        .into_iter()
        .filter(|name| !name.is_empty())
        .collect();
    if named.is_empty() {
        call.method.clone()
    } else {
        named.join(" / ")
    }
}

fn preview(text: &str) -> String {
    text.chars().take(PREVIEW_CHARS).collect()
}

fn local(time: &Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime(format)
        .to_string()
}

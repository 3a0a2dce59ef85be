//! The page that shows the map in force: the five answers for each tool.

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use byleave_gate::maps;
use byleave_policy::review::TableRow;
use byleave_policy::{Caller, Policy};

use crate::page::{Frame, Page, Problem, blocking, render};
use crate::{Inbox, Session};

const PATH: &str = "/map";

pub(super) fn routes() -> Router<Inbox> {
    Router::new().route(PATH, get(show))
}

#[derive(Default, Template)]
#[template(path = "map.html")]
struct MapPage {
    frame: Frame,
    /// Who applied the map, and when.
    applied: String,
    warnings: Vec<String>,
    /// Each server's name, with its rows.
    servers: Vec<(String, Vec<TableRow>)>,
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    blocking(move || map_page(&inbox, &session)).await
}

fn map_page(inbox: &Inbox, session: &Session) -> Page {
    let mut page = MapPage {
        frame: Frame::of(session, PATH),
        ..MapPage::default()
    };

    let current = maps::current(&inbox.store, &inbox.dirs).map_err(Problem::internal)?;
    let Some((applied, in_force)) = current else {
        return render(&page);
    };
    let day = applied.at.strftime("%Y-%m-%d");
    page.applied = format!("Applied by {} on {day}.", applied.by);

    let policy = &in_force.policy;
    if session.person.is_admin() {
        page.servers = all_rows(policy);
        page.warnings = policy.warnings();
        if in_force.differs {
            let edited =
                "The files have edits that are not applied. Those that narrow already hold.";
            page.warnings.push(edited.to_owned());
        }
    } else {
        page.servers = rows_for_member(policy, &session.caller());
    }

    render(&page)
}

fn all_rows(policy: &Policy) -> Vec<(String, Vec<TableRow>)> {
    let names = policy.map().servers.keys();
    names
        .map(|name| (name.clone(), policy.table_of(name)))
        .collect()
}

/// What is hidden from a person's agents is hidden from that person here too.
fn rows_for_member(policy: &Policy, caller: &Caller) -> Vec<(String, Vec<TableRow>)> {
    let mut servers = all_rows(policy);

    for (server, rows) in &mut servers {
        rows.retain(|row| policy.tool(caller, server, &row.tool).is_some());

        // Scopes and rules may name collections that are hidden from this person.
        for row in rows {
            let usual_verdict = row.mode.lines().next().unwrap_or("");
            row.mode = usual_verdict.to_owned();
            row.scope = "shown to admins".to_owned();
        }
    }

    servers.retain(|(_, rows)| !rows.is_empty());
    servers
}

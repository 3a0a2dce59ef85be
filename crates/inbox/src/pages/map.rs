//! The map in force: the five answers for each tool.

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use byleave_gateway::maps;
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
    applied: String,
    warnings: Vec<String>,
    servers: Vec<(String, Vec<TableRow>)>,
}

async fn show(State(inbox): State<Inbox>, session: Session) -> Page {
    blocking(move || {
        let mut page = MapPage {
            frame: Frame::of(&session, PATH),
            ..MapPage::default()
        };
        let Some((applied, in_force)) =
            maps::current(&inbox.store, &inbox.dirs).map_err(Problem::internal)?
        else {
            return render(&page);
        };
        let policy = &in_force.policy;
        page.applied = format!(
            "Applied by {} on {}.",
            applied.by,
            applied.at.strftime("%Y-%m-%d")
        );
        page.servers = policy
            .map()
            .servers
            .keys()
            .map(|name| (name.clone(), policy.table_of(name)))
            .collect();
        if session.person.is_admin() {
            page.warnings = policy.confirmation_warnings();
            let edited =
                "The files have edits that are not applied. Those that narrow already hold.";
            page.warnings
                .extend(in_force.differs.then(|| edited.to_owned()));
        } else {
            keep_usable(&mut page.servers, policy, &session.caller());
        }
        render(&page)
    })
    .await
}

/// What is hidden from a person's agents is hidden from them here too.
fn keep_usable(servers: &mut Vec<(String, Vec<TableRow>)>, policy: &Policy, caller: &Caller) {
    servers.retain_mut(|(server, rows)| {
        rows.retain(|row| policy.tool(caller, server, &row.tool).is_some());
        for row in rows.iter_mut() {
            // Scopes and rules may name collections that are hidden from this person.
            (row.scope, row.mode) = (
                "shown to admins".to_owned(),
                row.mode.lines().next().unwrap_or_default().to_owned(),
            );
        }
        !rows.is_empty()
    });
}

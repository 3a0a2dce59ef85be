//! The page where a person pairs an OAuth client.
//!
//! It is shown for every request, whatever the person has allowed that client before.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use axum::{Form, Router};
use byleave_auth::agents::BEFORE_PAIRING;
use byleave_auth::issuer::Authorization;
use byleave_auth::{Capability, Collections, Granted, web};
use byleave_policy::{Caller, Policy};
use serde::Deserialize;

use super::policy_in_force;
use crate::page::{Frame, Page, Problem, blocking, render, render_with_status, sentence};
use crate::sign_in::ProofFields;
use crate::{Inbox, Session};

pub(super) fn routes() -> Router<Inbox> {
    Router::new().route("/authorize", get(show).post(answer))
}

#[derive(Template)]
#[template(path = "oauth/consent.html")]
struct ConsentPage {
    frame: Frame,
    /// Where the form is sent. It repeats the client's query, which is checked again then.
    action: String,
    authorization: Authorization,
    /// What the person has granted this client before.
    earlier: Option<Granted>,
    choices: Vec<Choice>,
    /// Whether a mapped server drives a browser, so that an agent could use an open session.
    needs_proof: bool,
    problem: Option<String>,
}

/// One box that the person can tick.
struct Choice {
    capability: Capability,
    /// The tools that need the capability.
    tools: Vec<String>,
    asked_for: bool,
    ticked: bool,
}

#[derive(Deserialize)]
struct ConsentForm {
    /// The button that was pressed. Anything but `allow` refuses.
    answer: String,
    /// Names, separated by commas.
    #[serde(default)]
    collections: String,
    #[serde(flatten)]
    proof: ProofFields,
    /// Each ticked box is a field whose name is its capability.
    #[serde(flatten)]
    ticked: BTreeMap<String, String>,
}

async fn show(State(inbox): State<Inbox>, session: Session, uri: Uri) -> Page {
    render(&ConsentPage::prepare(&inbox, &session, &uri).await?)
}

async fn answer(
    State(inbox): State<Inbox>,
    session: Session,
    uri: Uri,
    Form(form): Form<ConsentForm>,
) -> Page {
    let mut page = ConsentPage::prepare(&inbox, &session, &uri).await?;
    if form.answer != "allow" {
        return Ok(Redirect::to(page.authorization.refuse().as_str()).into_response());
    }

    // Only the boxes that the page offers count, whatever else the form holds.
    let mut capabilities = BTreeSet::new();
    for choice in &mut page.choices {
        choice.ticked = form.ticked.contains_key(&choice.capability.to_string());
        if choice.ticked {
            capabilities.insert(choice.capability.clone());
        }
    }
    if capabilities.is_empty() {
        return page.show_again(Problem::bad_request("Tick at least one box, or refuse."));
    }

    if page.needs_proof
        && let Err(problem) = form.proof.check(&inbox, session.name()).await
    {
        return page.show_again(problem);
    }

    let collections = parse_collections(&form.collections);
    blocking(move || {
        let redirect = page
            .authorization
            .approve(&inbox.store, capabilities, collections)?;
        Ok(Redirect::to(redirect.as_str()).into_response())
    })
    .await
}

impl ConsentPage {
    async fn prepare(inbox: &Inbox, session: &Session, uri: &Uri) -> Result<Self, Problem> {
        let settings = inbox.settings().await?;
        let query = uri.query().unwrap_or_default();
        let authorization =
            Authorization::check(query, &inbox.base_url, &settings.oauth, &session.person)
                .await
                .map_err(|error| Problem::bad_request(sentence(&error)))?;

        let inbox = inbox.clone();
        let session = session.clone();
        let action = uri.to_string();
        blocking(move || {
            let policy = policy_in_force(&inbox)?;
            let earlier = authorization.earlier_grants(&inbox.store)?;
            let mut servers = policy.map().servers.values();

            Ok(Self {
                frame: Frame::of(&session, ""),
                action,
                choices: choices(&policy, &session.caller(), &authorization, earlier.as_ref()),
                needs_proof: servers.any(|server| server.drives_screen()),
                authorization,
                earlier,
                problem: None,
            })
        })
        .await
    }

    fn show_again(mut self, problem: Problem) -> Page {
        self.problem = Some(problem.text);
        render_with_status(problem.status, &self)
    }

    fn returns_to_this_machine(&self) -> bool {
        web::is_loopback(&self.authorization.redirect)
    }

    fn questions(&self) -> [&'static str; 4] {
        BEFORE_PAIRING
    }
}

/// A box for all that the person's roles reach, by server, and with each server's read first.
fn choices(
    policy: &Policy,
    person: &Caller,
    authorization: &Authorization,
    earlier: Option<&Granted>,
) -> Vec<Choice> {
    let mut offered = capabilities_within_roles(policy, person);

    // What the client holds stays on the page, or answering would revoke it unseen.
    if let Some(earlier) = earlier {
        for held in earlier.capabilities.keys() {
            offered.entry(held.clone()).or_default();
        }
    }

    let named_servers: BTreeSet<&str> = authorization
        .servers()
        .filter(|server| policy.sees_server(person, server))
        .collect();

    let mut choices = Vec::new();
    for (capability, tools) in offered {
        let asked_for = authorization.wanted.contains(&capability);
        let reads_named_server =
            capability.is_read() && named_servers.contains(capability.server());

        let ticked = match earlier {
            Some(earlier) => {
                reads_named_server || asked_for || earlier.capabilities.contains_key(&capability)
            }
            // A first consent starts with only reads ticked, whatever the client asks for.
            None => reads_named_server || (capability.is_read() && named_servers.is_empty()),
        };
        choices.push(Choice {
            capability,
            tools,
            asked_for,
            ticked,
        });
    }

    choices.sort_by_key(|Choice { capability, .. }| {
        (capability.server().to_owned(), !capability.is_read())
    });
    choices
}

/// Each capability that the person could use, with the tools that need it.
fn capabilities_within_roles(
    policy: &Policy,
    person: &Caller,
) -> BTreeMap<Capability, Vec<String>> {
    let mut capabilities = BTreeMap::new();

    for server in policy.map().servers.keys() {
        if !policy.sees_server(person, server) {
            continue;
        }

        // A server's read is offered even if no tool needs it.
        if let Ok(read) = Capability::read(server) {
            capabilities.insert(read, Vec::new());
        }
        for (name, tools) in policy.capabilities(person, server) {
            if let Ok(capability) = name.parse() {
                capabilities.insert(capability, tools);
            }
        }
    }
    capabilities
}

/// A field with no names in it means every collection.
fn parse_collections(field: &str) -> Collections {
    let names: BTreeSet<String> = field
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect();

    if names.is_empty() { None } else { Some(names) }
}

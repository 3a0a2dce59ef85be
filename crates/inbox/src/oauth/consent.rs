//! The page where a person pairs an OAuth client. It is shown for every request, whatever they allowed before.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use axum::{Form, Router};
use byleave_auth::agents::BEFORE_PAIRING;
use byleave_auth::issuer::Authorization;
use byleave_auth::{AuthError, Capability, Granted, web};
use byleave_policy::{Caller, Policy};
use serde::Deserialize;

use super::policy;
use crate::page::{Frame, Page, Problem, blocking, render, sentence};
use crate::sign_in::Proof;
use crate::{Inbox, Session};

pub(super) fn routes() -> Router<Inbox> {
    Router::new().route("/authorize", get(show).post(answer))
}

#[derive(Template)]
#[template(path = "oauth/consent.html")]
struct Consent {
    frame: Frame,
    action: String,
    authorization: Authorization,
    earlier: Option<Granted>,
    choices: Vec<Choice>,
    /// An agent that drives a browser could use a session that is open in it.
    needs_proof: bool,
    problem: Option<String>,
}

struct Choice {
    capability: Capability,
    tools: Vec<String>,
    asked_for: bool,
    ticked: bool,
}

#[derive(Deserialize)]
struct Answer {
    answer: String,
    #[serde(default)]
    collections: String,
    #[serde(flatten)]
    proof: Proof,
    /// A ticked box is a field that has its capability for a name.
    #[serde(flatten)]
    ticked: BTreeMap<String, String>,
}

async fn show(State(inbox): State<Inbox>, session: Session, uri: Uri) -> Page {
    render(&Consent::prepare(&inbox, &session, &uri).await?)
}

async fn answer(
    State(inbox): State<Inbox>,
    session: Session,
    uri: Uri,
    Form(form): Form<Answer>,
) -> Page {
    let mut consent = Consent::prepare(&inbox, &session, &uri).await?;
    if form.answer != "allow" {
        return Ok(Redirect::to(consent.authorization.refuse().as_str()).into_response());
    }
    for choice in &mut consent.choices {
        choice.ticked = form.ticked.contains_key(&choice.capability.to_string());
    }
    let ticked = consent.choices.iter().filter(|choice| choice.ticked);
    let capabilities: BTreeSet<_> = ticked.map(|choice| choice.capability.clone()).collect();
    if capabilities.is_empty() {
        return consent.again(Problem::new(
            StatusCode::BAD_REQUEST,
            "Tick at least one box, or refuse.",
        ));
    }
    if consent.needs_proof
        && let Err(problem) = form.proof.check(&inbox, session.name()).await
    {
        return consent.again(problem);
    }
    let names = form
        .collections
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let collections =
        Some(names.map(Into::into).collect::<BTreeSet<_>>()).filter(|names| !names.is_empty());
    let onward = blocking(move || {
        Ok(consent
            .authorization
            .approve(&inbox.store, capabilities, collections)?)
    })
    .await?;
    Ok(Redirect::to(onward.as_str()).into_response())
}

impl Consent {
    async fn prepare(inbox: &Inbox, session: &Session, uri: &Uri) -> Result<Self, Problem> {
        let settings = inbox.settings().await?;
        let unsound = |error: AuthError| Problem::new(StatusCode::BAD_REQUEST, sentence(&error));
        let query = uri.query().unwrap_or_default();
        let checked =
            Authorization::check(query, &inbox.base_url, &settings.oauth, &session.person).await;
        let authorization = checked.map_err(unsound)?;
        let (inbox, session, action) = (inbox.clone(), session.clone(), uri.to_string());
        blocking(move || {
            let (policy, earlier) = (policy(&inbox)?, authorization.earlier(&inbox.store)?);
            Ok(Self {
                frame: Frame::of(&session, ""),
                action,
                choices: choices(&policy, &session.caller(), &authorization, earlier.as_ref()),
                needs_proof: policy
                    .map()
                    .servers
                    .values()
                    .any(|server| server.drives_screen()),
                authorization,
                earlier,
                problem: None,
            })
        })
        .await
    }

    fn again(mut self, problem: Problem) -> Page {
        self.problem = Some(problem.text);
        Ok((problem.status, render(&self)?).into_response())
    }

    fn returns_to_this_machine(&self) -> bool {
        web::is_loopback(&self.authorization.redirect)
    }

    fn questions(&self) -> [&'static str; 4] {
        BEFORE_PAIRING
    }
}

/// Everything that the person's roles reach. A first consent starts read-only, whatever the client asks for.
fn choices(
    policy: &Policy,
    person: &Caller,
    authorization: &Authorization,
    earlier: Option<&Granted>,
) -> Vec<Choice> {
    let mut offered = BTreeMap::new();
    for server in policy
        .map()
        .servers
        .keys()
        .filter(|server| policy.sees_server(person, server))
    {
        offered.extend(Capability::read(server).ok().map(|read| (read, Vec::new())));
        let needed = policy.capabilities(person, server).into_iter();
        offered.extend(needed.filter_map(|(name, tools)| Some((name.parse().ok()?, tools))));
    }
    // What is held stays on the page, or answering would revoke it unseen.
    for held in earlier
        .iter()
        .flat_map(|earlier| earlier.capabilities.keys())
    {
        offered.entry(held.clone()).or_default();
    }
    let named: BTreeSet<_> = authorization
        .servers()
        .filter(|name| policy.sees_server(person, name))
        .collect();
    let choice = |(capability, tools): (Capability, _)| {
        let asked_for = authorization.wanted.contains(&capability);
        let reads_named = capability.is_read() && named.contains(capability.server());
        let ticked = match earlier {
            Some(earlier) => {
                reads_named || asked_for || earlier.capabilities.contains_key(&capability)
            }
            None => reads_named || (capability.is_read() && named.is_empty()),
        };
        Choice {
            capability,
            tools,
            asked_for,
            ticked,
        }
    };
    let mut choices: Vec<_> = offered.into_iter().map(choice).collect();
    choices.sort_by_key(|choice| {
        (
            choice.capability.server().to_owned(),
            !choice.capability.is_read(),
        )
    });
    choices
}

//! Signing in at the organisation's provider. That opens a session here and nothing more: a client still needs
//! the person's consent.

use axum::Router;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use byleave_auth::provider::{Attempt, Provider};
use byleave_auth::{Callback, web};
use byleave_policy::Settings;
use byleave_wire::Secret;
use serde::Deserialize;
use url::form_urlencoded;

use crate::page::{Page, Problem};
use crate::{Inbox, session};

const START: &str = "/oidc/start";
const CALLBACK: &str = "/oidc/callback";
const ATTEMPT_SECONDS: u32 = 600;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(START, get(start))
        .route(CALLBACK, get(callback))
}

/// Where to sign in with the organisation's provider and then go on to `next`, if there is one.
pub(crate) fn provider_link(settings: &Settings, next: &str) -> Option<String> {
    settings.oauth.provider.as_ref()?.client_id.as_ref()?;
    Some(format!("{START}?{}", encode(&[("next", next)])))
}

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    next: String,
}

async fn start(
    State(inbox): State<Inbox>,
    headers: HeaderMap,
    Query(Start { next }): Query<Start>,
) -> Page {
    // The provider sends the browser back to one name of this machine, and the cookie must be on that name.
    if !is_at_base(&inbox, &headers) {
        return Ok(Redirect::to(&own_url(
            &inbox,
            &format!("{START}?{}", encode(&[("next", &next)])),
        ))
        .into_response());
    }
    let attempt = attempt(&inbox, Secret::random(""));
    let onward = provider(&inbox).await?.begin(&attempt).await?;
    let kept = encode(&[("secret", attempt.secret.expose()), ("next", &next)]);
    Ok((
        [(SET_COOKIE, cookie(&inbox, &kept, ATTEMPT_SECONDS))],
        Redirect::to(onward.as_str()),
    )
        .into_response())
}

async fn callback(
    State(inbox): State<Inbox>,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Page {
    let cookies = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(';'));
    let prefix = format!("{}=", cookie_name(&inbox));
    let kept = cookies
        .filter_map(|cookie| cookie.trim().strip_prefix(&prefix))
        .next()
        .unwrap_or_default();
    let field = |name: &str| {
        form_urlencoded::parse(kept.as_bytes())
            .find(|(key, _)| key == name)
            .map(|pair| pair.1)
    };
    let Some(secret) = field("secret") else {
        return Err(Problem::forbidden(
            "This sign-in took too long, or was not begun in this browser. Start again.",
        ));
    };
    let attempt = attempt(&inbox, Secret::new(secret));
    let person = provider(&inbox)
        .await?
        .finish(&inbox.vault(), &attempt, &callback)
        .await?;
    let page = session::begin(&inbox, &person, &field("next").unwrap_or_default()).await?;
    Ok(([(SET_COOKIE, cookie(&inbox, "", 0))], page).into_response())
}

async fn provider(inbox: &Inbox) -> Result<Provider, Problem> {
    let settings = inbox.settings().await?.oauth.provider.clone();
    settings
        .map(Provider::new)
        .ok_or_else(|| Problem::not_found("The map names no identity provider."))
}

fn attempt(inbox: &Inbox, secret: Secret) -> Attempt {
    Attempt {
        secret,
        redirect_uri: own_url(inbox, CALLBACK),
    }
}

fn own_url(inbox: &Inbox, path: &str) -> String {
    format!("{}{path}", inbox.base_url.origin().ascii_serialization())
}

fn is_at_base(inbox: &Inbox, headers: &HeaderMap) -> bool {
    let host = headers
        .get(HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    !web::is_loopback(&inbox.base_url) || inbox.base_url.authority() == host
}

fn cookie_name(inbox: &Inbox) -> &'static str {
    if inbox.base_url.scheme() == "https" {
        "__Host-byleave-attempt"
    } else {
        "byleave-attempt"
    }
}

/// It opens nothing by itself: it only ties the provider's answer to the browser that asked.
fn cookie(inbox: &Inbox, value: &str, seconds: u32) -> String {
    let secure = if inbox.base_url.scheme() == "https" {
        "; Secure"
    } else {
        ""
    };
    format!(
        "{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
        cookie_name(inbox)
    )
}

fn encode(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

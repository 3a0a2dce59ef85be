//! Signing in at the organisation's identity provider.
//!
//! That opens a session in the inbox and nothing more. A client still needs the person's consent.

use axum::Router;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use byleave_auth::provider::{Attempt, Provider};
use byleave_auth::{Callback, web};
use byleave_policy::Settings;
use byleave_wire::Secret;
use serde::Deserialize;
use url::form_urlencoded;

use super::host_header;
use crate::page::{Page, Problem};
use crate::{Inbox, session};

const START: &str = "/oidc/start";
const CALLBACK: &str = "/oidc/callback";

/// How long a person has to sign in at the provider.
const ATTEMPT_SECONDS: u32 = 600;

pub(super) fn routes() -> Router<Inbox> {
    Router::new()
        .route(START, get(start))
        .route(CALLBACK, get(callback))
}

#[derive(Deserialize)]
struct StartQuery {
    #[serde(default)]
    next: String,
}

/// What the browser keeps while it is at the provider.
///
/// The cookie signs nobody in. It only ties the provider's answer to the browser that asked.
struct AttemptCookie {
    secret: Secret,
    /// The path to go on to after signing in.
    next: String,
}

/// The link to sign in at the provider and then go on to `next`, if the settings allow for that.
pub(crate) fn provider_link(settings: &Settings, next: &str) -> Option<String> {
    let provider = settings.oauth.provider.as_ref()?;

    // Without a client id, the provider only issues tokens to agents.
    provider.client_id.is_some().then(|| start_path(next))
}

async fn start(
    State(inbox): State<Inbox>,
    headers: HeaderMap,
    Query(query): Query<StartQuery>,
) -> Page {
    // This machine has several names. The provider sends the browser back to just one of them, so
    // the cookie must be set on that one.
    if web::is_loopback(&inbox.base_url) && inbox.base_url.authority() != host_header(&headers) {
        let location = absolute_url(&inbox, &start_path(&query.next));
        return Ok(Redirect::to(&location).into_response());
    }

    let cookie = AttemptCookie {
        secret: Secret::random(""),
        next: query.next,
    };
    let provider = configured_provider(&inbox).await?;
    let location = provider.begin(&cookie.attempt(&inbox)).await?;

    let header = set_cookie(&inbox, &cookie.encode(), ATTEMPT_SECONDS);
    Ok(([(SET_COOKIE, header)], Redirect::to(location.as_str())).into_response())
}

async fn callback(
    State(inbox): State<Inbox>,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Page {
    let Some(cookie) = AttemptCookie::find(&inbox, &headers) else {
        return Err(Problem::forbidden(
            "This sign-in took too long, or was not begun in this browser. Start again.",
        ));
    };

    let provider = configured_provider(&inbox).await?;
    let attempt = cookie.attempt(&inbox);
    let person = provider.finish(&inbox.vault(), &attempt, &callback).await?;
    let page = session::begin(&inbox, &person, &cookie.next).await?;

    let delete_cookie = set_cookie(&inbox, "", 0);
    Ok(([(SET_COOKIE, delete_cookie)], page).into_response())
}

async fn configured_provider(inbox: &Inbox) -> Result<Provider, Problem> {
    match &inbox.settings().await?.oauth.provider {
        Some(settings) => Ok(Provider::new(&inbox.store, settings.clone())),
        None => Err(Problem::not_found("The map names no identity provider.")),
    }
}

impl AttemptCookie {
    fn find(inbox: &Inbox, headers: &HeaderMap) -> Option<Self> {
        let prefix = format!("{}=", cookie_name(inbox));
        let value = headers
            .get_all(COOKIE)
            .iter()
            .filter_map(|header| header.to_str().ok())
            .flat_map(|header| header.split(';'))
            .find_map(|cookie| cookie.trim().strip_prefix(&prefix))?;

        let field = |name: &str| {
            let mut fields = form_urlencoded::parse(value.as_bytes());
            let (_, text) = fields.find(|(key, _)| key == name)?;
            Some(text.into_owned())
        };
        Some(Self {
            secret: Secret::new(field("secret")?),
            next: field("next").unwrap_or_default(),
        })
    }

    fn encode(&self) -> String {
        form_encoded(&[("secret", self.secret.expose()), ("next", &self.next)])
    }

    fn attempt(&self, inbox: &Inbox) -> Attempt {
        Attempt {
            secret: self.secret.clone(),
            redirect_uri: absolute_url(inbox, CALLBACK),
        }
    }
}

/// The value of a `Set-Cookie` header.
fn set_cookie(inbox: &Inbox, value: &str, seconds: u32) -> String {
    let name = cookie_name(inbox);
    let secure = if is_https(inbox) { "; Secure" } else { "" };

    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

/// The prefix `__Host-` keeps other hosts of the domain from setting the cookie. It needs HTTPS.
fn cookie_name(inbox: &Inbox) -> &'static str {
    if is_https(inbox) {
        "__Host-byleave-attempt"
    } else {
        "byleave-attempt"
    }
}

fn is_https(inbox: &Inbox) -> bool {
    inbox.base_url.scheme() == "https"
}

fn start_path(next: &str) -> String {
    format!("{START}?{}", form_encoded(&[("next", next)]))
}

fn absolute_url(inbox: &Inbox, path: &str) -> String {
    format!("{}{path}", inbox.base_url.origin().ascii_serialization())
}

fn form_encoded(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

//! What is checked before every page, and added to it after.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Inbox;
use crate::page::Problem;
use crate::session::SESSION_HEADER;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const PROTECTIONS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) async fn protect(State(inbox): State<Inbox>, request: Request, next: Next) -> Response {
    let from_script = request.headers().contains_key(SESSION_HEADER);
    let mut response = if is_foreign(request.headers(), &inbox) {
        Problem::forbidden("Another site sent this, so nothing was done.").into_response()
    } else {
        next.run(request).await
    };
    // A script can neither read a redirect nor follow it to another site, so it is told where to go.
    if from_script && let Some(onward) = response.headers_mut().remove(header::LOCATION) {
        response.headers_mut().insert("byleave-location", onward);
        *response.status_mut() = StatusCode::OK;
    }
    for (name, value) in PROTECTIONS {
        response.headers_mut().entry(HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Compares ports too: a page on another port of this host is the same site to a browser, and a stranger to us.
fn is_foreign(headers: &HeaderMap, inbox: &Inbox) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else { return false };
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    *origin != inbox.base_url.origin().ascii_serialization()
        && *origin != format!("{}://{host}", inbox.base_url.scheme())
}

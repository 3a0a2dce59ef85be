//! What is added to every response.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;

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

pub(crate) async fn add(request: Request, next: Next) -> Response {
    let from_script = request.headers().contains_key(SESSION_HEADER);
    let mut response = next.run(request).await;
    // A script can neither read a redirect nor follow it to another site, so it is told where to go.
    if from_script && let Some(onward) = response.headers_mut().remove(header::LOCATION) {
        response.headers_mut().insert("byleave-location", onward);
        *response.status_mut() = StatusCode::OK;
    }
    for (name, value) in PROTECTIONS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

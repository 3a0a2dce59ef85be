//! The headers that are added to every response.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;

use crate::session::SESSION_HEADER;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

const SECURITY_HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The middleware that adds them.
pub(crate) async fn add(request: Request, next: Next) -> Response {
    let is_from_script = request.headers().contains_key(SESSION_HEADER);
    let mut response = next.run(request).await;

    // A script can neither read a redirect nor follow one to another site, so it gets the location
    // in a header of byleave's own.
    if is_from_script && let Some(location) = response.headers_mut().remove(header::LOCATION) {
        response.headers_mut().insert("byleave-location", location);
        *response.status_mut() = StatusCode::OK;
    }

    for (name, value) in SECURITY_HEADERS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

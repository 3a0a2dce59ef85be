//! The HTTP client for byleave's own requests. It follows no redirect and repeats no request.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

use crate::AuthError;

/// Servers close idle connections after a few seconds, and a request that meets the close is lost.
const KEEP_IDLE_CONNECTIONS: Duration = Duration::from_secs(1);

/// The shared client for requests to `url`.
///
/// It is built on first use, because loading the system's certificates is slow.
pub fn client_for(url: &Url) -> Result<Client, AuthError> {
    static GENERAL: OnceLock<Client> = OnceLock::new();
    static LOOPBACK: OnceLock<Client> = OnceLock::new();

    if url.scheme() == "http" && is_loopback(url) {
        // Plain HTTP to this machine needs no certificates, and must not go through a proxy.
        return get_or_build(&LOOPBACK, || builder().no_proxy().tls_certs_only([]));
    }
    get_or_build(&GENERAL, builder)
}

/// Whether the URL itself names this machine. A name that merely resolves to it does not count.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// An error with all its causes. The URL is left out, because it may hold a key.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut messages = vec![error.to_string()];

    let mut source = error.source();
    while let Some(cause) = source {
        messages.push(cause.to_string());
        source = cause.source();
    }
    messages.join(": ")
}

pub(crate) fn builder() -> ClientBuilder {
    Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .pool_idle_timeout(KEEP_IDLE_CONNECTIONS)
        .user_agent(concat!("byleave/", env!("CARGO_PKG_VERSION")))
}

pub(crate) fn build(builder: ClientBuilder) -> Result<Client, AuthError> {
    builder
        .build()
        .map_err(|error| AuthError::Internal(format!("cannot set up HTTPS: {}", describe(error))))
}

fn get_or_build(
    cell: &OnceLock<Client>,
    builder: fn() -> ClientBuilder,
) -> Result<Client, AuthError> {
    if let Some(client) = cell.get() {
        return Ok(client.clone());
    }

    let client = build(builder())?;
    Ok(cell.get_or_init(|| client).clone())
}

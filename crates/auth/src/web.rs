//! The HTTP client for byleave's own requests. It follows no redirect and repeats no request.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

use crate::AuthError;

/// Built on first use, because loading the system's certificates is slow.
/// Plain HTTP to this machine needs no certificates, and must not go through a proxy.
pub fn client_for(url: &Url) -> Result<Client, AuthError> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    static LOCAL: OnceLock<Client> = OnceLock::new();
    if url.scheme() == "http" && is_loopback(url) {
        return shared(&LOCAL, || builder().no_proxy().tls_certs_only([]));
    }
    shared(&CLIENT, builder)
}

/// Whether the address says so itself. A name that merely resolves to this machine does not count.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The causes of an error, without its address, which may hold a key.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

pub(crate) fn builder() -> ClientBuilder {
    Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // Servers close idle connections after a few seconds, and a request that meets the close is lost.
        .pool_idle_timeout(Duration::from_secs(1))
        .user_agent(concat!("byleave/", env!("CARGO_PKG_VERSION")))
}

pub(crate) fn build(builder: ClientBuilder) -> Result<Client, AuthError> {
    builder
        .build()
        .map_err(|error| AuthError::Invalid(format!("cannot set up HTTPS: {}", describe(error))))
}

fn shared(cell: &OnceLock<Client>, builder: fn() -> ClientBuilder) -> Result<Client, AuthError> {
    if let Some(client) = cell.get() {
        return Ok(client.clone());
    }
    let client = build(builder())?;
    Ok(cell.get_or_init(|| client).clone())
}

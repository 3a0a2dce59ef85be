//! Opening a connection: TCP, the proxy that the environment names, and TLS with the system's roots.

use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::OnceCell;
use tower_service::Service;

use super::connection::{Connection, Stream};
use crate::error::{Fault, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Keeps a quiet stream open through address translation, and notices a dead one.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

type AnyError = Box<dyn Error + Send + Sync>;

pub struct Dialler {
    server: Uri,
    proxy: Option<Intercept>,
}

impl Dialler {
    pub fn new(server: Uri) -> Self {
        // A proxy elsewhere cannot reach this machine's loopback, and would see the credentials meant for it.
        let proxy = Matcher::from_env()
            .intercept(&server)
            .filter(|proxy| !is_loopback(&server) || is_loopback(proxy.uri()));
        Self { server, proxy }
    }

    /// Whether requests go to a proxy as they are, and so must name the server in full.
    pub fn is_relayed(&self) -> bool {
        self.proxy.is_some() && !is_secure(&self.server)
    }

    /// Whether requests leave this machine unencrypted.
    pub fn is_exposed(&self) -> bool {
        !is_secure(&self.server) && !is_loopback(&self.server)
    }

    pub fn proxy_authorization(&self) -> Option<&HeaderValue> {
        self.proxy.as_ref()?.basic_auth()
    }

    pub async fn dial(&self) -> Result<Connection, Fault> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, self.connect()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => root_cause(&*error),
            Err(_) => "timed out".into(),
        };
        let through = if self.proxy.is_some() {
            " through the proxy"
        } else {
            ""
        };
        Err(Fault::Unreachable(format!(
            "cannot connect to the server{through}: {cause}"
        )))
    }

    async fn connect(&self) -> Result<Connection, AnyError> {
        Ok(Connection::open(self.open().await?).await?)
    }

    async fn open(&self) -> Result<Box<dyn Stream>, AnyError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE));
        let first_hop = self
            .proxy
            .as_ref()
            .map_or(&self.server, Intercept::uri)
            .clone();
        if !matches!(first_hop.scheme_str(), Some("http" | "https")) {
            return Err("only http and https proxies are supported".into());
        }
        if !is_secure(&self.server) && !is_secure(&first_hop) {
            return Ok(Box::new(tcp.call(first_hop).await?));
        }
        let tls = tls().await?;
        let mut direct = HttpsConnector::from((tcp, Arc::clone(&tls)));
        if self.proxy.is_none() || self.is_relayed() {
            return Ok(Box::new(direct.call(first_hop).await?));
        }
        let tunnel = self
            .proxy_authorization()
            .cloned()
            .into_iter()
            .fold(Tunnel::new(first_hop, direct), Tunnel::with_auth);
        Ok(Box::new(
            HttpsConnector::from((tunnel, tls))
                .call(self.server.clone())
                .await?,
        ))
    }
}

async fn tls() -> Result<Arc<ClientConfig>, AnyError> {
    static CONFIG: OnceCell<Arc<ClientConfig>> = OnceCell::const_new();
    let read_roots = || {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?;
        Ok(Arc::new(
            builder.with_platform_verifier()?.with_no_client_auth(),
        ))
    };
    CONFIG
        .get_or_try_init(|| async move { tokio::task::spawn_blocking(read_roots).await? })
        .await
        .cloned()
}

fn is_secure(address: &Uri) -> bool {
    address.scheme_str() == Some("https")
}

fn is_loopback(address: &Uri) -> bool {
    let host = address.host().unwrap_or_default();
    host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.is_loopback())
}

//! Opening a connection: TCP, the proxy that the environment names, and TLS.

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
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tower_service::Service;

use super::connection::{Connection, Stream};
use crate::error::{Fault, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Keeps a quiet stream open through address translation, and notices a dead one.
const TCP_KEEP_ALIVE: Duration = Duration::from_secs(30);

type AnyError = Box<dyn Error + Send + Sync>;

/// Opens connections to one server.
pub struct Dialler {
    server: Uri,
    proxy: Option<Intercept>,
}

impl Dialler {
    /// A dialler for this scheme, host and port, through the proxy that the environment names.
    pub fn new(server: Uri) -> Self {
        let mut proxy = Matcher::from_env().intercept(&server);

        // A proxy on another host cannot reach this machine's loopback, and would see the
        // credentials that are meant for it.
        if is_loopback(&server) {
            proxy = proxy.filter(|proxy| is_loopback(proxy.uri()));
        }
        Self { server, proxy }
    }

    /// Whether a proxy reads each request and forwards it, so that it must name the server in full.
    ///
    /// That is so for plain HTTP. For HTTPS the proxy only opens a tunnel.
    pub fn uses_forward_proxy(&self) -> bool {
        self.proxy.is_some() && !is_https(&self.server)
    }

    /// Whether requests leave this machine unencrypted.
    pub fn is_exposed(&self) -> bool {
        !is_https(&self.server) && !is_loopback(&self.server)
    }

    /// The credentials in the proxy's URL, as a header value.
    pub fn proxy_authorization(&self) -> Option<&HeaderValue> {
        self.proxy.as_ref()?.basic_auth()
    }

    /// Opens a new connection. No request is written to it yet.
    pub async fn dial(&self) -> Result<Connection, Fault> {
        let cause = match timeout(CONNECT_TIMEOUT, self.connect()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => root_cause(&*error),
            Err(_elapsed) => "timed out".into(),
        };

        let why = match self.proxy {
            Some(_) => format!("cannot connect to the server through the proxy: {cause}"),
            None => format!("cannot connect to the server: {cause}"),
        };
        Err(Fault::Unreachable(why))
    }

    async fn connect(&self) -> Result<Connection, AnyError> {
        let stream = self.open_stream().await?;
        Ok(Connection::open(stream).await?)
    }

    async fn open_stream(&self) -> Result<Box<dyn Stream>, AnyError> {
        let first_hop = match &self.proxy {
            Some(proxy) => proxy.uri().clone(),
            None => self.server.clone(),
        };
        if !matches!(first_hop.scheme_str(), Some("http" | "https")) {
            return Err("only http and https proxies are supported".into());
        }

        let mut tcp = tcp_connector();
        if !is_https(&self.server) && !is_https(&first_hop) {
            return Ok(Box::new(tcp.call(first_hop).await?));
        }

        let tls = tls_config().await?;
        let mut direct = HttpsConnector::from((tcp, Arc::clone(&tls)));
        if self.proxy.is_none() || self.uses_forward_proxy() {
            return Ok(Box::new(direct.call(first_hop).await?));
        }

        let mut tunnel = Tunnel::new(first_hop, direct);
        if let Some(authorization) = self.proxy_authorization() {
            tunnel = tunnel.with_auth(authorization.clone());
        }
        let mut through_tunnel = HttpsConnector::from((tunnel, tls));
        Ok(Box::new(through_tunnel.call(self.server.clone()).await?))
    }
}

fn tcp_connector() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(TCP_KEEP_ALIVE));
    tcp
}

/// Reading the system's root certificates is slow, so it is done once, and only when needed.
async fn tls_config() -> Result<Arc<ClientConfig>, AnyError> {
    static CONFIG: OnceCell<Arc<ClientConfig>> = OnceCell::const_new();

    let load = || async { spawn_blocking(load_tls_config).await? };
    CONFIG.get_or_try_init(load).await.cloned()
}

fn load_tls_config() -> Result<Arc<ClientConfig>, AnyError> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?
        .with_no_client_auth();
    Ok(Arc::new(config))
}

fn is_https(address: &Uri) -> bool {
    address.scheme_str() == Some("https")
}

fn is_loopback(address: &Uri) -> bool {
    let Some(host) = address.host() else {
        return false;
    };

    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
}

//! Serving Streamable HTTP at `/mcp`, and other pages beside it.

mod address;
mod agents;
mod endpoint;
mod mirrored;
mod origin;
mod request;
mod response;
mod running;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::response::{IntoResponse, Response};
use byleave_auth::ResourceServer;
use byleave_proxy::Proxy;
use http::uri::Scheme;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{MissedTickBehavior, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use crate::{SHUTDOWN_GRACE, Serving};
use endpoint::Endpoint;
use origin::OwnOrigins;
pub use tls::TlsFiles;

/// How long to wait for a TLS handshake, and for the next request's headers. It is longer than
/// clients keep an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// Setting a timer wakes the runtime only if it is the earliest. This one is shorter than any of a
/// call's timers, so that setting those is cheap.
const TICK: Duration = Duration::from_secs(1);

/// What to serve on one listener.
pub struct Site {
    /// The proxy behind `/mcp`, and what checks its bearer tokens. `None` serves only the pages.
    pub mcp: Option<(Proxy, Arc<ResourceServer>)>,
    /// Everything outside `/mcp`. Its requests carry `ConnectInfo<SocketAddr>`.
    pub pages: axum::Router,
    /// The address that clients use, where that is a host name or behind a proxy.
    pub public_url: Option<Url>,
    /// `None` serves plain HTTP.
    pub tls: Option<TlsFiles>,
    pub shutdown: CancellationToken,
}

/// What every connection to one listener shares.
struct HttpServer {
    origins: OwnOrigins,
    endpoint: Option<Endpoint>,
    pages: TowerToHyperService<axum::Router>,
    tls: Option<TlsAcceptor>,
    shutdown: CancellationToken,
}

/// Serves until `site.shutdown`.
///
/// Held calls and event streams then end at once, and running calls get ten seconds.
pub fn serve(listener: TcpListener, site: Site) -> Serving {
    Box::pin(async move {
        let tasks = TaskTracker::new();
        let server = HttpServer::new(site, listener.local_addr()?, &tasks)?;
        Arc::new(server)
            .accept_until_shutdown(listener, &tasks)
            .await;

        tasks.close();
        tasks.wait().await;
        Ok(())
    })
}

impl HttpServer {
    fn new(site: Site, address: SocketAddr, tasks: &TaskTracker) -> io::Result<Self> {
        let tls = site.tls.as_ref().map(TlsFiles::acceptor).transpose()?;
        let scheme = if tls.is_some() {
            Scheme::HTTPS
        } else {
            Scheme::HTTP
        };
        let endpoint = site.mcp.map(|(proxy, tokens)| {
            Endpoint::new(proxy, tokens, tasks.clone(), site.shutdown.clone())
        });

        Ok(Self {
            origins: OwnOrigins::new(address, scheme, site.public_url.as_ref()),
            endpoint,
            pages: TowerToHyperService::new(site.pages),
            tls,
            shutdown: site.shutdown,
        })
    }

    /// Gives each connection a task, and closes the listener at the end.
    async fn accept_until_shutdown(self: Arc<Self>, listener: TcpListener, tasks: &TaskTracker) {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);

        loop {
            tokio::select! {
                () = self.shutdown.cancelled() => return,
                _ = ticks.tick() => {
                    if let Some(endpoint) = &self.endpoint {
                        endpoint.agents.end_idle_sessions();
                    }
                }
                accepted = listener.accept() => match accepted {
                    Ok((stream, client)) => {
                        tasks.spawn(Arc::clone(&self).serve_socket(stream, client));
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    }
                },
            }
        }
    }

    async fn serve_socket(self: Arc<Self>, stream: TcpStream, client: SocketAddr) {
        // If this fails, the connection is only slower.
        let _ = stream.set_nodelay(true);

        match &self.tls {
            // Boxed, so that a plain connection does not carry the buffers of TLS.
            Some(tls) => Box::pin(self.serve_tls(tls, stream, client)).await,
            None => self.serve_http(stream, client).await,
        }
    }

    async fn serve_tls(&self, tls: &TlsAcceptor, stream: TcpStream, client: SocketAddr) {
        let handshake = timeout(IDLE_TIMEOUT, tls.accept(stream));

        if let Some(Ok(Ok(stream))) = self.shutdown.run_until_cancelled(handshake).await {
            self.serve_http(stream, client).await;
        }
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin, client: SocketAddr) {
        let service = service_fn(|request| async move {
            Ok::<_, Infallible>(self.respond(request, client).await)
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new());
        builder.header_read_timeout(IDLE_TIMEOUT);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        let ended = self.shutdown.run_until_cancelled(connection.as_mut()).await;
        if ended.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(SHUTDOWN_GRACE, connection).await;
        }
    }

    async fn respond(&self, mut request: Request<Incoming>, client: SocketAddr) -> Response {
        if let Err(foreign) = self.origins.check(request.headers()) {
            return (StatusCode::FORBIDDEN, foreign.explanation()).into_response();
        }

        if let Some(endpoint) = &self.endpoint
            && address::is_endpoint(request.uri().path())
        {
            return endpoint.respond(request).await;
        }

        request.extensions_mut().insert(ConnectInfo(client));
        Box::pin(self.pages.call(request)).await.into_response()
    }
}

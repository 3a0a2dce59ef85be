//! Serving Streamable HTTP at `/mcp`, and other pages beside it.

mod address;
mod agents;
mod endpoint;
mod mirrored;
mod origin;
mod response;
mod running;
mod tls;
mod visit;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::response::{IntoResponse, Response};
use byleave_auth::ResourceServer;
use byleave_gateway::Gateway;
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

use crate::{GRACE, Serving};
use endpoint::Endpoint;
use origin::Origins;
pub use tls::TlsFiles;

/// For a TLS handshake, and for the next request's headers. It is longer than clients keep an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Shorter than a call's timers, which then are never the earliest, and are set without waking the runtime.
const TICK: Duration = Duration::from_secs(1);

pub struct Site {
    pub mcp: Option<(Gateway, Arc<ResourceServer>)>,
    /// Everything outside `/mcp`. Its requests carry `ConnectInfo<SocketAddr>`.
    pub pages: axum::Router,
    /// The address that clients use, where that is a host name or behind a proxy.
    pub public_url: Option<Url>,
    pub tls: Option<TlsFiles>,
    pub shutdown: CancellationToken,
}

struct Server {
    origins: Origins,
    endpoint: Option<Endpoint>,
    pages: TowerToHyperService<axum::Router>,
    tls: Option<TlsAcceptor>,
    shutdown: CancellationToken,
}

/// Serves until `site.shutdown`. Then held calls and event streams end at once, and running calls get ten seconds.
pub fn serve(listener: TcpListener, site: Site) -> Serving {
    Box::pin(accept(listener, site))
}

async fn accept(listener: TcpListener, site: Site) -> io::Result<()> {
    let Site {
        mcp,
        pages,
        public_url,
        tls,
        shutdown,
    } = site;
    let tasks = TaskTracker::new();
    let server = Arc::new(Server {
        origins: Origins::new(listener.local_addr()?, public_url.as_ref(), tls.is_some()),
        endpoint: mcp.map(|(gateway, tokens)| {
            Endpoint::new(gateway, tokens, tasks.clone(), shutdown.clone())
        }),
        pages: TowerToHyperService::new(pages),
        tls: tls.as_ref().map(TlsFiles::acceptor).transpose()?,
        shutdown,
    });
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = server.shutdown.cancelled() => break,
            _ = ticks.tick() => server.endpoint.iter().for_each(|endpoint| endpoint.agents.sweep()),
            accepted = listener.accept() => match accepted {
                Ok((stream, client)) => drop(tasks.spawn(Arc::clone(&server).greet(stream, client))),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
        }
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
    Ok(())
}

impl Server {
    async fn greet(self: Arc<Self>, stream: TcpStream, client: SocketAddr) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else {
            return self.converse(stream, client).await;
        };
        // Boxed, so that a plain connection does not carry the buffers of TLS.
        let secured = async {
            if let Some(Ok(Ok(stream))) = self
                .shutdown
                .run_until_cancelled(timeout(IDLE_TIMEOUT, tls.accept(stream)))
                .await
            {
                self.converse(stream, client).await;
            }
        };
        Box::pin(secured).await;
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin, client: SocketAddr) {
        let service = service_fn(|request| async move {
            Ok::<_, Infallible>(self.respond(request, client).await)
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        if self
            .shutdown
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(GRACE, connection).await;
        }
    }

    async fn respond(&self, mut request: Request<Incoming>, client: SocketAddr) -> Response {
        if let Err(why) = self.origins.check(request.headers()) {
            return (StatusCode::FORBIDDEN, why).into_response();
        }
        match &self.endpoint {
            Some(endpoint) if address::is_endpoint(request.uri().path()) => {
                endpoint.respond(request).await
            }
            _ => {
                request.extensions_mut().insert(ConnectInfo(client));
                Box::pin(self.pages.call(request)).await.into_response()
            }
        }
    }
}

//! `byleave serve`: serves MCP, the inbox and the health checks over HTTP.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use byleave_auth::ResourceServer;
use byleave_front::http::{Site, TlsFiles};
use byleave_gate::{Gate, Options};
use byleave_inbox::{Inbox, InboxNotifier, hosting};
use byleave_ops::Operations;
use byleave_proxy::Proxy;
use tokio::net::{TcpListener, TcpSocket};
use url::Url;

use crate::context::{Context, Finding, block_on};

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;

/// Where `serve` listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7420);

#[derive(clap::Args)]
pub struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// The address that clients and approvers use, where that is a host name or a proxy's
    #[arg(long, value_name = "URL", env = "BYLEAVE_PUBLIC_URL")]
    public_url: Option<Url>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let dirs = context.dirs();
    let ops = Operations::new(&store, &dirs);
    let tls = match (args.tls_certificate, args.tls_key) {
        (Some(certificate), Some(key)) => Some(TlsFiles { certificate, key }),
        _ => None,
    };

    #[cfg(unix)]
    raise_open_file_limit();

    block_on(ops.run_alongside(async {
        let listener =
            bind(args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
        let host = hosting::announce(
            &dirs.byleave_home,
            listener.local_addr()?,
            args.public_url.as_ref(),
            tls.is_some(),
        )?;

        let notifier = Arc::new(InboxNotifier::new(&store, &dirs, Some(&host)));
        let proxy = Proxy::new(Gate::open(Options {
            observer: ops.observer(),
            ..Options::new(&store, &dirs, notifier)
        })?);
        let resource_server = Arc::new(ResourceServer::new(
            &store,
            &host.url,
            &proxy.settings().oauth,
        ));

        let site = Site {
            mcp: Some((proxy.clone(), resource_server)),
            pages: byleave_inbox::router(Inbox::new(&store, &dirs, &host)).merge(ops.router()),
            public_url: args.public_url,
            tls,
            shutdown: crate::signals::shutdown_token()?,
        };
        note!(
            "Listening on {}. MCP is at {}mcp, and the inbox at {}",
            listener.local_addr()?,
            host.url,
            host.url
        );

        let served = tokio::select! {
            served = byleave_front::http::serve(listener, site) => served,
            never = proxy.watch() => match never {},
        };
        proxy.shut_down().await;

        served?;
        Ok(Finding::Fine)
    }))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };

    // On Unix this lets a restart take the port at once. On Windows it would let others take it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Each held call keeps a connection open, and the usual soft limit is about a thousand.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    // macOS reports no hard limit, and refuses a soft one above this.
    const WITHOUT_HARD_LIMIT: u64 = 10_240;

    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(limit.maximum.unwrap_or(WITHOUT_HARD_LIMIT));

    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

//! `byleave serve`: the gateway, the inbox and the health checks over HTTP.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use byleave_auth::ResourceServer;
use byleave_front::http::{Site, TlsFiles};
use byleave_gateway::{Gateway, Options};
use byleave_inbox::{Inbox, Notifier, hosting};
use tokio::net::{TcpListener, TcpSocket};
use url::Url;

use crate::context::{Context, Finding, block_on};
use crate::ops::Operations;

#[derive(clap::Args)]
pub struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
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
    let (store, dirs) = (context.store()?, context.dirs());
    let tls = args
        .tls_certificate
        .zip(args.tls_key)
        .map(|(certificate, key)| TlsFiles { certificate, key });
    allow_many_connections();
    let ops = Operations::new(&store, &dirs);
    block_on(ops.accompany(async {
        let listener =
            bind(args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
        let host = hosting::announce(
            &dirs.byleave_home,
            listener.local_addr()?,
            args.public_url.as_ref(),
            tls.is_some(),
        )?;
        let reach = Arc::new(Notifier::new(&store, &dirs, Some(&host)));
        let gateway = Gateway::open(Options {
            store: store.clone(),
            dirs: dirs.clone(),
            reach,
            observer: ops.observer(),
        })?;
        let resource_server = Arc::new(ResourceServer::new(
            &store,
            &host.url,
            &gateway.settings().oauth,
        ));
        let site = Site {
            mcp: Some((gateway.clone(), resource_server)),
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
            () = gateway.watch() => Ok(()),
        };
        gateway.shut_down().await;
        Ok(served.map(|()| Finding::Fine)?)
    }))
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// Each held call keeps a connection open, and the usual soft limit is about a thousand.
fn allow_many_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        if let Err(error) = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(maximum.unwrap_or(10_240)),
                maximum,
            },
        ) {
            tracing::debug!("cannot raise the limit on open files: {error}");
        }
    }
}

//! `byleave run`: serves MCP on stdio.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use byleave_front::http::Site;
use byleave_gate::{Client, Gate, Options, Session, environment};
use byleave_inbox::{Inbox, InboxNotifier, hosting};
use byleave_ops::Operations;
use byleave_policy::Narrowing;
use byleave_proxy::{Connection, Failure, Proxy};
use byleave_store::Store;
use tokio_util::sync::CancellationToken;

use crate::context::{Context, Finding, block_on};

#[derive(clap::Args)]
pub struct Args {
    /// Serve this server alone, under its own tool names. Without it, every server's tools are
    /// `server__tool`
    server: Option<String>,
    /// Act as this paired agent, proved by BYLEAVE_AGENT_SECRET or its local credential
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// `readonly` hides every tool that changes data
    #[arg(long, value_name = "default|readonly")]
    access: Option<String>,
    /// `owndata` keeps only the tools that can be held to the person's own data
    #[arg(long, value_name = "default|owndata")]
    scope: Option<String>,
    /// The client is `init`, which checks that this works
    #[arg(long, hide = true)]
    trial: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let narrowing = Narrowing::parse(args.access.as_deref(), args.scope.as_deref())
        .map_err(|problem| anyhow!(problem))?;

    let store = context.store()?;
    let ops = Operations::new(&store, &context.dirs());
    let notifier = Arc::new(InboxNotifier::new(&store, &context.dirs(), None));
    let proxy = Proxy::new(Gate::open(Options {
        observer: ops.observer(),
        ..Options::new(&store, &context.dirs(), notifier)
    })?);

    if args.trial {
        proxy.mark_as_trial();
    }

    let credential = environment::credential(args.agent.as_deref(), &store, &context.byleave_home)?;
    let session = Session::for_connection(Some(&context.cwd));
    let connection = Connection {
        client: Client::new(credential, narrowing).in_session(session),
        server: args.server,
    };

    block_on(ops.run_alongside(async {
        proxy
            .start_servers(&connection)
            .await
            .map_err(|failure| match failure {
                Failure::Rpc(error) => {
                    anyhow!(
                        "{}. `byleave map` lists the servers, and `byleave agents` each agent's",
                        error.message
                    )
                }
                _ => anyhow!("the agent has been revoked"),
            })?;

        let shutdown = crate::signals::shutdown_token()?;
        let background = async {
            tokio::join!(proxy.watch(), host_inbox(&store, context));
        };
        let served = tokio::select! {
            served = byleave_front::stdio::serve(proxy.clone(), connection, shutdown) => served,
            () = background => Ok(()),
        };
        proxy.shut_down().await;

        served?;
        Ok(Finding::Fine)
    }))
}

/// Waits until no other process serves the web inbox, and then serves it.
pub async fn host_inbox(store: &Store, context: &Context) {
    if let Err(error) = serve_inbox(store, context).await {
        tracing::warn!(
            "cannot host the inbox, so requests must be answered with `byleave inbox`: {error}"
        );
    }
}

async fn serve_inbox(store: &Store, context: &Context) -> Result<()> {
    let (listener, host) = hosting::claim(&context.byleave_home).await?;

    let inbox = Inbox::new(store, &context.dirs(), &host);
    let site = Site {
        mcp: None,
        pages: byleave_inbox::router(inbox),
        public_url: None,
        tls: None,
        shutdown: CancellationToken::new(),
    };

    byleave_front::http::serve(listener, site).await?;
    Ok(())
}

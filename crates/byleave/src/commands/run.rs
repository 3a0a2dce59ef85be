//! `byleave run`: the gateway on stdio.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use byleave_auth::{Credential, Directory, agents};
use byleave_front::http::Site;
use byleave_gateway::{Connection, Failure, Gateway, Options};
use byleave_inbox::{Inbox, Notifier, hosting};
use byleave_policy::Narrowing;
use byleave_store::Store;
use byleave_wire::Secret;
use tokio_util::sync::CancellationToken;

use crate::context::{Context, Finding, block_on};
use crate::ops::Operations;

#[derive(clap::Args)]
pub struct Args {
    /// Serve this server alone, under its own tool names. Without it, every server's tools are `server__tool`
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
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let narrowing = Narrowing::parse(args.access.as_deref(), args.scope.as_deref())
        .map_err(|problem| anyhow!(problem))?;
    let store = context.store()?;
    let ops = Operations::new(&store, &context.dirs());
    let reach = Arc::new(Notifier::new(&store, &context.dirs(), None));
    let gateway = Gateway::open(Options {
        store: store.clone(),
        dirs: context.dirs(),
        reach,
        observer: ops.observer(),
    })?;
    let credential = credential(args.agent.as_deref(), &store, context)?;
    let connection = Connection {
        credential,
        narrowing,
        server: args.server,
        gone: CancellationToken::new(),
    };
    block_on(ops.accompany(async {
        gateway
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
            tokio::join!(gateway.watch(), host_inbox(&store, context));
        };
        let served = tokio::select! {
            served = byleave_front::stdio::serve(gateway.clone(), connection, shutdown) => served,
            () = background => Ok(()),
        };
        gateway.shut_down().await;
        Ok(served.map(|()| Finding::Fine)?)
    }))
}

/// Without an agent's name, the connection is the local owner's own.
pub fn credential(agent: Option<&str>, store: &Store, context: &Context) -> Result<Credential> {
    let Some(agent) = agent else {
        return Ok(Credential::Owner);
    };
    let given = std::env::var("BYLEAVE_AGENT_SECRET")
        .ok()
        .filter(|secret| !secret.is_empty());
    let secret = match given {
        Some(secret) => Some(Secret::new(secret.trim())),
        None => agents::local_credential(&context.byleave_home, agent)?,
    };
    let Some(secret) = secret else {
        bail!(
            "{agent} is not paired here: pair it with `byleave pair {agent} --server NAME`, or set BYLEAVE_AGENT_SECRET"
        )
    };
    let credential = Credential::Pairing(secret.digest());
    if store
        .read(Directory::load)?
        .identify(&credential, jiff::Timestamp::now())
        .is_none_or(|identity| identity.agent.as_deref() != Some(agent))
    {
        bail!(
            "the secret is not {agent}'s, or {agent} has been revoked; `byleave agents` lists who is paired"
        );
    }
    Ok(credential)
}

/// Serves the inbox from the moment that no other process does.
pub async fn host_inbox(store: &Store, context: &Context) {
    let hosting = async {
        let (listener, host) = hosting::claim(&context.byleave_home).await?;
        let pages = byleave_inbox::router(Inbox::new(store, &context.dirs(), &host));
        let site = Site {
            mcp: None,
            pages,
            public_url: None,
            tls: None,
            shutdown: CancellationToken::new(),
        };
        byleave_front::http::serve(listener, site).await
    };
    if let Err(error) = hosting.await {
        tracing::warn!(
            "cannot host the inbox, so requests must be answered with `byleave inbox`: {error}"
        );
    }
}

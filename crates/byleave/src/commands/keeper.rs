//! `byleave __keeper`: holds one project's sandbox, for as long as it is used.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use byleave_inbox::{InboxNotifier, hosting};
use byleave_keeper::server::{self, Options};
use tokio_util::sync::CancellationToken;

use super::run::host_inbox;
use super::serve::DEFAULT_ADDRESS;
use crate::context::{Context, Finding, block_on};

#[derive(clap::Args)]
pub struct Args {
    /// The client's project
    #[arg(long, value_name = "DIR")]
    project: PathBuf,
    /// The paired agent whose lines it runs
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    server::detach()?;

    let in_project = Context {
        cwd: args.project,
        ..context.clone()
    };

    // The hook shows the reason, with the line that now has to ask.
    if let Err(error) = block_on(keep(args.agent, &in_project)) {
        server::report_failure(&error)?;
        return Ok(Finding::Negative);
    }

    Ok(Finding::Fine)
}

async fn keep(agent: Option<String>, context: &Context) -> Result<()> {
    let store = context.store()?;
    let dirs = context.dirs();
    let needs_inbox = CancellationToken::new();

    let byleave_home = dirs.byleave_home.clone();
    let reserved_ports = move || {
        let mut ports = hosting::last_ports(&byleave_home)?;
        ports.push(DEFAULT_ADDRESS.port());
        Ok(ports)
    };

    let options = Options {
        notifier: Arc::new(InboxNotifier::new(&store, &dirs, None)),
        store: store.clone(),
        dirs,
        agent,
        reserved_ports: Box::new(reserved_ports),
        needs_inbox: needs_inbox.clone(),
        stopping: crate::signals::shutdown_token()?,
    };

    let inbox = async {
        needs_inbox.cancelled().await;
        host_inbox(&store, context).await;
        std::future::pending().await
    };

    tokio::select! {
        served = server::serve(options) => Ok(served?),
        never = inbox => never,
    }
}

//! `byleave connect`: bridges a client on stdio to a `byleave serve` elsewhere.

use anyhow::{Error, Result, bail, ensure};
use byleave_upstream::Bridge;
use byleave_wire::Secret;

use crate::context::{Context, Finding, block_on};

#[derive(clap::Args)]
#[command(
    after_help = "The agent's secret, from `byleave pair`, is read from BYLEAVE_AGENT_SECRET."
)]
pub struct Args {
    /// The gateway's MCP address, such as https://gateway.example/mcp
    url: String,
    /// Send the secret unencrypted to another host, on a network that you trust
    #[arg(long)]
    allow_http: bool,
}

pub fn run(args: Args, _: &Context) -> Result<Finding> {
    let secret = match std::env::var("BYLEAVE_AGENT_SECRET") {
        Ok(secret) if !secret.is_empty() => Secret::new(secret),
        _ => bail!("set BYLEAVE_AGENT_SECRET to the secret that `byleave pair` printed"),
    };

    let bridge = Bridge::new(&Secret::new(args.url), &secret).map_err(Error::msg)?;
    ensure!(
        args.allow_http || !bridge.is_exposed(),
        "http:// would show the agent's secret to the network: use https://, or pass --allow-http"
    );

    block_on(async {
        bridge.run(tokio::io::stdin(), tokio::io::stdout()).await?;
        Ok(Finding::Fine)
    })
}

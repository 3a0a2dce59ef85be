//! `byleave login`: signs a person in to a server that uses OAuth, or out of it.

mod browser;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use byleave_auth::login::{self, Target};
use byleave_auth::{Callback, SignedIn, Vault};
use byleave_gate::maps;
use byleave_wire::Secret;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::browser::Page;
use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::Output;

const SIGN_IN_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    server: String,
    /// The loopback port that the browser comes back to, for a client that is registered with a
    /// fixed one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Only print the address to open
    #[arg(long)]
    no_browser: bool,
    /// Forget and revoke your tokens for this server instead
    #[arg(long, conflicts_with_all = ["port", "no_browser"])]
    forget: bool,
    #[command(flatten)]
    sign_in: SignIn,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let vault = Vault::new(&store, &context.byleave_home);
    let person = args.sign_in.person(&store)?;
    let name = &args.server;

    // The server comes from the applied map and never from the files, since an edit that nobody
    // has reviewed could send a secret anywhere.
    let Some((applied, in_force)) = maps::current(&store, &context.dirs())? else {
        bail!("run `byleave apply` first");
    };
    let Some(server) = in_force.policy.map().servers.get(name) else {
        bail!(
            "the applied map has no server named {name}; if it is new, run `byleave apply` first"
        );
    };
    let target = Target::of(server, &vault)?;

    let mut text;
    if args.forget {
        block_on(async { Ok(target.sign_out(&vault, &person).await?) })?;
        text = format!("{} is signed out of {name}.", person.name());
    } else {
        block_on(sign_in(&args, &vault, target, &person))?;
        text = format!("{} is signed in to {name}.", person.name());

        let pinned = applied.pins.get(name);
        if pinned.is_none_or(|catalog| catalog.tools.is_empty()) {
            text += " Now `byleave apply` can read its tools.";
        }
    }

    let data = json!({ "server": name, "person": person.name(), "signed_in": !args.forget });
    Output::from_json_flag(args.json).report(&data, &text)?;
    Ok(Finding::Fine)
}

async fn sign_in(args: &Args, vault: &Vault, target: Target, person: &SignedIn) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", args.port))
        .await
        .context("cannot listen for the browser")?;
    let redirect_url = Url::parse(&format!("http://{}/callback", listener.local_addr()?))?;

    let sign_in_url = login::begin(vault, &target, person, &redirect_url).await?;
    note!(
        "To sign in to {}, open:\n\n  {sign_in_url}\n",
        target.server
    );
    note!(
        "If your browser is on another machine, paste here the address that it fails to load \
         afterwards."
    );
    if !args.no_browser && io::stderr().is_terminal() {
        browser::open(&sign_in_url);
    }

    let mut redirects = browser::redirects(listener, redirect_url);
    let deadline = Instant::now() + SIGN_IN_TIMEOUT;
    while let Ok(Some(redirect)) = timeout_at(deadline, redirects.recv()).await {
        // Any web page can make the browser call this port, and that must not end the sign-in.
        if state_of(&redirect.url) != state_of(&sign_in_url) {
            redirect.respond(Page::Unrelated).await;
            continue;
        }

        let callback = Callback::from_url(&redirect.url);
        if let Err(error) = login::finish(vault, &[target], person, &callback).await {
            redirect.respond(Page::Failed).await;
            return Err(error.into());
        }

        redirect.respond(Page::SignedIn).await;
        return Ok(());
    }

    bail!("nobody signed in within ten minutes")
}

/// OAuth's `state` parameter, which ties a redirect to the sign-in that it answers.
fn state_of(url: &Url) -> Option<Secret> {
    let states = url.query_pairs().filter(|(name, _)| name == "state");
    let (_, state) = states.last()?;

    Some(Secret::new(state))
}

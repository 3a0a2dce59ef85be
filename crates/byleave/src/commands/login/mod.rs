//! `byleave login`: signs a person in to a server that uses OAuth, or out of it.

mod browser;
mod servers;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use byleave_auth::login::{self, Target};
use byleave_auth::{Callback, SignedIn, Vault};
use byleave_wire::Secret;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::browser::Page;
use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::Output;

/// How long a person has to sign in.
pub const SIGN_IN_TIMEOUT: Duration = Duration::from_mins(10);

/// How a sign-in is waited for.
pub struct Waiting {
    /// The loopback port that the browser comes back to, or 0 for any.
    pub port: u16,
    pub opens_browser: bool,
    pub timeout: Duration,
    /// Whether an empty line ends the wait.
    pub can_be_skipped: bool,
}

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

    let named = servers::find(&store, &context.dirs(), name)?;
    let target = Target::of(&named.server, &vault)?;

    let text;
    if args.forget {
        block_on(async { Ok(target.sign_out(&vault, &person).await?) })?;
        text = format!("{} is signed out of {name}.", person.name());
    } else {
        let waiting = Waiting {
            port: args.port,
            opens_browser: !args.no_browser,
            timeout: SIGN_IN_TIMEOUT,
            can_be_skipped: false,
        };
        block_on(sign_in(&waiting, &vault, target, &person))?;
        text = format!(
            "{} is signed in to {name}.{}",
            person.name(),
            named.next_step
        );
    }

    let data = json!({ "server": name, "person": person.name(), "signed_in": !args.forget });
    Output::from_json_flag(args.json).report(&data, &text)?;
    Ok(Finding::Fine)
}

/// Shows the address to open, and stores the tokens once the browser has come back.
pub async fn sign_in(
    waiting: &Waiting,
    vault: &Vault,
    target: Target,
    person: &SignedIn,
) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", waiting.port))
        .await
        .context("cannot listen for the browser")?;
    let redirect_url = Url::parse(&format!("http://{}/callback", listener.local_addr()?))?;

    let sign_in_url = login::begin(vault, &target, person, &redirect_url).await?;
    note!(
        "To sign in to {}, open:\n\n  {sign_in_url}\n",
        target.server
    );
    if waiting.can_be_skipped {
        note!("An empty line leaves it for later.");
    }
    note!(
        "If your browser is on another machine, paste here the address that it fails to load \
         afterwards."
    );
    if waiting.opens_browser && io::stderr().is_terminal() {
        browser::open(&sign_in_url);
    }

    let mut redirects = browser::redirects(listener, redirect_url);
    let deadline = Instant::now() + waiting.timeout;
    while let Ok(Some(redirect)) = timeout_at(deadline, redirects.recv()).await {
        let redirect = match redirect {
            Some(redirect) => redirect,
            None if waiting.can_be_skipped => bail!("you left that for later"),
            None => continue,
        };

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

    bail!(
        "nobody signed in within {} seconds",
        waiting.timeout.as_secs()
    )
}

/// OAuth's `state` parameter, which ties a redirect to the sign-in that it answers.
fn state_of(url: &Url) -> Option<Secret> {
    let states = url.query_pairs().filter(|(name, _)| name == "state");
    let (_, state) = states.last()?;

    Some(Secret::new(state))
}

//! `byleave login`.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use byleave_auth::login::{self, Target};
use byleave_auth::{Callback, SignedIn, Vault};
use byleave_gateway::maps;
use byleave_wire::Secret;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, Sender};
use url::Url;

use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::report;

const PATIENCE: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 64 * 1024;

#[derive(clap::Args)]
pub struct Args {
    server: String,
    /// The loopback port that the browser comes back to, for a client that is registered with a fixed one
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
    // Never from the files: an edit that nobody has reviewed could send a secret anywhere.
    let Some((applied, in_force)) = maps::current(&store, &context.dirs())? else {
        bail!("run `byleave apply` first")
    };
    let Some(server) = in_force.policy.map().servers.get(name) else {
        bail!(
            "the applied map has no server named {name}; if it is new, run `byleave apply` first"
        );
    };
    let target = Target::of(server, &vault)?;
    let words = if args.forget {
        block_on(async { Ok(target.sign_out(&vault, &person).await?) })?;
        format!("{} is signed out of {name}.", person.name())
    } else {
        block_on(sign_in(&args, &vault, target, &person))?;
        let has_tools = applied
            .pins
            .get(name)
            .is_some_and(|pins| !pins.tools.is_empty());
        let next = if has_tools {
            ""
        } else {
            " Now `byleave apply` can read its tools."
        };
        format!("{} is signed in to {name}.{next}", person.name())
    };
    report(
        args.json,
        &json!({ "server": name, "person": person.name(), "signed_in": !args.forget }),
        &words,
    )?;
    Ok(Finding::Fine)
}

async fn sign_in(args: &Args, vault: &Vault, target: Target, person: &SignedIn) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", args.port))
        .await
        .context("cannot listen for the browser")?;
    let back = Url::parse(&format!("http://{}/callback", listener.local_addr()?))?;
    let address = login::begin(vault, &target, person, &back).await?;
    note!("To sign in to {}, open:\n\n  {address}\n", target.server);
    note!(
        "If your browser is on another machine, paste here the address that it fails to load afterwards."
    );
    if !args.no_browser && io::stderr().is_terminal() {
        open_browser(&address);
    }

    let (sender, mut answers) = mpsc::channel(1);
    tokio::spawn(read_pasted(sender.clone()));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(read_request(stream, back.clone(), sender.clone()));
        }
    });
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while let Ok(Some((url, browser))) = tokio::time::timeout_at(deadline, answers.recv()).await {
        // Any web page can make the browser call this port, and must not end the sign-in by that.
        if state_of(&url) != state_of(&address) {
            respond(
                browser,
                "404 Not Found",
                "That is not the answer to this sign-in.",
            )
            .await;
            continue;
        }
        let outcome = login::finish(vault, &[target], person, &Callback::from_url(&url)).await;
        match outcome {
            Ok(_) => {
                respond(
                    browser,
                    "200 OK",
                    "You are signed in, and can close this page.",
                )
                .await
            }
            Err(_) => {
                respond(
                    browser,
                    "400 Bad Request",
                    "The sign-in failed. The terminal says why.",
                )
                .await
            }
        }
        return Ok(outcome.map(drop)?);
    }
    bail!("nobody signed in within ten minutes")
}

/// An address that the browser was sent back to, with the browser if it came itself.
type Answer = (Url, Option<TcpStream>);

async fn read_pasted(answers: Sender<Answer>) -> Option<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        if let Ok(url) = Url::parse(lines.next_line().await.ok()??.trim()) {
            answers.send((url, None)).await.ok()?;
        }
    }
}

async fn read_request(mut stream: TcpStream, back: Url, answers: Sender<Answer>) -> Option<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let url = back
        .join(
            lines
                .next_line()
                .await
                .ok()??
                .strip_prefix("GET ")?
                .split(' ')
                .next()?,
        )
        .ok()?;
    // Closing with headers unread would reset the connection before the browser has the reply.
    while !lines.next_line().await.ok()??.is_empty() {}
    answers.send((url, Some(stream))).await.ok()
}

async fn respond(browser: Option<TcpStream>, status: &str, text: &str) {
    let Some(mut browser) = browser else {
        return note!("{text}");
    };
    let head = format!(
        "Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
        text.len()
    );
    // The browser may have gone, and the terminal tells the outcome anyway.
    let _ = browser
        .write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{text}").as_bytes())
        .await;
}

fn state_of(url: &Url) -> Option<Secret> {
    url.query_pairs()
        .filter(|(name, _)| name == "state")
        .last()
        .map(|(_, state)| Secret::new(state))
}

/// No shell reads the address. Should this fail, the address is on the screen.
fn open_browser(address: &Url) {
    let (program, first): (_, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };
    let mut command = Command::new(program);
    command
        .args(first)
        .arg(address.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _ = command.spawn();
}

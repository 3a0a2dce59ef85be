//! `byleave demo`: the real pipeline, store and sandbox, in a folder that is removed afterwards.

mod server;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use byleave_auth::{Credential, SignedIn, Vault, people};
use byleave_gateway::approvals::{Approvals, Request};
use byleave_gateway::maps::{self, Applied};
use byleave_gateway::{Connection, Gateway, Options, Reach};
use byleave_inbox::view::{RequestView, Terminal};
use byleave_policy::{Dirs, Map, Narrowing, Pins};
use byleave_store::{Filter, Store};
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::{Exchange, Json, Method, Secret, object};
use futures_util::future::BoxFuture;

use crate::context::{Context, Finding, block_on};
use crate::terminal::{confirm, keep_stdout_for_json, print_json};

const ROWS: &str = r#"scope = { paths = ["~/notes"] }

[servers.files.tools]
read_file = { effect = "read", arguments = { path = "path" } }
write_file = { effect = "write", arguments = { path = "path" } }
"#;

#[derive(clap::Args)]
pub struct Args {
    /// Print the tour on stderr, and its log as JSON on stdout
    #[arg(long)]
    json: bool,
    /// Be the tour's file server
    #[arg(long, hide = true)]
    server: bool,
}

struct Tour {
    home: PathBuf,
    store: Store,
    gateway: Gateway,
    person: SignedIn,
}

pub fn run(args: Args, _: &Context) -> Result<Finding> {
    if args.server {
        return server::serve().map(|()| Finding::Fine);
    }
    keep_stdout_for_json(args.json);
    let folder = tempfile::Builder::new().prefix("byleave-demo-").tempdir()?;
    block_on(async {
        let tour = Tour::set_up(&folder.path().canonicalize()?).await?;
        let walked = tour.walk().await;
        tour.gateway.shut_down().await;
        walked?;
        if args.json {
            print_json(&serde_json::json!({ "calls": tour.store.calls(&Filter::default())? }))?;
        }
        Ok(Finding::Fine)
    })
}

impl Tour {
    async fn set_up(home: &Path) -> Result<Self> {
        let dirs = Dirs {
            home: home.to_owned(),
            cwd: home.join("notes"),
            byleave_home: home.join("byleave"),
        };
        fs::create_dir(&dirs.cwd)?;
        fs::write(dirs.cwd.join("todo.txt"), "Water the plants.\n")?;
        fs::write(home.join("diary.txt"), "Not for agents.\n")?;
        let store = Store::open(&dirs.byleave_home, None)?;
        let person = people::add_owner(&store, "owner", &Secret::random(""))?;

        let command = Json::of(&std::env::current_exe()?.to_string_lossy());
        let text = format!(
            "[servers.files]\ncommand = {command}\nargs = [\"demo\", \"--server\"]\n{ROWS}"
        );
        fs::write(dirs.byleave_home.join(maps::MAP_FILE), text)?;
        // Only the tour's own file: nothing else on this machine is started or applied.
        let mut sources = maps::read_files(&dirs)?;
        sources.retain(|source| source.path.starts_with(home));
        let map = Map::load(&sources, &dirs)?;
        let server = map
            .servers
            .get("files")
            .context("the tour's map has no server")?;
        let catalog = byleave_gateway::inspect(
            &Vault::new(&store, &dirs.byleave_home),
            &dirs,
            server,
            person.name(),
        )
        .await;
        let pins = Pins::from([(
            server.name.clone(),
            catalog.map_err(|why| anyhow!("the tour's server did not start: {why}"))?,
        )]);
        Applied::save(&store, &dirs, &sources, &map, &pins, &person)?;

        let gateway = Gateway::open(Options {
            store: store.clone(),
            dirs,
            reach: Arc::new(ThisTerminal),
            observer: None,
        })?;
        Ok(Self {
            home: home.to_owned(),
            store,
            gateway,
            person,
        })
    }

    async fn walk(&self) -> Result<()> {
        let (todo, diary) = (
            self.home.join("notes/todo.txt"),
            self.home.join("diary.txt"),
        );
        say!(
            "byleave sits between an agent and its tools. In this tour ~ is {}, which is removed afterwards.",
            self.home.display()
        );
        say!(
            "The agent has a file server that checks nothing, and this map:\n\n{}",
            indented(&format!("[servers.files]\n{ROWS}"))
        );

        step("1. A read inside the scope runs.")?;
        let status = self
            .call("read_file", object! { "path" => todo.to_string_lossy() })
            .await?
            .0;
        ensure!(status.is_none(), "the read should have run");

        step("2. A read outside the scope is refused. The server never hears of it.")?;
        let status = self
            .call("read_file", object! { "path" => diary.to_string_lossy() })
            .await?
            .0;
        ensure!(
            status.as_deref() == Some("denied"),
            "the read should have been denied"
        );

        step("3. A write waits for a person.")?;
        let write = object! { "path" => todo.to_string_lossy(), "content" => "Water the plants.\nRead the map.\n" };
        let (_, Some(id)) = self.call("write_file", write).await? else {
            bail!("the write should have asked")
        };
        self.answer(&id)?;
        self.call("byleave_resume", object! { "id" => id }).await?;
        say!(
            "\n  todo.txt now holds:\n{}",
            indented(&indented(&fs::read_to_string(&todo)?))
        );

        step("4. Every call is in the log, which is hash-chained.")?;
        self.store.flush().await;
        for call in self.store.calls(&Filter::default())? {
            let approver = call
                .approver
                .map(|person| format!(", approved by {person}"))
                .unwrap_or_default();
            say!(
                "  {:<11} {:<6} {}{approver}",
                call.tool,
                call.verdict,
                call.outcome
            );
        }
        say!(
            "\nNext: `byleave init` puts your own clients and servers behind a map, and `byleave init --undo` goes back."
        );
        Ok(())
    }

    /// Makes a call as an agent would, and returns byleave's status and request id, if it gave any.
    async fn call(&self, tool: &str, arguments: Json) -> Result<(Option<String>, Option<String>)> {
        say!("  agent calls  {tool} {arguments}");
        let connection = Connection {
            credential: Credential::Owner,
            narrowing: Narrowing::default(),
            server: Some("files".into()),
            gone: Default::default(),
        };
        let params = object! { "name" => tool, "arguments" => arguments };
        let result = self
            .gateway
            .handle(&connection, Method::CallTool, params, &Exchange::default())
            .await;
        let result = result.map_err(|failure| anyhow!("the call failed: {failure:?}"))?;
        for block in result.get("content").unwrap_or_default().items() {
            say!(
                "  agent gets   {}",
                block.get_str("text").unwrap_or_default().trim_end()
            );
        }
        let decision = result
            .get(META)
            .and_then(|meta| meta.get(META_DECISION))
            .unwrap_or_default();
        Ok((
            decision.get_str("status").map(Into::into),
            decision.get_str("id").map(Into::into),
        ))
    }

    fn answer(&self, id: &str) -> Result<()> {
        let approvals = Approvals::new(&self.store);
        let view = RequestView::new(&approvals, &approvals.find(id)?, &self.person)?;
        say!("\n  You see this, and outside the tour you would sign in first:\n");
        say!(
            "{}\n",
            indented(&indented(
                &Terminal {
                    view: &view,
                    columns: None
                }
                .to_string()
            ))
        );
        let unattended = !io::stdin().is_terminal();
        if unattended {
            say!("  There is no terminal, so the tour approves for you.");
        }
        if confirm("  Approve?", unattended)? {
            approvals.approve(id, &self.person, None, None)?;
        } else {
            approvals.reject(id, self.person.name(), Some("not today"))?;
        }
        Ok(())
    }
}

fn step(title: &str) -> Result<()> {
    if io::stdin().is_terminal() {
        note!("\n(press Enter)");
        io::stdin().read_line(&mut String::new())?;
    }
    say!("\n{title}");
    Ok(())
}

fn indented(text: &str) -> String {
    text.lines()
        .map(|line| format!("  {line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// The tour shows the request itself, and opens no port.
struct ThisTerminal;

impl Reach for ThisTerminal {
    fn link<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    fn announce<'a>(&'a self, _: &'a Request) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    fn own_ports(&self) -> Vec<u16> {
        Vec::new()
    }
}

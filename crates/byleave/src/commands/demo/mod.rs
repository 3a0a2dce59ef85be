//! `byleave demo`: a tour of the real gateway, store and sandbox, in a folder that is removed
//! afterwards.

mod installation;
mod server;
mod undoing;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use byleave_gate::approvals::Approvals;
use byleave_inbox::view::{RequestView, Terminal};
use byleave_store::Filter;
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::{Json, object};
use serde_json::json;

use self::installation::{Installation, RULES};
use crate::context::{Context, Finding, block_on};
use crate::terminal::{self, confirm, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Print the tour on stderr, and its log as JSON on stdout
    #[arg(long)]
    json: bool,
    /// Be the tour's file server
    #[arg(long, hide = true)]
    server: bool,
}

pub fn run(args: Args, _: &Context) -> Result<Finding> {
    if args.server {
        server::serve()?;
        return Ok(Finding::Fine);
    }
    if args.json {
        terminal::reserve_stdout_for_json();
    }

    let scratch = tempfile::Builder::new().prefix("byleave-demo-").tempdir()?;
    let home = scratch.path().canonicalize()?;

    let can_contain = byleave_sandbox::contained::probe();
    let work = if can_contain.is_ok() {
        "contained"
    } else {
        "client"
    };

    block_on(async {
        let installation = Installation::create(&home, work).await?;
        let tour = Tour {
            home: &home,
            installation: &installation,
            can_contain,
        };

        let toured = tour.run().await;
        installation.shut_down().await;
        toured?;

        if args.json {
            let calls = installation.store.calls(&Filter::default())?;
            print_json(&json!({ "calls": calls }))?;
        }
        Ok(Finding::Fine)
    })
}

struct Tour<'a> {
    home: &'a Path,
    installation: &'a Installation,
    can_contain: Result<(), String>,
}

impl Tour<'_> {
    async fn run(&self) -> Result<()> {
        self.introduce()?;

        self.read_inside_the_scope().await?;
        self.read_outside_the_scope().await?;
        self.write_with_approval().await?;
        self.take_a_call_back()?;
        self.show_the_log().await?;

        say!(
            "\nNext: `byleave init` puts your own clients and servers behind a map, and \
             `byleave init --undo` goes back."
        );
        Ok(())
    }

    fn introduce(&self) -> Result<()> {
        say!(
            "byleave sits between an agent and its tools. In this tour ~ is {}, which is removed \
             afterwards.",
            self.home.display()
        );

        let map = indented(&format!("[servers.files]\n{RULES}"), 2);
        say!("The agent has a file server that checks nothing, and this map:\n\n{map}");
        Ok(())
    }

    async fn read_inside_the_scope(&self) -> Result<()> {
        begin_step("1. A read inside the scope runs.")?;

        let decision = self.read("notes/todo.txt").await?;
        ensure!(!decision.has("status"), "the read should have run");
        Ok(())
    }

    async fn read_outside_the_scope(&self) -> Result<()> {
        begin_step("2. A read outside the scope is refused. The server never hears of it.")?;

        let decision = self.read("diary.txt").await?;
        let is_denied = decision.get_str("status").as_deref() == Some("denied");
        ensure!(is_denied, "the read should have been denied");
        Ok(())
    }

    async fn write_with_approval(&self) -> Result<()> {
        begin_step("3. A write waits for a person.")?;

        let path = self.home.join("notes/todo.txt");
        let arguments = object! {
            "path" => path.to_string_lossy(),
            "content" => "Water the plants.\nRead the map.\n",
        };
        let decision = self.call("write_file", arguments).await?;
        let Some(id) = decision.get_str("id") else {
            bail!("the write should have asked");
        };

        self.answer_request(&id)?;
        self.call("byleave_resume", object! { "id" => id }).await?;

        let content = fs::read_to_string(&path)?;
        say!("\n  todo.txt now holds:\n{}", indented(&content, 4));
        Ok(())
    }

    fn take_a_call_back(&self) -> Result<()> {
        begin_step(
            "4. A client's own tools need not ask inside the project, since they can be undone.",
        )?;
        undoing::destroy_and_take_back(self.home, &self.can_contain)
    }

    async fn show_the_log(&self) -> Result<()> {
        say!("\n5. Every call is in the log, which is hash-chained.");

        let store = &self.installation.store;
        store.flush().await;

        for call in store.calls(&Filter::default())? {
            let mut line = format!("  {:<11} {:<6} {}", call.tool, call.verdict, call.outcome);
            if let Some(approver) = call.approver {
                line += &format!(", approved by {approver}");
            }
            say!("{line}");
        }
        Ok(())
    }

    async fn read(&self, file: &str) -> Result<Json> {
        let path = self.home.join(file);
        let arguments = object! { "path" => path.to_string_lossy() };

        self.call("read_file", arguments).await
    }

    /// Shows a call and its result. Returns byleave's decision, which is null if the call ran.
    async fn call(&self, tool: &str, arguments: Json) -> Result<Json> {
        say!("  agent calls  {tool} {arguments}");
        let result = self.installation.call_tool(tool, arguments).await?;

        for block in result.get("content").unwrap_or_default().items() {
            let text = block.get_str("text").unwrap_or_default();
            say!("  agent gets   {}", text.trim_end());
        }

        let meta = result.get(META).unwrap_or_default();
        Ok(meta.get(META_DECISION).unwrap_or_default())
    }

    fn answer_request(&self, id: &str) -> Result<()> {
        let owner = &self.installation.owner;
        let approvals = Approvals::new(&self.installation.store);

        let request = approvals.find(id)?;
        let view = RequestView::new(&approvals, &request, owner)?;
        let rendered = Terminal {
            view: &view,
            columns: None,
        };
        say!("\n  You see this, and outside the tour you would sign in first:\n");
        say!("{}\n", indented(&rendered.to_string(), 4));

        let is_approved = if io::stdin().is_terminal() {
            confirm("  Approve?")?
        } else {
            say!("  There is no terminal, so the tour approves for you.");
            true
        };

        if is_approved {
            approvals.approve(id, owner, None, None)?;
        } else {
            approvals.reject(id, owner.name(), Some("not today"))?;
        }
        Ok(())
    }
}

/// Waits for Enter if a person is there, and prints the step's title.
fn begin_step(title: &str) -> Result<()> {
    if io::stdin().is_terminal() {
        note!("\n(press Enter)");
        io::stdin().read_line(&mut String::new())?;
    }

    say!("\n{title}");
    Ok(())
}

fn indented(text: &str, spaces: usize) -> String {
    let indent = " ".repeat(spaces);

    let mut lines = Vec::new();
    for line in text.lines() {
        lines.push(format!("{indent}{line}").trim_end().to_owned());
    }
    lines.join("\n")
}

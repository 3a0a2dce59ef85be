//! The tour's scratch installation: a few files, an owner, an applied map and a proxy.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use byleave_auth::{Credential, SignedIn, people};
use byleave_gate::approvals::Request;
use byleave_gate::maps::{self, Applied};
use byleave_gate::{Client, Gate, Notifier, Options};
use byleave_policy::{Dirs, Map, Narrowing, Pins};
use byleave_proxy::{Connection, Proxy};
use byleave_store::Store;
use byleave_wire::{Exchange, Json, Method, Secret, object};
use futures_util::future::BoxFuture;

const SERVER: &str = "files";

/// The part of the server's table that the tour shows.
pub const RULES: &str = r#"scope = { paths = ["~/notes"] }

[servers.files.tools]
read_file = { effect = "read", arguments = { path = "path" } }
write_file = { effect = "write", arguments = { path = "path" } }
"#;

/// A working byleave, all inside one folder.
pub struct Installation {
    pub store: Store,
    pub owner: SignedIn,
    proxy: Proxy,
}

impl Installation {
    /// Sets everything up in `home`, which stands for the user's home folder. `work` is the mode of
    /// a client's own tools.
    pub async fn create(home: &Path, work: &str) -> Result<Self> {
        let dirs = Dirs {
            home: home.to_owned(),
            cwd: home.join("notes"),
            byleave_home: home.join("byleave"),
        };
        fs::create_dir_all(dirs.cwd.join("recipes"))?;
        fs::write(
            dirs.cwd.join("recipes/soup.txt"),
            "Leeks, potatoes and salt.\n",
        )?;
        fs::write(dirs.cwd.join("todo.txt"), "Water the plants.\n")?;
        fs::write(home.join("diary.txt"), "Not for agents.\n")?;

        let store = Store::open(&dirs.byleave_home, None)?;
        let owner = people::add_owner(&store, "owner", &Secret::random(""))?;
        write_map(&dirs, work)?;
        apply_map(&store, &dirs, &owner).await?;

        let gate = Gate::open(Options::new(&store, &dirs, Arc::new(NoNotifications)))?;

        Ok(Self {
            store,
            owner,
            proxy: Proxy::new(gate),
        })
    }

    /// Calls a tool as an agent would, and returns MCP's result.
    pub async fn call_tool(&self, tool: &str, arguments: Json) -> Result<Json> {
        let connection = Connection {
            client: Client::new(Credential::Owner, Narrowing::default()),
            server: Some(SERVER.into()),
        };
        let params = object! { "name" => tool, "arguments" => arguments };

        self.proxy
            .handle(&connection, Method::CallTool, params, &Exchange::default())
            .await
            .map_err(|failure| anyhow!("the call failed: {failure:?}"))
    }

    /// Stops the tour's server.
    pub async fn shut_down(&self) {
        self.proxy.shut_down().await;
    }
}

/// The map's one server is this same program, as `byleave demo --server`.
fn write_map(dirs: &Dirs, work: &str) -> Result<()> {
    let command = Json::of(&std::env::current_exe()?.to_string_lossy());
    let launch = format!("command = {command}\nargs = [\"demo\", \"--server\"]");

    let text =
        format!("[servers.{SERVER}]\n{launch}\n{RULES}\n[servers.builtin]\nwork = \"{work}\"\n");
    fs::write(dirs.byleave_home.join(maps::MAP_FILE), text)?;
    Ok(())
}

async fn apply_map(store: &Store, dirs: &Dirs, owner: &SignedIn) -> Result<()> {
    // Only the tour's own file counts, so that nothing else on this machine is started or applied.
    let mut sources = maps::read_files(dirs)?;
    sources.retain(|source| source.path.starts_with(&dirs.home));

    let map = Map::load(&sources, dirs)?;
    let server = map.servers.get(SERVER);
    let server = server.context("the tour's map has no server")?;

    let catalog = byleave_proxy::inspect(store, dirs, None, server, owner.name())
        .await
        .map_err(|why| anyhow!("the tour's server did not start: {why}"))?;

    let pins = Pins::from([(SERVER.to_owned(), catalog)]);
    Applied::save(store, dirs, &sources, &map, &pins, owner)?;
    Ok(())
}

/// The tour shows each request itself, and opens no port.
struct NoNotifications;

impl Notifier for NoNotifications {
    fn link<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    fn announce<'a>(&'a self, _: &'a Request) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    fn own_ports(&self) -> io::Result<Vec<u16>> {
        Ok(Vec::new())
    }
}

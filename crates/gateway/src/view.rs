//! What one connection sees under one snapshot. Listing and calling read the same tables,
//! so what is not listed cannot be called.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use byleave_auth::Identity;
use byleave_policy::{Caller, Policy, Tool};
use byleave_wire::{Catalog, Digest, Json};
use parking_lot::Mutex;

use crate::gateway::Connection;
use crate::rates::Window;
use crate::servers::Running;
use crate::snapshot::Snapshot;
use crate::{names, own_tools};

pub struct View {
    pub snapshot: Arc<Snapshot>,
    pub identity: Identity,
    pub caller: Arc<Caller>,
    /// The pairing and the person together. Requests, rounds and tasks belong to it.
    pub owner: Digest,
    /// Whether names carry their server's.
    pub combined: bool,
    /// The client name that was last compared with the agent's fingerprint.
    pub last_client: Mutex<String>,
    /// Which server listed each resource.
    pub resource_servers: Mutex<HashMap<String, String>>,
    pub tool_listing: OnceLock<Json>,
    /// Each called tool's window, by the tool's address, which is cheaper to look up than its names.
    pub windows: Mutex<BTreeMap<usize, Arc<Window>>>,
    servers: BTreeMap<String, OnceLock<Arc<Running>>>,
    tools: OnceLock<Named<Arc<Tool>>>,
    prompts: OnceLock<Named<ListedPrompt>>,
}

pub struct ListedPrompt {
    pub server: String,
    pub name: String,
    pub definition: Json,
}

/// In listed order, and by listed name.
struct Named<T> {
    items: Vec<(String, T)>,
    positions: HashMap<String, usize>,
}

impl View {
    /// `None` when the connection names a server that it may not see, or that does not exist.
    pub fn new(
        snapshot: Arc<Snapshot>,
        identity: Identity,
        connection: &Connection,
    ) -> Option<Self> {
        let caller = Arc::new(identity.caller(connection.narrowing));
        let policy = snapshot.policy();
        let chosen = |name: &&String| connection.server.as_ref().is_none_or(|only| only == *name);
        let visible = policy
            .map()
            .proxied_servers()
            .map(|server| &server.name)
            .filter(chosen)
            .filter(|name| policy.sees_server(&caller, name));
        let servers: BTreeMap<_, _> = visible
            .map(|name| (name.clone(), OnceLock::new()))
            .collect();
        (connection.server.is_none() || !servers.is_empty()).then(|| Self {
            owner: Digest::of_parts([&identity.pairing, &identity.person]),
            combined: connection.server.is_none(),
            snapshot,
            identity,
            caller,
            servers,
            last_client: Mutex::default(),
            resource_servers: Mutex::default(),
            tool_listing: OnceLock::new(),
            windows: Mutex::default(),
            tools: OnceLock::new(),
            prompts: OnceLock::new(),
        })
    }

    /// Whether a connection with this view's credential has chosen the same server and narrowing.
    pub fn is_for(&self, connection: &Connection) -> bool {
        let chosen = self.servers().next().filter(|_| !self.combined);
        self.caller.narrowing == connection.narrowing && chosen == connection.server.as_deref()
    }

    pub fn policy(&self) -> &Policy {
        self.snapshot.policy()
    }

    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    /// Each visible server with what was pinned for it.
    pub fn pins(&self) -> impl Iterator<Item = (&str, &Catalog)> {
        self.servers()
            .filter_map(|server| Some((server, self.snapshot.applied().pins.get(server)?)))
    }

    /// Where this view keeps its handle on a visible server.
    pub fn server_slot(&self, server: &str) -> Option<&OnceLock<Arc<Running>>> {
        self.servers.get(server)
    }

    pub fn tools(&self) -> &[(String, Arc<Tool>)] {
        &self.named_tools().items
    }

    pub fn tool(&self, listed_name: &str) -> Option<&Arc<Tool>> {
        self.named_tools().get(listed_name)
    }

    /// A tool by its real server and name, if this connection sees it.
    pub fn real_tool(&self, server: &str, name: &str) -> Option<Arc<Tool>> {
        self.policy()
            .tool(&self.caller, server, name)
            .filter(|_| self.servers.contains_key(server))
    }

    pub fn prompts(&self) -> &[(String, ListedPrompt)] {
        &self.named_prompts().items
    }

    pub fn prompt(&self, listed_name: &str) -> Option<&ListedPrompt> {
        self.named_prompts().get(listed_name)
    }

    fn named_tools(&self) -> &Named<Arc<Tool>> {
        self.tools.get_or_init(|| {
            let tools = self
                .servers()
                .flat_map(|server| self.policy().tools(&self.caller, server));
            Named::new(self.combined, tools, |tool| (&tool.server, &tool.name))
        })
    }

    fn named_prompts(&self) -> &Named<ListedPrompt> {
        self.prompts.get_or_init(|| {
            let pinned = self
                .pins()
                .flat_map(|(server, pins)| pins.prompts.iter().map(move |prompt| (server, prompt)));
            let listed = pinned.filter_map(|(server, definition)| {
                let name = definition
                    .get_str("name")
                    .filter(|name| self.policy().exposes_prompt(&self.caller, server, name))?;
                Some(ListedPrompt {
                    server: server.to_owned(),
                    name: name.into(),
                    definition: definition.clone(),
                })
            });
            Named::new(self.combined, listed, |listed| {
                (&listed.server, &listed.name)
            })
        })
    }
}

impl<T> Named<T> {
    fn new(
        combined: bool,
        all: impl Iterator<Item = T>,
        real_name: impl Fn(&T) -> (&str, &str),
    ) -> Self {
        let mut named = Self {
            items: Vec::new(),
            positions: HashMap::new(),
        };
        for item in all {
            let (server, name) = real_name(&item);
            let usual = if combined {
                names::combined(server, name)
            } else {
                name.to_owned()
            };
            let is_free =
                |name: &String| !own_tools::is_own(name) && !named.positions.contains_key(name);
            if let Some(listed) = Some(usual)
                .filter(is_free)
                .or_else(|| Some(names::tagged(server, name)).filter(is_free))
            {
                named.positions.insert(listed.clone(), named.items.len());
                named.items.push((listed, item));
            }
        }
        named
    }

    fn get(&self, name: &str) -> Option<&T> {
        Some(&self.items.get(*self.positions.get(name)?)?.1)
    }
}

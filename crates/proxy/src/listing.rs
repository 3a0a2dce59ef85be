//! What one connection is offered, and under which names.
//!
//! Listing and calling read the same tables, so a name that is not listed cannot be called.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use byleave_gate::View;
use byleave_policy::Tool;
use byleave_wire::{Catalog, Json};
use parking_lot::Mutex;

use crate::capabilities::has_capability;
use crate::connection::Connection;
use crate::{names, own_tools};

/// One connection's servers, tools and prompts under one configuration.
pub struct Listing {
    pub view: Arc<View>,
    /// The server that the connection is limited to. Without one, names carry their server's.
    only_server: Option<String>,
    servers: Vec<String>,
    tools: OnceLock<NameTable<Arc<Tool>>>,
    prompts: OnceLock<NameTable<ListedPrompt>>,
    /// The answer to `tools/list`, once it has been built.
    pub tools_answer: OnceLock<Json>,
    /// The server that listed each resource, by URI.
    pub resource_servers: Mutex<HashMap<String, String>>,
    /// The client's name, as it was last compared with the agent's fingerprint.
    pub last_client_name: Mutex<String>,
}

pub struct ListedPrompt {
    pub server: String,
    pub name: String,
    pub definition: Json,
}

/// Items in the order in which they are listed, and by their listed names.
struct NameTable<T> {
    items: Vec<(String, T)>,
    positions: HashMap<String, usize>,
}

impl Listing {
    /// `None` when the connection names a server that it may not see, or that does not exist.
    pub fn new(view: Arc<View>, connection: &Connection) -> Option<Self> {
        let policy = view.policy();
        let mut servers = Vec::new();

        for server in policy.map().proxied_servers() {
            if connection.includes(&server.name) && policy.sees_server(&view.caller, &server.name) {
                servers.push(server.name.clone());
            }
        }

        if connection.server.is_some() && servers.is_empty() {
            return None;
        }

        Some(Self {
            view,
            only_server: connection.server.clone(),
            servers,
            tools: OnceLock::new(),
            prompts: OnceLock::new(),
            tools_answer: OnceLock::new(),
            resource_servers: Mutex::default(),
            last_client_name: Mutex::default(),
        })
    }

    /// Whether this is the listing of that connection under that view.
    pub fn is_for(&self, view: &Arc<View>, connection: &Connection) -> bool {
        Arc::ptr_eq(&self.view, view) && self.only_server == connection.server
    }

    /// Whether several servers may be offered together.
    pub fn is_combined(&self) -> bool {
        self.only_server.is_none()
    }

    /// The names of the visible servers.
    pub fn servers(&self) -> &[String] {
        &self.servers
    }

    /// Whether the connection can see this server.
    pub fn includes(&self, server: &str) -> bool {
        self.servers.iter().any(|visible| visible == server)
    }

    /// Each visible server, with what was pinned for it.
    pub fn pins(&self) -> impl Iterator<Item = (&str, &Catalog)> {
        let pins = &self.view.config.applied().pins;
        let with_pin = |server| pins.get_key_value(server);

        self.servers
            .iter()
            .filter_map(with_pin)
            .map(|(server, catalog)| (server.as_str(), catalog))
    }

    /// Whether any visible server had this capability when it was pinned.
    pub fn offers(&self, capability: &[&str]) -> bool {
        self.pins()
            .any(|(_, pinned)| has_capability(&pinned.capabilities, capability))
    }

    /// The visible tools, each with its listed name.
    pub fn tools(&self) -> &[(String, Arc<Tool>)] {
        &self.tool_table().items
    }

    pub fn tool(&self, listed_name: &str) -> Option<&Arc<Tool>> {
        self.tool_table().get(listed_name)
    }

    /// The exposed prompts, each with its listed name.
    pub fn prompts(&self) -> &[(String, ListedPrompt)] {
        &self.prompt_table().items
    }

    pub fn prompt(&self, listed_name: &str) -> Option<&ListedPrompt> {
        self.prompt_table().get(listed_name)
    }

    fn tool_table(&self) -> &NameTable<Arc<Tool>> {
        self.tools.get_or_init(|| {
            let mut table = NameTable::new();

            for server in &self.servers {
                for tool in self.view.policy().tools(&self.view.caller, server) {
                    if let Some(listed_name) = self.free_name(&table, server, &tool.name) {
                        table.insert(listed_name, tool);
                    }
                }
            }

            table
        })
    }

    fn prompt_table(&self) -> &NameTable<ListedPrompt> {
        self.prompts.get_or_init(|| {
            let mut table = NameTable::new();

            for (server, pinned) in self.pins() {
                for definition in &pinned.prompts {
                    if let Some(prompt) = self.exposed_prompt(server, definition)
                        && let Some(listed_name) = self.free_name(&table, server, &prompt.name)
                    {
                        table.insert(listed_name, prompt);
                    }
                }
            }

            table
        })
    }

    fn exposed_prompt(&self, server: &str, definition: &Json) -> Option<ListedPrompt> {
        let name = definition.get_str("name")?;
        let view = &self.view;

        if !view.policy().exposes_prompt(&view.caller, server, &name) {
            return None;
        }

        Some(ListedPrompt {
            server: server.to_owned(),
            name: name.into_owned(),
            definition: definition.clone(),
        })
    }

    /// The usual name, or a tagged one if that is taken. It is `None` if both are.
    fn free_name<T>(&self, table: &NameTable<T>, server: &str, name: &str) -> Option<String> {
        let is_free = |name: &str| !own_tools::is_own(name) && table.get(name).is_none();

        let usual = if self.is_combined() {
            names::combined(server, name)
        } else {
            name.to_owned()
        };
        if is_free(&usual) {
            return Some(usual);
        }

        let tagged = names::tagged(server, name);
        is_free(&tagged).then_some(tagged)
    }
}

impl<T> NameTable<T> {
    fn new() -> Self {
        Self {
            items: Vec::new(),
            positions: HashMap::new(),
        }
    }

    fn insert(&mut self, listed_name: String, item: T) {
        self.positions.insert(listed_name.clone(), self.items.len());
        self.items.push((listed_name, item));
    }

    fn get(&self, listed_name: &str) -> Option<&T> {
        let position = *self.positions.get(listed_name)?;
        let (_, item) = self.items.get(position)?;

        Some(item)
    }
}

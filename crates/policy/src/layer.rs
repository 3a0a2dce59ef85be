//! One version of the map, with the tools that its rows and the pins give it.

use std::collections::HashMap;
use std::sync::Arc;

use byleave_wire::{Json, object};

use crate::{Caller, Cause, Connection, Map, Pins, Reason, Server, Tool};

/// A map with its tools. A [`Policy`](crate::Policy) has one for what was applied, and one for
/// edits that are not applied yet.
pub(crate) struct Layer {
    pub map: Map,
    tools_by_server: HashMap<String, ServerTools>,
}

/// What becomes of a proxied server that has no pinned catalog.
#[derive(Clone, Copy)]
pub(crate) enum Unpinned {
    HasNoTools,
    TakesAnyArguments,
}

/// The tools of one server that have both a row and a definition.
#[derive(Default)]
struct ServerTools {
    in_order: Vec<Arc<Tool>>,
    positions: HashMap<String, usize>,
}

impl Layer {
    pub fn new(map: Map, pins: &Pins, unpinned: Unpinned) -> Self {
        let mut tools_by_server = HashMap::new();

        for server in map.all_servers() {
            let tools = match (&server.connection, pins.get(&server.name), unpinned) {
                (Connection::Client, _, _)
                | (Connection::Embedded, None, _)
                | (_, None, Unpinned::TakesAnyArguments) => {
                    ServerTools::new(&map, server, &open_definitions(server))
                }
                (_, Some(catalog), _) => ServerTools::new(&map, server, &catalog.tools),
                (_, None, Unpinned::HasNoTools) => ServerTools::default(),
            };
            tools_by_server.insert(server.name.clone(), tools);
        }

        Self {
            map,
            tools_by_server,
        }
    }

    /// The tools of one server, in their pinned order.
    pub fn tools(&self, server: &str) -> &[Arc<Tool>] {
        match self.tools_by_server.get(server) {
            Some(tools) => &tools.in_order,
            None => &[],
        }
    }

    pub fn all_tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        let servers = self.map.all_servers();
        servers.flat_map(|server| self.tools(&server.name))
    }

    /// The tools, for adjusting them before any has been handed out.
    pub fn all_tools_mut(&mut self) -> impl Iterator<Item = &mut Tool> {
        self.tools_by_server
            .values_mut()
            .flat_map(|tools| &mut tools.in_order)
            .filter_map(Arc::get_mut)
    }

    pub fn tool(&self, server: &str, name: &str) -> Option<&Arc<Tool>> {
        let tools = self.tools_by_server.get(server)?;
        let position = tools.positions.get(name)?;
        tools.in_order.get(*position)
    }

    /// The tool, or why the caller cannot see it.
    pub fn visible_tool(
        &self,
        caller: &Caller,
        server: &str,
        name: &str,
    ) -> Result<&Arc<Tool>, Reason> {
        let Some(tool) = self.tool(server, name) else {
            return Err(Reason::deny(self.why_absent(server, name)));
        };

        match self.why_hidden(caller, tool) {
            Some(reason) => Err(reason),
            None => Ok(tool),
        }
    }

    fn why_absent(&self, server: &str, tool: &str) -> Cause {
        let Some(server_config) = self.map.server(server) else {
            return Cause::UnknownServer {
                server: server.into(),
            };
        };

        if server_config.rows.contains_key(tool) {
            return Cause::NotPinned { tool: tool.into() };
        }
        Cause::NoRow {
            server: server.into(),
            tool: tool.into(),
        }
    }
}

impl ServerTools {
    /// Of two definitions with one name, the first counts.
    fn new(map: &Map, server: &Arc<Server>, definitions: &[Json]) -> Self {
        let mut tools = Self::default();

        for definition in definitions {
            let Some(name) = definition.get_str("name") else {
                continue;
            };
            let Some(row) = server.rows.get(name.as_ref()) else {
                continue;
            };
            if tools.positions.contains_key(name.as_ref()) {
                continue;
            }

            let tool = Tool::new(map, server, &name, row, definition);
            tools.positions.insert(name.into(), tools.in_order.len());
            tools.in_order.push(Arc::new(tool));
        }
        tools
    }
}

/// A definition for each of the server's rows, which takes any arguments.
fn open_definitions(server: &Server) -> Vec<Json> {
    let schema = object! { "type" => "object", "additionalProperties" => true };

    server
        .row_names()
        .map(|name| object! { "name" => name, "inputSchema" => schema })
        .collect()
}

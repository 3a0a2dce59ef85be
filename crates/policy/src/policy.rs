//! The map in force: what was applied, narrowed by what the files say now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use byleave_wire::{Catalog, Json, object};

use crate::map::fewer_approvers;
use crate::{BUILTIN, Caller, Hook, Map, MapErrors, MayRequest, Reason, Server, Tool, Verdict};

/// The pinned catalogs, by server.
pub type Pins = BTreeMap<String, Catalog>;

pub struct Policy {
    pub(crate) own: Layer,
    /// Each answer is the strictest of `own` and these.
    edits: Vec<Layer>,
}

/// One map with its tools.
pub(crate) struct Layer {
    pub map: Map,
    toolboxes: HashMap<String, Toolbox>,
}

/// The tools of one server that have both a row and a definition.
#[derive(Default)]
struct Toolbox {
    in_order: Vec<Arc<Tool>>,
    positions: HashMap<String, usize>,
}

impl Policy {
    /// Cheap: schemas, conditions and patterns compile on first use. A row that does not fit its pin is hidden.
    pub fn new(map: Map, pins: &Pins) -> Self {
        Self {
            own: Layer::new(map, pins, false),
            edits: Vec::new(),
        }
    }

    /// As [`new`](Self::new), but the tools of a server with no pin take any arguments. For trying a map out.
    pub fn assuming_tools(map: Map, pins: &Pins) -> Self {
        Self {
            own: Layer::new(map, pins, true),
            edits: Vec::new(),
        }
    }

    /// The mistakes that loading does not look for: rows that do not fit their pins, and conditions that do not
    /// compile. Until they are mended, such rows are hidden and such conditions count against the call.
    pub fn errors(&self) -> Option<MapErrors> {
        let map = self.map();
        let of_rows = map
            .all_servers()
            .flat_map(|server| server.rows.values())
            .flat_map(|row| &row.effect_when);
        let conditions = map
            .rules
            .iter()
            .filter_map(|rule| rule.when.as_ref())
            .chain(of_rows.map(|it| it.1.as_ref()));
        let misfits = self.own.all_tools().flat_map(|tool| tool.misfits());
        MapErrors::of(
            conditions
                .filter_map(|condition| condition.error())
                .chain(misfits)
                .collect(),
        )
    }

    /// Commands, hooks, forced arguments and `confirmation` stay those of `self`.
    #[must_use]
    pub fn narrowed_by(mut self, files: Self) -> Self {
        self.edits.push(files.own);
        self.edits.extend(files.edits);
        for tool in self
            .own
            .toolboxes
            .values_mut()
            .flat_map(|toolbox| &mut toolbox.in_order)
            .filter_map(Arc::get_mut)
        {
            for edited in self
                .edits
                .iter()
                .filter_map(|layer| layer.tool(&tool.server, &tool.name))
                .collect::<Vec<_>>()
            {
                tool.rate = tool.rate.within(edited.rate);
                tool.idempotent &= edited.idempotent;
            }
        }
        self
    }

    pub fn map(&self) -> &Map {
        &self.own.map
    }

    pub fn sees_server(&self, caller: &Caller, server: &str) -> bool {
        self.layers()
            .all(|layer| layer.shows_server(caller, server))
    }

    /// What a server may ask of a client.
    pub fn may_request(&self, server: &str) -> MayRequest {
        let everywhere = |may: fn(MayRequest) -> bool| {
            self.layers().all(|layer| {
                layer
                    .map
                    .server(server)
                    .is_some_and(|it| may(it.may_request))
            })
        };
        MayRequest {
            sampling: everywhere(|may| may.sampling),
            elicitation: everywhere(|may| may.elicitation),
            roots: everywhere(|may| may.roots),
        }
    }

    /// The visible tools, in their pinned order.
    pub fn tools(&self, caller: &Caller, server: &str) -> Vec<Arc<Tool>> {
        self.own
            .tools(server)
            .iter()
            .filter(|tool| self.look_up(caller, server, &tool.name).is_ok())
            .cloned()
            .collect()
    }

    /// Every tool that has a row and a pin, hidden or not.
    pub fn all_tools(&self, server: &str) -> impl Iterator<Item = Arc<Tool>> {
        self.own.tools(server).iter().cloned()
    }

    /// The grants that the visible tools can need, each with the names of those tools.
    pub fn capabilities(&self, caller: &Caller, server: &str) -> BTreeMap<String, Vec<String>> {
        let mut needs = BTreeMap::<_, Vec<_>>::new();
        for tool in self.tools(caller, server) {
            tool.row
                .capabilities(server)
                .into_iter()
                .for_each(|it| needs.entry(it).or_default().push(tool.name.clone()));
        }
        needs
    }

    /// `None` for a hidden tool as for an unknown one. Built-in tools cannot be hidden, so judging denies them instead.
    pub fn tool(&self, caller: &Caller, server: &str, name: &str) -> Option<Arc<Tool>> {
        if server == BUILTIN {
            self.own.tool(server, name).cloned()
        } else {
            self.look_up(caller, server, name).ok()
        }
    }

    /// The tool, or why the caller cannot see it. The reason is for the log and for people, never for the client.
    pub fn look_up(&self, caller: &Caller, server: &str, name: &str) -> Result<Arc<Tool>, Reason> {
        let tool = self.own.visible_tool(caller, server, name)?;
        self.edits
            .iter()
            .try_for_each(|layer| layer.visible_tool(caller, server, name).map(drop))?;
        Ok(Arc::clone(tool))
    }

    /// The hooks whose matcher names the tool.
    pub fn hooks<'a>(&self, tool: &'a Tool) -> &'a [Hook] {
        tool.hooks(self.map())
    }

    /// Empty means the caller's own person.
    pub fn approvers(&self, tool: &Tool) -> Vec<String> {
        let edited = self
            .edits
            .iter()
            .filter_map(|layer| layer.tool(&tool.server, &tool.name));
        edited.fold(tool.row.approvers.clone(), |approvers, edited| {
            fewer_approvers(&approvers, &edited.row.approvers)
        })
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.own].into_iter().chain(&self.edits)
    }

    /// The tool as each layer has it.
    pub(crate) fn versions<'a>(
        &'a self,
        tool: &'a Tool,
    ) -> impl Iterator<Item = (&'a Layer, &'a Tool)> {
        self.layers()
            .filter_map(|layer| Some((layer, layer.tool(&tool.server, &tool.name)?.as_ref())))
    }
}

impl Layer {
    fn new(map: Map, pins: &Pins, assume: bool) -> Self {
        let toolbox =
            |server: &Arc<Server>| match pins.get(&server.name).filter(|_| !server.is_builtin()) {
                Some(catalog) => Toolbox::new(&map, server, &catalog.tools),
                None if assume || server.is_builtin() => {
                    let open = object! { "type" => "object", "additionalProperties" => true };
                    let assumed = server
                        .rows
                        .keys()
                        .map(|name| object! { "name" => name, "inputSchema" => open });
                    Toolbox::new(&map, server, &assumed.collect::<Vec<_>>())
                }
                None => Toolbox::default(),
            };
        let toolboxes = map
            .all_servers()
            .map(|server| (server.name.clone(), toolbox(server)))
            .collect();
        Self { map, toolboxes }
    }

    pub fn tools(&self, server: &str) -> &[Arc<Tool>] {
        self.toolboxes
            .get(server)
            .map(|toolbox| toolbox.in_order.as_slice())
            .unwrap_or_default()
    }

    pub fn all_tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.map
            .all_servers()
            .flat_map(|server| self.tools(&server.name))
    }

    pub fn tool(&self, server: &str, name: &str) -> Option<&Arc<Tool>> {
        let toolbox = self.toolboxes.get(server)?;
        toolbox.in_order.get(*toolbox.positions.get(name)?)
    }

    pub fn visible_tool(
        &self,
        caller: &Caller,
        server: &str,
        name: &str,
    ) -> Result<&Arc<Tool>, Reason> {
        let tool = self
            .tool(server, name)
            .ok_or_else(|| Reason::new(Verdict::Deny, self.absence(server, name)))?;
        self.concealment(caller, tool).map_or(Ok(tool), Err)
    }

    fn absence(&self, server: &str, name: &str) -> String {
        let (shown_server, shown) = (crate::text::quoted(server), crate::text::quoted(name));
        match self.map.server(server) {
            None => format!("the map has no server {shown_server}"),
            Some(it) if it.rows.contains_key(name) => format!("no definition of {shown} is pinned"),
            Some(_) => format!("the server {shown_server} has no row {shown}"),
        }
    }
}

impl Toolbox {
    /// Of two definitions with one name, the first counts.
    fn new(map: &Map, server: &Arc<Server>, definitions: &[Json]) -> Self {
        let mut toolbox = Self::default();
        for definition in definitions {
            let row = definition
                .get_str("name")
                .and_then(|name| server.rows.get_key_value(name.as_ref()));
            if let Some((name, row)) =
                row.filter(|(name, _)| !toolbox.positions.contains_key(*name))
            {
                toolbox
                    .positions
                    .insert(name.clone(), toolbox.in_order.len());
                toolbox
                    .in_order
                    .push(Arc::new(Tool::new(map, server, name, row, definition)));
            }
        }
        toolbox
    }
}

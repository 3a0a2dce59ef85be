//! The map in force: what was applied, narrowed by what the files say now.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use byleave_wire::Catalog;

use crate::layer::{Layer, Unpinned};
use crate::map::fewer_approvers;
use crate::{Caller, Hook, Map, MapErrors, MayRequest, Reason, Tool, Work};

/// The pinned catalogs, by the name of their server.
pub type Pins = BTreeMap<String, Catalog>;

/// A map joined with its tools' definitions, ready to say what a caller sees and to judge calls.
pub struct Policy {
    pub(crate) applied: Layer,
    /// Edits that are not applied yet. Every answer is the strictest of `applied` and these.
    pub(crate) edits: Vec<Layer>,
}

impl Policy {
    /// Joins a map with its pins. A row that has no pin, or does not fit it, is hidden.
    ///
    /// This is cheap, because schemas, conditions and patterns compile on first use.
    pub fn new(map: Map, pins: &Pins) -> Self {
        Self {
            applied: Layer::new(map, pins, Unpinned::HasNoTools),
            edits: Vec::new(),
        }
    }

    /// As [`new`](Self::new), but the tools of a server with no pin take any arguments. This is
    /// for trying a map out before it is applied.
    pub fn assuming_tools(map: Map, pins: &Pins) -> Self {
        Self {
            applied: Layer::new(map, pins, Unpinned::TakesAnyArguments),
            edits: Vec::new(),
        }
    }

    /// The mistakes that loading does not look for: rows that do not fit their pins, and
    /// conditions that do not compile.
    ///
    /// Until they are mended, such rows are hidden and such conditions count against the call.
    pub fn errors(&self) -> Option<MapErrors> {
        let conditions = self.map().conditions();
        let mut errors: Vec<_> = conditions
            .filter_map(|condition| condition.error())
            .collect();

        for tool in self.applied.all_tools() {
            errors.extend(tool.schema_mismatches());
        }
        MapErrors::of(errors)
    }

    /// Adds the edited `files` as a layer that can only make answers stricter.
    ///
    /// Commands, hooks, forced arguments and `confirmation` stay those of `self`.
    #[must_use]
    pub fn narrowed_by(mut self, files: Self) -> Self {
        self.edits.push(files.applied);
        self.edits.extend(files.edits);

        for tool in self.applied.all_tools_mut() {
            for layer in &self.edits {
                let Some(edited) = layer.tool(&tool.server, &tool.name) else {
                    continue;
                };
                tool.rate = tool.rate.within(edited.rate);
                tool.idempotent &= edited.idempotent;
            }
        }
        self
    }

    /// The applied map, without any edits.
    pub fn map(&self) -> &Map {
        &self.applied.map
    }

    /// How clients' own tools are governed: the strictest `work` of any level or edit. Where one
    /// line runs is in its [`Decision`](crate::Decision).
    pub fn work(&self) -> Work {
        let each = self.layers().map(|layer| layer.map.builtin.work());
        each.max().unwrap_or_default()
    }

    /// Whether the caller's pairing and roles let them connect to the server.
    pub fn sees_server(&self, caller: &Caller, server: &str) -> bool {
        self.layers()
            .all(|layer| layer.shows_server(caller, server))
    }

    /// What a server may ask of a client.
    pub fn may_request(&self, server: &str) -> MayRequest {
        let mut permitted = MayRequest::EVERYTHING;

        for layer in self.layers() {
            let Some(server) = layer.map.server(server) else {
                return MayRequest::NOTHING;
            };
            permitted = permitted.intersection(server.may_request);
        }
        permitted
    }

    /// The tools that the caller can see, in their pinned order.
    pub fn tools(&self, caller: &Caller, server: &str) -> Vec<Arc<Tool>> {
        self.all_tools(server)
            .filter(|tool| self.look_up(caller, server, &tool.name).is_ok())
            .collect()
    }

    /// Every tool of the server that has a row and a definition, whether or not it is hidden.
    pub fn all_tools(&self, server: &str) -> impl Iterator<Item = Arc<Tool>> {
        self.applied.tools(server).iter().cloned()
    }

    /// The grants that the visible tools can need, each with the names of those tools.
    pub fn capabilities(&self, caller: &Caller, server: &str) -> BTreeMap<String, Vec<String>> {
        let mut tools_by_capability = BTreeMap::<String, Vec<String>>::new();

        for tool in self.tools(caller, server) {
            for capability in tool.row.capabilities(server) {
                let tools = tools_by_capability.entry(capability).or_default();
                tools.push(tool.name.clone());
            }
        }
        tools_by_capability
    }

    /// The tool, or `None` when it is hidden or unknown.
    ///
    /// A client's own tools cannot be hidden from it. They are always returned, and judging denies
    /// their calls instead.
    pub fn tool(&self, caller: &Caller, server: &str, name: &str) -> Option<Arc<Tool>> {
        let tool = self.applied.tool(server, name)?;
        if tool.server_config.is_run_by_client() {
            return Some(Arc::clone(tool));
        }

        self.look_up(caller, server, name).ok()
    }

    /// The tool, or why the caller cannot see it. The reason is for the log and for people. It
    /// must not reach the client, to whom a hidden tool looks like an unknown one.
    pub fn look_up(&self, caller: &Caller, server: &str, name: &str) -> Result<Arc<Tool>, Reason> {
        let tool = self.applied.visible_tool(caller, server, name)?;
        for layer in &self.edits {
            layer.visible_tool(caller, server, name)?;
        }

        Ok(Arc::clone(tool))
    }

    /// The hooks whose matcher names the tool.
    pub fn hooks<'a>(&self, tool: &'a Tool) -> &'a [Hook] {
        tool.hooks(self.map())
    }

    /// The people of whom any one may approve the caller's call of this tool. When the map names
    /// nobody, that is the caller's own person.
    pub fn approvers(&self, caller: &Caller, tool: &Tool) -> Vec<String> {
        let mut approvers = tool.row.approvers.clone();
        for layer in &self.edits {
            if let Some(edited) = layer.tool(&tool.server, &tool.name) {
                approvers = fewer_approvers(&approvers, &edited.row.approvers);
            }
        }

        // A map can be tried out before any person exists.
        if approvers.is_empty() && !caller.person.is_empty() {
            approvers.push(caller.person.clone());
        }
        approvers
    }

    /// The applied layer, and then the edits.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Layer> {
        iter::once(&self.applied).chain(&self.edits)
    }

    /// The tool as each layer has it.
    pub(crate) fn versions<'a>(
        &'a self,
        tool: &'a Tool,
    ) -> impl Iterator<Item = (&'a Layer, &'a Tool)> {
        self.layers().filter_map(|layer| {
            let version = layer.tool(&tool.server, &tool.name)?;
            Some((layer, version.as_ref()))
        })
    }
}

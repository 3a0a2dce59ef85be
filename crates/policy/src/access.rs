//! What a caller can see: the intersection of the map, their roles, their agent's grants and their own narrowing.

use std::collections::BTreeSet;

use byleave_wire::Json;

use crate::map::{Floor, Kind, Role, Scope};
use crate::policy::Layer;
use crate::text::{is_mentioned, is_named, quoted, wildcard};
use crate::{Caller, Grants, Reason, Server, Tool, Verdict};

impl Layer {
    pub(crate) fn shows_server(&self, caller: &Caller, name: &str) -> bool {
        let has_a_tool = |role: &Role| {
            role.lists_all_of(name) || self.tools(name).iter().any(|tool| role.lists(tool))
        };
        self.map.servers.get(name).is_some_and(|server| {
            is_paired(caller, server)
                && self
                    .floors()
                    .all(|floor| floor.roles_of(caller).any(has_a_tool))
        })
    }

    /// Why the caller cannot see the tool.
    pub(crate) fn concealment(&self, caller: &Caller, tool: &Tool) -> Option<Reason> {
        let text = if tool.hidden_by.is_some() {
            return tool.hidden_by.clone();
        } else if !is_paired(caller, &tool.home) {
            format!("the agent is not paired with `{}`", tool.server)
        } else if !self
            .floors()
            .all(|floor| floor.roles_of(caller).any(|role| role.lists(tool)))
        {
            format!(
                "no role of {} lists `{}`",
                quoted(&caller.person),
                tool.name
            )
        } else if caller.narrowing.readonly && !tool.row.only_reads() {
            format!(
                "`{}` changes data, and this connection is readonly",
                tool.name
            )
        } else if caller.narrowing.owndata && !tool.row.has(Kind::Owner) {
            format!(
                "`{}` has no `owner` argument, and this connection is limited to own data",
                tool.name
            )
        } else {
            return None;
        };
        Some(Reason::new(Verdict::Deny, text).at(&tool.row.origin))
    }

    /// Whether one role, in each file, has both the tool and the collection.
    pub(crate) fn roles_include(
        &self,
        caller: &Caller,
        tool: Option<&Tool>,
        collection: &str,
    ) -> bool {
        self.floors()
            .all(|floor| holding(floor, caller, tool).any(|role| role.includes(collection)))
    }

    pub(crate) fn shows_collection(
        &self,
        caller: &Caller,
        server: &Server,
        tool: Option<&Tool>,
        name: &str,
    ) -> bool {
        let scopes = tool.map_or(&server.scopes, |tool| &tool.row.scopes);
        !server.hides(name)
            && scopes
                .iter()
                .all(|scope| scope.outside != Verdict::Deny || scope.has_collection(name))
            && self.roles_include(caller, tool, name)
            && grants(caller, server).is_none_or(|grants| grants.reveal(&server.name, name))
    }

    /// Whether there can be a collection that [`shows_collection`](Self::shows_collection) does not show.
    pub(crate) fn limits_collections(&self, caller: &Caller, tool: &Tool) -> bool {
        let is_limit = |scope: &Scope| {
            scope
                .collections
                .as_ref()
                .is_some_and(|names| !names.iter().any(|it| it == "*"))
        };
        !tool.home.hidden.is_empty()
            || tool
                .row
                .scopes
                .iter()
                .any(|scope| scope.outside == Verdict::Deny && is_limit(scope))
            || self.floors().any(|floor| {
                holding(floor, caller, Some(tool)).all(|role| role.collections.is_some())
            })
            || grants(caller, &tool.home)
                .is_some_and(|grants| grants.limit_collections(&tool.server))
    }

    /// The properties that the caller may not see in these collections, or in any collection if none is named.
    /// A property is visible only through a role that has the tool and the collection too.
    pub(crate) fn hidden_properties(
        &self,
        caller: &Caller,
        tool: Option<&Tool>,
        named: &[String],
    ) -> BTreeSet<&str> {
        let mut hidden = BTreeSet::new();
        for floor in self.floors() {
            let roles: Vec<&Role> = holding(floor, caller, tool).collect();
            let listed = roles
                .iter()
                .flat_map(|role| role.collections.iter().flatten().map(String::as_str));
            let qualified = roles
                .iter()
                .flat_map(|role| &role.hide)
                .filter_map(|it| Some(it.rsplit_once('.')?.0));
            // The empty name stands for a collection that no role mentions.
            let any = listed
                .chain(qualified)
                .chain([""])
                .filter(|_| named.is_empty());
            for collection in named.iter().map(String::as_str).chain(any) {
                hidden.extend(hidden_by_all(
                    roles
                        .iter()
                        .copied()
                        .filter(|role| role.includes(collection)),
                    collection,
                ));
            }
            hidden.extend(hidden_by_all(roles.iter().copied(), ""));
        }
        hidden
    }

    /// The properties that the caller may not see whatever the collection.
    pub(crate) fn always_hidden_properties(&self, caller: &Caller, tool: &Tool) -> BTreeSet<&str> {
        self.floors()
            .flat_map(|floor| hidden_by_all(holding(floor, caller, Some(tool)), ""))
            .collect()
    }

    /// What the server calls this person. No file says so for the server of a higher one.
    pub(crate) fn id(&self, caller: &Caller, server: &Server) -> Option<&Json> {
        let mut trusted = self
            .map
            .floors
            .iter()
            .filter(|floor| floor.rank <= server.rank);
        trusted.find_map(|floor| floor.people.get(&caller.person)?.id.as_ref())
    }

    fn floors(&self) -> impl Iterator<Item = &Floor> {
        self.map
            .floors
            .iter()
            .filter(|floor| !floor.roles.is_empty())
    }
}

impl Server {
    /// Reaches wide, because servers trim, fold and qualify names.
    pub(crate) fn hides(&self, collection: &str) -> bool {
        self.hidden
            .iter()
            .any(|hidden| is_named(collection.trim(), hidden) || is_mentioned(collection, hidden))
    }
}

impl Scope {
    /// A wildcard does not cover a name that climbs out of it.
    pub(crate) fn has_collection(&self, name: &str) -> bool {
        let climbs = || name.split(['/', '\\']).any(|part| part == "..");
        self.collections.as_ref().is_none_or(|all| {
            all.iter()
                .any(|it| it == name || (wildcard(it, name) && !climbs()))
        })
    }
}

/// The grants that limit the caller on this server. Nothing is paired with a client's own tools.
pub(crate) fn grants<'a>(caller: &'a Caller, server: &Server) -> Option<&'a Grants> {
    caller.grants.as_ref().filter(|_| !server.is_builtin())
}

fn is_paired(caller: &Caller, server: &Server) -> bool {
    grants(caller, server).is_none_or(|grants| grants.servers.contains(&server.name))
}

fn holding<'a>(
    floor: &'a Floor,
    caller: &Caller,
    tool: Option<&Tool>,
) -> impl Iterator<Item = &'a Role> {
    floor
        .roles_of(caller)
        .filter(move |role| tool.is_none_or(|tool| role.lists(tool)))
}

fn hidden_by_all<'a>(roles: impl Iterator<Item = &'a Role>, collection: &str) -> BTreeSet<&'a str> {
    roles
        .map(|role| role.hides(collection).collect::<BTreeSet<_>>())
        .reduce(|all, one| &all & &one)
        .unwrap_or_default()
}

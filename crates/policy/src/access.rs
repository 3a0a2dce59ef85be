//! What a caller can see: the intersection of the map, their roles, their agent's grants and their
//! own narrowing.

use std::collections::BTreeSet;

use byleave_wire::Json;

use crate::layer::Layer;
use crate::map::{Kind, Role, RoleTable, Scope};
use crate::text::{is_mentioned, is_named, wildcard};
use crate::{Caller, Cause, Grants, Reason, Server, Tool, Verdict};

/// Stands for a collection that no role mentions by name.
const UNMENTIONED_COLLECTION: &str = "";

impl Layer {
    /// Whether the caller is paired with the server and has a role for at least one of its tools.
    pub(crate) fn shows_server(&self, caller: &Caller, name: &str) -> bool {
        let Some(server) = self.map.servers.get(name) else {
            return false;
        };
        let lists_a_tool = |role: &Role| {
            role.lists_all_of(name) || self.tools(name).iter().any(|tool| role.lists(tool))
        };

        is_paired(caller, server)
            && has_project(caller, server)
            && self
                .role_tables()
                .all(|table| table.roles_of(caller).any(lists_a_tool))
    }

    /// Why the caller cannot see the tool, if they cannot.
    pub(crate) fn why_hidden(&self, caller: &Caller, tool: &Tool) -> Option<Reason> {
        if tool.hidden_by.is_some() {
            return tool.hidden_by.clone();
        }

        let has_role = |table| roles_with_tool(table, caller, Some(tool)).next().is_some();
        let cause = if !is_paired(caller, &tool.server_config) {
            Cause::NotPaired {
                server: tool.server.clone(),
            }
        } else if !has_project(caller, &tool.server_config) {
            Cause::NoProject {
                server: tool.server.clone(),
            }
        } else if !self.role_tables().all(has_role) {
            Cause::NoRole {
                person: caller.person.clone(),
                tool: tool.name.clone(),
            }
        } else if caller.narrowing.readonly && !tool.row.only_reads() {
            Cause::HiddenByReadonly {
                tool: tool.name.clone(),
            }
        } else if caller.narrowing.owndata && !tool.row.has(Kind::Owner) {
            Cause::HiddenByOwndata {
                tool: tool.name.clone(),
            }
        } else {
            return None;
        };

        Some(Reason::deny(cause).at(&tool.row.origin))
    }

    /// Whether, in each file that defines roles, one role has both the tool and the collection.
    pub(crate) fn roles_include(
        &self,
        caller: &Caller,
        tool: Option<&Tool>,
        collection: &str,
    ) -> bool {
        self.role_tables().all(|table| {
            let mut roles = roles_with_tool(table, caller, tool);
            roles.any(|role| role.includes(collection))
        })
    }

    /// Whether the caller may learn that the collection exists.
    pub(crate) fn shows_collection(
        &self,
        caller: &Caller,
        server: &Server,
        tool: Option<&Tool>,
        name: &str,
    ) -> bool {
        let scopes = match tool {
            Some(tool) => &tool.row.scopes,
            None => &server.scopes,
        };
        let is_denied_by_scope = scopes
            .iter()
            .any(|scope| scope.outside == Verdict::Deny && !scope.has_collection(name));
        let is_granted =
            grants(caller, server).is_none_or(|grants| grants.reveal(&server.name, name));

        !server.hides(name)
            && !is_denied_by_scope
            && is_granted
            && self.roles_include(caller, tool, name)
    }

    /// Whether [`shows_collection`](Self::shows_collection) can be false for some collection.
    pub(crate) fn limits_collections(&self, caller: &Caller, tool: &Tool) -> bool {
        let server = &tool.server_config;

        let by_scope = tool
            .row
            .scopes
            .iter()
            .any(|scope| scope.denies_some_collection());
        let by_roles = self.role_tables().any(|table| {
            let mut roles = roles_with_tool(table, caller, Some(tool));
            roles.all(|role| role.collections.is_some())
        });
        let by_grants =
            grants(caller, server).is_some_and(|grants| grants.limit_collections(&server.name));

        !server.hidden.is_empty() || by_scope || by_roles || by_grants
    }

    /// The properties that the caller may not see in the `named` collections, or in some
    /// collection if none is named.
    ///
    /// A property is visible only through a role that has the tool and the collection too.
    pub(crate) fn hidden_properties(
        &self,
        caller: &Caller,
        tool: Option<&Tool>,
        named: &[String],
    ) -> BTreeSet<&str> {
        let mut hidden = BTreeSet::new();

        for table in self.role_tables() {
            let roles: Vec<&Role> = roles_with_tool(table, caller, tool).collect();
            let collections = if named.is_empty() {
                possible_collections(&roles)
            } else {
                named.iter().map(String::as_str).collect()
            };

            for collection in collections {
                let all_roles = roles.iter().copied();
                let including = all_roles.filter(|role| role.includes(collection));
                hidden.extend(hidden_by_all(including, collection));
            }
            hidden.extend(hidden_by_all(roles.into_iter(), UNMENTIONED_COLLECTION));
        }
        hidden
    }

    /// The properties that the caller may not see, whatever the collection.
    pub(crate) fn always_hidden_properties(&self, caller: &Caller, tool: &Tool) -> BTreeSet<&str> {
        let mut hidden = BTreeSet::new();

        for table in self.role_tables() {
            let roles = roles_with_tool(table, caller, Some(tool));
            hidden.extend(hidden_by_all(roles, UNMENTIONED_COLLECTION));
        }
        hidden
    }

    /// What the server calls the caller's person. A lower file cannot say that for the server of a
    /// higher one.
    pub(crate) fn id(&self, caller: &Caller, server: &Server) -> Option<&Json> {
        let tables = self.map.role_tables.iter();
        let mut trusted = tables.filter(|table| table.rank <= server.rank);

        trusted.find_map(|table| table.people.get(&caller.person)?.id.as_ref())
    }

    /// The tables of the files that define at least one role.
    fn role_tables(&self) -> impl Iterator<Item = &RoleTable> {
        let tables = self.map.role_tables.iter();
        tables.filter(|table| !table.roles.is_empty())
    }
}

impl Server {
    /// Whether `hidden` names the collection. The match is generous, because servers trim names,
    /// fold their case and accept them with a qualifier.
    pub(crate) fn hides(&self, collection: &str) -> bool {
        self.hidden
            .iter()
            .any(|hidden| is_named(collection.trim(), hidden) || is_mentioned(collection, hidden))
    }
}

impl Scope {
    /// Whether the scope includes the collection. A wildcard does not cover a name with a `..` in
    /// it, which could climb out of what the wildcard stands for.
    pub(crate) fn has_collection(&self, name: &str) -> bool {
        let Some(listed) = &self.collections else {
            return true;
        };

        let climbs = name.split(['/', '\\']).any(|part| part == "..");
        listed
            .iter()
            .any(|pattern| pattern == name || (!climbs && wildcard(pattern, name)))
    }

    fn denies_some_collection(&self) -> bool {
        let Some(listed) = &self.collections else {
            return false;
        };

        self.outside == Verdict::Deny && !listed.iter().any(|pattern| pattern == "*")
    }
}

/// The grants that limit the caller on this server, if any do.
pub(crate) fn grants<'a>(caller: &'a Caller, server: &Server) -> Option<&'a Grants> {
    let grants = caller.grants.as_ref()?;

    // Pairing an agent with `builtin` by name puts its own tools under grants too.
    let is_limited = server.needs_pairing() || grants.servers.contains(&server.name);
    is_limited.then_some(grants)
}

/// Whether `${project}` means something for this caller, if the server is written with it.
fn has_project(caller: &Caller, server: &Server) -> bool {
    !(server.lacks_project || (server.names_project && caller.narrowing.is_remote))
}

fn is_paired(caller: &Caller, server: &Server) -> bool {
    grants(caller, server).is_none_or(|grants| grants.servers.contains(&server.name))
}

/// The caller's roles that list the tool. With no tool, it is all of the caller's roles.
fn roles_with_tool<'a>(
    table: &'a RoleTable,
    caller: &Caller,
    tool: Option<&Tool>,
) -> impl Iterator<Item = &'a Role> {
    let roles = table.roles_of(caller);
    roles.filter(move |role| tool.is_none_or(|tool| role.lists(tool)))
}

/// Each collection that these roles mention, and a stand-in for all the others.
fn possible_collections<'a>(roles: &[&'a Role]) -> Vec<&'a str> {
    let mut collections = vec![UNMENTIONED_COLLECTION];

    for role in roles {
        collections.extend(role.collections.iter().flatten().map(String::as_str));
        for entry in &role.hide {
            if let Some((collection, _property)) = entry.rsplit_once('.') {
                collections.push(collection);
            }
        }
    }
    collections
}

/// The properties that every one of these roles hides in the collection.
fn hidden_by_all<'a>(roles: impl Iterator<Item = &'a Role>, collection: &str) -> BTreeSet<&'a str> {
    roles
        .map(|role| role.hides(collection).collect::<BTreeSet<_>>())
        .reduce(|by_all, by_one| &by_all & &by_one)
        .unwrap_or_default()
}

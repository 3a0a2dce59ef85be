//! Roles, and the people who have them.

use std::collections::BTreeMap;

use byleave_wire::Json;

use super::file::MapFile;
use super::reader::Reader;
use super::{Origin, Rank};
use crate::text::{alike, nearest, wildcard};
use crate::{Caller, Tool};

/// The roles and people of one file. A caller must pass the floor of every file that defines roles.
pub(crate) struct RoleTable {
    pub rank: Rank,
    pub roles: BTreeMap<String, Role>,
    pub people: BTreeMap<String, Person>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Role {
    pub tools: Vec<String>,
    pub collections: Option<Vec<String>>,
    pub hide: Vec<String>,
    pub groups: Vec<String>,
    pub origin: Origin,
}

#[derive(PartialEq)]
pub(crate) struct Person {
    pub roles: Vec<String>,
    pub id: Option<Json>,
}

impl RoleTable {
    pub fn roles_of(&self, caller: &Caller) -> impl Iterator<Item = &Role> {
        let named = self
            .people
            .get(&caller.person)
            .map(|person| person.roles.as_slice())
            .unwrap_or_default();
        let is_held = move |name: &String, role: &Role| {
            named.contains(name) || role.groups.iter().any(|it| caller.groups.contains(it))
        };
        self.roles
            .iter()
            .filter(move |(name, role)| is_held(name, role))
            .map(|(_, role)| role)
    }
}

impl Role {
    pub fn lists(&self, tool: &Tool) -> bool {
        self.tools
            .iter()
            .any(|pattern| Self::entry_lists(pattern, tool))
    }

    /// An entry spells a tool as a rule does, as a client sees it, or by its own name.
    pub fn entry_lists(pattern: &str, tool: &Tool) -> bool {
        let qualified = tool
            .rule_name
            .strip_prefix("mcp__")
            .unwrap_or(&tool.rule_name);
        match pattern.strip_prefix("mcp__") {
            Some(rest) => rest == tool.server || wildcard(pattern, &tool.rule_name),
            None if pattern.contains("__") => wildcard(pattern, qualified),
            None => wildcard(pattern, &tool.name),
        }
    }

    /// Whether it lists every tool of a server, and so the server itself.
    pub fn lists_all_of(&self, server: &str) -> bool {
        self.tools
            .iter()
            .map(|pattern| pattern.strip_prefix("mcp__").unwrap_or(pattern))
            .any(|pattern| {
                pattern == "*" || pattern.strip_suffix("__*").unwrap_or(pattern) == server
            })
    }

    pub fn includes(&self, collection: &str) -> bool {
        self.collections
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| wildcard(name, collection)))
    }

    /// The properties that it hides in a collection.
    pub fn hides<'a>(&'a self, collection: &str) -> impl Iterator<Item = &'a str> {
        self.hide
            .iter()
            .filter_map(move |entry| match entry.rsplit_once('.') {
                Some((only_in, property)) => alike(collection, only_in).then_some(property),
                None => Some(entry.as_str()),
            })
    }
}

impl Reader<'_> {
    pub(super) fn floor(&self, file: &MapFile) -> RoleTable {
        let roles = file.roles.iter().map(|(name, at)| {
            let role = Role {
                tools: at.value.tools.clone(),
                collections: at.value.collections.clone(),
                hide: at.value.hide.clone(),
                groups: at.value.groups.clone(),
                origin: self.origin(at),
            };
            (name.clone(), role)
        });
        let people = file.people.iter().map(|(name, at)| {
            let roles = self.each(&at.value.roles, |role| {
                let advice = || {
                    nearest(role, file.roles.keys())
                        .unwrap_or_else(|| format!("add [roles.{role}]"))
                };
                let known = file.roles.contains_key(role).then(|| role.into());
                known.ok_or_else(|| format!("this file has no role `{role}`; {}", advice()))
            });
            let id = at.value.id.as_ref().map(|id| id.0.clone());
            if id.as_ref().is_some_and(|id| {
                crate::selector::scalar_text(id).is_none_or(|text| text.is_empty())
            }) {
                self.error(
                    at,
                    format!("the `id` of `{name}` identifies nobody"),
                    "write a string or a number",
                );
            }
            (name.clone(), Person { roles, id })
        });
        RoleTable {
            rank: self.rank,
            roles: roles.collect(),
            people: people.collect(),
        }
    }
}

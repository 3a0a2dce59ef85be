//! Roles, and the people who have them.

use std::collections::BTreeMap;

use byleave_wire::Json;

use super::file::{MapFile, PersonFile};
use super::reader::Reader;
use super::values::{Data, Spanned};
use super::{Origin, Rank};
use crate::selector::scalar_text;
use crate::text::{alike, nearest, wildcard};
use crate::{Caller, Tool};

/// The roles and people of one file. A caller needs a fitting role in every file that defines any.
pub(crate) struct RoleTable {
    pub rank: Rank,
    pub roles: BTreeMap<String, Role>,
    pub people: BTreeMap<String, Person>,
}

/// A `[roles.NAME]` table.
#[derive(Clone, PartialEq)]
pub(crate) struct Role {
    pub tools: Vec<String>,
    /// `None` means all of them.
    pub collections: Option<Vec<String>>,
    /// Each is `PROPERTY`, or `COLLECTION.PROPERTY`.
    pub hide: Vec<String>,
    /// The members of these groups have the role.
    pub groups: Vec<String>,
    pub origin: Origin,
}

/// A `[people.NAME]` table.
#[derive(PartialEq)]
pub(crate) struct Person {
    pub roles: Vec<String>,
    /// What servers call this person.
    pub id: Option<Json>,
}

impl RoleTable {
    /// The roles that the caller has, whether by name or through a group.
    pub fn roles_of(&self, caller: &Caller) -> impl Iterator<Item = &Role> {
        let person = self.people.get(&caller.person);

        self.roles.iter().filter_map(move |(name, role)| {
            let by_name = person.is_some_and(|person| person.roles.contains(name));
            let by_group = role
                .groups
                .iter()
                .any(|group| caller.groups.contains(group));
            (by_name || by_group).then_some(role)
        })
    }
}

impl Role {
    /// Whether its `tools` include this one.
    pub fn lists(&self, tool: &Tool) -> bool {
        let mut entries = self.tools.iter();
        entries.any(|entry| Self::entry_lists(entry, tool))
    }

    /// Whether one entry of `tools` names the tool. It may spell the tool as a rule does
    /// (`mcp__kb__search`), as a client sees it (`kb__search`), or by its own name (`search`).
    pub fn entry_lists(entry: &str, tool: &Tool) -> bool {
        if let Some(rest) = entry.strip_prefix("mcp__") {
            return rest == tool.server || wildcard(entry, &tool.rule_name);
        }

        if entry.contains("__") {
            wildcard(entry, without_prefix(&tool.rule_name))
        } else {
            wildcard(entry, &tool.name)
        }
    }

    /// Whether it lists every tool of a server, and so the server itself.
    pub fn lists_all_of(&self, server: &str) -> bool {
        let mut entries = self.tools.iter().map(|entry| without_prefix(entry));

        entries.any(|entry| {
            entry == "*" || entry == server || entry.strip_suffix("__*") == Some(server)
        })
    }

    /// Whether its `collections` include this one.
    pub fn includes(&self, collection: &str) -> bool {
        match &self.collections {
            Some(patterns) => patterns.iter().any(|pattern| wildcard(pattern, collection)),
            None => true,
        }
    }

    /// The properties that it hides in a collection.
    pub fn hides<'a>(&'a self, collection: &str) -> impl Iterator<Item = &'a str> {
        let entries = self.hide.iter();

        entries.filter_map(move |entry| match entry.rsplit_once('.') {
            Some((only_in, property)) => alike(collection, only_in).then_some(property),
            None => Some(entry.as_str()),
        })
    }
}

fn without_prefix(name: &str) -> &str {
    name.strip_prefix("mcp__").unwrap_or(name)
}

impl Reader<'_> {
    pub(super) fn role_table(&self, file: &MapFile) -> RoleTable {
        let mut roles = BTreeMap::new();
        for (name, table) in &file.roles {
            let role = Role {
                tools: table.value.tools.clone(),
                collections: table.value.collections.clone(),
                hide: table.value.hide.clone(),
                groups: table.value.groups.clone(),
                origin: self.origin(table),
            };
            roles.insert(name.clone(), role);
        }

        let mut people = BTreeMap::new();
        for (name, table) in &file.people {
            people.insert(name.clone(), self.person(name, table, &roles));
        }

        RoleTable {
            rank: self.rank,
            roles,
            people,
        }
    }

    fn person(
        &self,
        name: &str,
        table: &Spanned<PersonFile>,
        known: &BTreeMap<String, Role>,
    ) -> Person {
        let mut roles = Vec::new();
        for entry in &table.value.roles {
            let role = &entry.value;
            if known.contains_key(role) {
                roles.push(role.clone());
                continue;
            }

            let advice = nearest(role, known.keys());
            let advice = advice.unwrap_or_else(|| format!("add [roles.{role}]"));
            self.error(entry, format!("this file has no role `{role}`"), advice);
        }

        let id = table.value.id.as_ref().map(|Data(id)| id.clone());
        if let Some(id) = &id
            && scalar_text(id).is_none_or(|text| text.is_empty())
        {
            let cause = format!("the `id` of `{name}` identifies nobody");
            self.error(table, cause, "write a string or a number");
        }

        Person { roles, id }
    }
}

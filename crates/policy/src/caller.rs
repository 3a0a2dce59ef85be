//! Who is calling, and how far their pairing and their connection reach.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    pub person: String,
    pub agent: Option<String>,
    /// `None` on the owner's own connection, which grants do not limit.
    pub grants: Option<Grants>,
    /// From an OAuth token. Roles name them in `groups`.
    pub groups: Vec<String>,
    pub narrowing: Narrowing,
}

/// What a paired agent was given. A set of collections that is `None` means all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grants {
    pub servers: BTreeSet<String>,
    /// The collections of each capability that names none of its own.
    pub collections: Option<BTreeSet<String>>,
    /// By name, such as `files:read` or `kb:notes`.
    pub capabilities: BTreeMap<String, Option<BTreeSet<String>>>,
}

impl Grants {
    /// Whether the capability is granted, for this collection if one is named.
    pub fn cover(&self, capability: &str, collection: Option<&str>) -> bool {
        self.capabilities.get(capability).is_some_and(|own| {
            let limit = own.as_ref().or(self.collections.as_ref());
            limit
                .zip(collection)
                .is_none_or(|(limit, collection)| limit.contains(collection))
        })
    }

    pub(crate) fn limit_collections(&self, server: &str) -> bool {
        self.collections.is_some()
            || self
                .on(server)
                .any(|(_, collections)| collections.is_some())
    }

    /// Whether the pairing, or any capability on the server, includes the collection.
    pub(crate) fn reveal(&self, server: &str, collection: &str) -> bool {
        self.collections
            .as_ref()
            .is_some_and(|paired| paired.contains(collection))
            || self
                .on(server)
                .any(|(name, _)| self.cover(name, Some(collection)))
    }

    fn on(&self, server: &str) -> impl Iterator<Item = (&String, &Option<BTreeSet<String>>)> {
        self.capabilities
            .iter()
            .filter(move |(name, _)| name.split_once(':').is_some_and(|it| it.0 == server))
    }
}

/// What a connection gives up of its own accord.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Narrowing {
    pub readonly: bool,
    pub owndata: bool,
}

impl Narrowing {
    pub fn parse(access: Option<&str>, scope: Option<&str>) -> Result<Self, String> {
        let read = |setting: &str, value: Option<&str>, narrow: &str| match value {
            None | Some("default") => Ok(false),
            Some(value) if value == narrow => Ok(true),
            Some(_) => Err(format!("{setting} must be `{narrow}` or `default`")),
        };
        Ok(Self {
            readonly: read("access", access, "readonly")?,
            owndata: read("scope", scope, "owndata")?,
        })
    }
}

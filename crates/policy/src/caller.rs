//! Who is calling, and how far their pairing and their connection reach.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// All that a verdict needs to know about who makes a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The person on whose behalf the call is made.
    pub person: String,
    /// The paired agent that makes it. `None` on a person's own connection.
    pub agent: Option<String>,
    /// What that agent was granted. `None` on a person's own connection, which grants do not limit.
    pub grants: Option<Grants>,
    /// The person's groups at the identity provider. A role goes to those in its `groups`.
    pub groups: Vec<String>,
    pub narrowing: Narrowing,
}

/// What a paired agent was given. A set of collections that is `None` means all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grants {
    /// The servers that the agent is paired with.
    pub servers: BTreeSet<String>,
    /// The collections of each capability that names none of its own.
    pub collections: Option<BTreeSet<String>>,
    /// Each capability, such as `files:read` or `kb:notes`, with its own collections.
    pub capabilities: BTreeMap<String, Option<BTreeSet<String>>>,
}

/// What a connection gives up of its own accord.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Narrowing {
    /// It may only read.
    pub readonly: bool,
    /// It may reach only the data of the caller's own person.
    pub owndata: bool,
    /// It comes over HTTP, and so has no project on this machine.
    pub is_remote: bool,
}

impl Grants {
    /// Whether the capability is granted, and for this collection if one is named.
    pub fn cover(&self, capability: &str, collection: Option<&str>) -> bool {
        let Some(own_collections) = self.capabilities.get(capability) else {
            return false;
        };

        let granted = own_collections.as_ref().or(self.collections.as_ref());
        match (granted, collection) {
            (Some(granted), Some(collection)) => granted.contains(collection),
            _ => true,
        }
    }

    /// Whether any capability on the server is limited to some collections.
    pub(crate) fn limit_collections(&self, server: &str) -> bool {
        let mut capabilities = self.capabilities_on(server);
        self.collections.is_some() || capabilities.any(|(_, collections)| collections.is_some())
    }

    /// Whether the pairing, or any capability on the server, includes the collection.
    pub(crate) fn reveal(&self, server: &str, collection: &str) -> bool {
        if let Some(paired) = &self.collections
            && paired.contains(collection)
        {
            return true;
        }

        let mut capabilities = self.capabilities_on(server);
        capabilities.any(|(capability, _)| self.cover(capability, Some(collection)))
    }

    fn capabilities_on(
        &self,
        server: &str,
    ) -> impl Iterator<Item = (&String, &Option<BTreeSet<String>>)> {
        self.capabilities.iter().filter(move |(capability, _)| {
            let parts = capability.split_once(':');
            parts.is_some_and(|(own_server, _)| own_server == server)
        })
    }
}

impl Narrowing {
    /// Reads the `access` and `scope` that a client asks for. The error is a message for it.
    pub fn parse(access: Option<&str>, scope: Option<&str>) -> Result<Self, String> {
        Ok(Self {
            readonly: is_narrowed("access", access, "readonly")?,
            owndata: is_narrowed("scope", scope, "owndata")?,
            is_remote: false,
        })
    }
}

fn is_narrowed(setting: &str, value: Option<&str>, narrow: &str) -> Result<bool, String> {
    match value {
        None | Some("default") => Ok(false),
        Some(value) if value == narrow => Ok(true),
        Some(_) => Err(format!("{setting} must be `{narrow}` or `default`")),
    }
}

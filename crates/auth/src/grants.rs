//! What an agent has been granted, and how granting and revoking change it. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use byleave_policy::Grants;
use byleave_wire::{reveal, reveal_line};
use serde::{Deserialize, Serialize};

use crate::AuthError;
use crate::error::invalid;

/// The collections that a grant covers. `None` is all of them.
pub type Collections = Option<BTreeSet<String>>;

/// `SERVER:NAME`. It is also the OAuth scope that asks for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Capability {
    server: String,
    name: String,
}

impl Capability {
    pub fn read(server: &str) -> Result<Self, AuthError> {
        format!("{server}:read").parse()
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    pub fn is_read(&self) -> bool {
        self.name == "read"
    }

    /// The capabilities in an OAuth `scope` value. Other scopes, such as `openid`, mean nothing here.
    pub fn in_scope(scope: &str) -> BTreeSet<Self> {
        scope
            .split(' ')
            .filter_map(|scope| scope.parse().ok())
            .collect()
    }
}

impl FromStr for Capability {
    type Err = AuthError;

    fn from_str(text: &str) -> Result<Self, AuthError> {
        let usable = |part: &str| {
            !part.is_empty() && !part.contains(['*', '\n', '\t']) && reveal(part) == part
        };
        match text.split_once(':') {
            Some((server, name)) if usable(server) && usable(name) => Ok(Self {
                server: server.into(),
                name: name.into(),
            }),
            _ => invalid!(
                "`{}` is not a capability: write SERVER:NAME, such as files:write",
                reveal_line(text)
            ),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.server, self.name)
    }
}

impl TryFrom<String> for Capability {
    type Error = AuthError;

    fn try_from(text: String) -> Result<Self, AuthError> {
        text.parse()
    }
}

impl From<Capability> for String {
    fn from(capability: Capability) -> Self {
        capability.to_string()
    }
}

/// Each capability carries its own collections, so that widening one never widens another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Granted {
    /// Chosen at pairing: what a grant covers when it names no collection.
    pub collections: Collections,
    pub capabilities: BTreeMap<Capability, Collections>,
}

impl Granted {
    pub fn new(
        capabilities: impl IntoIterator<Item = Capability>,
        collections: Collections,
    ) -> Self {
        Self {
            capabilities: capabilities
                .into_iter()
                .map(|each| (each, collections.clone()))
                .collect(),
            collections,
        }
    }

    pub fn servers(&self) -> BTreeSet<String> {
        self.capabilities
            .keys()
            .map(|capability| capability.server.clone())
            .collect()
    }

    pub(crate) fn add(&mut self, capability: Capability, collections: Collections) {
        let added = collections.or_else(|| self.collections.clone());
        let held = self
            .capabilities
            .remove(&capability)
            .unwrap_or(Some(BTreeSet::new()));
        self.capabilities.insert(capability, union(held, added));
    }

    /// Takes collections from one capability or from all. A capability left with none goes too.
    pub(crate) fn take(
        &mut self,
        only: Option<&Capability>,
        taken: &BTreeSet<String>,
    ) -> Result<(), AuthError> {
        let chosen = self
            .capabilities
            .iter_mut()
            .filter(|(capability, _)| only.is_none_or(|only| only == *capability));
        for (capability, held) in chosen {
            let Some(held) = held else {
                invalid!(
                    "{capability} covers every collection, so none can be taken from it: \
                     revoke it whole, then grant it with --collection for those that stay"
                );
            };
            held.retain(|collection| !taken.contains(collection));
        }
        self.capabilities
            .retain(|_, held| held.as_ref().is_none_or(|held| !held.is_empty()));
        if let (None, Some(paired)) = (only, &mut self.collections) {
            paired.retain(|collection| !taken.contains(collection));
        }
        Ok(())
    }

    pub(crate) fn to_policy(&self) -> Grants {
        Grants {
            servers: self.servers(),
            collections: None,
            capabilities: self
                .capabilities
                .iter()
                .map(|(name, held)| (name.to_string(), held.clone()))
                .collect(),
        }
    }
}

fn union(one: Collections, other: Collections) -> Collections {
    Some(one?.into_iter().chain(other?).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capability(text: &str) -> Capability {
        text.parse().unwrap()
    }

    fn only(names: &[&str]) -> Collections {
        Some(names.iter().map(|name| name.to_string()).collect())
    }

    #[test]
    fn a_collection_granted_for_one_capability_widens_no_other() {
        let mut granted = Granted::new([capability("kb:read")], only(&["a"]));
        granted.add(capability("kb:notes"), only(&["b"]));
        granted.add(capability("kb:files"), None);
        let grants = granted.to_policy();
        assert_eq!(grants.capabilities["kb:read"], only(&["a"]));
        assert_eq!(grants.capabilities["kb:notes"], only(&["b"]));
        assert_eq!(grants.capabilities["kb:files"], only(&["a"]));
    }

    #[test]
    fn a_revoked_collection_does_not_return_with_the_next_grant() {
        let mut granted = Granted::new([capability("kb:read")], only(&["a", "b"]));
        granted.add(capability("kb:notes"), only(&["b"]));
        granted.take(None, &only(&["b"]).unwrap()).unwrap();
        granted.add(capability("kb:files"), None);
        assert_eq!(
            granted,
            Granted::new(
                [capability("kb:read"), capability("kb:files")],
                only(&["a"])
            )
        );
    }

    #[test]
    fn one_collection_cannot_be_taken_from_all() {
        assert!(
            Granted::new([capability("kb:read")], None)
                .take(None, &only(&["a"]).unwrap())
                .is_err()
        );
    }

    #[test]
    fn a_capability_names_one_server_and_one_thing() {
        for text in [
            "write",
            ":write",
            "files:",
            "files:*",
            "*:read",
            "files:wr\nite",
        ] {
            assert!(text.parse::<Capability>().is_err(), "{text:?}");
        }
    }
}

//! What an agent has been granted, and how granting and revoking change that. No I/O happens here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use byleave_policy::Grants;
use byleave_wire::{reveal, reveal_line};
use serde::{Deserialize, Serialize};

use crate::AuthError;
use crate::error::invalid;

/// The collections that a grant covers. `None` means all of them.
pub type Collections = Option<BTreeSet<String>>;

/// Something that can be granted, written `SERVER:NAME`. That is also its OAuth scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Capability {
    server: String,
    name: String,
}

/// All of one agent's grants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Granted {
    /// The collections that were chosen at pairing. A grant that names none covers these.
    pub collections: Collections,
    /// Each capability has its own collections, so that widening one never widens another.
    pub capabilities: BTreeMap<Capability, Collections>,
}

impl Capability {
    /// The capability to read from a server.
    pub fn read(server: &str) -> Result<Self, AuthError> {
        format!("{server}:read").parse()
    }

    /// The capabilities in an OAuth `scope` value. Other scopes, such as `openid`, are skipped.
    pub fn in_scope(scope: &str) -> BTreeSet<Self> {
        scope
            .split(' ')
            .filter_map(|scope| scope.parse().ok())
            .collect()
    }

    /// The server's name in the map.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Whether it is `SERVER:read`.
    pub fn is_read(&self) -> bool {
        self.name == "read"
    }
}

impl FromStr for Capability {
    type Err = AuthError;

    fn from_str(text: &str) -> Result<Self, AuthError> {
        match text.split_once(':') {
            Some((server, name)) if is_plain(server) && is_plain(name) => Ok(Self {
                server: server.to_owned(),
                name: name.to_owned(),
            }),
            _ => invalid!(
                "`{}` is not a capability: write SERVER:NAME, such as files:write",
                reveal_line(text)
            ),
        }
    }
}

/// Whether half of a capability names exactly one thing, and shows as it is written.
fn is_plain(part: &str) -> bool {
    !part.is_empty() && !part.contains(['*', '\n', '\t']) && reveal(part) == part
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

impl Granted {
    /// The grants of a new pairing: each of `capabilities`, for the same `collections`.
    pub fn new(
        capabilities: impl IntoIterator<Item = Capability>,
        collections: Collections,
    ) -> Self {
        let capabilities = capabilities
            .into_iter()
            .map(|capability| (capability, collections.clone()))
            .collect();

        Self {
            collections,
            capabilities,
        }
    }

    /// The servers on which the agent has any capability.
    pub fn servers(&self) -> BTreeSet<String> {
        self.capabilities
            .keys()
            .map(|capability| capability.server.clone())
            .collect()
    }

    /// Grants a capability for more collections. If none are named, those of the pairing are meant.
    pub(crate) fn add(&mut self, capability: Capability, collections: Collections) {
        let added = collections.or_else(|| self.collections.clone());

        let covered = match self.capabilities.remove(&capability) {
            Some(held) => union(held, added),
            None => added,
        };
        self.capabilities.insert(capability, covered);
    }

    /// Takes collections from one capability, or from all. A capability left with none goes too.
    pub(crate) fn remove_collections(
        &mut self,
        only: Option<&Capability>,
        removed: &BTreeSet<String>,
    ) -> Result<(), AuthError> {
        for (capability, covered) in &mut self.capabilities {
            if only.is_some_and(|only| only != capability) {
                continue;
            }

            let Some(covered) = covered else {
                invalid!(
                    "{capability} covers every collection, so none can be taken from it: \
                     revoke it whole, then grant it with --collection for those that stay"
                );
            };
            covered.retain(|collection| !removed.contains(collection));
        }
        self.capabilities
            .retain(|_, covered| !covers_nothing(covered));

        // Otherwise the next grant that names no collection would bring them back.
        if only.is_none()
            && let Some(paired) = &mut self.collections
        {
            paired.retain(|collection| !removed.contains(collection));
        }
        Ok(())
    }

    /// These grants in the form that the policy judges.
    pub(crate) fn to_policy(&self) -> Grants {
        let capabilities = self
            .capabilities
            .iter()
            .map(|(capability, covered)| (capability.to_string(), covered.clone()))
            .collect();

        Grants {
            servers: self.servers(),
            collections: None,
            capabilities,
        }
    }
}

fn union(one: Collections, other: Collections) -> Collections {
    // If either is all collections, so is the union.
    let mut both = one?;
    let mut other = other?;

    both.append(&mut other);
    Some(both)
}

fn covers_nothing(collections: &Collections) -> bool {
    collections.as_ref().is_some_and(BTreeSet::is_empty)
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
        granted
            .remove_collections(None, &only(&["b"]).unwrap())
            .unwrap();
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
                .remove_collections(None, &only(&["a"]).unwrap())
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

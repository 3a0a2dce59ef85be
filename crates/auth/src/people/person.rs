//! A person, as they are stored.

use byleave_store::{Entry, PersonId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A person's account. It is stored under their name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    #[serde(rename = "standing")]
    pub account_type: AccountType,
    /// The groups that the identity provider named at the last sign-in.
    pub groups: Vec<String>,
    pub added_at: Timestamp,
    pub(crate) id: PersonId,
    /// The key of what cannot be moved to a new key, such as a sandbox's private home. It is the
    /// name for a person whom a store of format 1 held, and the id for everyone else.
    pub(crate) storage_name: String,
    /// When the previous holder of the name was removed, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name_freed_at: Option<Timestamp>,
    #[serde(rename = "proof")]
    pub(crate) method: SignInMethod,
}

impl Entry for Person {
    const KIND: &'static str = "person";
}

/// How much of byleave itself a person may manage. It is unrelated to the roles in a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AccountType {
    /// The first person: an admin who cannot be removed.
    Owner,
    Admin,
    Member,
}

/// How a person signs in. An account has only one way, so a provider cannot claim a local account.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SignInMethod {
    /// With the passphrase that has this hash.
    Passphrase(String),
    /// Not yet bound. The first account at the provider that bears the name takes it.
    Invited,
    /// At the provider, as this subject.
    Provider {
        issuer: String,
        subject: String,
        /// False for someone who was admitted through a group, and not added by an admin.
        invited: bool,
    },
}

impl Person {
    /// Identifies them for good.
    pub fn id(&self) -> &PersonId {
        &self.id
    }

    pub(crate) fn new(account_type: AccountType, method: SignInMethod, now: Timestamp) -> Self {
        let id = PersonId::random();

        Self {
            account_type,
            groups: Vec::new(),
            added_at: now,
            storage_name: id.to_string(),
            id,
            name_freed_at: None,
            method,
        }
    }

    /// Whether they sign in with a passphrase, and not at the identity provider.
    pub fn has_passphrase(&self) -> bool {
        self.passphrase_hash().is_some()
    }

    /// Whether they may use byleave while they are in `groups`.
    ///
    /// Only someone who was admitted through a group depends on being in one.
    pub(crate) fn is_admitted(&self, groups: &[String], admit_groups: &[String]) -> bool {
        match self.method {
            SignInMethod::Provider { invited: false, .. } => {
                groups.iter().any(|group| admit_groups.contains(group))
            }
            _ => true,
        }
    }

    pub(super) fn passphrase_hash(&self) -> Option<&str> {
        match &self.method {
            SignInMethod::Passphrase(hash) => Some(hash),
            SignInMethod::Invited | SignInMethod::Provider { .. } => None,
        }
    }
}

impl AccountType {
    /// The word that commands print.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Admin => "admin",
            Self::Member => "member",
        }
    }
}

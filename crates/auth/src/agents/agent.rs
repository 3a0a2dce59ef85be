//! An agent, as it is stored.

use byleave_store::Entry;
use byleave_wire::{Digest, random_id};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Granted;

/// A client that has been paired to act for a person. It is stored under its name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Agent {
    /// The person's name. Their agents are removed with them, so it never means a later holder.
    pub person: String,
    pub granted: Granted,
    pub paired_at: Timestamp,
    /// How the client described itself at first use. A change is only reported, since any client
    /// can claim any description.
    pub fingerprint: Option<String>,
    /// The latest description that differed from the first.
    pub changed_fingerprint: Option<String>,
    /// Random, so that a later agent of the same name is another one.
    pub(crate) pairing: String,
    /// How many times it has lost a grant.
    #[serde(default)]
    revocations: u64,
    #[serde(rename = "proof")]
    pub(crate) method: AuthMethod,
}

impl Entry for Agent {
    const KIND: &'static str = "agent";
}

/// How an agent shows who it is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AuthMethod {
    /// With the secret that was shown at pairing, or with the credential in a local file. They
    /// differ, so that the one that was shown is stored nowhere.
    Secret { shown: Digest, local: Digest },
    /// With a token that byleave issued. Replacing the family ends every token at once.
    Consent {
        #[serde(rename = "series")]
        family: String,
    },
    /// With a JWT of the organisation's provider.
    Provider {
        /// Whether a token's scopes add grants. That ends with the first revocation.
        scopes_grant: bool,
    },
}

impl Agent {
    pub(crate) fn new(person: &str, granted: Granted, method: AuthMethod, now: Timestamp) -> Self {
        Self {
            person: person.to_owned(),
            granted,
            paired_at: now,
            fingerprint: None,
            changed_fingerprint: None,
            pairing: random_id(),
            revocations: 0,
            method,
        }
    }

    /// Whether this is a client of the provider that has lost every grant.
    ///
    /// The provider goes on issuing tokens to it, so its entry stays, to keep them from counting.
    pub fn is_barred(&self) -> bool {
        match self.method {
            AuthMethod::Provider { scopes_grant } => {
                !scopes_grant && self.granted.capabilities.is_empty()
            }
            AuthMethod::Secret { .. } | AuthMethod::Consent { .. } => false,
        }
    }

    /// How it shows who it is, as commands print that: `secret`, `oauth` or `provider`.
    pub fn credential_kind(&self) -> &'static str {
        match self.method {
            AuthMethod::Secret { .. } => "secret",
            AuthMethod::Consent { .. } => "oauth",
            AuthMethod::Provider { .. } => "provider",
        }
    }

    /// The family of the tokens that count now, if byleave issues this agent's tokens.
    pub(crate) fn token_family(&self) -> Option<&str> {
        match &self.method {
            AuthMethod::Consent { family } => Some(family),
            AuthMethod::Secret { .. } | AuthMethod::Provider { .. } => None,
        }
    }

    /// See [`Identity::grant_generation`](crate::Identity::grant_generation).
    pub(crate) fn grant_generation(&self) -> String {
        if self.revocations == 0 {
            self.pairing.clone()
        } else {
            format!("{}.{}", self.pairing, self.revocations)
        }
    }

    /// Voids the agent's requests and extensions. Call it whenever a grant is lost.
    pub(crate) fn advance_grant_generation(&mut self) {
        self.revocations += 1;
    }
}

//! An agent, as it is stored.

use byleave_store::Entry;
use byleave_wire::{Digest, random_id};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Granted;

#[derive(Clone, Serialize, Deserialize)]
pub struct Agent {
    pub person: String,
    pub granted: Granted,
    pub paired_at: Timestamp,
    /// How the client described itself at first use. A tripwire, not a credential.
    pub fingerprint: Option<String>,
    /// The latest description that differed from it.
    pub changed_fingerprint: Option<String>,
    pub(crate) pairing: String,
    #[serde(default)]
    revocations: u64,
    pub(crate) proof: AgentProof,
}

impl Entry for Agent {
    const KIND: &'static str = "agent";
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentProof {
    /// The local credential is a secret of its own, so that the one shown at pairing is kept nowhere.
    Secret { shown: Digest, local: Digest },
    /// Tokens that byleave issues. Only those of the current series count.
    Consent { series: String },
    /// JWTs that the organisation's provider issues. Their scopes add grants until someone revokes one.
    Provider { scopes_grant: bool },
}

impl Agent {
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

    pub(crate) fn new(person: &str, granted: Granted, proof: AgentProof) -> Self {
        Self {
            person: person.into(),
            granted,
            paired_at: Timestamp::now(),
            fingerprint: None,
            changed_fingerprint: None,
            pairing: random_id(),
            revocations: 0,
            proof,
        }
    }

    /// Whether this is a client of the provider that was revoked whole.
    pub fn is_barred(&self) -> bool {
        matches!(
            self.proof,
            AgentProof::Provider {
                scopes_grant: false
            }
        ) && self.granted.capabilities.is_empty()
    }

    /// `secret`, `oauth` or `provider`.
    pub fn credential_kind(&self) -> &'static str {
        match self.proof {
            AgentProof::Secret { .. } => "secret",
            AgentProof::Consent { .. } => "oauth",
            AgentProof::Provider { .. } => "provider",
        }
    }
}

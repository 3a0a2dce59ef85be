//! One client under one configuration.

use std::sync::Arc;

use byleave_auth::Identity;
use byleave_policy::{Caller, Narrowing, Policy};
use byleave_wire::Digest;

use super::snapshot::Config;

/// Who a client is, and the configuration by which its calls are judged. Only the gate makes one.
#[non_exhaustive]
pub struct View {
    pub config: Arc<Config>,
    pub identity: Identity,
    /// The identity as the policy sees it, with the client's narrowing.
    pub caller: Caller,
    /// Names the pairing and the person together. Requests, rounds, tasks and rates belong to it.
    /// It stays the same when the same agent comes with a new token.
    pub principal: Digest,
}

impl View {
    pub(crate) fn new(config: Arc<Config>, identity: Identity, narrowing: Narrowing) -> Self {
        Self {
            config,
            caller: identity.caller(narrowing),
            principal: Digest::of_parts([&identity.pairing, &identity.person]),
            identity,
        }
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        self.config.policy()
    }

    /// The text with every known secret masked.
    pub fn masked(&self, text: &str) -> String {
        self.config.sanitiser.text(text).into_owned()
    }
}

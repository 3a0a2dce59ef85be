//! What a connection has presented, before anyone has looked up whose it is.

use std::collections::BTreeSet;
use std::sync::Arc;

use byleave_policy::settings::ProviderSettings;
use byleave_store::PersonId;
use byleave_wire::Digest;
use jiff::Timestamp;

use crate::Capability;

/// What a connection has presented. It permits nothing until a [`Directory`](crate::Directory)
/// recognises it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Credential {
    /// A process of the local user that names no agent.
    Owner,
    /// The digest of a pairing secret or of a local credential.
    Pairing(Digest),
    /// An OAuth access token.
    Token(Arc<Token>),
}

/// An OAuth access token that has been verified. Its agent may since have been revoked.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Token {
    pub(crate) agent: String,
    pub(crate) expires: Timestamp,
    pub(crate) issuer: TokenIssuer,
}

/// Who issued a token, with what is needed to tell whether it still counts.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum TokenIssuer {
    /// byleave itself. The token counts while its agent has this token family.
    Byleave { family: String },
    /// The organisation's identity provider.
    Provider(ProviderClaims),
}

/// What a token of the identity provider says, and the settings under which it was verified.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProviderClaims {
    pub person_id: PersonId,
    pub settings: Box<ProviderSettings>,
    pub scopes: BTreeSet<Capability>,
    pub groups: Vec<String>,
}

impl Credential {
    /// Whether this is a token whose time has run out. Other credentials do not expire.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        match self {
            Self::Token(token) => token.expires <= now,
            Self::Owner | Self::Pairing(_) => false,
        }
    }
}

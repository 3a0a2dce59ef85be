//! Who is calling: people, their agents and grants, stored secrets, and OAuth in its three roles.
//!
//! | OAuth role | Job | Where |
//! |---|---|---|
//! | Resource server | Checks the tokens of clients | [`ResourceServer`] |
//! | Authorization server | Issues those tokens | [`issuer`], with sign-in at the [`provider`] |
//! | Client | Gets tokens for MCP servers | [`login`], [`UpstreamTokens`] |
//!
//! No step of a sign-in leaves state in a process, so any replica can serve the next one. The time
//! always comes from the store's clock.
//!
//! The feature `passkeys` adds the module of that name. It is off by default, because WebAuthn
//! brings many dependencies that only the web inbox needs.

pub mod agents;
mod blocking;
mod change;
mod credential;
mod directory;
mod error;
mod grants;
pub mod issuer;
pub mod login;
mod name;
mod oauth;
#[cfg(feature = "passkeys")]
pub mod passkeys;
pub mod people;
pub mod provider;
mod resource;
mod vault;
pub mod web;

pub use credential::{Credential, Token};
pub use directory::{Directory, Identity};
pub use error::{AuthError, LoginNeed};
pub use grants::{Capability, Collections, Granted};
pub use login::UpstreamTokens;
pub use oauth::Callback;
pub use people::{FreshProof, SignedIn};
pub use resource::{ResourceServer, resource_metadata};
pub use vault::{
    Expanded, KEY_VARIABLE, MAX_SECRET_BYTES, OWN_VARIABLES, SHORTEST_SECRET, Sealed, SecretPlace,
    SecretSign, Vault, account_names, flagged, literal_secrets, looks_secret, secret_places,
};

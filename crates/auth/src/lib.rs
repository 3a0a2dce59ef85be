//! Who is calling: people, agents and their grants, stored secrets, and OAuth in its three roles.
//!
//! | Role | Module |
//! |---|---|
//! | Resource server: checks the tokens of clients | [`ResourceServer`] |
//! | Authorization server: issues them | [`issuer`], with sign-in at the organisation's [`provider`] |
//! | Client: gets tokens for servers | [`login`], [`UpstreamTokens`] |
//!
//! No step of a sign-in leaves state in a process, so any replica can serve the next one.

pub mod agents;
mod blocking;
mod change;
mod clock;
mod directory;
mod error;
mod grants;
pub mod issuer;
pub mod login;
mod name;
mod oauth;
mod passphrase;
pub mod people;
pub mod provider;
mod resource;
mod vault;
pub mod web;

pub use directory::{Credential, Directory, Identity, Token};
pub use error::AuthError;
pub use grants::{Capability, Collections, Granted};
pub use login::UpstreamTokens;
pub use oauth::Callback;
pub use people::{FreshProof, SignedIn};
pub use resource::{ResourceServer, resource_metadata};
pub use vault::{
    Expanded, MAX_SECRET_BYTES, OWN_VARIABLES, SHORTEST_SECRET, Sealed, Vault, flagged,
    literal_secrets, looks_secret,
};

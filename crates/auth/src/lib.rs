//! Who is calling: people, agents and their grants, stored secrets, and OAuth in its three roles.
//!
//! All state is in the store, so that any process can serve any step of a sign-in.

pub mod agents;
mod change;
mod clock;
mod directory;
mod error;
mod grants;
mod name;
mod passphrase;
pub mod people;
mod private_file;
mod resource;
mod upstream;
mod vault;
pub mod web;

pub use agents::REVOKE_GRACE;
pub use directory::{Credential, Directory, Identity, Token};
pub use error::AuthError;
pub use grants::{Capability, Collections, Granted};
pub use people::SignedIn;
pub use resource::ResourceServer;
pub use upstream::UpstreamTokens;
pub use vault::{Expanded, MAX_SECRET_BYTES, Vault};

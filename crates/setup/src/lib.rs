//! Setting byleave up, and putting a map in force.
//!
//! | Module | Job |
//! |---|---|
//! | [`clients`] | Reads and changes MCP clients' configuration files |
//! | [`draft`] | Drafts a server's part of the map |
//! | [`apply`] | Shows a person what a change to the map means, and saves it |
//! | [`init`] | Uses all three to put a working set-up behind a map, and to go back |
//!
//! This crate prints nothing and starts no server by itself. The program lends it both abilities
//! through [`Setup`].

pub mod apply;
pub mod clients;
mod context;
pub mod draft;
mod error;
mod files;
pub mod init;
mod masking;
mod random_keys;

pub use context::{
    Answer, CheckError, Confinement, Console, Inspection, MapChecks, NotRead, Setup,
};
pub use error::SetupError;

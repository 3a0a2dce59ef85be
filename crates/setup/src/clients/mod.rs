//! MCP clients' configuration files: where they are, which servers they start, and how to change
//! only that.

pub mod bundled;
mod edit;
mod entries;
mod error;
mod inherited;
mod json;
mod launch;
mod locations;
mod places;
mod references;
mod route;
mod settings;
mod skipped_hooks;
mod switches;
mod toml;

pub use entries::ServerEntry;
pub use error::{ConfigError, Unroutable};
pub use launch::Launch;
pub use locations::{Client, ConfigFile, Folders};
pub use route::{Prompts, Route};
pub use settings::{
    allow_in_claude_code, exempt_in_claude_code, is_exempt_in_claude_code, remove_allowed,
    remove_exemption,
};
pub use skipped_hooks::{SkippedHook, skipped_hooks};
pub use switches::Switches;

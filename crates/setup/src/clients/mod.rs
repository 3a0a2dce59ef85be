//! MCP clients' configuration files: where they are, which servers they start, and how to change only that.

mod edit;
mod entries;
mod json;
mod places;
mod references;
mod route;
mod settings;
mod toml;

pub use entries::{Launch, ServerEntry};
pub use places::{Client, ConfigFile, Folders};
pub use route::{Prompts, Route};
pub use settings::{allow_in_claude_code, remove_allowed};

/// What is wrong with a client's file, with the line where the parser gives one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

//! The map's PreToolUse hooks. Whatever goes wrong with one stops the call.

mod command;
pub mod error;
mod http;
pub mod output;
pub mod run;

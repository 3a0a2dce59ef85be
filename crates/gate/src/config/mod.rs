//! Everything that a verdict rests on, held in memory and reloaded when it changes.

pub mod cache;
pub mod compiled_map;
pub mod error;
mod inotify;
pub mod launch_values;
pub mod snapshot;
mod stamps;
pub mod view;

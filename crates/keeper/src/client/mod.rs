//! The side of a keeper's clients: `byleave hook`, and `byleave exec`.

mod exec;
mod hook;

pub use exec::{ExecError, exec};
pub use hook::{FoundKeeper, KeeperFor, StartError};

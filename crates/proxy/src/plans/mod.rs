//! Plans: several calls under one approval, run once, and taken back if one of them fails.

mod execution;
mod report;
pub mod running;
mod snapshots;
pub mod submitting;

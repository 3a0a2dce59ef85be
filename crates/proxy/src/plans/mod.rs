//! Plans: several calls under one approval, run once, and taken back if one of them fails.

mod execution;
mod report;
mod restoring;
pub mod running;
pub mod submitting;

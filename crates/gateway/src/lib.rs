//! The pipeline that every call passes. `pipeline/mod.rs` tells one call's whole story.

pub mod approvals;
mod catalog;
mod confinement;
mod doorbell;
mod doubts;
mod gateway;
mod hooks;
mod launch;
mod listen;
pub mod maps;
mod names;
mod outside;
mod own_tools;
mod pipeline;
mod plans;
mod rates;
mod resources;
mod secrets;
mod servers;
mod snapshot;
mod stamps;
mod tasks;
mod view;

pub use confinement::sandbox_profile;
pub use gateway::{Connection, Failure, Gateway, Governed, Options};
pub use launch::inspect;
pub use outside::{Observation, Observer, Reach};
pub use snapshot::StartError;

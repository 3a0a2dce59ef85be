//! Several calls under one approval.

pub mod approved;
pub mod beginning;
pub mod proposing;
mod summary;

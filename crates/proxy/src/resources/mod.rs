//! Resources and completions.

pub mod exposure;
pub mod list;
pub mod routing;

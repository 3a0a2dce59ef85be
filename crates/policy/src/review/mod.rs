//! The map as a person reviews it: its table, its weak spots, and what a change to it permits.

mod changes;
mod dead_rules;
mod findings;
mod table;

pub use findings::{Finding, Severity, Topic};
pub use table::TableRow;

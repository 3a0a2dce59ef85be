//! The map as a person reviews it: its table, its weak spots, and what a change to it means.

mod against_catalog;
mod changes;
mod dead_rules;
mod finding;
mod patterns;
mod replay;
mod ship;
mod statements;
mod table;
mod weak_spots;
mod work;

pub use against_catalog::changed_definitions;
pub use finding::{Finding, Severity, Topic};
pub use replay::PastCall;
pub use ship::{Deployment, LogState, ShipAnswer, ShipStatus};
pub use table::TableRow;

/// A count with its noun, such as "1 tool" or "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    if count == 1 {
        format!("1 {noun}")
    } else {
        format!("{count} {noun}s")
    }
}

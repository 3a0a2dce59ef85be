//! The map, its rules, and the pure function that judges a call.

mod disk;
pub mod kinds;
mod sanitise;
pub mod settings;

pub use disk::Disk;
pub use kinds::Facts;
pub use sanitise::Sanitiser;

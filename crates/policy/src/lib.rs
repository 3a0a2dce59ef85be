//! The map, its rules, and the pure function that judges a call.

pub mod settings;

//! The map as a person reviews it.

mod changes;

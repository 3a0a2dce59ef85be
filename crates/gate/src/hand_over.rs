//! The handle of a built-in call.

/// Stands for handing a call back to its client, or on to the sandbox. Only the gate makes one.
pub struct HandOver(pub(crate) ());

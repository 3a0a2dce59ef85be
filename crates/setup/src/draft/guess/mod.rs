//! Guesses from a tool's name, description, schema and annotations. A guess only shapes a row that
//! asks, and never decides a call.

mod arguments;
mod conditions;
mod effect;
#[cfg(test)]
mod tests;
mod vocabulary;
mod words;

pub(super) use self::arguments::{Argument, arguments};
pub(super) use self::conditions::added_effects;
pub(super) use self::effect::{effect, is_shared_service};
pub(super) use self::words::words_of;

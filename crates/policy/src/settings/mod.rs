//! The parts of the map that configure byleave itself and take no part in a verdict.

mod journal;
mod log;
mod notify;
mod oauth;

pub use journal::*;
pub use log::*;
pub use notify::*;
pub use oauth::*;

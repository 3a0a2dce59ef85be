//! What comes back from a server, checked, filtered and sanitised before the client sees it.

pub mod filtering;
pub mod notifications;
pub mod questions;
pub mod rejection;
pub mod reply;
pub mod shape;

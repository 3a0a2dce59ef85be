//! Finds clients' configurations, drafts a map and routes the clients through byleave.

pub mod clients;
pub mod draft;

//! Tasks. The client gets an id that only it can use, and a result passes its tool's filters.

pub mod following;
pub mod states;
pub mod stored;

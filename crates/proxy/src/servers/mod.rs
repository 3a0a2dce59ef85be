//! The servers that the proxy starts or connects to.
//!
//! `launch.rs` is private to this module, and so is every handle that it makes. The rest of the
//! proxy can send a server nothing but what the gate has authorized.

pub mod confinement;
mod drift;
pub mod inspection;
mod launch;
pub mod pool;
pub mod running;
mod tokens;

//! The gate on a real SQLite store, with a clock that the tests move.

#![expect(
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod answering;
mod clock;
mod expiry;
mod holding;
mod in_flight;
mod leases;
mod map;
mod plans;
mod rates;
mod replica;
mod simulation;
mod site;

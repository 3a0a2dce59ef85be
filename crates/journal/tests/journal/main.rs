//! The journal, driven as the broker and the gate drive it, on real files.

#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod edits;
mod later_work;
mod limits;
mod random;
mod site;

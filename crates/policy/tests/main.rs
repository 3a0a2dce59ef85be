#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a helper of tests fails as they do"
)]

mod kinds;
mod map;
#[cfg(unix)]
mod work;

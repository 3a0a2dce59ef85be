//! The proxy hands out no server, so nothing outside it can send to one past the gate.
//!
//! This first example is the twin of the failing ones, and shows that their other names resolve.
//! Stable rustdoc does not compare the error codes, so check the code of any that you change.
//!
//! ```no_run
//! fn starts_servers(proxy: &byleave_proxy::Proxy, connection: &byleave_proxy::Connection) {
//!     let _ = proxy.start_servers(connection);
//! }
//! ```
//!
//! The pool of running servers cannot be reached through a `Proxy`.
//!
//! ```compile_fail,E0616
//! fn reaches_the_pool(proxy: &byleave_proxy::Proxy) {
//!     let _ = &proxy.shared;
//! }
//! ```
//!
//! Neither a running server nor the recipe that builds one can be named.
//!
//! ```compile_fail,E0603
//! use byleave_proxy::servers::running::RunningServer;
//! ```
//!
//! ```compile_fail,E0603
//! use byleave_proxy::servers::launch::Recipe;
//! ```

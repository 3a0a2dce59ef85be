//! How the gate reaches approvers.

use std::io;

use futures_util::future::BoxFuture;

use crate::approvals::request::Request;

/// Tells approvers of requests, and knows where the inbox is.
pub trait Notifier: Send + Sync {
    /// The address of a request's page in the inbox, if any process hosts the inbox.
    fn link<'a>(&'a self, request_id: &'a str) -> BoxFuture<'a, Option<String>>;

    /// Tells the approvers of a new request. Returns whether one of them is likely to see it now.
    fn announce<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, bool>;

    /// The loopback ports on which byleave listens. No call may name them.
    fn own_ports(&self) -> io::Result<Vec<u16>>;
}

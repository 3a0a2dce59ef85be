//! What the gateway needs from the program around it.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;

use crate::approvals::Request;

/// How approvers are reached.
pub trait Reach: Send + Sync {
    /// The address of a request's page in the inbox, if any process hosts it.
    fn link<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Option<String>>;

    /// Tells the approvers of a new request. True if one of them can be expected to see it now.
    fn announce<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, bool>;

    /// The loopback ports on which byleave listens. No call may name them.
    fn own_ports(&self) -> Vec<u16>;
}

/// Is told of every call once it has ended. It must not block.
pub trait Observer: Send + Sync {
    fn call_ended(&self, call: &Observation<'_>);
}

pub struct Observation<'a> {
    pub method: &'a str,
    /// Empty when the call named nothing that the map knows.
    pub server: &'a str,
    /// Empty unless it is a mapped tool, so that its values are bounded.
    pub tool: &'a str,
    pub verdict: &'a str,
    pub outcome: &'a str,
    pub started: SystemTime,
    pub duration: Duration,
    pub traceparent: Option<&'a str>,
}

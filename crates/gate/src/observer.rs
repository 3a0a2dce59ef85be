//! What the gate reports to metrics and traces.

use std::time::{Duration, SystemTime};

/// Is told of every call once it has ended.
pub trait Observer: Send + Sync {
    /// This runs on the call's own task, so it must not block.
    fn call_ended(&self, call: &Observation<'_>);
}

/// One call that has ended. It holds none of the arguments.
pub struct Observation<'a> {
    pub method: &'a str,
    /// Empty when the call named nothing that the map knows.
    pub server: &'a str,
    /// Empty unless it is a mapped tool, so that a client cannot invent labels for metrics.
    pub tool: &'a str,
    pub verdict: &'a str,
    pub outcome: &'a str,
    pub started: SystemTime,
    pub duration: Duration,
    /// The W3C trace context that the client sent.
    pub traceparent: Option<&'a str>,
}

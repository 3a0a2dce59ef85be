//! What travels beside a request's params, whichever revision it came in.

use std::sync::Arc;

use crate::Json;

/// What is known about the client that sent a request, and the way to notify it.
#[derive(Clone, Default)]
pub struct Exchange {
    /// The client's name and version. It is self-declared, and never an identity.
    pub client: Option<Json>,
    /// The client's capabilities, in the shape of the stateless revision.
    pub capabilities: Json,
    /// The least severe log message that the client wants. `None` wants none.
    pub log_level: Option<Arc<str>>,
    /// `None` when nothing can reach the client before the answer.
    pub events: Option<Events>,
}

/// Receives the notifications that belong to one request, each as its method and params, in order.
/// It must not block.
pub type Events = Arc<dyn Fn(&str, Json) + Send + Sync>;

impl Exchange {
    /// Sends the client a notification, if it can be reached.
    pub fn notify(&self, method: &str, params: Json) {
        if let Some(events) = &self.events {
            events(method, params);
        }
    }
}

//! What travels beside a request's params, whichever revision it came in.

use std::sync::Arc;

use crate::Json;

/// The asking side of one request.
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

/// Takes a request's notifications, as method and params, in order. It never blocks.
pub type Events = Arc<dyn Fn(&str, Json) + Send + Sync>;

impl Exchange {
    pub fn notify(&self, method: &str, params: Json) {
        if let Some(events) = &self.events {
            events(method, params);
        }
    }
}

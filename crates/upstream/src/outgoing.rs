//! A request on its way to a server.

use std::sync::Arc;
use std::time::Duration;

use byleave_wire::{Exchange, Json, Method};

use crate::permission::{Origin, Permission};

/// One round of one request, in the stateless revision.
///
/// Every request carries a permission:
///
/// ```
/// # use std::sync::Arc;
/// # use byleave_upstream::{Outgoing, Permission};
/// # use byleave_wire::{Exchange, Json, Method};
/// fn request(exchange: &Exchange, permission: Arc<dyn Permission>) -> Outgoing<'_> {
///     Outgoing {
///         method: Method::CallTool,
///         params: Json::default(),
///         exchange,
///         caller: "agent",
///         definition: None,
///         timeout: None,
///         idempotent: false,
///         permission,
///     }
/// }
/// ```
///
/// One without it does not compile:
///
/// ```compile_fail,E0063
/// # use std::sync::Arc;
/// # use byleave_upstream::{Outgoing, Permission};
/// # use byleave_wire::{Exchange, Json, Method};
/// fn request(exchange: &Exchange, permission: Arc<dyn Permission>) -> Outgoing<'_> {
///     Outgoing {
///         method: Method::CallTool,
///         params: Json::default(),
///         exchange,
///         caller: "agent",
///         definition: None,
///         timeout: None,
///         idempotent: false,
///     }
/// }
/// ```
pub struct Outgoing<'a> {
    pub method: Method,
    pub params: Json,
    /// The client's capabilities, and where the request's notifications go.
    pub exchange: &'a Exchange,
    /// Tells apart the agents that share a server, so that none gets what was meant for another.
    pub caller: &'a str,
    /// The definition by which the tool was judged. A restarted server must still have it.
    pub definition: Option<&'a Json>,
    /// `None` waits for as long as the server takes.
    pub timeout: Option<Duration>,
    /// Whether it may be sent once more if its server or its connection is lost.
    pub idempotent: bool,
    /// Asked just before each write that is made for this request.
    pub permission: Arc<dyn Permission>,
}

impl Outgoing<'_> {
    /// The origin of every message that is sent for this request.
    pub(crate) fn origin(&self) -> Origin {
        Origin::Caller(Arc::clone(&self.permission))
    }
}

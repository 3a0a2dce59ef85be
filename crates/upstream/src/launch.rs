//! How to reach a server, and what to ask it.

use std::sync::Arc;
use std::time::Duration;

use byleave_sandbox::{Profile, Program};
use byleave_wire::{Exchange, Json, Method, Secret};
use futures_util::future::BoxFuture;

use crate::permission::{Origin, Permission};

/// Takes what a server says outside the protocol, line by line. The lines may hold secrets.
pub type Diagnostics = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Launch {
    pub transport: Transport,
    /// The client capabilities that the server may rely on.
    pub capabilities: Json,
}

pub enum Transport {
    Stdio {
        program: Program,
        profile: Option<Profile>,
    },
    Http {
        url: Secret,
        headers: Vec<(String, Secret)>,
        tokens: Option<Arc<dyn TokenSource>>,
    },
}

/// Supplies the bearer token of each HTTP request.
pub trait TokenSource: Send + Sync {
    /// `Ok(None)` sends no token. The error is shown to the caller.
    fn token<'a>(
        &'a self,
        refused: Option<Refused<'a>>,
    ) -> BoxFuture<'a, Result<Option<Secret>, String>>;
}

/// A request that the server answered with 401 or 403.
pub struct Refused<'a> {
    pub token: Option<&'a Secret>,
    /// The `WWW-Authenticate` header, or nothing.
    pub challenge: &'a str,
}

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
    pub exchange: &'a Exchange,
    /// Tells apart the agents that share this server, so that none gets what was meant for another.
    pub caller: &'a str,
    /// The definition of the tool that is called.
    pub definition: Option<&'a Json>,
    pub timeout: Option<Duration>,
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

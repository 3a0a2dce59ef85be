//! How to start or reach a server.

use std::sync::Arc;

use byleave_sandbox::{Profile, Program};
use byleave_wire::{Json, Secret};
use futures_util::future::BoxFuture;

/// Takes what a server says outside the protocol, line by line. The lines may hold secrets.
pub type Diagnostics = Arc<dyn Fn(&str) + Send + Sync>;

/// Everything that is needed to open a session with a server.
pub struct Launch {
    pub transport: Transport,
    /// The client capabilities that the server may rely on.
    pub capabilities: Json,
}

/// Where a server is.
pub enum Transport {
    /// A child process, which is spoken to on its standard input and output.
    Stdio {
        program: Program,
        /// The sandbox that confines it. `None` runs it unconfined.
        profile: Option<Profile>,
    },
    /// A URL, which is tried as Streamable HTTP and then as HTTP+SSE.
    Http {
        url: Secret,
        /// Sent with every request.
        headers: Vec<(String, Secret)>,
        tokens: Option<Arc<dyn TokenSource>>,
    },
}

/// Supplies the bearer token of each HTTP request.
pub trait TokenSource: Send + Sync {
    /// The token to send, or a better one after the server has `refused` the last.
    ///
    /// `Ok(None)` sends no token. The error is shown to the caller.
    fn token<'a>(
        &'a self,
        refused: Option<Refused<'a>>,
    ) -> BoxFuture<'a, Result<Option<Secret>, String>>;
}

/// A request that the server answered with 401 or 403.
pub struct Refused<'a> {
    /// The token that the request carried.
    pub token: Option<&'a Secret>,
    /// The response's `WWW-Authenticate` header. It is empty if there was none.
    pub challenge: &'a str,
}

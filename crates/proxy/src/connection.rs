//! A client's connection to the proxy.

use byleave_gate::Client;

/// Who is connected, and to which servers.
#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    /// One server, under its own names. With `None`, all servers are offered together.
    pub server: Option<String>,
}

impl Connection {
    /// Whether the connection is to this server, alone or among others.
    pub(crate) fn includes(&self, server: &str) -> bool {
        self.server.as_deref().is_none_or(|only| only == server)
    }
}

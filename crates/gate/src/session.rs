//! Which piece of work a call belongs to.

use std::path::Path;
use std::sync::Arc;

use byleave_wire::random_id;

/// A client chooses its own session's id, so the log keeps no more of it than this.
const MAX_ID_CHARS: usize = 200;

/// A client's conversation, or an MCP connection. It groups calls in the log and the journal, and
/// decides nothing.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// `None` if the client has no sessions, as with a stateless request over HTTP.
    pub id: Option<Arc<str>>,
    /// The folder in which the client works. `None` for a client on another machine.
    pub project: Option<Arc<Path>>,
}

impl Session {
    /// The session that a client has named, in this project.
    pub fn named(id: Option<&str>, project: &Path) -> Self {
        let shorten = |id: &str| id.chars().take(MAX_ID_CHARS).collect::<String>();

        Self {
            id: id.map(shorten).map(Arc::from),
            project: Some(project.into()),
        }
    }

    /// A new session for one MCP connection.
    pub fn for_connection(project: Option<&Path>) -> Self {
        Self {
            id: Some(random_id().into()),
            project: project.map(Arc::from),
        }
    }
}

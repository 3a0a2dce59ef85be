//! The asking side of a call.

use byleave_auth::Credential;
use byleave_policy::Narrowing;
use tokio_util::sync::CancellationToken;

use crate::session::Session;

/// What a client has proved, and what it has given up of its own accord.
#[derive(Clone)]
pub struct Client {
    pub credential: Credential,
    pub narrowing: Narrowing,
    pub session: Session,
    /// Cancelled when the client has left. A running call goes on, and a held one never starts.
    pub gone: CancellationToken,
}

impl Client {
    /// A client that has not left.
    pub fn new(credential: Credential, narrowing: Narrowing) -> Self {
        Self {
            credential,
            narrowing,
            session: Session::default(),
            gone: CancellationToken::new(),
        }
    }

    /// The same client, with its calls logged under this session.
    #[must_use]
    pub fn in_session(self, session: Session) -> Self {
        Self { session, ..self }
    }
}

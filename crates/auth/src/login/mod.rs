//! byleave as an OAuth client of MCP servers.
//!
//! Each person signs in to a server for themselves, unless the map gives it a service account. The
//! tokens are stored encrypted. No process holds them as configuration, so signing in, renewing and
//! signing out never make the others reload.

mod challenge;
mod discovery;
mod flow;
mod registration;
mod renewal;
mod stored;
mod target;
mod tokens;

use byleave_store::Tx;

use self::challenge::Challenge;
pub use self::flow::{begin, finish};
use self::stored::StoredLogin;
pub use self::target::Target;
pub use self::tokens::UpstreamTokens;
use crate::AuthError;
use crate::change::remove_all;

/// Removes a person's tokens, and the scopes that servers have asked of them.
pub(crate) fn remove_all_of(tx: &mut Tx, person: &str) -> Result<(), AuthError> {
    let prefix = target::key_prefix(person);

    remove_all::<StoredLogin>(tx, &prefix)?;
    remove_all::<Challenge>(tx, &prefix)
}

/// Removes the tokens of every person and service account.
pub(crate) fn remove_all_tokens(tx: &mut Tx) -> Result<(), AuthError> {
    remove_all::<StoredLogin>(tx, "")
}

//! The state between a WebAuthn challenge and its response.
//!
//! Anyone may ask for a challenge, so storing this state would let strangers fill the store. The
//! browser keeps it instead, encrypted, and sends it back with its response.

use std::time::Duration;

use byleave_store::{Entry, Tx};
use byleave_wire::random_id;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{AuthError, Sealed, Vault};

const LIFETIME: Duration = Duration::from_mins(5);

/// A challenge that waits for its response.
#[derive(Serialize, Deserialize)]
pub struct Ceremony<State> {
    id: String,
    expires: Timestamp,
    pub state: State,
}

/// What the page sends back.
#[derive(Deserialize)]
struct BrowserResponse<Credential> {
    ceremony: Sealed,
    credential: Credential,
}

/// Stored under the id of a ceremony that succeeded, so that its response cannot be replayed.
#[derive(Serialize, Deserialize)]
struct Spent;

impl Entry for Spent {
    const KIND: &'static str = "passkey_answered";
}

impl<State: Serialize + DeserializeOwned> Ceremony<State> {
    /// The JSON for the page: the browser's `options`, and the state, sealed for one `purpose`.
    pub fn begin(
        vault: &Vault,
        purpose: &str,
        state: State,
        options: impl Serialize,
    ) -> Result<Value, AuthError> {
        let now = vault.store().clock().now();
        let ceremony = Self {
            id: random_id(),
            expires: now + LIFETIME,
            state,
        };

        // The cause of a failure may name files, so it is for the operator and not for a visitor.
        let sealed = vault
            .seal(purpose, &ceremony)
            .map_err(AuthError::internal)?;
        Ok(json!({ "ceremony": sealed, "options": options }))
    }

    /// Reads a response into the ceremony that it answers, and the browser's credential.
    pub fn resume<Credential: DeserializeOwned>(
        vault: &Vault,
        purpose: &str,
        response: &str,
    ) -> Result<(Self, Credential), AuthError> {
        let response: BrowserResponse<Credential> =
            serde_json::from_str(response).map_err(|_| AuthError::WrongPasskey)?;

        match vault.open(purpose, &response.ceremony) {
            Ok(ceremony) => Ok((ceremony, response.credential)),
            Err(error) if error.is_transient() => Err(error),
            Err(_) => Err(AuthError::WrongPasskey),
        }
    }

    /// Marks the ceremony as used. It fails if it has expired, or has been used before.
    pub fn spend(&self, tx: &mut Tx) -> Result<(), AuthError> {
        if self.expires <= tx.now() || tx.get::<Spent>(&self.id)?.is_some() {
            return Err(AuthError::WrongPasskey);
        }

        // The mark outlasts the ceremony, for the sake of a replica whose clock is behind.
        tx.put(&self.id, &Spent, Some(self.expires + LIFETIME))?;
        Ok(())
    }
}

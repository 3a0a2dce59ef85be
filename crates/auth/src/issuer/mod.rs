//! byleave as an authorization server. A person's consent pairs the client as one of their agents.

mod clients;
mod consent;
mod parameters;
mod tokens;

use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

pub use self::clients::{Client, register};
pub use self::consent::Authorization;
use self::parameters::Parameters;
pub(crate) use self::tokens::look_up;
pub use self::tokens::{exchange, revoke};
use crate::AuthError;

/// The body of an error reply, as OAuth words it.
#[derive(Debug, Serialize)]
pub struct Refusal {
    error: &'static str,
    error_description: String,
}

impl Refusal {
    fn new(error: &'static str, description: impl ToString) -> Self {
        Self {
            error,
            error_description: description.to_string(),
        }
    }

    /// Whether the fault is ours, so that the client should keep its tokens and try again.
    pub fn is_passing(&self) -> bool {
        self.error == "temporarily_unavailable"
    }
}

impl From<AuthError> for Refusal {
    fn from(error: AuthError) -> Self {
        tracing::error!("cannot answer an OAuth client: {error}");
        Self::new(
            "temporarily_unavailable",
            "the gateway cannot use its store",
        )
    }
}

/// The document of RFC 8414.
pub fn metadata(base: &Url) -> Value {
    let issuer = identifier(base);
    json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "registration_endpoint": format!("{issuer}/register"),
        "revocation_endpoint": format!("{issuer}/revoke"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    })
}

pub(crate) fn identifier(base: &Url) -> String {
    base.origin().ascii_serialization()
}

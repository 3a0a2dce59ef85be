//! byleave as an OAuth authorization server. A person's consent pairs the client as their agent.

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
pub(crate) use self::tokens::find_access_token;
pub use self::tokens::{exchange, revoke};
use crate::AuthError;

/// The body of an error response from the registration, token or revocation endpoint.
#[derive(Debug, Serialize)]
pub struct OAuthError {
    error: ErrorCode,
    error_description: String,
}

/// The error codes of OAuth that byleave uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum ErrorCode {
    InvalidClientMetadata,
    InvalidGrant,
    InvalidRedirectUri,
    InvalidRequest,
    InvalidTarget,
    TemporarilyUnavailable,
    UnsupportedGrantType,
}

impl OAuthError {
    /// Whether the fault is byleave's, so that the client should keep its tokens and try again.
    pub fn is_transient(&self) -> bool {
        self.error == ErrorCode::TemporarilyUnavailable
    }
}

impl ErrorCode {
    fn because(self, description: impl Into<String>) -> OAuthError {
        OAuthError {
            error: self,
            error_description: description.into(),
        }
    }
}

impl From<AuthError> for OAuthError {
    /// The cause goes to the operator, and not to the client, which may be anyone's.
    fn from(error: AuthError) -> Self {
        tracing::error!("cannot answer an OAuth client: {error}");
        ErrorCode::TemporarilyUnavailable.because("the gateway cannot use its store")
    }
}

/// The authorization server metadata (RFC 8414) of the gateway at `base`.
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

/// The issuer identifier of the gateway at `base`.
pub(crate) fn identifier(base: &Url) -> String {
    base.origin().ascii_serialization()
}

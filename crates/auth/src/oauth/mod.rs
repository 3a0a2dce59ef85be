//! The parts of OAuth that more than one role needs.

mod assertion;
mod fetch;
mod metadata;
mod token;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use byleave_wire::{Digest, reveal_line};
use serde::Deserialize;
use url::Url;

pub use self::fetch::{REQUEST_TIMEOUT, Reach, is_secure, secure_url};
pub use self::metadata::{Metadata, same_issuer, well_known};
pub use self::token::{Client, ClientProof, TokenError, Tokens};
use crate::AuthError;
use crate::error::remote;

/// The S256 challenge of a PKCE verifier.
pub fn pkce_challenge(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(Digest::of(verifier))
}

/// Another party's words, made fit for a one-line message.
pub fn quoted(text: &str) -> String {
    format!("`{:.200}`", reveal_line(text))
}

/// The query with which an authorization server sends a browser back.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    pub(crate) state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Callback {
    pub fn from_url(url: &Url) -> Self {
        let get = |name: &str| {
            url.query_pairs()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
        };
        Self {
            state: get("state").unwrap_or_default(),
            code: get("code"),
            iss: get("iss"),
            error: get("error"),
            error_description: get("error_description"),
        }
    }

    /// The issuer is checked first, so that not even an error is taken from the wrong party.
    pub(crate) fn code_from(&self, server: &Metadata) -> Result<&str, AuthError> {
        match &self.iss {
            Some(issuer) if *issuer != server.issuer => {
                remote!(
                    "the answer comes from {}, and not from {}",
                    quoted(issuer),
                    quoted(&server.issuer)
                )
            }
            None if server.authorization_response_iss_parameter_supported => {
                remote!(
                    "the answer does not name its issuer, though {} promises that",
                    quoted(&server.issuer)
                )
            }
            _ => {}
        }
        match (&self.error, &self.code) {
            (None, Some(code)) => Ok(code),
            (None, None) => remote!("the answer holds no authorization code"),
            (Some(error), _) => {
                remote!(
                    "the sign-in was refused: {}",
                    quoted(self.error_description.as_ref().unwrap_or(error))
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_challenge_is_that_of_rfc_7636() {
        let challenge = super::pkce_challenge("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");
        assert_eq!(challenge, "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }
}

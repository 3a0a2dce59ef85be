//! The end of an authorization code flow in which byleave is the client.

use serde::Deserialize;
use url::Url;

use super::{IssuerMetadata, quoted};
use crate::AuthError;
use crate::error::remote;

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
    /// Reads the query of the URL at which the browser arrived.
    pub fn from_url(url: &Url) -> Self {
        let parameter = |name: &str| {
            let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
            Some(value.into_owned())
        };

        Self {
            state: parameter("state").unwrap_or_default(),
            code: parameter("code"),
            iss: parameter("iss"),
            error: parameter("error"),
            error_description: parameter("error_description"),
        }
    }

    /// The authorization code, provided that this callback comes from `issuer`.
    pub(crate) fn code_from(&self, issuer: &IssuerMetadata) -> Result<&str, AuthError> {
        // This comes first, so that not even an error is taken from the wrong party.
        self.check_issuer(issuer)?;

        if let Some(error) = &self.error {
            let reason = self.error_description.as_ref().unwrap_or(error);
            remote!("the sign-in was refused: {}", quoted(reason));
        }
        match &self.code {
            Some(code) => Ok(code),
            None => remote!("the answer holds no authorization code"),
        }
    }

    /// The check of RFC 9207, which stops one authorization server from posing as another.
    fn check_issuer(&self, expected: &IssuerMetadata) -> Result<(), AuthError> {
        let Some(issuer) = &self.iss else {
            if expected.authorization_response_iss_parameter_supported {
                remote!(
                    "the answer does not name its issuer, though {} promises that",
                    quoted(&expected.issuer)
                );
            }
            return Ok(());
        };

        if *issuer != expected.issuer {
            remote!(
                "the answer comes from {}, and not from {}",
                quoted(issuer),
                quoted(&expected.issuer)
            );
        }
        Ok(())
    }
}

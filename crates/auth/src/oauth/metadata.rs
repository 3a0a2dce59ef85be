//! What an authorization server says about itself.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Reach, pkce_challenge, quoted, secure_url};
use crate::AuthError;
use crate::error::remote;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub jwks_uri: Option<String>,
    pub userinfo_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: bool,
    pub client_id_metadata_document_supported: bool,
}

impl Metadata {
    /// Where an issuer's metadata may be: by RFC 8414, then by OpenID's two rules.
    pub fn places(issuer: &str) -> Result<Vec<Url>, AuthError> {
        let issuer = secure_url(issuer)?;
        let mut appended = issuer.clone();
        appended.set_path(&format!(
            "{}/.well-known/openid-configuration",
            issuer.path().trim_end_matches('/')
        ));
        let inserted = ["oauth-authorization-server", "openid-configuration"]
            .map(|name| well_known(&issuer, name));
        let mut places: Vec<_> = inserted.into_iter().chain([appended]).collect();
        places.dedup();
        Ok(places)
    }

    pub async fn fetch(reach: &Reach, issuer: &str, places: &[Url]) -> Result<Self, AuthError> {
        for place in places {
            let reply = reach.get(place).await?;
            let Some(found) = reply
                .parse::<Self>()
                .filter(|found| reply.status.is_success() && !found.issuer.is_empty())
            else {
                continue;
            };
            if !same_issuer(&found.issuer, issuer) {
                remote!(
                    "the metadata of {} names another issuer, {}",
                    quoted(issuer),
                    quoted(&found.issuer)
                );
            }
            return Ok(found);
        }
        remote!(
            "{} publishes no authorization server metadata",
            quoted(issuer)
        )
    }

    /// Where to send a browser for an authorization code.
    pub fn authorization_url(
        &self,
        verifier: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Url, AuthError> {
        let mut url = secure_url(&self.authorization_endpoint)?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("code_challenge", &pkce_challenge(verifier))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        Ok(url)
    }

    pub fn has_pkce(&self) -> bool {
        self.code_challenge_methods_supported
            .iter()
            .flatten()
            .any(|method| method == "S256")
    }

    /// A server that lists no method takes HTTP Basic.
    pub fn takes(&self, method: &str) -> bool {
        match &self.token_endpoint_auth_methods_supported {
            Some(methods) => methods.iter().any(|listed| listed == method),
            None => method == "client_secret_basic",
        }
    }
}

/// `/.well-known/NAME` between the host and the path.
pub fn well_known(url: &Url, name: &str) -> Url {
    let mut place = url.clone();
    place.set_path(&format!(
        "/.well-known/{name}{}",
        url.path().trim_end_matches('/')
    ));
    place.set_query(None);
    place
}

/// With or without a final slash, an issuer has its metadata at the same place, and so is the same party.
pub fn same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

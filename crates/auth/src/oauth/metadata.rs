//! What an authorization server publishes about itself, and where to find that.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{OAuthHttp, pkce_challenge, quoted, secure_url};
use crate::AuthError;
use crate::error::remote;

/// The parts of an authorization server's metadata (RFC 8414) that byleave uses.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IssuerMetadata {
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

impl IssuerMetadata {
    /// Where an issuer's metadata may be: by RFC 8414, and then by OpenID Connect's two rules.
    pub fn locations(issuer: &str) -> Result<Vec<Url>, AuthError> {
        let issuer = secure_url(issuer)?;

        let issuer_path = issuer.path().trim_end_matches('/');
        let mut beneath_issuer = issuer.clone();
        beneath_issuer.set_path(&format!("{issuer_path}/.well-known/openid-configuration"));

        let mut locations = vec![
            well_known(&issuer, "oauth-authorization-server"),
            well_known(&issuer, "openid-configuration"),
            beneath_issuer,
        ];
        locations.dedup();
        Ok(locations)
    }

    /// The metadata at the first of `locations` that has any. It must name `issuer`.
    pub async fn fetch(
        http: &OAuthHttp,
        issuer: &str,
        locations: &[Url],
    ) -> Result<Self, AuthError> {
        for location in locations {
            let response = http.get(location).await?;
            let Some(metadata) = response.parse::<Self>() else {
                continue;
            };
            if !response.status.is_success() || metadata.issuer.is_empty() {
                continue;
            }

            if !same_issuer(&metadata.issuer, issuer) {
                remote!(
                    "the metadata of {} names another issuer, {}",
                    quoted(issuer),
                    quoted(&metadata.issuer)
                );
            }
            return Ok(metadata);
        }

        remote!(
            "{} publishes no authorization server metadata",
            quoted(issuer)
        )
    }

    /// Where to send a browser for an authorization code. Empty parameters are left out.
    pub fn authorization_url(
        &self,
        pkce_verifier: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Url, AuthError> {
        let mut url = secure_url(&self.authorization_endpoint)?;
        let given = parameters.iter().filter(|(_, value)| !value.is_empty());

        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("code_challenge", &pkce_challenge(pkce_verifier))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(given);
        Ok(url)
    }

    /// Whether it offers PKCE with SHA-256.
    pub fn supports_pkce(&self) -> bool {
        lists(&self.code_challenge_methods_supported, "S256")
    }

    /// Whether it names this scope among those that it knows.
    pub fn supports_scope(&self, scope: &str) -> bool {
        lists(&self.scopes_supported, scope)
    }

    /// Whether clients may authenticate in this way. A server that lists none takes HTTP Basic.
    pub fn supports_auth_method(&self, method: &str) -> bool {
        if self.token_endpoint_auth_methods_supported.is_none() {
            return method == "client_secret_basic";
        }
        lists(&self.token_endpoint_auth_methods_supported, method)
    }
}

/// The URL with `/.well-known/NAME` between its host and its path, and without its query.
pub fn well_known(url: &Url, name: &str) -> Url {
    let path = url.path().trim_end_matches('/');

    let mut location = url.clone();
    location.set_path(&format!("/.well-known/{name}{path}"));
    location.set_query(None);
    location
}

/// Whether two issuers are the same party. A final slash does not move their metadata.
pub fn same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|listed| listed == wanted)
}

//! Asking an authorization server to issue tokens, and to revoke them.

use byleave_wire::{Json, Secret};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::http::OAuthResponse;
use super::{IssuerMetadata, OAuthHttp, quoted, secure_url};
use crate::error::remote;
use crate::{AuthError, Vault};

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// byleave as a client of one authorization server.
///
/// Each request consumes it, because a signed assertion may be used only once.
pub struct TokenClient<'a> {
    pub http: OAuthHttp,
    pub issuer: &'a IssuerMetadata,
    pub client_id: &'a str,
    pub auth: ClientAuth,
}

/// How a client shows the token endpoint who it is.
pub enum ClientAuth {
    /// It is a public client, and only gives its id.
    None,
    /// With its secret, in the `Authorization` header.
    Basic(Secret),
    /// With its secret, in the form.
    Post(Secret),
    /// With a JWT that it has signed.
    Assertion(Secret),
}

/// A token endpoint's successful response.
#[derive(Deserialize)]
pub struct IssuedTokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    /// Some servers send the number as a string.
    expires_in: Option<Json>,
    token_type: Option<String>,
}

/// Why no tokens were issued.
pub enum TokenError {
    /// The code or refresh token is no good, and asking again will not help.
    InvalidGrant(AuthError),
    /// Anything else. It may pass, so the refresh token is worth keeping.
    Other(AuthError),
}

/// A token endpoint's refusal. Its description is not read, because servers quote the token in it.
#[derive(Deserialize)]
struct ErrorBody {
    error: String,
}

impl TokenClient<'_> {
    /// Asks for tokens. `grant` holds the form's fields, apart from those that identify the client.
    pub async fn request_tokens(self, grant: &[(&str, &str)]) -> Result<IssuedTokens, TokenError> {
        let issuer = quoted(&self.issuer.issuer);
        let response = self.post(&self.issuer.token_endpoint, grant).await?;

        if let Some(ErrorBody { error: code }) = response.parse() {
            let error = AuthError::Remote(format!("{issuer} refused a token: {}", quoted(&code)));
            if code == "invalid_grant" && !response.status.is_server_error() {
                return Err(TokenError::InvalidGrant(error));
            }
            return Err(TokenError::Other(error));
        }

        let tokens: IssuedTokens = response.json("a token")?;
        if !tokens.has_bearer_token() {
            let error = AuthError::Remote(format!("{issuer} issued no bearer token"));
            return Err(TokenError::Other(error));
        }
        Ok(tokens)
    }

    /// Has the server revoke a token (RFC 7009). A server that does not offer that is not asked.
    pub async fn revoke(self, token: &str) -> Result<(), AuthError> {
        let Some(endpoint) = &self.issuer.revocation_endpoint else {
            return Ok(());
        };

        let response = self.post(endpoint, &[("token", token)]).await?;
        if !response.status.is_success() {
            remote!(
                "{} answered {}",
                quoted(&self.issuer.issuer),
                response.status
            );
        }
        Ok(())
    }

    /// Posts a form as this client. Fields with an empty value are left out.
    async fn post(
        &self,
        endpoint: &str,
        fields: &[(&str, &str)],
    ) -> Result<OAuthResponse, AuthError> {
        let endpoint = secure_url(endpoint)?;
        let mut form = fields.to_vec();
        form.retain(|(_, value)| !value.is_empty());

        let request = self.http.request(Method::POST, &endpoint).await?;
        let request = self.authenticate(request, &mut form);
        OAuthResponse::receive(request.form(&form), &endpoint).await
    }

    fn authenticate<'form>(
        &'form self,
        request: RequestBuilder,
        form: &mut Vec<(&'form str, &'form str)>,
    ) -> RequestBuilder {
        match &self.auth {
            ClientAuth::Basic(secret) => {
                // OAuth has both parts form-encoded before they go into the header.
                let user = form_encoded(self.client_id);
                let password = form_encoded(secret.expose());
                return request.basic_auth(user, Some(password));
            }
            ClientAuth::None => form.push(("client_id", self.client_id)),
            ClientAuth::Post(secret) => {
                form.push(("client_id", self.client_id));
                form.push(("client_secret", secret.expose()));
            }
            ClientAuth::Assertion(assertion) => {
                form.push(("client_id", self.client_id));
                form.push(("client_assertion_type", JWT_ASSERTION));
                form.push(("client_assertion", assertion.expose()));
            }
        }
        request
    }
}

impl ClientAuth {
    /// From the `client_secret` in a map, which may hold references, in a way that `issuer` takes.
    pub async fn from_setting(
        vault: &Vault,
        client_secret: Option<&str>,
        issuer: &IssuerMetadata,
    ) -> Result<Self, AuthError> {
        let Some(client_secret) = client_secret else {
            return Ok(Self::None);
        };

        let secret = vault.expand_async(client_secret).await?;
        if issuer.supports_auth_method("client_secret_basic") {
            Ok(Self::Basic(secret))
        } else {
            Ok(Self::Post(secret))
        }
    }
}

impl IssuedTokens {
    /// How long the access token lasts, if the server said.
    pub fn lifetime_seconds(&self) -> Option<i64> {
        let seconds = self.expires_in.as_ref()?;
        match seconds.as_str() {
            Some(text) => text.parse().ok(),
            None => seconds.as_i64(),
        }
    }

    fn has_bearer_token(&self) -> bool {
        let token_type = self.token_type.as_deref().unwrap_or("bearer");
        token_type.eq_ignore_ascii_case("bearer") && !self.access_token.is_empty()
    }
}

impl From<AuthError> for TokenError {
    fn from(error: AuthError) -> Self {
        Self::Other(error)
    }
}

impl From<TokenError> for AuthError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::InvalidGrant(error) | TokenError::Other(error) => error,
        }
    }
}

fn form_encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

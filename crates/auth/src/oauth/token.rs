//! Asking an authorization server for tokens, and to end them.

use byleave_wire::Secret;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use super::fetch::Reply;
use super::{Metadata, Reach, assertion, quoted, secure_url};
use crate::error::remote;
use crate::{AuthError, Vault};

/// byleave, as an authorization server knows it.
pub struct Client {
    pub id: String,
    pub proof: ClientProof,
}

pub enum ClientProof {
    None,
    Basic(Secret),
    Post(Secret),
    /// In PEM form.
    PrivateKey(Secret),
}

#[derive(Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    /// Some servers send the number as a string.
    expires_in: Option<Value>,
    token_type: Option<String>,
}

pub enum TokenError {
    /// The grant is no good, and asking again will not help.
    Ended(AuthError),
    /// Anything else, which may pass.
    Failed(AuthError),
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

impl From<AuthError> for TokenError {
    fn from(error: AuthError) -> Self {
        Self::Failed(error)
    }
}

impl From<TokenError> for AuthError {
    fn from(error: TokenError) -> Self {
        let (TokenError::Ended(error) | TokenError::Failed(error)) = error;
        error
    }
}

impl Tokens {
    pub fn lifetime_seconds(&self) -> Option<i64> {
        self.expires_in
            .as_ref()
            .and_then(|value| value.as_i64().or_else(|| value.as_str()?.parse().ok()))
    }
}

impl ClientProof {
    /// From a `client_secret` in the map, which may hold references.
    pub async fn from_setting(
        vault: &Vault,
        secret: Option<&str>,
        server: &Metadata,
    ) -> Result<Self, AuthError> {
        let Some(secret) = secret else {
            return Ok(Self::None);
        };
        let secret = vault.expand_async(secret).await?;
        Ok(if server.takes("client_secret_basic") {
            Self::Basic(secret)
        } else {
            Self::Post(secret)
        })
    }
}

impl Client {
    pub async fn ask(
        &self,
        reach: &Reach,
        server: &Metadata,
        grant: &[(&str, &str)],
    ) -> Result<Tokens, TokenError> {
        let reply = self
            .post(reach, server, &server.token_endpoint, grant)
            .await?;
        // The description is left out, because servers quote the token in it.
        if let Some(Refusal { error }) = reply.parse() {
            let refused = AuthError::Remote(format!(
                "{} refused a token: {}",
                quoted(&server.issuer),
                quoted(&error)
            ));
            let ended = error == "invalid_grant" && !reply.status.is_server_error();
            return Err(if ended {
                TokenError::Ended(refused)
            } else {
                TokenError::Failed(refused)
            });
        }
        let tokens: Tokens = reply.json("a token")?;
        let is_bearer = tokens
            .token_type
            .as_ref()
            .is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
        if !is_bearer || tokens.access_token.is_empty() {
            return Err(AuthError::Remote(format!(
                "{} issued no bearer token",
                quoted(&server.issuer)
            ))
            .into());
        }
        Ok(tokens)
    }

    /// Has the server end a token, if it offers that (RFC 7009).
    pub async fn revoke(
        &self,
        reach: &Reach,
        server: &Metadata,
        token: &str,
    ) -> Result<(), AuthError> {
        let Some(endpoint) = &server.revocation_endpoint else {
            return Ok(());
        };
        let status = self
            .post(reach, server, endpoint, &[("token", token)])
            .await?
            .status;
        if !status.is_success() {
            remote!("{} answered {status}", quoted(&server.issuer));
        }
        Ok(())
    }

    /// Adds the client's proof. Fields with an empty value are left out.
    async fn post(
        &self,
        reach: &Reach,
        server: &Metadata,
        endpoint: &str,
        fields: &[(&str, &str)],
    ) -> Result<Reply, AuthError> {
        let signed;
        let mut form: Vec<_> = fields
            .iter()
            .copied()
            .filter(|(_, value)| !value.is_empty())
            .collect();
        match &self.proof {
            ClientProof::None => form.push(("client_id", &self.id)),
            ClientProof::Basic(_) => {}
            ClientProof::Post(secret) => {
                form.extend([("client_id", &*self.id), ("client_secret", secret.expose())])
            }
            ClientProof::PrivateKey(key) => {
                signed = assertion::sign(key, &self.id, &server.issuer)?;
                form.extend([
                    ("client_id", &*self.id),
                    (
                        "client_assertion_type",
                        "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                    ),
                    ("client_assertion", &signed),
                ]);
            }
        }
        let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let complete = |request: reqwest::RequestBuilder| match &self.proof {
            ClientProof::Basic(secret) => request
                .basic_auth(escaped(&self.id), Some(escaped(secret.expose())))
                .form(&form),
            _ => request.form(&form),
        };
        reach
            .send(Method::POST, &secure_url(endpoint)?, complete)
            .await
    }
}

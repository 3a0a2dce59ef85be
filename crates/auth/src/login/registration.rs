//! How byleave becomes known to a server's issuer as a client.

use byleave_wire::Secret;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Target;
use super::discovery::TokenSpec;
use crate::error::invalid;
use crate::oauth::{
    ClientAuth, IssuerMetadata, OAuthResponse, TokenClient, quoted, secure_url, sign_assertion,
};
use crate::{AuthError, Vault, web};

/// The ways to authenticate that byleave offers when it registers, the preferred one first.
const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

/// The client that byleave is to an issuer.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Registration {
    /// The one in the map. Its settings are read at each use, so that a new secret takes effect.
    Configured,
    /// One that byleave registered itself, or that a metadata document describes.
    #[serde(rename = "own")]
    Automatic {
        id: String,
        secret: Option<String>,
        /// Whether the secret goes in the `Authorization` header, and not in the form.
        basic: bool,
    },
}

/// A registration endpoint's response (RFC 7591).
#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

impl Registration {
    /// The client for a sign-in: the one in the map, a metadata document, or a new registration.
    ///
    /// Each sign-in registers anew, so no registration outlives its issuer or its redirect URI.
    pub async fn for_sign_in(
        target: &Target,
        spec: &TokenSpec,
        redirect: &Url,
    ) -> Result<Self, AuthError> {
        if target.oauth.client_id.is_some() {
            return Ok(Self::Configured);
        }

        if let Some(document) = &target.oauth.client_metadata_url
            && spec.issuer.client_id_metadata_document_supported
        {
            return Ok(Self::Automatic {
                id: document.clone(),
                secret: None,
                basic: false,
            });
        }

        register(target, spec, redirect).await
    }

    pub fn client_id<'a>(&'a self, target: &'a Target) -> Result<&'a str, AuthError> {
        match self {
            Self::Automatic { id, .. } => Ok(id),
            Self::Configured => match &target.oauth.client_id {
                Some(id) => Ok(id),
                None => invalid!("{} needs `oauth.client_id` in the map", target.server),
            },
        }
    }

    /// This client, ready to make one request to `issuer`.
    pub async fn token_client<'a>(
        &'a self,
        vault: &Vault,
        target: &'a Target,
        issuer: &'a IssuerMetadata,
    ) -> Result<TokenClient<'a>, AuthError> {
        let client_id = self.client_id(target)?;

        let auth = match self {
            Self::Configured => configured_auth(vault, target, client_id, issuer).await?,
            Self::Automatic { secret, basic, .. } => match secret {
                Some(secret) if *basic => ClientAuth::Basic(Secret::new(secret)),
                Some(secret) => ClientAuth::Post(Secret::new(secret)),
                None => ClientAuth::None,
            },
        };

        Ok(TokenClient {
            http: target.http()?,
            issuer,
            client_id,
            auth,
        })
    }
}

async fn configured_auth(
    vault: &Vault,
    target: &Target,
    client_id: &str,
    issuer: &IssuerMetadata,
) -> Result<ClientAuth, AuthError> {
    let Some(private_key) = &target.oauth.private_key else {
        let client_secret = target.oauth.client_secret.as_deref();
        return ClientAuth::from_setting(vault, client_secret, issuer).await;
    };

    let pem = vault.expand_async(private_key).await?;
    let now = vault.store().clock().now();
    let assertion = sign_assertion(&pem, client_id, &issuer.issuer, now)?;
    Ok(ClientAuth::Assertion(assertion))
}

async fn register(
    target: &Target,
    spec: &TokenSpec,
    redirect: &Url,
) -> Result<Registration, AuthError> {
    let issuer = &spec.issuer;
    let Some(endpoint) = &issuer.registration_endpoint else {
        invalid!(
            "{} does not let clients register themselves: register byleave there, \
             and set `oauth.client_id` for {}",
            quoted(&issuer.issuer),
            target.server
        );
    };
    let endpoint = secure_url(endpoint)?;

    let asked_method = AUTH_METHODS
        .into_iter()
        .find(|method| issuer.supports_auth_method(method))
        .unwrap_or("none");
    let application_type = if web::is_loopback(redirect) {
        "native"
    } else {
        "web"
    };
    let mut metadata = json!({
        "client_name": "byleave",
        "application_type": application_type,
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": asked_method,
    });
    if !spec.scopes.is_empty() {
        metadata["scope"] = json!(spec.scope());
    }

    let request = target.http()?.request(Method::POST, &endpoint).await?;
    let response = OAuthResponse::receive(request.json(&metadata), &endpoint).await?;
    let registered: Registered = response.json("a registration")?;

    // The issuer may choose another method than the one that was asked for.
    let method = registered
        .token_endpoint_auth_method
        .as_deref()
        .unwrap_or(asked_method);
    let secret = if method == "none" {
        None
    } else {
        registered.client_secret
    };
    Ok(Registration::Automatic {
        id: registered.client_id,
        secret,
        basic: method == "client_secret_basic",
    })
}

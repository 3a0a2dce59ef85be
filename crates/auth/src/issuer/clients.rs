//! Who a client says it is.
//!
//! Every client is a public one: it holds no secret, and PKCE ties its code to it. It either
//! registers itself, or has for its id the URL of a metadata document.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use byleave_policy::settings::OAuthSettings;
use byleave_wire::random_id;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{ErrorCode, OAuthError};
use crate::error::invalid;
use crate::oauth::{OAuthHttp, quoted, secure_url};
use crate::{AuthError, web};

const ID_PREFIX: &str = "byleave_client_";
const MAX_ID_BYTES: usize = 2048;
const MAX_NAME_CHARS: usize = 80;

/// An OAuth client that asks for a person's consent.
pub struct Client {
    pub id: String,
    /// What the client calls itself. Nothing checks it.
    pub name: String,
    /// The host that publishes its metadata document, if it has one. That much is verified.
    pub publisher: Option<String>,
    redirect_uris: Vec<String>,
}

/// What a client sends to register, and what its metadata document holds.
#[derive(Deserialize)]
struct ClientMetadata {
    client_id: Option<String>,
    client_name: Option<String>,
    redirect_uris: Vec<String>,
    /// The way of authenticating that it prefers.
    token_endpoint_auth_method: Option<String>,
    /// All the ways that it has, if it has several.
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// What a registered client's id encodes: a nonce, its name and its redirect URIs.
///
/// Registrations are not stored, because anyone may register, and strangers could fill the store.
/// They need no signature either: consent is bound to the whole id, so an altered id is simply
/// another client.
#[derive(Serialize, Deserialize)]
struct EncodedRegistration(String, String, Vec<String>);

/// Answers a client's request to register (RFC 7591).
///
/// Redirect URIs that are neither HTTPS nor loopback are left out.
pub fn register(body: &[u8], now: Timestamp) -> Result<Value, OAuthError> {
    let Ok(metadata) = serde_json::from_slice::<ClientMetadata>(body) else {
        let advice = "send a JSON object with a list of redirect_uris";
        return Err(ErrorCode::InvalidClientMetadata.because(advice));
    };

    let name = metadata.display_name();
    let mut redirect_uris = metadata.redirect_uris;
    redirect_uris.retain(|uri| secure_url(uri).is_ok());
    if redirect_uris.is_empty() {
        let rule = "a redirect URI must be HTTPS, or HTTP on loopback";
        return Err(ErrorCode::InvalidRedirectUri.because(rule));
    }

    let registration = EncodedRegistration(random_id(), name.clone(), redirect_uris.clone());
    let id = registration.to_client_id();
    if id.len() > MAX_ID_BYTES {
        let cause = "the redirect URIs are too many or too long";
        return Err(ErrorCode::InvalidClientMetadata.because(cause));
    }

    Ok(json!({
        "client_id": id,
        "client_id_issued_at": now.as_second(),
        "client_name": name,
        "redirect_uris": redirect_uris,
        "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    }))
}

impl Client {
    /// The client that has this id. If the id is a URL, this fetches the document there.
    pub(super) async fn find(id: &str, settings: &OAuthSettings) -> Result<Self, AuthError> {
        if id.len() > MAX_ID_BYTES {
            invalid!("the client id is longer than {MAX_ID_BYTES} bytes");
        }
        if id.starts_with("https://") {
            return Self::fetch(id, settings).await;
        }

        match EncodedRegistration::from_client_id(id) {
            Some(EncodedRegistration(_, name, redirect_uris)) => Ok(Self {
                id: id.to_owned(),
                name,
                publisher: None,
                redirect_uris,
            }),
            None => invalid!(
                "the client {} is not registered here; have it register again",
                quoted(id)
            ),
        }
    }

    /// Where to send the browser back to.
    ///
    /// It must be one of the client's own URIs. A client that has only one need not name it.
    pub(super) fn redirect_uri<'a>(&'a self, asked: Option<&'a str>) -> Result<&'a str, AuthError> {
        let Some(asked) = asked else {
            let [only] = self.redirect_uris.as_slice() else {
                invalid!("the client must name one of its redirect addresses in redirect_uri");
            };
            return Ok(only);
        };

        let is_registered = self
            .redirect_uris
            .iter()
            .any(|own| own == asked || same_but_for_loopback_port(own, asked));
        if !is_registered {
            invalid!(
                "the client did not register the redirect address {}",
                quoted(asked)
            );
        }
        Ok(asked)
    }

    async fn fetch(id: &str, settings: &OAuthSettings) -> Result<Self, AuthError> {
        let url = secure_url(id)?;
        if url.path() == "/" || url.as_str() != id {
            invalid!(
                "the client id {} must be an address with a path, in its plainest spelling",
                quoted(id)
            );
        }

        let private_hosts = settings
            .private_hosts
            .iter()
            .filter_map(|host| Url::parse(&format!("https://{host}")).ok());
        let response = OAuthHttp::trusting(private_hosts).get(&url).await?;
        let metadata: ClientMetadata = response.json("the client's metadata")?;

        if metadata.client_id.as_deref() != Some(id) {
            invalid!("the document at {} describes another client id", quoted(id));
        }
        // Such a client counts on a stolen refresh token being useless without its secret or key.
        if !metadata.can_be_public() {
            invalid!(
                "the client at {} proves itself by a secret or a key; byleave takes only `none`",
                quoted(id)
            );
        }

        Ok(Self {
            id: id.to_owned(),
            name: metadata.display_name(),
            publisher: url.host_str().map(str::to_owned),
            redirect_uris: metadata.redirect_uris,
        })
    }
}

impl ClientMetadata {
    fn display_name(&self) -> String {
        let name = self.client_name.as_deref().unwrap_or_default().trim();
        if name.is_empty() {
            return "Unnamed client".to_owned();
        }
        name.chars().take(MAX_NAME_CHARS).collect()
    }

    /// Whether it is willing to use the token endpoint without authenticating.
    fn can_be_public(&self) -> bool {
        let supported = &self.token_endpoint_auth_methods_supported;

        match self.token_endpoint_auth_method.as_deref() {
            None | Some("none") => true,
            Some("private_key_jwt") => supported.iter().any(|method| method == "none"),
            Some(_) => false,
        }
    }
}

impl EncodedRegistration {
    fn to_client_id(&self) -> String {
        let encoded = URL_SAFE_NO_PAD.encode(json!(self).to_string());
        format!("{ID_PREFIX}{encoded}")
    }

    fn from_client_id(id: &str) -> Option<Self> {
        let encoded = id.strip_prefix(ID_PREFIX)?;
        let json = URL_SAFE_NO_PAD.decode(encoded).ok()?;
        let registration: Self = serde_json::from_slice(&json).ok()?;

        // Anyone can write an id, so the limit that registering applies is checked again.
        let Self(_, name, _) = &registration;
        if name.chars().count() > MAX_NAME_CHARS {
            return None;
        }
        Some(registration)
    }
}

/// A program on the person's machine listens on whichever port is free (RFC 8252).
fn same_but_for_loopback_port(one: &str, other: &str) -> bool {
    match (loopback_without_port(one), loopback_without_port(other)) {
        (Some(one), Some(other)) => one == other,
        _ => false,
    }
}

fn loopback_without_port(uri: &str) -> Option<Url> {
    let mut url = Url::parse(uri).ok()?;
    if url.scheme() != "http" || !web::is_loopback(&url) {
        return None;
    }

    url.set_port(None).ok()?;
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(registered: &str, asked: &str) -> bool {
        let client = Client {
            id: String::new(),
            name: String::new(),
            publisher: None,
            redirect_uris: vec![registered.into()],
        };
        client.redirect_uri(Some(asked)).is_ok()
    }

    #[test]
    fn redirect_addresses_match_exactly_but_for_a_local_port() {
        assert!(accepts("https://app.test/cb", "https://app.test/cb"));
        assert!(accepts("http://localhost/cb", "http://localhost:5123/cb"));
        for asked in [
            "https://app.test/cb/",
            "https://app.test/cb?x",
            "https://app.test:1/cb",
            "https://APP.test/cb",
        ] {
            assert!(!accepts("https://app.test/cb", asked), "{asked}");
        }
        assert!(accepts("http://127.0.0.1:1/cb", "http://127.0.0.1:2/cb"));
        assert!(!accepts("http://127.0.0.1:1/cb", "http://localhost:1/cb"));
        assert!(!accepts("http://localhost/cb", "http://localhost:2/other"));
    }
}

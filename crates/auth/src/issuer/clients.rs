//! Who a client says it is. Every client is a public one: it holds no secret, and proves itself by PKCE.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use byleave_policy::settings::OAuthSettings;
use byleave_wire::random_id;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::Refusal;
use crate::error::invalid;
use crate::oauth::{Reach, quoted, secure_url};
use crate::{AuthError, web};

const ID_PREFIX: &str = "byleave_client_";
const MAX_ID_BYTES: usize = 2048;
const MAX_NAME_CHARS: usize = 80;

pub struct Client {
    pub id: String,
    /// The client's own claim.
    pub name: String,
    /// The host of its metadata document, which alone vouches for the name.
    pub publisher: Option<String>,
    redirect_uris: Vec<String>,
}

/// What a client sends to register, and what its metadata document holds.
#[derive(Deserialize)]
struct Description {
    client_id: Option<String>,
    client_name: Option<String>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    /// A client that can do several lists them here, and its favourite above.
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// A registered client's id is its registration: a nonce, its name and its redirect addresses.
///
/// Anyone may register, so a stored or signed record would prove no more, and strangers could fill the store.
/// Consent is bound to the whole id, so an altered one is another client.
#[derive(Serialize, Deserialize)]
struct Registration(String, String, Vec<String>);

/// Answers a registration by RFC 7591. Redirect addresses that are not HTTPS or loopback are left out.
pub fn register(body: &[u8]) -> Result<Value, Refusal> {
    let malformed = |why: &str| Refusal::new("invalid_client_metadata", why);
    let described: Description = serde_json::from_slice(body)
        .map_err(|_| malformed("send a JSON object with a list of redirect_uris"))?;
    let name = described.name();
    let uris: Vec<_> = described
        .redirect_uris
        .into_iter()
        .filter(|uri| secure_url(uri).is_ok())
        .collect();
    if uris.is_empty() {
        return Err(Refusal::new(
            "invalid_redirect_uri",
            "a redirect URI must be HTTPS, or HTTP on loopback",
        ));
    }
    let registration = json!(Registration(random_id(), name.clone(), uris.clone()));
    let id = format!(
        "{ID_PREFIX}{}",
        URL_SAFE_NO_PAD.encode(registration.to_string())
    );
    if id.len() > MAX_ID_BYTES {
        return Err(malformed("the redirect URIs are too many or too long"));
    }
    Ok(json!({
        "client_id": id,
        "client_id_issued_at": Timestamp::now().as_second(),
        "client_name": name,
        "redirect_uris": uris,
        "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    }))
}

impl Description {
    fn name(&self) -> String {
        let name = self
            .client_name
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.is_empty());
        name.unwrap_or("Unnamed client")
            .chars()
            .take(MAX_NAME_CHARS)
            .collect()
    }

    fn can_be_public(&self) -> bool {
        let favourite = self.token_endpoint_auth_method.as_deref().unwrap_or("none");
        let has_none = self
            .token_endpoint_auth_methods_supported
            .iter()
            .any(|method| method == "none");
        favourite == "none" || (favourite == "private_key_jwt" && has_none)
    }
}

impl Client {
    pub(super) async fn find(id: &str, settings: &OAuthSettings) -> Result<Self, AuthError> {
        if id.len() > MAX_ID_BYTES {
            invalid!("the client id is longer than {MAX_ID_BYTES} bytes");
        }
        if id.starts_with("https://") {
            return Self::published(id, settings).await;
        }
        let encoded = id
            .strip_prefix(ID_PREFIX)
            .and_then(|encoded| URL_SAFE_NO_PAD.decode(encoded).ok());
        match encoded.and_then(|encoded| serde_json::from_slice(&encoded).ok()) {
            Some(Registration(_, name, redirect_uris))
                if name.chars().count() <= MAX_NAME_CHARS =>
            {
                Ok(Self {
                    id: id.into(),
                    name,
                    publisher: None,
                    redirect_uris,
                })
            }
            _ => invalid!(
                "the client {} is not registered here; have it register again",
                quoted(id)
            ),
        }
    }

    /// The address to send the browser back to. It must be the client's own, and may be left out if it has only one.
    pub(super) fn redirect<'a>(&'a self, asked: Option<&'a str>) -> Result<&'a str, AuthError> {
        match (asked, self.redirect_uris.as_slice()) {
            (None, [only]) => Ok(only),
            (None, _) => {
                invalid!("the client must name one of its redirect addresses in redirect_uri")
            }
            (Some(asked), own)
                if own
                    .iter()
                    .any(|own| own == asked || differ_in_local_port(own, asked)) =>
            {
                Ok(asked)
            }
            (Some(asked), _) => invalid!(
                "the client did not register the redirect address {}",
                quoted(asked)
            ),
        }
    }

    async fn published(id: &str, settings: &OAuthSettings) -> Result<Self, AuthError> {
        let url = secure_url(id)?;
        if url.path() == "/" || url.as_str() != id {
            invalid!(
                "the client id {} must be an address with a path, in its plainest spelling",
                quoted(id)
            );
        }
        let named = settings
            .private_hosts
            .iter()
            .filter_map(|host| Url::parse(&format!("https://{host}")).ok());
        let document: Description = Reach::new(named)
            .get(&url)
            .await?
            .json("the client's metadata")?;
        if document.client_id.as_deref() != Some(id) {
            invalid!("the document at {} describes another client id", quoted(id));
        }
        // To take it without the proof that it promises would let anyone use its stolen refresh token.
        if !document.can_be_public() {
            invalid!(
                "the client at {} proves itself by a secret or a key; byleave takes only `none`",
                quoted(id)
            );
        }
        let (name, publisher) = (document.name(), url.host_str().map(Into::into));
        Ok(Self {
            id: id.into(),
            name,
            publisher,
            redirect_uris: document.redirect_uris,
        })
    }
}

/// A program on the person's machine listens on whichever port is free (RFC 8252).
fn differ_in_local_port(one: &str, other: &str) -> bool {
    let portless = |text| {
        let mut url = Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "http" && web::is_loopback(url))?;
        url.set_port(None).ok().map(|()| url)
    };
    portless(one).is_some_and(|one| portless(other) == Some(one))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(registered: &str, asked: &str) -> bool {
        let redirect_uris = vec![registered.into()];
        Client {
            id: String::new(),
            name: String::new(),
            publisher: None,
            redirect_uris,
        }
        .redirect(Some(asked))
        .is_ok()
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

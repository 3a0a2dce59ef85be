//! byleave as an OAuth resource server: it turns a bearer token into a credential, and tells a
//! client that has none where to get one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use byleave_policy::settings::OAuthSettings;
use byleave_store::Store;
use byleave_wire::{Digest, reveal_line};
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use crate::agents::SECRET_PREFIX;
use crate::provider::Provider;
use crate::{AuthError, Capability, Credential, Token, issuer, web};

const MAX_TOKEN_BYTES: usize = 16 * 1024;
const MAX_CACHED_TOKENS: usize = 16_384;

/// How long a token goes on working after the provider withdraws the key that signed it. Revoking
/// an agent does not wait for this.
const VERIFY_AGAIN_AFTER: Duration = Duration::from_mins(5);

/// Checks the bearer tokens that clients send over HTTP.
pub struct ResourceServer {
    store: Store,
    base: Url,
    /// Set where the organisation's provider issues the tokens, in place of byleave.
    provider: Option<Provider>,
    cache: Mutex<HashMap<Digest, CachedToken>>,
}

struct CachedToken {
    token: Arc<Token>,
    /// The clock's uptime when the token was verified.
    verified_at: Duration,
}

impl ResourceServer {
    /// The resource server of the gateway at `base`.
    pub fn new(store: &Store, base: &Url, settings: &OAuthSettings) -> Self {
        let provider = settings
            .token_provider()
            .map(|provider| Provider::new(store, provider.clone()));

        Self {
            store: store.clone(),
            base: base.clone(),
            provider,
            cache: Mutex::default(),
        }
    }

    /// The credential that a bearer token stands for, or `None` if the token is no good.
    ///
    /// An error says nothing against the token: the store or the provider is out of reach.
    /// A pairing secret costs only one hash, and so does a token that was verified lately.
    pub async fn authenticate(&self, bearer: &str) -> Result<Option<Credential>, AuthError> {
        if bearer.len() > MAX_TOKEN_BYTES {
            return Ok(None);
        }

        let digest = Digest::of(bearer);
        if bearer.starts_with(SECRET_PREFIX) {
            return Ok(Some(Credential::Pairing(digest)));
        }

        let token = match self.cached(&digest) {
            Some(token) => token,
            None => match self.verify(bearer).await? {
                Some(token) => self.add_to_cache(digest, token),
                None => return Ok(None),
            },
        };

        let credential = Credential::Token(token);
        if credential.has_expired(self.store.clock().now()) {
            return Ok(None);
        }
        Ok(Some(credential))
    }

    /// The `WWW-Authenticate` value for a 401 or, when scopes are missing, for a 403.
    ///
    /// The caller must have checked `host`, which comes from the request's header.
    pub fn challenge(
        &self,
        host: &str,
        path: &str,
        sent_token: bool,
        missing_scopes: &[String],
    ) -> String {
        let origin = origin_as_addressed(&self.base, host);
        let path = if can_be_quoted(path) { path } else { "/mcp" };
        let metadata =
            format!(r#"resource_metadata="{origin}/.well-known/oauth-protected-resource{path}""#);

        if !missing_scopes.is_empty() {
            let scope = scope_to_ask_for(missing_scopes);
            format!(r#"Bearer error="insufficient_scope", scope="{scope}", {metadata}"#)
        } else if sent_token {
            format!(r#"Bearer error="invalid_token", {metadata}"#)
        } else {
            format!("Bearer {metadata}")
        }
    }

    async fn verify(&self, bearer: &str) -> Result<Option<Token>, AuthError> {
        let verified = match &self.provider {
            Some(provider) => provider.accept(bearer).await.map(Some),
            None => issuer::find_access_token(&self.store, bearer).await,
        };
        let Err(error) = verified else {
            return verified;
        };

        tracing::info!("refused a token: {}", reveal_line(&error.to_string()));
        if error.is_transient() {
            return Err(error);
        }
        Ok(None)
    }

    fn cached(&self, digest: &Digest) -> Option<Arc<Token>> {
        let cache = self.cache.lock();
        let cached = cache.get(digest)?;

        if self.store.clock().uptime() >= cached.verified_at + VERIFY_AGAIN_AFTER {
            return None;
        }
        Some(Arc::clone(&cached.token))
    }

    fn add_to_cache(&self, digest: Digest, token: Token) -> Arc<Token> {
        let token = Arc::new(token);
        let cached = CachedToken {
            token: Arc::clone(&token),
            verified_at: self.store.clock().uptime(),
        };

        let mut cache = self.cache.lock();
        if cache.len() >= MAX_CACHED_TOKENS {
            cache.clear();
        }
        cache.insert(digest, cached);
        token
    }
}

/// The protected resource metadata (RFC 9728) of the endpoint at `path`.
///
/// A provider's clients are told to ask for the reads of `servers`. Other clients are told no
/// scopes, because byleave's own consent page offers those reads anyway.
pub fn resource_metadata(
    base: &Url,
    host: &str,
    path: &str,
    settings: &OAuthSettings,
    servers: &[String],
) -> Value {
    let mut metadata = json!({
        "resource": format!("{}{path}", origin_as_addressed(base, host)),
        "resource_name": "byleave",
        "authorization_servers": [issuer::identifier(base)],
        "bearer_methods_supported": ["header"],
    });

    if let Some(provider) = settings.token_provider() {
        let reads: Vec<Capability> = servers
            .iter()
            .filter_map(|server| Capability::read(server).ok())
            .collect();
        metadata["authorization_servers"] = json!([provider.issuer]);
        metadata["scopes_supported"] = json!(reads);
    }
    metadata
}

/// The missing scopes, with the reads of their servers.
///
/// Some clients ask for exactly the scopes in a challenge, and would lose the reads that they had.
fn scope_to_ask_for(missing_scopes: &[String]) -> String {
    let mut scopes = BTreeSet::new();
    for scope in missing_scopes {
        scopes.insert(scope.clone());
        if let Some((server, _)) = scope.split_once(':') {
            scopes.insert(format!("{server}:read"));
        }
    }

    scopes.retain(|scope| can_be_quoted(scope));
    Vec::from_iter(scopes).join(" ")
}

/// Whether the text can stand between quotation marks in a header, with no escaping.
fn can_be_quoted(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\')
}

/// The gateway's origin, spelled as the client spelled it.
///
/// A client compares the resource with the URL that it was given, and the loopback interface goes
/// by several names.
fn origin_as_addressed(base: &Url, host: &str) -> String {
    if web::is_loopback(base)
        && let Ok(addressed) = Url::parse(&format!("{}://{host}", base.scheme()))
        && web::is_loopback(&addressed)
    {
        return addressed.origin().ascii_serialization();
    }
    base.origin().ascii_serialization()
}

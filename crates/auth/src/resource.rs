//! byleave as a resource server: from a bearer token to a credential, and what to tell a client that has none.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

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
const MAX_REMEMBERED: usize = 16_384;
/// How long a token outlives the withdrawal of its key. Revoking an agent does not wait for this.
const VERIFY_AGAIN_AFTER: Duration = Duration::from_secs(300);

pub struct ResourceServer {
    store: Store,
    base: Url,
    provider: Option<Provider>,
    verified: Mutex<HashMap<Digest, (Arc<Token>, Instant)>>,
}

impl ResourceServer {
    pub fn new(store: &Store, base: &Url, settings: &OAuthSettings) -> Self {
        let provider = settings.token_provider().cloned().map(Provider::new);
        Self {
            store: store.clone(),
            base: base.clone(),
            provider,
            verified: Mutex::default(),
        }
    }

    /// A pairing secret costs one hash, and so does a token that was seen lately.
    ///
    /// An error says nothing against the token: the store or the provider is out of reach.
    pub async fn authenticate(&self, bearer: &str) -> Result<Option<Credential>, AuthError> {
        if bearer.len() > MAX_TOKEN_BYTES {
            return Ok(None);
        }
        let digest = Digest::of(bearer);
        if bearer.starts_with(SECRET_PREFIX) {
            return Ok(Some(Credential::Pairing(digest)));
        }
        let token = match self.recall(&digest) {
            Some(token) => Some(token),
            None => self
                .verify(bearer)
                .await?
                .map(|token| self.remember(digest, token)),
        };
        Ok(token
            .map(Credential::Token)
            .filter(|credential| !credential.has_expired(jiff::Timestamp::now())))
    }

    /// The `WWW-Authenticate` value for a 401, or with missing scopes for a 403. `host` must have been checked.
    pub fn challenge(
        &self,
        host: &str,
        path: &str,
        sent_token: bool,
        missing_scopes: &[String],
    ) -> String {
        let is_plain = |text: &&str| {
            text.bytes()
                .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        let path = Some(path).filter(is_plain).unwrap_or("/mcp");
        let metadata = format!(
            "resource_metadata=\"{}/.well-known/oauth-protected-resource{path}\"",
            origin(&self.base, host)
        );
        if missing_scopes.is_empty() {
            let error = if sent_token {
                "error=\"invalid_token\", "
            } else {
                ""
            };
            return format!("Bearer {error}{metadata}");
        }
        // Some clients ask for exactly these scopes, and would lose the reads that they had.
        let reads = missing_scopes
            .iter()
            .filter_map(|scope| Some(format!("{}:read", scope.split_once(':')?.0)));
        let scopes: BTreeSet<_> = reads.chain(missing_scopes.iter().cloned()).collect();
        let scopes: Vec<_> = scopes.iter().map(String::as_str).filter(is_plain).collect();
        format!(
            "Bearer error=\"insufficient_scope\", scope=\"{}\", {metadata}",
            scopes.join(" ")
        )
    }

    async fn verify(&self, bearer: &str) -> Result<Option<Token>, AuthError> {
        let verified = match &self.provider {
            Some(provider) => provider.accept(&self.store, bearer).await.map(Some),
            None => issuer::look_up(&self.store, bearer).await,
        };
        verified.or_else(|error| {
            tracing::info!("refused a token: {}", reveal_line(&error.to_string()));
            if matches!(error, AuthError::Store(_) | AuthError::Remote(_)) {
                Err(error)
            } else {
                Ok(None)
            }
        })
    }

    fn recall(&self, digest: &Digest) -> Option<Arc<Token>> {
        let verified = self.verified.lock();
        verified
            .get(digest)
            .filter(|(_, at)| at.elapsed() < VERIFY_AGAIN_AFTER)
            .map(|(token, _)| token.clone())
    }

    fn remember(&self, digest: Digest, token: Token) -> Arc<Token> {
        let token = Arc::new(token);
        let mut verified = self.verified.lock();
        if verified.len() >= MAX_REMEMBERED {
            verified.clear();
        }
        verified.insert(digest, (token.clone(), Instant::now()));
        token
    }
}

/// The document of RFC 9728 for the endpoint at `path`.
///
/// Only a provider's clients are told scopes, the reads of `servers`. byleave's own consent page offers those anyway.
pub fn resource_metadata(
    base: &Url,
    host: &str,
    path: &str,
    settings: &OAuthSettings,
    servers: &[String],
) -> Value {
    let mut metadata = json!({
        "resource": format!("{}{path}", origin(base, host)),
        "resource_name": "byleave",
        "authorization_servers": [issuer::identifier(base)],
        "bearer_methods_supported": ["header"],
    });
    if let Some(provider) = settings.token_provider() {
        let reads: Vec<_> = servers
            .iter()
            .filter_map(|server| Capability::read(server).ok())
            .collect();
        metadata["authorization_servers"] = json!([provider.issuer]);
        metadata["scopes_supported"] = json!(reads);
    }
    metadata
}

/// A client compares the resource with the address it was given, and this machine has several.
fn origin(base: &Url, host: &str) -> String {
    let spelled = Url::parse(&format!("{}://{host}", base.scheme())).ok();
    let spelled = spelled.filter(|spelled| web::is_loopback(base) && web::is_loopback(spelled));
    spelled
        .as_ref()
        .unwrap_or(base)
        .origin()
        .ascii_serialization()
}

//! The organisation's OpenID Connect provider: signing people in there, and accepting the JWTs that it issues.

mod accounts;
mod keys;
mod sign_in;

use byleave_policy::settings::ProviderSettings;
use byleave_store::Store;
use jiff::Timestamp;
use jsonwebtoken::{Header, Validation};
use serde_json::{Map, Value};

use self::keys::Keys;
pub use self::sign_in::Attempt;
use crate::blocking::blocking;
use crate::directory::Origin;
use crate::error::invalid;
use crate::oauth::{Metadata, Reach, secure_url};
use crate::{AuthError, Capability, Token};

/// For `nbf` only. A token that has expired by our clock is refused.
const CLOCK_SKEW_SECONDS: u64 = 60;

pub struct Provider {
    settings: ProviderSettings,
    keys: Keys,
}

/// What the provider has signed.
struct Claims(Map<String, Value>);

impl Provider {
    /// Contacts nobody until it is used.
    pub fn new(settings: ProviderSettings) -> Self {
        Self {
            settings,
            keys: Keys::default(),
        }
    }

    /// Verifies an access token. A person or client that is new gets an account or a pairing.
    pub(crate) async fn accept(&self, store: &Store, bearer: &str) -> Result<Token, AuthError> {
        let Some(audience) = &self.settings.audience else {
            invalid!("no audience is set for the provider's tokens")
        };
        let (header, claims) = self.verify(bearer, audience).await?;
        if !is_access_token(&header, &claims) {
            invalid!("it is not an access token: that has the type at+jwt, or else a scope");
        }
        if claims.0.contains_key("cnf") {
            invalid!("the token is bound to a key, and cannot be used as a bearer token");
        }
        let (store, settings) = (store.clone(), self.settings.clone());
        blocking(move || {
            let scopes = Capability::in_scope(
                &[claims.list("scope"), claims.list("scp")]
                    .concat()
                    .join(" "),
            );
            let (person, agent) = accounts::pair_client(&store, &settings, &claims, &scopes)?;
            let groups = claims.list(&settings.groups_claim);
            let origin = Origin::Provider {
                person_id: person.id().into(),
                settings: Box::new(settings),
                scopes,
                groups,
            };
            Ok(Token {
                agent,
                expires: claims.expires(),
                origin,
            })
        })
        .await
    }

    async fn verify(&self, token: &str, audience: &str) -> Result<(Header, Claims), AuthError> {
        let refused = |error| AuthError::Invalid(format!("the token is not valid here: {error}"));
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| AuthError::Invalid("it is not a JWT".into()))?;
        let (issuer, key) = self.keys.find(self, &header).await?;
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        let claims = Claims(
            jsonwebtoken::decode(token, &key, &validation)
                .map_err(refused)?
                .claims,
        );
        if claims.expires() <= Timestamp::now() {
            invalid!("the token has expired");
        }
        Ok((header, claims))
    }

    async fn discover(&self) -> Result<(Reach, Metadata), AuthError> {
        let issuer = &self.settings.issuer;
        let mut places = Metadata::places(issuer)?;
        // OpenID's own place comes first: the others may lack the keys.
        places.reverse();
        let metadata = Metadata::fetch(&Reach::new([secure_url(issuer)?]), issuer, &places).await?;
        // The operator chose this provider, and so trusts the addresses that it names.
        let endpoints = [
            Some(&metadata.token_endpoint),
            metadata.jwks_uri.as_ref(),
            metadata.userinfo_endpoint.as_ref(),
        ];
        Ok((
            Reach::new(
                endpoints
                    .into_iter()
                    .flatten()
                    .filter_map(|url| secure_url(url).ok()),
            ),
            metadata,
        ))
    }
}

/// The provider signs other tokens too, such as ID tokens. Many providers do not yet give theirs the type of RFC 9068.
fn is_access_token(header: &Header, claims: &Claims) -> bool {
    let kind = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
    match kind.strip_prefix("application/").unwrap_or(&kind) {
        "at+jwt" => true,
        "jwt" => claims.0.contains_key("scope") || claims.0.contains_key("scp"),
        _ => false,
    }
}

impl Claims {
    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// A list of strings, or a single one.
    fn list(&self, name: &str) -> Vec<String> {
        match self.0.get(name) {
            Some(Value::Array(items)) => items
                .iter()
                .filter_map(Value::as_str)
                .map(Into::into)
                .collect(),
            Some(Value::String(item)) => vec![item.clone()],
            _ => Vec::new(),
        }
    }

    fn expires(&self) -> Timestamp {
        let seconds = self.0.get("exp").and_then(Value::as_f64);
        seconds
            .and_then(|seconds| Timestamp::from_second(seconds as i64).ok())
            .unwrap_or(Timestamp::MIN)
    }
}

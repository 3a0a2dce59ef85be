//! The organisation's OpenID Connect provider: signing people in there, and accepting the access
//! tokens that it issues.

mod accounts;
mod claims;
mod keys;
mod sign_in;

use byleave_policy::settings::ProviderSettings;
use byleave_store::Store;
use jsonwebtoken::{Header, Validation};

use self::claims::Claims;
use self::keys::{KeyCache, PublishedKeys};
pub use self::sign_in::Attempt;
use crate::blocking::blocking;
use crate::credential::{ProviderClaims, TokenIssuer};
use crate::error::{invalid, remote};
use crate::oauth::{IssuerMetadata, OAuthHttp, secure_url};
use crate::{AuthError, Token};

/// The identity provider that a map names.
pub struct Provider {
    store: Store,
    settings: ProviderSettings,
    keys: KeyCache,
}

impl Provider {
    /// Contacts nobody until it is used.
    pub fn new(store: &Store, settings: ProviderSettings) -> Self {
        Self {
            store: store.clone(),
            settings,
            keys: KeyCache::new(store),
        }
    }

    /// Verifies an access token. A new person gets an account, and a new client is paired.
    pub(crate) async fn accept(&self, bearer: &str) -> Result<Token, AuthError> {
        let Some(audience) = &self.settings.audience else {
            invalid!("no audience is set for the provider's tokens");
        };

        let (header, claims) = self.verify(bearer, audience).await?;
        if !is_access_token(&header, &claims) {
            invalid!("it is not an access token: that has the type at+jwt, or else a scope");
        }
        if claims.has("cnf") {
            invalid!("the token is bound to a key, and cannot be used as a bearer token");
        }

        let store = self.store.clone();
        let settings = self.settings.clone();
        blocking(move || {
            let scopes = claims.capabilities();
            let (person, agent) = accounts::pair_client(&store, &settings, &claims, &scopes)?;

            let verified = ProviderClaims {
                person_id: person.id().clone(),
                groups: claims.list(&settings.groups_claim),
                settings: Box::new(settings),
                scopes,
            };
            Ok(Token {
                agent,
                expires: claims.expires(),
                issuer: TokenIssuer::Provider(verified),
            })
        })
        .await
    }

    /// Checks a JWT's signature, issuer, audience and times.
    async fn verify(&self, token: &str, audience: &str) -> Result<(Header, Claims), AuthError> {
        let Ok(header) = jsonwebtoken::decode_header(token) else {
            invalid!("it is not a JWT");
        };
        let signer = self.keys.find(&header, self.fetch_keys()).await?;

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[signer.issuer]);
        validation.set_audience(&[audience]);
        // The library would check the times by the system's clock, so they are checked below.
        validation.validate_exp = false;
        validation.validate_nbf = false;

        let claims: Claims = match jsonwebtoken::decode(token, &signer.key, &validation) {
            Ok(decoded) => decoded.claims,
            Err(error) => invalid!("the token is not valid here: {error}"),
        };
        claims.require_valid_at(self.store.clock().now())?;
        Ok((header, claims))
    }

    async fn fetch_keys(&self) -> Result<PublishedKeys, AuthError> {
        let (http, metadata) = self.discover().await?;
        let Some(location) = &metadata.jwks_uri else {
            remote!("the provider publishes no keys");
        };

        let response = http.get(&secure_url(location)?).await?;
        Ok(PublishedKeys::new(
            metadata.issuer,
            response.json("its keys")?,
        ))
    }

    /// The provider's metadata, and a client that may go to the endpoints in it.
    async fn discover(&self) -> Result<(OAuthHttp, IssuerMetadata), AuthError> {
        let issuer = &self.settings.issuer;

        // OpenID Connect's own location is tried first, because the others may lack the keys.
        let mut locations = IssuerMetadata::locations(issuer)?;
        locations.reverse();
        let http = OAuthHttp::trusting([secure_url(issuer)?]);
        let metadata = IssuerMetadata::fetch(&http, issuer, &locations).await?;

        // The operator chose this provider, and so trusts the hosts that it names.
        let endpoints = [
            Some(&metadata.token_endpoint),
            metadata.jwks_uri.as_ref(),
            metadata.userinfo_endpoint.as_ref(),
        ];
        let trusted = endpoints
            .into_iter()
            .flatten()
            .filter_map(|endpoint| secure_url(endpoint).ok());
        Ok((OAuthHttp::trusting(trusted), metadata))
    }
}

/// Tells an access token from the other JWTs that the provider signs, such as ID tokens.
fn is_access_token(header: &Header, claims: &Claims) -> bool {
    let media_type = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();

    match media_type
        .strip_prefix("application/")
        .unwrap_or(&media_type)
    {
        "at+jwt" => true,
        // Many providers do not use the type of RFC 9068. Only their access tokens have scopes.
        "jwt" => claims.has("scope") || claims.has("scp"),
        _ => false,
    }
}

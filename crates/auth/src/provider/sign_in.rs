//! Signing a person in at the provider, with the authorization code flow.

use byleave_wire::{Digest, Secret};
use reqwest::Method;
use url::Url;

use super::{Claims, Provider, accounts};
use crate::blocking::blocking;
use crate::error::{invalid, remote};
use crate::oauth::{ClientAuth, OAuthHttp, OAuthResponse, TokenClient, secure_url};
use crate::{AuthError, Callback, SignedIn, Vault};

/// One attempt to sign in.
///
/// The browser that began it keeps the secret, from which the state, the nonce and the PKCE
/// verifier are derived. So no other browser can finish it, and nothing has to be stored.
pub struct Attempt {
    pub secret: Secret,
    pub redirect_uri: String,
}

impl Attempt {
    fn derive(&self, purpose: &str) -> String {
        Digest::of_parts([purpose, self.secret.expose()]).to_string()
    }
}

impl Provider {
    /// The provider's page to which the browser is sent.
    pub async fn begin(&self, attempt: &Attempt) -> Result<Url, AuthError> {
        let client_id = self.client_id()?;
        let (_, metadata) = self.discover().await?;

        let mut scopes = vec!["openid"];
        scopes.extend(self.settings.scopes.iter().map(String::as_str));

        let parameters = [
            ("client_id", client_id),
            ("redirect_uri", &attempt.redirect_uri),
            ("scope", &scopes.join(" ")),
            ("state", &attempt.derive("state")),
            ("nonce", &attempt.derive("nonce")),
        ];
        metadata.authorization_url(&attempt.derive("verifier"), &parameters)
    }

    /// Takes the browser's return from the provider. A person who is new gets an account.
    pub async fn finish(
        &self,
        vault: &Vault,
        attempt: &Attempt,
        callback: &Callback,
    ) -> Result<SignedIn, AuthError> {
        // As secrets, they are compared in constant time.
        if Secret::new(&*callback.state) != Secret::new(attempt.derive("state")) {
            invalid!("this sign-in was not begun in this browser; start again");
        }

        let (http, metadata) = self.discover().await?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", callback.code_from(&metadata)?),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.derive("verifier")),
        ];
        let client_secret = self.settings.client_secret.as_deref();
        let client = TokenClient {
            http: http.clone(),
            issuer: &metadata,
            client_id: self.client_id()?,
            auth: ClientAuth::from_setting(vault, client_secret, &metadata).await?,
        };
        let tokens = client.request_tokens(&grant).await?;

        let Some(id_token) = &tokens.id_token else {
            remote!("the provider sent no ID token");
        };
        let mut claims = self.verify_id_token(id_token, attempt).await?;

        // Many providers leave the name and the groups out of the ID token, and must be asked.
        let is_complete =
            claims.has(&self.settings.name_claim) && claims.has(&self.settings.groups_claim);
        if !is_complete && let Some(endpoint) = &metadata.userinfo_endpoint {
            let user_info = fetch_user_info(&http, endpoint, &tokens.access_token).await?;
            claims.add_user_info(user_info)?;
        }

        let store = self.store.clone();
        let settings = self.settings.clone();
        blocking(move || accounts::sign_in(&store, &settings, &claims)).await
    }

    async fn verify_id_token(
        &self,
        id_token: &str,
        attempt: &Attempt,
    ) -> Result<Claims, AuthError> {
        let client_id = self.client_id()?;
        let (_, claims) = self.verify(id_token, client_id).await?;

        // Where there are several audiences, `azp` says which of them asked for the token.
        let is_for_byleave = match claims.text("azp") {
            Some(authorized_party) => authorized_party == client_id,
            None => claims.list("aud").len() <= 1,
        };
        if !is_for_byleave || claims.text("nonce") != Some(&attempt.derive("nonce")) {
            remote!("the provider's ID token belongs to another sign-in");
        }
        Ok(claims)
    }

    fn client_id(&self) -> Result<&str, AuthError> {
        match &self.settings.client_id {
            Some(id) => Ok(id),
            None => invalid!("signing in at the provider needs `client_id` in [oauth.provider]"),
        }
    }
}

async fn fetch_user_info(
    http: &OAuthHttp,
    endpoint: &str,
    access_token: &str,
) -> Result<Claims, AuthError> {
    let endpoint = secure_url(endpoint)?;
    let request = http.request(Method::GET, &endpoint).await?;

    let response = OAuthResponse::receive(request.bearer_auth(access_token), &endpoint).await?;
    response.json("the person's details")
}

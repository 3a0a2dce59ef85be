//! Signing a person in at the provider, with the authorization code flow.

use byleave_wire::{Digest, Secret};
use reqwest::Method;
use serde_json::{Map, Value};
use url::Url;

use super::{Claims, Provider, accounts};
use crate::blocking::blocking;
use crate::error::{invalid, remote};
use crate::oauth::{Client, ClientProof, Metadata, Reach, secure_url};
use crate::{AuthError, Callback, SignedIn, Vault};

/// One try at signing in. The browser that began it keeps the secret, from which the state, the nonce and the
/// PKCE verifier all follow. So no other browser can finish it, and a stranger's tries store nothing.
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
    /// Where to send the browser.
    pub async fn begin(&self, attempt: &Attempt) -> Result<Url, AuthError> {
        let client_id = self.client_id()?;
        let (_, metadata) = self.discover().await?;
        let parameters = [
            ("client_id", client_id),
            ("redirect_uri", &attempt.redirect_uri),
            (
                "scope",
                &[&["openid".to_owned()], &*self.settings.scopes]
                    .concat()
                    .join(" "),
            ),
            ("state", &attempt.derive("state")),
            ("nonce", &attempt.derive("nonce")),
        ];
        metadata.authorization_url(&attempt.derive("verifier"), &parameters)
    }

    pub async fn finish(
        &self,
        vault: &Vault,
        attempt: &Attempt,
        callback: &Callback,
    ) -> Result<SignedIn, AuthError> {
        if Secret::new(&*callback.state) != Secret::new(attempt.derive("state")) {
            invalid!("this sign-in was not begun in this browser; start again");
        }
        let (reach, metadata) = self.discover().await?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", callback.code_from(&metadata)?),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.derive("verifier")),
        ];
        let proof =
            ClientProof::from_setting(vault, self.settings.client_secret.as_deref(), &metadata)
                .await?;
        let client = Client {
            id: self.client_id()?.into(),
            proof,
        };
        let tokens = client.ask(&reach, &metadata, &grant).await?;

        let Some(id_token) = &tokens.id_token else {
            remote!("the provider sent no ID token")
        };
        let (_, mut claims) = self.verify(id_token, &client.id).await?;
        // Where there are several audiences, `azp` says which of them asked.
        let for_another = claims
            .text("azp")
            .map_or(claims.list("aud").len() > 1, |party| party != client.id);
        if for_another || claims.text("nonce") != Some(&attempt.derive("nonce")) {
            remote!("the provider's ID token belongs to another sign-in");
        }
        self.complete(&mut claims, &reach, &metadata, &tokens.access_token)
            .await?;

        let (store, settings) = (vault.store().clone(), self.settings.clone());
        blocking(move || accounts::sign_in(&store, &settings, &claims)).await
    }

    /// Many providers keep the name and the groups out of the ID token, and tell them only when asked.
    async fn complete(
        &self,
        claims: &mut Claims,
        reach: &Reach,
        metadata: &Metadata,
        access_token: &str,
    ) -> Result<(), AuthError> {
        let is_whole = [&self.settings.name_claim, &self.settings.groups_claim]
            .iter()
            .all(|n| claims.0.contains_key(*n));
        let Some(endpoint) = metadata.userinfo_endpoint.as_ref().filter(|_| !is_whole) else {
            return Ok(());
        };
        let reply = reach
            .send(Method::GET, &secure_url(endpoint)?, |request| {
                request.bearer_auth(access_token)
            })
            .await?;
        let mut told: Map<String, Value> = reply.json("the person's details")?;
        if told.get("sub") != claims.0.get("sub") {
            remote!("the provider sent the details of another person");
        }
        // An address and the word that it is verified must come from the same place.
        if claims.0.contains_key("email") && told.get("email") != claims.0.get("email") {
            told.remove("email_verified");
        }
        told.append(&mut claims.0);
        claims.0 = told;
        Ok(())
    }

    fn client_id(&self) -> Result<&str, AuthError> {
        match &self.settings.client_id {
            Some(id) => Ok(id),
            None => invalid!("signing in at the provider needs `client_id` in [oauth.provider]"),
        }
    }
}

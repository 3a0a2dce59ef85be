//! byleave as an OAuth client. Tokens for a server are kept, encrypted, for each person.

mod challenge;
mod discovery;
mod flow;
mod session;
mod tokens;

use byleave_policy::settings::{OAuthGrant, ServerOAuth};
use byleave_policy::{Connection, Server};
use byleave_store::Tx;
use byleave_wire::{Digest, Secret};
use serde_json::json;
use url::Url;

pub use self::flow::{begin, finish};
use self::session::{Session, Stored};
pub use self::tokens::UpstreamTokens;
use crate::change::{record, remove_all};
use crate::error::invalid;
use crate::oauth::{Reach, secure_url};
use crate::{AuthError, SignedIn, Vault};

/// A server that is reached over HTTP.
#[derive(Clone)]
pub struct Target {
    pub server: String,
    /// With its references filled in.
    pub url: Secret,
    pub oauth: ServerOAuth,
}

impl Target {
    /// The server as one to sign in to, or why nobody can. Blocks.
    pub fn of(server: &Server, vault: &Vault) -> Result<Self, AuthError> {
        let name = &server.name;
        let Connection::Url {
            url,
            headers,
            oauth,
        } = &server.connection
        else {
            invalid!(
                "{name} is a program, and takes its credentials from `env`; see `byleave secret set`"
            );
        };
        if headers
            .keys()
            .any(|header| header.eq_ignore_ascii_case("authorization"))
        {
            invalid!(
                "{name} has an Authorization header in the map, which is used in place of a sign-in"
            );
        }
        let target = Self {
            server: name.clone(),
            url: vault.expand(url)?.value,
            oauth: oauth.clone().unwrap_or_default(),
        };
        if target.is_service() {
            invalid!("{name} uses a service account, so nobody signs in to it");
        }
        Ok(target)
    }

    /// Whether the person has tokens for this server. Blocks.
    pub fn is_signed_in(&self, vault: &Vault, person: &str) -> Result<bool, AuthError> {
        Ok(vault
            .store()
            .read(|tx| tx.get::<Stored>(&self.key(person)))?
            .is_some())
    }

    /// Forgets the person's tokens, and then asks their issuer to end them.
    pub async fn sign_out(&self, vault: &Vault, person: &SignedIn) -> Result<(), AuthError> {
        let key = self.key(person.name());
        let (slot, person, details) = (
            key.clone(),
            person.name().to_owned(),
            json!({ "server": self.server }),
        );
        let removed = vault.store().write_async(move |tx| {
            let Some(stored) = tx.get::<Stored>(&slot)? else {
                return Ok(None);
            };
            tx.remove::<Stored>(&slot)?;
            record(tx, &person, "logout", &details).map(|()| Some(stored))
        });
        let Some(stored) = removed.await? else {
            return Ok(());
        };
        if let Err(error) = async {
            Session::open(vault, &key, &stored)?
                .revoke(vault, self)
                .await
        }
        .await
        {
            tracing::warn!(
                "the tokens for {} are forgotten, but may still be valid there: {error}",
                self.server
            );
        }
        Ok(())
    }

    fn is_service(&self) -> bool {
        self.oauth.grant == OAuthGrant::ClientCredentials
    }

    /// The address and the client are part of the key, so that a server which takes over a name gets no token.
    fn key(&self, person: &str) -> String {
        let named = [&self.oauth.issuer, &self.oauth.client_id]
            .map(|setting| setting.as_deref().unwrap_or_default());
        let settings = Digest::of_parts([&*self.server, self.url.expose(), named[0], named[1]]);
        format!("{}/{settings}", if self.is_service() { "" } else { person })
    }

    fn parsed_url(&self) -> Result<Url, AuthError> {
        match Url::parse(self.url.expose()) {
            Ok(url) => Ok(url),
            Err(error) => invalid!("the address of {} is not valid: {error}", self.server),
        }
    }

    fn reach(&self) -> Result<Reach, AuthError> {
        let issuer = self.oauth.issuer.as_deref().map(secure_url).transpose()?;
        Ok(Reach::new(issuer.into_iter().chain([self.parsed_url()?])))
    }
}

/// Removes one person's tokens, or everyone's.
pub(crate) fn forget(tx: &mut Tx, person: Option<&str>) -> Result<(), AuthError> {
    remove_all::<Stored>(
        tx,
        &person
            .map(|person| format!("{person}/"))
            .unwrap_or_default(),
    )
}

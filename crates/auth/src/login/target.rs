//! An MCP server for which tokens are needed.

use byleave_policy::settings::{OAuthGrant, ServerOAuth};
use byleave_policy::{Connection, Server};
use byleave_wire::{Digest, Secret};
use url::Url;

use crate::error::invalid;
use crate::oauth::{OAuthHttp, secure_url};
use crate::{AuthError, Vault};

/// An MCP server that is reached over HTTP, with its OAuth settings.
#[derive(Clone)]
pub struct Target {
    /// Its name in the map.
    pub server: String,
    /// Its URL, with the references filled in.
    pub url: Secret,
    pub oauth: ServerOAuth,
}

impl Target {
    /// The server as one that a person can sign in to. The error says why nobody can. It blocks.
    pub fn of(server: &Server, vault: &Vault) -> Result<Self, AuthError> {
        let name = &server.name;
        let Connection::Url {
            url,
            headers,
            oauth,
        } = &server.connection
        else {
            invalid!(
                "{name} is a program, and takes its credentials from `env`; \
                 see `byleave secret set`"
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
        if target.uses_service_account() {
            invalid!("{name} uses a service account, so nobody signs in to it");
        }
        Ok(target)
    }

    pub(super) fn uses_service_account(&self) -> bool {
        self.oauth.grant == OAuthGrant::ClientCredentials
    }

    /// The key under which this person's tokens for this server are stored.
    ///
    /// It depends on the URL and the client, so that another server which is given this one's name
    /// gets no token.
    pub(super) fn key(&self, person: &str) -> String {
        let issuer = self.oauth.issuer.as_deref().unwrap_or_default();
        let client_id = self.oauth.client_id.as_deref().unwrap_or_default();
        let settings = Digest::of_parts([&self.server, self.url.expose(), issuer, client_id]);

        // Everyone shares the tokens of a service account.
        let holder = if self.uses_service_account() {
            ""
        } else {
            person
        };
        format!("{}{settings}", key_prefix(holder))
    }

    pub(super) fn parsed_url(&self) -> Result<Url, AuthError> {
        match Url::parse(self.url.expose()) {
            Ok(url) => Ok(url),
            Err(error) => invalid!("the address of {} is not valid: {error}", self.server),
        }
    }

    /// A client that may go to the server and to the issuer that the map names, even if private.
    pub(super) fn http(&self) -> Result<OAuthHttp, AuthError> {
        let mut trusted = Vec::new();
        if let Some(issuer) = &self.oauth.issuer {
            trusted.push(secure_url(issuer)?);
        }
        trusted.push(self.parsed_url()?);

        Ok(OAuthHttp::trusting(trusted))
    }
}

/// What all of a person's keys begin with. No name holds a slash.
pub fn key_prefix(person: &str) -> String {
    format!("{person}/")
}

//! A person's sign-in to a server, and their sign-out.
//!
//! [`begin`] gives the URL to open in a browser, and [`finish`] takes the browser's return.

use std::time::Duration;

use byleave_store::{Entry, Tx};
use byleave_wire::{Digest, Secret};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Target;
use super::challenge::Challenge;
use super::discovery::{TokenSpec, probe};
use super::registration::Registration;
use super::stored::{Login, StoredLogin};
use crate::blocking::blocking;
use crate::change::log_event;
use crate::error::{invalid, remote};
use crate::oauth::{quoted, same_issuer, secure_url};
use crate::{AuthError, Callback, Sealed, SignedIn, Vault, people};

const TIME_TO_FINISH: Duration = Duration::from_mins(10);

/// The scope with which many issuers must be asked for a refresh token.
const OFFLINE_ACCESS: &str = "offline_access";

/// A sign-in that has begun, and waits for the browser to come back.
#[derive(Serialize, Deserialize)]
struct PendingLogin {
    /// The [`Target::key`] under which the tokens will be stored.
    key: String,
    #[serde(rename = "terms")]
    spec: TokenSpec,
    #[serde(rename = "client")]
    registration: Registration,
    redirect_uri: String,
    /// The PKCE verifier.
    verifier: String,
}

/// A sealed [`PendingLogin`]. It is stored under [`pending_key`].
#[derive(Serialize, Deserialize)]
struct SealedPendingLogin(Sealed);

impl Entry for SealedPendingLogin {
    const KIND: &'static str = "login_pending";
}

/// Returns the HTTPS or loopback URL for the person's browser, which will come back to `redirect`.
pub async fn begin(
    vault: &Vault,
    target: &Target,
    person: &SignedIn,
    redirect: &Url,
) -> Result<Url, AuthError> {
    let key = target.key(person.name());
    let spec = spec_for_sign_in(vault, target, &key).await?;

    // These checks come before registering, so that a sign-in which cannot work leaves no client.
    secure_url(&spec.issuer.authorization_endpoint)?;
    if !spec.issuer.supports_pkce() {
        remote!(
            "{} does not offer PKCE with S256, without which a sign-in is not safe",
            quoted(&spec.issuer.issuer)
        );
    }
    let registration = Registration::for_sign_in(target, &spec, redirect).await?;

    let state = Secret::random("");
    let verifier = Secret::random("");
    let parameters = [
        ("client_id", registration.client_id(target)?),
        ("redirect_uri", redirect.as_str()),
        ("state", state.expose()),
        ("resource", &spec.resource),
        ("scope", &spec.scope()),
    ];
    let url = spec
        .issuer
        .authorization_url(verifier.expose(), &parameters)?;

    let pending = PendingLogin {
        key,
        spec,
        registration,
        redirect_uri: redirect.to_string(),
        verifier: verifier.expose().to_owned(),
    };
    pending
        .save(vault, pending_key(person, state.expose()))
        .await?;
    Ok(url)
}

/// Gets and stores the tokens. Returns the name of the server, which is one of `targets`.
pub async fn finish(
    vault: &Vault,
    targets: &[Target],
    person: &SignedIn,
    callback: &Callback,
) -> Result<String, AuthError> {
    let PendingLogin {
        key,
        spec,
        registration,
        redirect_uri,
        verifier,
    } = PendingLogin::take(vault, pending_key(person, &callback.state)).await?;
    let Some(target) = targets
        .iter()
        .find(|target| target.key(person.name()) == key)
    else {
        invalid!("the server's settings changed during the sign-in; start again");
    };

    let grant = [
        ("grant_type", "authorization_code"),
        ("code", callback.code_from(&spec.issuer)?),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", &verifier),
    ];
    let login = Login::obtain(vault, target, spec, registration, &grant).await?;

    let details = json!({
        "server": target.server,
        "issuer": login.spec.issuer.issuer,
        "scopes": login.spec.scopes,
    });
    let vault = vault.clone();
    let person = person.clone();
    blocking(move || {
        vault.store().write(|tx| {
            people::require_current(tx, &person)?;

            login.save(&vault, tx, &key)?;
            tx.remove::<Challenge>(&key)?;
            log_event(tx, person.name(), "login", &details)
        })
    })
    .await?;

    Ok(target.server.clone())
}

impl Target {
    /// Whether the named person has tokens for this server. It blocks.
    pub fn is_signed_in(&self, vault: &Vault, person: &str) -> Result<bool, AuthError> {
        let key = self.key(person);
        let stored = vault.store().read(|tx| tx.get::<StoredLogin>(&key))?;
        Ok(stored.is_some())
    }

    /// Removes the person's tokens for this server, and then asks their issuer to revoke them.
    pub async fn sign_out(&self, vault: &Vault, person: &SignedIn) -> Result<(), AuthError> {
        let removal = {
            let target = self.clone();
            let person = person.clone();
            move |tx: &mut Tx| remove_login(tx, &target, &person)
        };
        let Some(stored) = vault.store().write_async(removal).await? else {
            return Ok(());
        };

        let revoked = match stored.open(vault, &self.key(person.name())) {
            Ok(login) => login.revoke(vault, self).await,
            Err(error) => Err(error),
        };
        if let Err(error) = revoked {
            let server = &self.server;
            tracing::warn!(
                "the tokens for {server} are forgotten, but may still be valid there: {error}"
            );
        }
        Ok(())
    }
}

fn remove_login(
    tx: &mut Tx,
    target: &Target,
    person: &SignedIn,
) -> Result<Option<StoredLogin>, AuthError> {
    people::require_current(tx, person)?;

    let key = target.key(person.name());
    let stored = tx.get::<StoredLogin>(&key)?;
    if tx.remove::<StoredLogin>(&key)? {
        log_event(
            tx,
            person.name(),
            "logout",
            &json!({ "server": target.server }),
        )?;
    }
    Ok(stored)
}

/// What to ask for: the scopes that the server wants now, those for which it has refused calls, and
/// those that the person had before.
async fn spec_for_sign_in(
    vault: &Vault,
    target: &Target,
    key: &str,
) -> Result<TokenSpec, AuthError> {
    let (refusal, stored) = read_history(vault, key.to_owned()).await?;

    let mut challenge = probe(target).await?;
    challenge.lacks_scope = false;
    if let Some(refusal) = refusal {
        challenge.lacks_scope = refusal.lacks_scope;
        challenge.add_earlier(refusal);
    }
    let mut spec = TokenSpec::discover(target, &challenge).await?;

    if let Some(stored) = stored {
        match stored.open(vault, key) {
            Ok(earlier) => keep_earlier_scopes(&mut spec, earlier.spec, target)?,
            Err(error) if error.is_transient() => return Err(error),
            // Signing in again is how a person replaces tokens that cannot be decrypted.
            Err(_) => {}
        }
    }

    // If it were the only scope, it would replace those that the issuer gives by default.
    if !spec.scopes.is_empty() && spec.issuer.supports_scope(OFFLINE_ACCESS) {
        spec.scopes.insert(OFFLINE_ACCESS.to_owned());
    }
    Ok(spec)
}

/// The challenge with which the server last refused a call, and the tokens of the last sign-in.
async fn read_history(
    vault: &Vault,
    key: String,
) -> Result<(Option<Challenge>, Option<StoredLogin>), AuthError> {
    let read = move |tx: &mut Tx| {
        let refusal = tx.get::<Challenge>(&key)?;
        let stored = tx.get::<StoredLogin>(&key)?;
        Ok((refusal, stored))
    };
    vault.store().read_async(read).await
}

/// Scopes carry over only at the same issuer. A client in the map must not move to another at all.
fn keep_earlier_scopes(
    spec: &mut TokenSpec,
    earlier: TokenSpec,
    target: &Target,
) -> Result<(), AuthError> {
    if same_issuer(&earlier.issuer.issuer, &spec.issuer.issuer) {
        spec.scopes.extend(earlier.scopes);
    } else if target.oauth.client_id.is_some() {
        invalid!(
            "`oauth.client_id` was last used at {}, but {} now names {}; \
             set `oauth.issuer` to where it is registered",
            quoted(&earlier.issuer.issuer),
            target.server,
            quoted(&spec.issuer.issuer)
        );
    }
    Ok(())
}

/// It depends on the person's id, so that nobody else can finish their sign-in.
fn pending_key(person: &SignedIn, state: &str) -> String {
    Digest::of_parts([person.id().as_str(), state]).to_string()
}

impl PendingLogin {
    async fn save(self, vault: &Vault, pending_key: String) -> Result<(), AuthError> {
        let vault = vault.clone();

        blocking(move || {
            vault.store().write(|tx| {
                let sealed = SealedPendingLogin(vault.seal_in(tx, &pending_key, &self)?);
                tx.put(&pending_key, &sealed, Some(tx.after(TIME_TO_FINISH)))?;
                Ok(())
            })
        })
        .await
    }

    /// Removes it from the store, so that each sign-in can be finished only once.
    async fn take(vault: &Vault, pending_key: String) -> Result<Self, AuthError> {
        let key = pending_key.clone();
        let removal = move |tx: &mut Tx| {
            let sealed = tx.get::<SealedPendingLogin>(&key)?;
            tx.remove::<SealedPendingLogin>(&key)?;
            Ok::<_, AuthError>(sealed)
        };

        let Some(SealedPendingLogin(sealed)) = vault.store().write_async(removal).await? else {
            invalid!(
                "this sign-in has expired, is finished already, or was begun by someone else; \
                 start again"
            );
        };
        vault.open(&pending_key, &sealed)
    }
}

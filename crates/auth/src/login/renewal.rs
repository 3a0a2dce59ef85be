//! Renewing stored tokens, once, however many processes need them.
//!
//! A refresh token may work only once. So a process takes a lease in the store before it renews,
//! and the others wait until the new tokens are there.

use std::sync::Arc;
use std::time::Duration;

use byleave_store::{Store, Tx};
use byleave_wire::Secret;
use jiff::Timestamp;

use super::Target;
use super::challenge::Challenge;
use super::discovery::TokenSpec;
use super::registration::Registration;
use super::stored::{Login, StoredLogin};
use crate::blocking::blocking;
use crate::oauth::TokenError;
use crate::{AuthError, LoginNeed, Sealed, Vault};

/// It is longer than a request may take, so that it lapses only when its holder has died.
const LEASE: Duration = Duration::from_secs(25);
const LEASE_POLL: Duration = Duration::from_millis(50);

/// How long a server's challenge is kept for the person's next sign-in.
const CHALLENGE_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// Keeps one person's stored tokens for one server usable.
pub struct TokenKeeper {
    vault: Vault,
    target: Target,
    person: String,
    key: String,
}

/// A server's refusal of a request, for lack of a good token.
pub struct Rejection {
    /// The token that the request carried.
    pub token: Option<Secret>,
    pub challenge: Challenge,
}

impl TokenKeeper {
    pub fn new(vault: &Vault, target: Target, person: &str) -> Self {
        Self {
            vault: vault.clone(),
            key: target.key(person),
            target,
            person: person.to_owned(),
        }
    }

    pub fn store(&self) -> &Store {
        self.vault.store()
    }

    /// The stored access token, renewed first if it is due or the server has just rejected it.
    pub async fn current_token(
        self: &Arc<Self>,
        rejection: Option<&Rejection>,
    ) -> Result<Option<Secret>, AuthError> {
        loop {
            let Some(stored) = self.read_stored().await? else {
                return match rejection {
                    Some(rejection) => self.start_over(&rejection.challenge, None).await.map(Some),
                    // Nothing says yet that the server wants a token at all.
                    None => Ok(None),
                };
            };
            let login = stored.open(&self.vault, &self.key)?;
            let token = login.access_token();
            let can_renew = login.refresh_token.is_some() || self.target.uses_service_account();

            // The rejection of an older token says nothing about this one.
            let rejection = rejection.filter(|rejection| rejection.token.as_ref() == Some(&token));
            if let Some(Rejection { challenge, .. }) = rejection {
                // Renewing gives the same scopes again, so it cannot help when one is missing.
                if challenge.lacks_scope || !can_renew {
                    return self.start_over(challenge, Some(login)).await.map(Some);
                }
            } else if !can_renew || !login.is_due_for_renewal(self.now()) {
                return Ok(Some(token));
            }

            if self.take_lease(&stored).await? {
                return self.renew(stored.sealed, login, rejection).await.map(Some);
            }
            self.store().clock().sleep(LEASE_POLL).await;
        }
    }

    async fn read_stored(&self) -> Result<Option<StoredLogin>, AuthError> {
        let key = self.key.clone();
        Ok(self.store().read_async(move |tx| tx.get(&key)).await?)
    }

    /// Answers a challenge that no stored token can meet.
    ///
    /// A service account asks for new tokens. A person must sign in, so for them this fails.
    async fn start_over(
        self: &Arc<Self>,
        challenge: &Challenge,
        earlier: Option<Login>,
    ) -> Result<Secret, AuthError> {
        if !self.target.uses_service_account() {
            self.keep_for_sign_in(challenge.clone()).await?;

            let need = if challenge.lacks_scope {
                LoginNeed::MoreScopes
            } else {
                LoginNeed::SignIn
            };
            return Err(self.login_needed(need));
        }

        let mut spec = TokenSpec::discover(&self.target, challenge).await?;
        if let Some(earlier) = earlier {
            spec.scopes.extend(earlier.spec.scopes);
        }

        let login = self.obtain_as_service(spec).await?;
        let token = login.access_token();
        self.write(move |keeper, tx| login.save(&keeper.vault, tx, &keeper.key))
            .await?;
        Ok(token)
    }

    async fn keep_for_sign_in(self: &Arc<Self>, mut challenge: Challenge) -> Result<(), AuthError> {
        self.write(move |keeper, tx| {
            if let Some(earlier) = tx.get::<Challenge>(&keeper.key)? {
                challenge.add_earlier(earlier);
            }
            tx.put(&keeper.key, &challenge, Some(tx.after(CHALLENGE_LIFETIME)))?;
            Ok(())
        })
        .await
    }

    /// Takes the sole right to renew `seen`. It is false if another process has it, or has used it.
    async fn take_lease(self: &Arc<Self>, seen: &StoredLogin) -> Result<bool, AuthError> {
        if seen.is_being_renewed(self.now()) {
            return Ok(false);
        }

        let seen = seen.sealed.clone();
        self.write(move |keeper, tx| {
            let Some(mut stored) = keeper.stored_if_still(tx, &seen)? else {
                return Ok(false);
            };
            if stored.is_being_renewed(tx.now()) {
                return Ok(false);
            }

            stored.renewing_until = Some(tx.after(LEASE));
            tx.put(&keeper.key, &stored, None)?;
            Ok(true)
        })
        .await
    }

    /// Renews `old`, which is stored as `seen`, under the lease. Returns the token to send.
    async fn renew(
        self: &Arc<Self>,
        seen: Sealed,
        old: Login,
        rejection: Option<&Rejection>,
    ) -> Result<Secret, AuthError> {
        let renewed = self.obtain_successor(&old).await;

        // New tokens are stored before they are used, since the old refresh token may be spent.
        let renewed = self
            .write(move |keeper, tx| {
                keeper.end_lease(tx, &seen, &renewed)?;
                Ok(renewed)
            })
            .await?;

        let old_still_works = rejection.is_none() && !old.has_expired(self.now());
        match renewed {
            Ok(login) => Ok(login.access_token()),
            Err(TokenError::Other(_)) if old_still_works => Ok(old.access_token()),
            Err(error) => Err(self.renewal_failed(error)),
        }
    }

    /// Stores the outcome of a renewal. Only the issuer's word that they are void discards tokens.
    fn end_lease(
        &self,
        tx: &mut Tx,
        seen: &Sealed,
        renewed: &Result<Login, TokenError>,
    ) -> Result<(), AuthError> {
        // The person may have signed out, or signed in anew, in the meantime.
        let Some(mut stored) = self.stored_if_still(tx, seen)? else {
            return Ok(());
        };

        match renewed {
            Ok(login) => login.save(&self.vault, tx, &self.key)?,
            Err(TokenError::InvalidGrant(_)) => {
                tx.remove::<StoredLogin>(&self.key)?;
            }
            Err(TokenError::Other(_)) => {
                stored.renewing_until = None;
                tx.put(&self.key, &stored, None)?;
            }
        }
        Ok(())
    }

    /// The stored entry, if it still holds the tokens that were `seen`.
    fn stored_if_still(
        &self,
        tx: &mut Tx,
        seen: &Sealed,
    ) -> Result<Option<StoredLogin>, AuthError> {
        let stored = tx.get::<StoredLogin>(&self.key)?;
        Ok(stored.filter(|stored| stored.sealed == *seen))
    }

    async fn obtain_successor(&self, old: &Login) -> Result<Login, TokenError> {
        let spec = old.spec.clone();
        let Some(refresh_token) = &old.refresh_token else {
            return self.obtain_as_service(spec).await;
        };

        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ];
        let registration = old.registration.clone();
        let mut new = Login::obtain(&self.vault, &self.target, spec, registration, &grant).await?;

        // An issuer that does not rotate refresh tokens sends none.
        if new.refresh_token.is_none() {
            new.refresh_token = Some(refresh_token.clone());
        }
        Ok(new)
    }

    async fn obtain_as_service(&self, spec: TokenSpec) -> Result<Login, TokenError> {
        let scope = spec.scope();
        let grant = [("grant_type", "client_credentials"), ("scope", &scope)];

        let registration = Registration::Configured;
        Login::obtain(&self.vault, &self.target, spec, registration, &grant).await
    }

    fn renewal_failed(&self, error: TokenError) -> AuthError {
        let is_personal = !self.target.uses_service_account();
        if is_personal && matches!(error, TokenError::InvalidGrant(_)) {
            return self.login_needed(LoginNeed::SignInAgain);
        }

        let server = &self.target.server;
        let cause = AuthError::from(error);
        let mut message = format!("the token for {server} could not be renewed: {cause}");
        if is_personal {
            // The registration may have lapsed, which only a new sign-in mends.
            message += &format!(". If that lasts, run `byleave login {server}`");
        }
        AuthError::Remote(message)
    }

    fn login_needed(&self, need: LoginNeed) -> AuthError {
        AuthError::LoginNeeded {
            server: self.target.server.clone(),
            person: self.person.clone(),
            need,
        }
    }

    fn now(&self) -> Timestamp {
        self.store().clock().now()
    }

    async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&Self, &mut Tx) -> Result<T, AuthError> + Send + 'static,
    ) -> Result<T, AuthError> {
        let keeper = Arc::clone(self);
        blocking(move || keeper.store().write(|tx| change(&keeper, tx))).await
    }
}

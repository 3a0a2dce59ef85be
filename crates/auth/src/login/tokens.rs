//! The token for each request to a server, renewed once however many calls and processes need it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_store::Tx;
use byleave_wire::Secret;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::Target;
use super::challenge::Challenge;
use super::discovery::Terms;
use super::session::{Registration, Session, Stored};
use crate::blocking::blocking;
use crate::clock::after;
use crate::oauth::TokenError;
use crate::{AuthError, Vault};

/// How soon a sign-in or sign-out in another process is noticed.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// Longer than a request may take, so that it lapses only when its holder has died.
const LEASE: SignedDuration = SignedDuration::from_secs(25);
const LEASE_POLL: Duration = Duration::from_millis(50);
const CHALLENGE_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone)]
pub struct UpstreamTokens(Arc<Shared>);

struct Shared {
    vault: Vault,
    target: Target,
    person: String,
    key: String,
    held: Mutex<Option<Held>>,
    /// One task of this process works at a time. It leaves its failure here for those that queued behind it.
    turn: tokio::sync::Mutex<Option<(Instant, String)>>,
}

struct Held {
    token: Option<Secret>,
    since: Instant,
}

struct Refused {
    token: Option<Secret>,
    challenge: Challenge,
}

enum Claim {
    Won,
    /// Another process is renewing, or has just done so.
    Lost,
}

impl UpstreamTokens {
    pub fn new(vault: &Vault, target: Target, person: &str) -> Self {
        let (vault, key, person) = (vault.clone(), target.key(person), person.to_owned());
        Self(Arc::new(Shared {
            vault,
            target,
            person,
            key,
            held: Mutex::default(),
            turn: Default::default(),
        }))
    }

    /// The token to send, if any. `refused` is the one that the server has just turned down, with its challenge.
    pub async fn token(
        &self,
        refused: Option<(Option<&Secret>, &str)>,
    ) -> Result<Option<Secret>, AuthError> {
        if let (None, Some(token)) = (refused, self.0.recent()) {
            return Ok(token);
        }
        let refused = refused.map(|(token, header)| Refused {
            token: token.cloned(),
            challenge: Challenge::parse(header),
        });
        // In a task of its own, so that a cancelled call cannot lose a token that was just issued.
        let task = tokio::spawn(self.0.clone().in_turn(refused));
        task.await
            .map_err(|error| AuthError::Invalid(error.to_string()))?
    }
}

impl Shared {
    fn recent(&self) -> Option<Option<Secret>> {
        self.held
            .lock()
            .as_ref()
            .filter(|held| held.since.elapsed() < LOOK_AGAIN_AFTER)
            .map(|held| held.token.clone())
    }

    async fn in_turn(
        self: Arc<Self>,
        refused: Option<Refused>,
    ) -> Result<Option<Secret>, AuthError> {
        let queued = Instant::now();
        let mut failure = self.turn.lock().await;
        if let Some(token) = self.recent().filter(|_| refused.is_none()) {
            return Ok(token);
        }
        if let Some((_, message)) = failure.as_ref().filter(|(at, _)| *at > queued) {
            return Err(AuthError::Remote(message.clone()));
        }
        match self.current(refused.as_ref()).await {
            Ok(token) => {
                *self.held.lock() = Some(Held {
                    token: token.clone(),
                    since: Instant::now(),
                });
                Ok(token)
            }
            Err(error) => {
                if let AuthError::Remote(message) = &error {
                    *failure = Some((Instant::now(), message.clone()));
                }
                Err(error)
            }
        }
    }

    async fn current(
        self: &Arc<Self>,
        refused: Option<&Refused>,
    ) -> Result<Option<Secret>, AuthError> {
        loop {
            let key = self.key.clone();
            let Some(stored) = self
                .vault
                .store()
                .read_async(move |tx| tx.get::<Stored>(&key))
                .await?
            else {
                let Some(refused) = refused else {
                    return Ok(None);
                };
                return self.start_over(refused.challenge.clone(), None).await;
            };
            let session = Session::open(&self.vault, &self.key, &stored)?;
            // A refusal of an older token says nothing about this one.
            let refusal = refused
                .filter(|refused| refused.token == Some(session.token()))
                .map(|it| &it.challenge);
            let can_renew = session.refresh_token.is_some() || self.target.is_service();
            match refusal {
                None if !session.is_due() || !can_renew => return Ok(Some(session.token())),
                Some(challenge) if challenge.lacks_scope || !can_renew => {
                    return self.start_over(challenge.clone(), Some(session)).await;
                }
                _ => {}
            }
            match self.claim(&stored).await? {
                Claim::Won => {
                    return self
                        .renew(stored, session, refusal.is_some())
                        .await
                        .map(Some);
                }
                Claim::Lost => tokio::time::sleep(LEASE_POLL).await,
            }
        }
    }

    /// A service account asks for a token. A person must sign in, and the challenge is kept for that.
    async fn start_over(
        self: &Arc<Self>,
        challenge: Challenge,
        earlier: Option<Session>,
    ) -> Result<Option<Secret>, AuthError> {
        if self.target.is_service() {
            let mut terms = Terms::discover(&self.target, &challenge).await?;
            terms
                .scopes
                .extend(earlier.into_iter().flat_map(|earlier| earlier.terms.scopes));
            let session = self.ask_as_service(terms).await?;
            let token = session.token();
            self.write(move |this, tx| session.save(&this.vault, tx, &this.key))
                .await?;
            return Ok(Some(token));
        }
        let need = if challenge.lacks_scope {
            "to allow more"
        } else {
            "to sign in"
        };
        self.write(move |this, tx| {
            let earlier = tx.get::<Challenge>(&this.key)?;
            Ok(tx.put(
                &this.key,
                &challenge.after(earlier),
                Some(after(CHALLENGE_KEPT)),
            )?)
        })
        .await?;
        Err(self.needs_person(need))
    }

    async fn claim(self: &Arc<Self>, seen: &Stored) -> Result<Claim, AuthError> {
        let is_free = |stored: &Stored| {
            stored
                .renewing_until
                .is_none_or(|until| until <= Timestamp::now())
        };
        if !is_free(seen) {
            return Ok(Claim::Lost);
        }
        let seen = seen.session.clone();
        self.write(move |this, tx| {
            if tx
                .get::<Stored>(&this.key)?
                .filter(|stored| stored.session == seen && is_free(stored))
                .is_none()
            {
                return Ok(Claim::Lost);
            }
            tx.put(
                &this.key,
                &Stored {
                    session: seen,
                    renewing_until: Some(after(LEASE)),
                },
                None,
            )?;
            Ok(Claim::Won)
        })
        .await
    }

    /// New tokens are saved before they are used. Only the word that the grant has ended discards the old ones.
    async fn renew(
        self: &Arc<Self>,
        seen: Stored,
        old: Session,
        was_refused: bool,
    ) -> Result<Secret, AuthError> {
        let renewed = self.ask_again(&old).await;
        let renewed = self
            .write(move |this, tx| {
                // The person may have signed out or in meanwhile.
                if tx
                    .get::<Stored>(&this.key)?
                    .is_some_and(|stored| stored.session == seen.session)
                {
                    match &renewed {
                        Ok(session) => session.save(&this.vault, tx, &this.key)?,
                        Err(TokenError::Ended(_)) => drop(tx.remove::<Stored>(&this.key)?),
                        Err(TokenError::Failed(_)) => tx.put(
                            &this.key,
                            &Stored {
                                renewing_until: None,
                                ..seen
                            },
                            None,
                        )?,
                    }
                }
                Ok(renewed)
            })
            .await?;
        match renewed {
            Ok(session) => Ok(session.token()),
            Err(TokenError::Failed(_)) if !was_refused && !old.is_expired() => Ok(old.token()),
            Err(TokenError::Ended(_)) if !self.target.is_service() => {
                Err(self.needs_person("to sign in again"))
            }
            Err(error) => {
                let (server, error) = (&self.target.server, AuthError::from(error));
                // A registration may have lapsed, which only a new sign-in mends.
                let advice = match self.target.is_service() {
                    true => String::new(),
                    false => format!(". If that lasts, run `byleave login {server}`"),
                };
                Err(AuthError::Remote(format!(
                    "the token for {server} could not be renewed: {error}{advice}"
                )))
            }
        }
    }

    async fn ask_again(&self, old: &Session) -> Result<Session, TokenError> {
        let Some(refresh_token) = &old.refresh_token else {
            return self.ask_as_service(old.terms.clone()).await;
        };
        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ];
        let mut new = Session::obtain(
            &self.vault,
            &self.target,
            old.terms.clone(),
            old.client.clone(),
            &grant,
        )
        .await?;
        new.refresh_token
            .get_or_insert_with(|| refresh_token.clone());
        Ok(new)
    }

    async fn ask_as_service(&self, terms: Terms) -> Result<Session, TokenError> {
        let grant = [
            ("grant_type", "client_credentials"),
            ("scope", &terms.scope()),
        ];
        Session::obtain(
            &self.vault,
            &self.target,
            terms,
            Registration::Configured,
            &grant,
        )
        .await
    }

    fn needs_person(&self, need: &str) -> AuthError {
        let Self {
            target: Target { server, .. },
            person,
            ..
        } = self;
        AuthError::Invalid(format!(
            "{server} needs {person} {need}: run `byleave login {server}`, or use the Servers page of the inbox"
        ))
    }

    async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&Self, &mut Tx) -> Result<T, AuthError> + Send + 'static,
    ) -> Result<T, AuthError> {
        let this = self.clone();
        blocking(move || this.vault.store().write(|tx| change(&this, tx))).await
    }
}

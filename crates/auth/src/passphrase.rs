//! Slow hashes of passphrases, and the back-off that makes guessing slower still.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use byleave_store::{Entry, Tx};
use byleave_wire::Secret;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::AuthError;
use crate::clock::after;
use crate::error::invalid;

const MAX_BYTES: usize = 1024;
const FREE_GUESSES: u32 = 4;
const LONGEST_WAIT_SECONDS: i64 = 15 * 60;
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Each hash takes 19 MiB, so a flood of sign-ins must queue.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub fn hash(passphrase: &Secret) -> Result<String, AuthError> {
    if passphrase.expose().trim().is_empty() {
        invalid!("the passphrase is empty");
    }
    if passphrase.expose().len() > MAX_BYTES {
        invalid!("a passphrase may have at most {MAX_BYTES} bytes");
    }
    let _turn = ONE_AT_A_TIME.lock();
    let hash = Argon2::default().hash_password(composed(passphrase).expose().as_bytes());
    hash.map(|hash| hash.to_string())
        .map_err(|error| AuthError::Invalid(error.to_string()))
}

/// Takes as long without a hash as with one, so that the time does not tell which names exist.
pub fn matches(passphrase: &Secret, stored: Option<&str>) -> bool {
    let Some(stored) = stored.and_then(|stored| PasswordHash::new(stored).ok()) else {
        let _ = hash(passphrase);
        return false;
    };
    let _turn = ONE_AT_A_TIME.lock();
    Argon2::default()
        .verify_password(composed(passphrase).expose().as_bytes(), &stored)
        .is_ok()
}

/// Keyboards differ in how they spell an accent.
fn composed(passphrase: &Secret) -> Secret {
    Secret::new(passphrase.expose().nfc().collect::<String>())
}

/// The wrong guesses at one account since its last sign-in.
#[derive(Serialize, Deserialize)]
pub struct Guesses {
    wrong: u32,
    not_before: Timestamp,
}

impl Entry for Guesses {
    const KIND: &'static str = "guesses";
}

impl Guesses {
    /// The number of wrong guesses so far, unless the next guess comes too early.
    pub fn admit(tx: &mut Tx, account: &str) -> Result<u32, AuthError> {
        let Some(guesses) = tx.get::<Self>(account)? else {
            return Ok(0);
        };
        let wait = guesses.not_before.duration_since(Timestamp::now());
        if guesses.wrong > FREE_GUESSES && wait.is_positive() {
            return Err(AuthError::BackOff {
                seconds: wait.as_secs() + 1,
            });
        }
        Ok(guesses.wrong)
    }

    /// Counts a guess whose result is already known and not yet told.
    ///
    /// Guesses made in parallel pass through here one by one, and those that come too early learn nothing,
    /// right or wrong. Right ones are never counted, so any number of honest sign-ins can run at once.
    pub fn settle(tx: &mut Tx, account: &str, right: bool) -> Result<(), AuthError> {
        let wrong = Self::admit(tx, account)?.saturating_add(1);
        if right {
            tx.remove::<Self>(account)?;
        } else {
            tx.put(
                account,
                &Self {
                    wrong,
                    not_before: after(wait_after(wrong)),
                },
                Some(after(REMEMBERED_FOR)),
            )?;
        }
        Ok(())
    }
}

fn wait_after(wrong: u32) -> SignedDuration {
    SignedDuration::from_secs(
        2_i64
            .saturating_pow(wrong.saturating_sub(FREE_GUESSES))
            .min(LONGEST_WAIT_SECONDS),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_quarter_of_an_hour() {
        assert_eq!(
            [5, 6, 7, 14, u32::MAX].map(|wrong| wait_after(wrong).as_secs()),
            [2, 4, 8, 900, 900]
        );
    }

    #[test]
    fn an_accent_matches_however_it_is_spelled() {
        let stored = hash(&Secret::new("caf\u{e9} au lait")).unwrap();
        assert!(stored.starts_with("$argon2id$"));
        assert!(matches(&Secret::new("cafe\u{301} au lait"), Some(&stored)));
        assert!(!matches(&Secret::new("cafe au lait"), Some(&stored)));
    }
}

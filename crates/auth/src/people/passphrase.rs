//! Hashing passphrases with Argon2id, and checking them.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use byleave_wire::Secret;
use parking_lot::Mutex;
use unicode_normalization::UnicodeNormalization;

use crate::AuthError;
use crate::error::invalid;

const MAX_BYTES: usize = 1024;

/// Each hash takes 19 MiB, so a flood of sign-ins must queue.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A salted hash in the PHC string format.
pub fn hash(passphrase: &Secret) -> Result<String, AuthError> {
    if passphrase.expose().trim().is_empty() {
        invalid!("the passphrase is empty");
    }
    if passphrase.expose().len() > MAX_BYTES {
        invalid!("a passphrase may have at most {MAX_BYTES} bytes");
    }

    let passphrase = normalized(passphrase);
    let _guard = ONE_AT_A_TIME.lock();
    let hash = Argon2::default()
        .hash_password(passphrase.expose().as_bytes())
        .map_err(AuthError::internal)?;
    Ok(hash.to_string())
}

/// Whether the passphrase has the stored hash. Without a stored hash, nothing matches.
pub fn matches(passphrase: &Secret, stored: Option<&str>) -> bool {
    let Some(Ok(stored)) = stored.map(PasswordHash::new) else {
        // Take as long as a real check, so that the time does not tell which names exist.
        let _ = hash(passphrase);
        return false;
    };

    let passphrase = normalized(passphrase);
    let _guard = ONE_AT_A_TIME.lock();
    Argon2::default()
        .verify_password(passphrase.expose().as_bytes(), &stored)
        .is_ok()
}

/// Some keyboards type an accented letter as one character, and others as two.
fn normalized(passphrase: &Secret) -> Secret {
    Secret::new(passphrase.expose().nfc().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accent_matches_however_it_is_spelled() {
        let stored = hash(&Secret::new("caf\u{e9} au lait")).unwrap();

        assert!(stored.starts_with("$argon2id$"));
        assert!(matches(&Secret::new("cafe\u{301} au lait"), Some(&stored)));
        assert!(!matches(&Secret::new("cafe au lait"), Some(&stored)));
    }
}

//! The back-off after wrong passphrases, which every process shares through the store.
//!
//! A guess is counted after it has been checked and before its result is told. Guesses that were
//! made in parallel are therefore counted one by one, and those that come too early learn nothing,
//! right or wrong. Right ones add no wait, so any number of honest sign-ins can run at once.

use std::time::Duration;

use byleave_store::{Entry, Tx};
use byleave_wire::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Person;
use crate::AuthError;

const FREE_GUESSES: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_mins(15);
const REMEMBERED_FOR: Duration = Duration::from_hours(24);

/// The wrong guesses at one account since its last sign-in.
#[derive(Serialize, Deserialize)]
struct Guesses {
    wrong: u32,
    not_before: Timestamp,
}

impl Entry for Guesses {
    const KIND: &'static str = "guesses";
}

/// The key under which guesses at `name` are counted.
pub fn counter_for(name: &str, person: Option<&Person>) -> String {
    match person {
        Some(person) => person.storage_name.clone(),
        // Unknown names back off like known ones. They share 256 counters, so that they cannot fill
        // the store.
        None => format!("?{:.2}", Digest::of(name)),
    }
}

/// Fails if the next guess comes too early. Otherwise returns the number of wrong ones so far.
pub fn require_turn(tx: &mut Tx, counter: &str) -> Result<u32, AuthError> {
    let Some(guesses) = tx.get::<Guesses>(counter)? else {
        return Ok(0);
    };

    let wait = guesses.not_before.duration_since(tx.now());
    if guesses.wrong > FREE_GUESSES && wait.is_positive() {
        let seconds = wait.as_secs() + 1;
        return Err(AuthError::BackOff { seconds });
    }
    Ok(guesses.wrong)
}

/// Clears the counter, unless this guess came too early.
pub fn count_right(tx: &mut Tx, counter: &str) -> Result<(), AuthError> {
    require_turn(tx, counter)?;
    forget(tx, counter)
}

/// Lengthens the wait, unless this guess came too early.
pub fn count_wrong(tx: &mut Tx, counter: &str) -> Result<(), AuthError> {
    let wrong = require_turn(tx, counter)?.saturating_add(1);

    let guesses = Guesses {
        wrong,
        not_before: tx.after(wait_after(wrong)),
    };
    tx.put(counter, &guesses, Some(tx.after(REMEMBERED_FOR)))?;
    Ok(())
}

/// Clears the counter, and any wait with it.
pub fn forget(tx: &mut Tx, counter: &str) -> Result<(), AuthError> {
    tx.remove::<Guesses>(counter)?;
    Ok(())
}

fn wait_after(wrong: u32) -> Duration {
    let doublings = wrong.saturating_sub(FREE_GUESSES);
    let wait = Duration::from_secs(2_u64.saturating_pow(doublings));
    wait.min(LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_quarter_of_an_hour() {
        let waits = [5, 6, 7, 14, u32::MAX].map(|wrong| wait_after(wrong).as_secs());

        assert_eq!(waits, [2, 4, 8, 900, 900]);
    }
}

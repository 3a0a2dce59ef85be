//! Who has an inbox open. An open inbox says so every few seconds, and lapses when it stops.

use std::time::Duration;

use byleave_store::{Entry, Store, StoreError, Tx};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const RENEW_AFTER: Duration = Duration::from_secs(3);
/// Long enough to outlast the stalls of a browser on a busy machine.
const LASTS: Duration = Duration::from_secs(15);

/// Stored under the person's name.
#[derive(Serialize, Deserialize)]
struct Present {
    renew_at: Timestamp,
}

impl Entry for Present {
    const KIND: &'static str = "inbox_open";
}

/// Call this about once a second. It blocks, and writes only when it must.
pub fn keep(store: &Store, person: &str) -> Result<(), StoreError> {
    let now = Timestamp::now();
    if store
        .read(|tx| tx.get::<Present>(person))?
        .is_some_and(|present| now < present.renew_at)
    {
        return Ok(());
    }
    store.write(|tx| {
        tx.put(
            person,
            &Present {
                renew_at: now + RENEW_AFTER,
            },
            Some(now + LASTS),
        )
    })
}

pub(crate) fn any_of(tx: &mut Tx, people: &[String]) -> Result<bool, StoreError> {
    people.iter().try_fold(false, |found, person| {
        Ok(found || tx.get::<Present>(person)?.is_some())
    })
}

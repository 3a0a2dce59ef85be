//! Who has an inbox open. A call is worth holding only while one of its approvers does.
//!
//! An open inbox renews a mark in the store every few seconds, and the mark expires when it stops.

use std::time::Duration;

use byleave_auth::{Directory, SignedIn};
use byleave_store::{Entry, Store, StoreError, Tx};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const RENEW_AFTER: Duration = Duration::from_secs(3);

/// It is long enough to outlast the stalls of a browser on a busy machine.
const LIFETIME: Duration = Duration::from_secs(15);

/// The mark of an open inbox. It is stored under the person's storage name.
#[derive(Serialize, Deserialize)]
struct Presence {
    renew_at: Timestamp,
}

impl Entry for Presence {
    const KIND: &'static str = "inbox_open";
}

/// Notes that the person has an inbox open. Call it about once a second.
///
/// It blocks, and writes only when the mark is due for renewal.
pub fn keep(store: &Store, person: &SignedIn) -> Result<(), StoreError> {
    let key = person.storage_name();

    if let Some(presence) = store.read(|tx| tx.get::<Presence>(key))?
        && store.clock().now() < presence.renew_at
    {
        return Ok(());
    }

    store.write(|tx| {
        let renew_at = tx.after(RENEW_AFTER);
        tx.put(key, &Presence { renew_at }, Some(tx.after(LIFETIME)))
    })
}

/// Whether anyone who now has one of these names has an inbox open.
pub(crate) fn any_of(
    tx: &mut Tx,
    directory: &Directory,
    names: &[String],
) -> Result<bool, StoreError> {
    for name in names {
        if let Some(key) = directory.storage_name(name)
            && tx.get::<Presence>(key)?.is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

//! Typed entries, and transactions.

use byleave_store::{Entry, Store, StoreError, Tx};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{assert_sound, scratch};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Count(i64);

impl Entry for Count {
    const KIND: &'static str = "count";
}

fn write<T>(store: &Store, work: impl FnOnce(&mut Tx) -> Result<T, StoreError>) -> T {
    store.write(work).unwrap()
}

#[test]
fn a_prefix_is_plain_text() {
    let (_home, store) = scratch();

    write(&store, |tx| {
        for key in ["a", "a%", "a/\0", "a/é", "a/\u{10ffff}", "A/b", "a0"] {
            tx.put(key, &Count(1), None)?;
        }

        assert_eq!(tx.keys::<Count>("a/")?, ["a/\0", "a/é", "a/\u{10ffff}"]);
        assert_eq!(tx.list::<Count>("a%")?, [("a%".to_owned(), Count(1))]);
        assert_eq!(tx.count::<Count>("")?, 7);
        Ok(())
    });
}

#[test]
fn an_expired_entry_is_absent() {
    let (_home, store) = scratch();

    let hour = SignedDuration::from_hours(1);
    write(&store, |tx| {
        tx.put("live", &Count(1), Some(Timestamp::now() + hour))?;
        tx.put("gone", &Count(2), Some(Timestamp::now() - hour))?;
        assert_eq!(tx.get::<Count>("gone")?, None);
        assert_eq!(tx.keys::<Count>("")?, ["live"]);

        let generation = tx.generation::<Count>()?;
        assert!(!tx.remove::<Count>("gone")?);
        assert_eq!(tx.generation::<Count>()?, generation);
        assert!(tx.remove::<Count>("live")?);
        assert_ne!(tx.generation::<Count>()?, generation);
        Ok(())
    });
}

#[test]
fn an_error_rolls_back_and_a_read_cannot_write() {
    let (_home, store) = scratch();

    let failed = store.write(|tx| {
        tx.put("a", &Count(1), None)?;
        tx.advance_epoch()?;
        Err::<(), _>(StoreError::Busy)
    });
    assert!(failed.is_err());
    assert!(store.read(|tx| tx.put("a", &Count(1), None)).is_err());

    assert_eq!(
        write(&store, |tx| Ok((tx.get::<Count>("a")?, tx.epoch()?))),
        (None, 0)
    );
}

#[test]
fn many_create_one_store_at_once_and_write_in_turn() {
    for _ in 0..5 {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().join("a folder?/é");
        let add_one = |tx: &mut Tx| {
            let count = tx.get::<Count>("n")?.map_or(0, |count| count.0);
            tx.put("n", &Count(count + 1), None)?;
            Ok(count + 1)
        };

        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| write(&Store::open(&home, None).unwrap(), add_one));
            }
        });

        let store = Store::open(&home, None).unwrap();
        assert_eq!(write(&store, add_one), 9);
        assert_sound(&store);
    }
}

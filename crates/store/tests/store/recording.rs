//! Group commit, and what becomes of calls whose callers have gone.

use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::Duration;

use byleave_store::{
    Admission, CallRecord, Ending, Filter, Outcome, RecordError, Store, StoreError, Tx,
};
use byleave_wire::object;
use tokio::task::JoinSet;

use crate::{PLAIN, assert_sound, call, ending, scratch};

fn outcomes(store: &Store) -> Vec<String> {
    store
        .calls(&Filter::default())
        .unwrap()
        .iter()
        .map(|call| format!("{} {}", call.tool, call.outcome))
        .collect()
}

#[tokio::test]
async fn each_caller_in_a_group_gets_its_own_record() {
    let (home, first) = scratch();
    let stores = [first, Store::open(home.path(), None).unwrap()];

    let mut callers = JoinSet::new();
    for caller in 0..32 {
        let store = stores[caller % 2].clone();
        callers.spawn(async move {
            for round in 0..40 {
                let name = format!("{caller}-{round}");
                let id = store
                    .record(
                        &call(&name),
                        Admission {
                            sync: (caller + round) % 50 == 0,
                            ..PLAIN
                        },
                    )
                    .await
                    .unwrap();
                store.record_outcome(Ending {
                    result: Some(object! { "of" => name }),
                    ..ending(id, Outcome::Ok)
                });
            }
        });
    }

    callers.join_all().await;
    for store in &stores {
        store.flush().await;
    }

    let calls = stores[0].calls(&Filter::default()).unwrap();
    assert_eq!(calls.len(), 32 * 40);
    assert!(
        calls
            .iter()
            .all(|call| call.result == Some(object! { "of" => call.tool }))
    );
    assert_eq!(
        calls[0].arguments.text(),
        r#"{"order": 123456789012345678901.50}"#
    );
    assert_sound(&stores[0]);
}

#[tokio::test]
async fn a_stale_call_is_not_recorded_but_its_neighbour_is() {
    let (home, store) = scratch();
    Store::open(home.path(), None)
        .unwrap()
        .write(|tx: &mut Tx| tx.advance_epoch())
        .unwrap();
    let epoch = store.epoch().await.unwrap();
    let [old, new] = ["old", "new"].map(call);

    let (stale, fresh) = tokio::join!(
        store.record(
            &old,
            Admission {
                epoch: epoch - 1,
                ..PLAIN
            }
        ),
        store.record(&new, Admission { epoch, ..PLAIN })
    );
    assert!(matches!(stale, Err(RecordError::Stale)));
    assert_eq!(store.call(fresh.unwrap()).unwrap().unwrap().tool, "new");
    assert_eq!(outcomes(&store), ["new outcome_unknown"]);
}

#[tokio::test]
async fn an_abandoned_call_reads_as_not_sent() {
    let (home, store) = scratch();
    let [before, after, kept, alone] = ["before", "after", "kept", "alone"].map(call);
    let denied = CallRecord {
        outcome: Some(Outcome::Denied),
        ..call("refused")
    };

    let context = &mut Context::from_waker(Waker::noop());
    assert!(
        pin!(store.record(&before, PLAIN))
            .poll(context)
            .is_pending()
    );
    assert!(
        pin!(store.record(&denied, PLAIN))
            .poll(context)
            .is_pending()
    );
    {
        let mut dropped_after_its_commit = pin!(store.record(&after, PLAIN));
        assert!(dropped_after_its_commit.as_mut().poll(context).is_pending());
        store.record_outcome(ending(
            store
                .record(
                    &kept,
                    Admission {
                        sync: true,
                        ..PLAIN
                    },
                )
                .await
                .unwrap(),
            Outcome::Ok,
        ));
    }
    assert!(pin!(store.record(&alone, PLAIN)).poll(context).is_pending());
    drop(store);

    let expected = [
        "before not_sent",
        "refused denied",
        "after not_sent",
        "kept ok",
        "alone not_sent",
    ];
    assert_eq!(outcomes(&Store::open(home.path(), None).unwrap()), expected);
}

#[tokio::test]
async fn the_runtime_runs_on_while_another_process_holds_the_lock() {
    let (home, store) = scratch();
    let other = Store::open(home.path(), None).unwrap();
    let (locked, is_locked) = mpsc::channel();
    let (release, is_released) = mpsc::channel();

    let holder = std::thread::spawn(move || {
        other.write(|_| {
            locked.send(()).unwrap();
            Ok::<_, StoreError>(is_released.recv())
        })
    });
    is_locked.recv().unwrap();

    let release_later = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        store.epoch().await.unwrap();
        release.send(()).unwrap();
    };
    let waiting = call("waiting");
    let (recorded, ()) = tokio::join!(store.record(&waiting, PLAIN), release_later);

    recorded.unwrap();
    assert!(holder.join().unwrap().is_ok());
}

#[tokio::test]
async fn an_outcome_is_written_even_if_no_call_follows_it() {
    let (_home, store) = scratch();
    for round in 1..=3 {
        store.record_outcome(ending(
            store.record(&call("read"), PLAIN).await.unwrap(),
            Outcome::Ok,
        ));

        let written = async {
            while outcomes(&store) != vec!["read ok"; round] {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), written)
            .await
            .unwrap();
    }
}

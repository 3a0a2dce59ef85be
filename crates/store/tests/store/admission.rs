//! Changes in flight and rates, with two stores on one database standing for two processes.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use byleave_store::{
    Admission, CallId, CallRecord, ChangeClaim, ChangeEnd, Clock, Ending, Filter, InFlight,
    Outcome, RateLimit, RecordError, Store, SystemClock,
};
use byleave_wire::Digest;
use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::{PLAIN, assert_sound, call, ending};

const KEY: Digest = Digest([7; 32]);
const START: i64 = 1_800_000_000;

/// A wall clock that moves only when it is set.
struct TestClock(Mutex<Timestamp>);

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }

    fn uptime(&self) -> Duration {
        SystemClock.uptime()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        SystemClock.sleep(duration)
    }

    fn block_for(&self, duration: Duration) {
        SystemClock.block_for(duration);
    }
}

struct Replicas {
    a: Store,
    b: Store,
    clock: Arc<TestClock>,
    home: TempDir,
}

impl Replicas {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let start = Timestamp::from_second(START).unwrap();
        let clock = Arc::new(TestClock(Mutex::new(start)));
        let open = || Store::open_with_clock(home.path(), None, clock.clone()).unwrap();

        Self {
            a: open(),
            b: open(),
            clock,
            home,
        }
    }

    fn set_time(&self, seconds: i64) {
        *self.clock.0.lock() = Timestamp::from_second(START + seconds).unwrap();
    }

    fn in_flight(&self) -> Option<InFlight> {
        self.b.read(|tx| tx.in_flight(KEY)).unwrap()
    }

    async fn end(&self, call: CallId, end: ChangeEnd) {
        self.a.record_outcome(change_ending(call, end));
        self.a.flush().await;
    }

    /// Makes a call at that time. Gives `None` if it is admitted, or the seconds that it must wait.
    async fn wait_at(&self, seconds: i64, admission: Admission) -> Option<u64> {
        self.set_time(seconds);
        let store = if seconds % 2 == 0 { &self.a } else { &self.b };

        match record(store, admission).await {
            Err(RecordError::RateLimited { retry_after }) => Some(retry_after.as_secs()),
            other => {
                other.unwrap();
                None
            }
        }
    }

    fn rows_in(&self, table: &str) -> i64 {
        let database = rusqlite::Connection::open(self.home.path().join("byleave.db")).unwrap();
        let query = format!("SELECT count(*) FROM {table}");
        database.query_row(&query, [], |row| row.get(0)).unwrap()
    }
}

const CHANGE: Admission = Admission {
    change: Some(ChangeClaim {
        key: KEY,
        may_repeat: false,
    }),
    ..PLAIN
};

const REPEAT: Admission = Admission {
    change: Some(ChangeClaim {
        key: KEY,
        may_repeat: true,
    }),
    ..PLAIN
};

fn per_minute(calls: u32) -> Admission {
    let per = Duration::from_secs(60);
    Admission {
        rate: Some(RateLimit {
            key: KEY,
            calls,
            per,
        }),
        ..PLAIN
    }
}

fn change_ending(call: CallId, end: ChangeEnd) -> Ending {
    Ending {
        change: Some((KEY, end)),
        ..ending(call, Outcome::Ok)
    }
}

async fn record(store: &Store, admission: Admission) -> Result<CallId, RecordError> {
    store.record(&call("pay"), admission).await
}

#[tokio::test]
async fn a_change_holds_up_its_repeat_in_every_process_until_it_is_known_to_have_ended() {
    let replicas = Replicas::new();
    let first = record(&replicas.a, CHANGE).await.unwrap();

    let repeat = record(&replicas.b, CHANGE).await;
    assert!(matches!(
        repeat,
        Err(RecordError::InFlight(InFlight::Running))
    ));

    replicas.end(first, ChangeEnd::Unknown).await;
    let repeat = replicas.b.write(|tx| tx.record(&call("pay"), CHANGE));
    assert!(matches!(
        repeat,
        Err(RecordError::InFlight(InFlight::OutcomeUnknown))
    ));

    let unsent = record(&replicas.b, REPEAT).await.unwrap();
    replicas.end(unsent, ChangeEnd::NotSent).await;
    assert_eq!(replicas.in_flight(), Some(InFlight::OutcomeUnknown));

    let approved = record(&replicas.b, REPEAT).await.unwrap();
    let later = record(&replicas.b, REPEAT).await.unwrap();
    assert_eq!(replicas.in_flight(), Some(InFlight::OutcomeUnknown));
    replicas.end(approved, ChangeEnd::Known).await;
    assert_eq!(replicas.in_flight(), Some(InFlight::Running));
    replicas.end(later, ChangeEnd::Known).await;
    assert_eq!(replicas.in_flight(), None);

    assert_eq!(replicas.a.calls(&Filter::default()).unwrap().len(), 4);
    assert_eq!(replicas.a.epoch().await.unwrap(), 0);
    assert_sound(&replicas.a);
}

#[tokio::test]
async fn the_calls_of_one_group_see_its_endings_and_each_other() {
    let replicas = Replicas::new();
    let store = &replicas.a;
    let first = record(store, CHANGE).await.unwrap();
    let limited = per_minute(2);
    let limited_change = Admission {
        rate: limited.rate,
        ..CHANGE
    };

    store.record_outcome(change_ending(first, ChangeEnd::Known));
    let (stale, second, twin, read, excess) = tokio::join!(
        record(
            store,
            Admission {
                epoch: -1,
                ..limited_change
            }
        ),
        record(store, limited_change),
        record(store, limited_change),
        record(store, limited),
        record(store, limited),
    );

    assert!(matches!(stale, Err(RecordError::Stale)));
    assert!(matches!(
        twin,
        Err(RecordError::InFlight(InFlight::Running))
    ));
    assert!(matches!(excess, Err(RecordError::RateLimited { .. })));
    let logged = store.calls(&Filter::default()).unwrap();
    let ids: Vec<_> = logged.iter().map(|call| call.id).collect();
    assert_eq!(ids, [first, second.unwrap(), read.unwrap()]);
}

#[tokio::test]
async fn a_change_that_its_rate_refuses_claims_nothing() {
    let replicas = Replicas::new();
    let limited_change = Admission {
        rate: per_minute(1).rate,
        ..CHANGE
    };

    assert_eq!(replicas.wait_at(0, per_minute(1)).await, None);
    assert_eq!(replicas.wait_at(1, limited_change).await, Some(59));
    assert_eq!(replicas.in_flight(), None);
}

#[tokio::test]
async fn an_abandoned_change_releases_its_claim() {
    let replicas = Replicas::new();
    let context = &mut Context::from_waker(Waker::noop());

    assert!(pin!(record(&replicas.a, CHANGE)).poll(context).is_pending());
    // The first flush writes the call, and the second its ending.
    replicas.a.flush().await;
    replicas.a.flush().await;
    assert_eq!(replicas.in_flight(), None);

    {
        let mut dropped_after_its_commit = pin!(record(&replicas.a, CHANGE));
        assert!(dropped_after_its_commit.as_mut().poll(context).is_pending());
        replicas.a.flush().await;
        assert_eq!(replicas.in_flight(), Some(InFlight::Running));
    }
    replicas.a.flush().await;
    assert_eq!(replicas.in_flight(), None);
}

#[tokio::test]
async fn an_unsent_call_is_recorded_whatever_the_epoch() {
    let replicas = Replicas::new();
    replicas.b.write(|tx| tx.advance_epoch()).unwrap();

    replicas.a.record_unsent(&CallRecord {
        outcome: Some(Outcome::Cancelled),
        ..call("pay")
    });
    replicas.a.flush().await;

    let logged = replicas.b.calls(&Filter::default()).unwrap();
    assert_eq!(logged[0].outcome, "cancelled");
    assert_eq!(logged[0].time, replicas.clock.now());
}

#[tokio::test]
async fn no_stretch_of_one_period_holds_more_than_the_limit() {
    let replicas = Replicas::new();

    assert_eq!(replicas.wait_at(0, per_minute(2)).await, None);
    assert_eq!(replicas.wait_at(31, per_minute(2)).await, None);
    assert_eq!(replicas.wait_at(45, per_minute(2)).await, Some(15));
    assert_eq!(replicas.wait_at(60, per_minute(2)).await, None);
    assert_eq!(replicas.wait_at(61, per_minute(2)).await, Some(30));

    // A changed limit applies to the calls that were already counted.
    assert_eq!(replicas.wait_at(62, per_minute(1)).await, Some(58));
    assert_eq!(replicas.wait_at(63, per_minute(3)).await, None);
}

#[tokio::test]
async fn a_clock_that_steps_back_neither_empties_nor_jams_a_window() {
    let replicas = Replicas::new();

    assert_eq!(replicas.wait_at(0, per_minute(1)).await, None);
    assert_eq!(replicas.wait_at(-3600, per_minute(1)).await, Some(60));
    assert_eq!(replicas.wait_at(-3540, per_minute(1)).await, None);
}

#[test]
fn a_clock_that_steps_back_does_not_jam_a_window_whose_refusals_are_rolled_back() {
    let replicas = Replicas::new();
    let record_at = |seconds| {
        replicas.set_time(seconds);
        replicas
            .a
            .write(|tx| tx.record(&call("pay"), per_minute(1)))
    };

    record_at(0).unwrap();
    assert!(matches!(
        record_at(-3600),
        Err(RecordError::RateLimited { .. })
    ));
    record_at(-3540).unwrap();
}

#[tokio::test]
async fn a_large_group_is_checked_and_ended_call_by_call() {
    let replicas = Replicas::new();
    let admission = |number: u8| {
        let key = Digest([number; 32]);
        Admission {
            rate: Some(RateLimit {
                key,
                calls: 2,
                per: Duration::from_secs(60),
            }),
            change: Some(ChangeClaim {
                key,
                may_repeat: false,
            }),
            ..PLAIN
        }
    };
    let record_all = || join_all((0..150).map(|number| record(&replicas.a, admission(number))));
    let ends = [ChangeEnd::Known, ChangeEnd::NotSent, ChangeEnd::Unknown];

    for (number, call) in (0..).zip(record_all().await) {
        let change = Some((Digest([number; 32]), ends[usize::from(number) % 3]));
        replicas.a.record_outcome(Ending {
            change,
            ..ending(call.unwrap(), Outcome::Ok)
        });
    }

    for (number, repeat) in record_all().await.into_iter().enumerate() {
        let is_unknown = matches!(repeat, Err(RecordError::InFlight(InFlight::OutcomeUnknown)));
        assert_eq!(is_unknown, number % 3 == 2);
        assert_eq!(repeat.is_ok(), number % 3 != 2);
    }

    let third = Admission {
        change: None,
        ..admission(148)
    };
    assert_eq!(replicas.wait_at(1, third).await, Some(59));
    assert_sound(&replicas.a);
}

#[tokio::test]
async fn stale_rows_are_swept_as_the_log_grows() {
    let replicas = Replicas::new();
    let limited_change = Admission {
        rate: per_minute(1).rate,
        ..CHANGE
    };
    record(&replicas.a, limited_change).await.unwrap();

    replicas.set_time(24 * 3600 - 1);
    assert_eq!(replicas.in_flight(), Some(InFlight::Running));
    replicas.set_time(24 * 3600);
    assert_eq!(replicas.in_flight(), None);

    for _ in 0..1024 {
        record(&replicas.a, PLAIN).await.unwrap();
    }
    assert_eq!(replicas.rows_in("changes_in_flight"), 0);
    assert_eq!(replicas.rows_in("rate_windows"), 0);
}

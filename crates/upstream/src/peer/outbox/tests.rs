//! The order in which lines reach a real pipe while permissions lapse, renew and are withdrawn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;
use tokio::sync::{SetOnce, mpsc};
use tokio::task::yield_now;

use super::*;
use crate::Permission;

/// A permission whose renewal waits until the test gives the store's answer.
#[derive(Default)]
struct Lease {
    is_valid: AtomicBool,
    /// Whether it has lapsed again by the time that a renewal returns.
    is_always_late: bool,
    store_answer: SetOnce<bool>,
    times_begun: AtomicU32,
}

impl Lease {
    fn valid() -> Arc<Self> {
        let lease = Self::lapsed();
        lease.is_valid.store(true, Ordering::Relaxed);
        lease
    }

    fn lapsed() -> Arc<Self> {
        Arc::default()
    }

    fn withdraw(&self) {
        self.is_valid.store(false, Ordering::Relaxed);
        self.store_answer.set(false).unwrap();
    }

    fn times_begun(&self) -> u32 {
        self.times_begun.load(Ordering::Relaxed)
    }
}

impl Permission for Lease {
    fn try_begin(&self) -> bool {
        let is_valid = self.is_valid.load(Ordering::Relaxed);
        if is_valid {
            self.times_begun.fetch_add(1, Ordering::Relaxed);
        }
        is_valid
    }

    fn renew(&self) -> BoxFuture<'_, bool> {
        Box::pin(async {
            let holds = *self.store_answer.wait().await;
            let is_valid = holds && !self.is_always_late;
            self.is_valid.store(is_valid, Ordering::Relaxed);
            holds
        })
    }
}

/// An outbox with its writer running, and the server's end of the pipe.
struct Fixture {
    outbox: Arc<Outbox>,
    server: Lines<BufReader<pipe::Receiver>>,
    failures: mpsc::UnboundedReceiver<(u64, Fault)>,
}

impl Fixture {
    fn new() -> Self {
        let (stdin, server) = pipe::pipe().unwrap();
        let (report, failures) = mpsc::unbounded_channel();
        let outbox = Arc::new(Outbox::default());

        let writer = Arc::clone(&outbox);
        let fail_request = move |id, fault| report.send((id, fault)).unwrap();
        tokio::spawn(async move { writer.write_to(Stdin(stdin), fail_request).await });

        Self {
            outbox,
            server: BufReader::new(server).lines(),
            failures,
        }
    }

    /// Queues a line of `size` bytes that holds its id.
    fn push(&self, id: u64, size: usize, lease: &Arc<Lease>) {
        let line = format!("{id:<width$}\n", width = size - 1);
        let origin = Origin::Caller(Arc::<Lease>::clone(lease));
        self.outbox.push_request(id, line.into(), origin).unwrap();
    }

    async fn next_id(&mut self) -> Option<u64> {
        let line = self.server.next_line().await.unwrap()?;
        Some(line.trim().parse().unwrap())
    }
}

#[tokio::test]
async fn a_slow_renewal_keeps_the_order_of_calls_and_lets_own_messages_pass() {
    let mut fixture = Fixture::new();
    let slow = Lease::lapsed();
    let later = Lease::valid();
    fixture.push(1, 10, &Lease::valid());
    fixture.push(2, 10, &slow);
    fixture.push(3, 10, &later);
    assert_eq!(fixture.next_id().await, Some(1));

    fixture.outbox.push_message(&Json::of(&99));
    assert_eq!(fixture.next_id().await, Some(99));
    assert_eq!(later.times_begun(), 0);

    slow.store_answer.set(true).unwrap();
    assert_eq!(fixture.next_id().await, Some(2));
    assert_eq!(fixture.next_id().await, Some(3));
}

#[tokio::test]
async fn a_withdrawn_call_fails_alone() {
    let mut fixture = Fixture::new();
    let withdrawn = Lease::lapsed();
    withdrawn.withdraw();
    fixture.push(1, 10, &Lease::valid());
    fixture.push(2, 10, &withdrawn);
    fixture.push(3, 10, &Lease::valid());

    assert_eq!(fixture.next_id().await, Some(1));
    assert_eq!(fixture.next_id().await, Some(3));
    let failure = fixture.failures.recv().await;
    assert!(matches!(failure, Some((2, Fault::Withdrawn))));
}

#[tokio::test]
async fn taking_back_a_call_that_is_being_renewed_frees_the_next() {
    let mut fixture = Fixture::new();
    fixture.push(1, 10, &Lease::valid());
    fixture.push(2, 10, &Lease::lapsed());
    fixture.push(3, 10, &Lease::valid());
    assert_eq!(fixture.next_id().await, Some(1));

    assert!(fixture.outbox.take_back(2));
    assert_eq!(fixture.next_id().await, Some(3));
}

#[tokio::test]
async fn a_permission_that_keeps_lapsing_is_given_up() {
    let mut fixture = Fixture::new();
    let always_late = Arc::new(Lease {
        is_always_late: true,
        store_answer: SetOnce::new_with(Some(true)),
        ..Lease::default()
    });
    fixture.push(1, 10, &always_late);
    fixture.push(2, 10, &Lease::valid());

    assert_eq!(fixture.next_id().await, Some(2));
    let failure = fixture.failures.recv().await;
    assert!(matches!(failure, Some((1, Fault::Refused(_)))));
}

#[tokio::test]
async fn exactly_the_calls_that_were_counted_as_begun_reach_a_full_pipe() {
    // The sizes fill the pipe in batches, exactly to its end, and in the middle of a line.
    for size in [700, 4096, 50_000] {
        let mut fixture = Fixture::new();
        let leases: Vec<_> = (0..400).map(|_| Lease::valid()).collect();
        for (id, lease) in (0..).zip(&leases) {
            fixture.push(id, size, lease);
        }

        // The writer does not yield before the pipe is full.
        while leases[0].times_begun() == 0 {
            yield_now().await;
        }
        for lease in &leases {
            lease.withdraw();
        }

        let mut begun = 0;
        while leases[begun].times_begun() > 0 {
            assert_eq!(fixture.next_id().await, Some(begun as u64));
            begun += 1;
        }
        for _ in begun..leases.len() {
            let failure = fixture.failures.recv().await;
            assert!(matches!(failure, Some((_, Fault::Withdrawn))));
        }

        fixture.outbox.close();
        assert_eq!(fixture.next_id().await, None);
    }
}

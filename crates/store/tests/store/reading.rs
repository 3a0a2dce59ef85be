//! Filtering, following, pruning and exporting a log of several blocks.

use byleave_store::log::{Evidence, PublicKey, verify_export};
use byleave_store::{
    CallId, CallRecord, Filter, LoggedCall, Outcome, PersonId, PersonIdentity, Store, StoreError,
};
use jiff::{SignedDuration, Timestamp};

use crate::{PLAIN, assert_sound, call, ending, scratch};

const CALLS: usize = 2600;

fn is_denied(n: usize) -> bool {
    n.is_multiple_of(11)
}

fn never_ends(n: usize) -> bool {
    !is_denied(n) && n.is_multiple_of(13)
}

fn outcome_of(id: CallId) -> Outcome {
    if id.0 % 3 == 0 {
        Outcome::Failed
    } else {
        Outcome::Ok
    }
}

/// Logs calls over several blocks. Outcomes come late, so many lie in a later block than their
/// calls, and some never come.
async fn fill(store: &Store) {
    let mut running = Vec::new();
    for n in 0..CALLS {
        let tool = format!("tool{}", n % 7);
        let agent = format!("agent{}", n % 5);
        let mut record = CallRecord {
            agent: Some(&agent),
            ..call(&tool)
        };
        if is_denied(n) {
            record.verdict = "deny";
            record.outcome = Some(Outcome::Denied);
        }

        let id = store.record(&record, PLAIN).await.unwrap();
        if !is_denied(n) && !never_ends(n) {
            running.push(id);
        }

        if n % 700 == 699 || n == CALLS - 1 {
            for id in running.drain(..) {
                store.record_outcome(ending(id, outcome_of(id)));
            }
        }
    }
    store.flush().await;
}

fn ids<'a>(calls: impl IntoIterator<Item = &'a LoggedCall>) -> Vec<CallId> {
    calls.into_iter().map(|call| call.id).collect()
}

#[tokio::test]
async fn a_filter_gives_what_a_plain_scan_would() {
    let (_home, store) = scratch();
    fill(&store).await;
    let all = store.calls(&Filter::default()).unwrap();
    assert_eq!(all.len(), CALLS);
    for (n, call) in all.iter().enumerate() {
        let expected = if is_denied(n) {
            Outcome::Denied
        } else if never_ends(n) {
            Outcome::Unknown
        } else {
            outcome_of(call.id)
        };
        assert_eq!(call.outcome, expected.as_str());
    }

    let check = |filter: Filter, wanted: &dyn Fn(&LoggedCall) -> bool| {
        let expected = ids(all.iter().filter(|call| wanted(call)));
        assert_eq!(ids(&store.calls(&filter).unwrap()), expected, "{filter:?}");
        let newest = store
            .calls(&Filter {
                last: Some(100),
                ..filter
            })
            .unwrap();
        assert_eq!(ids(&newest), expected[expected.len().saturating_sub(100)..]);
    };
    let any = Filter::default;
    let text = |text: &str| Some(text.to_owned());

    check(
        Filter {
            tool: text("tool3"),
            agent: text("agent2"),
            ..any()
        },
        &|call| call.tool == "tool3" && call.agent == text("agent2"),
    );
    check(
        Filter {
            tool: text("other"),
            ..any()
        },
        &|_| false,
    );
    check(
        Filter {
            verdict: text("deny"),
            person: text("dana"),
            ..any()
        },
        &|call| call.verdict == "deny",
    );
    for outcome in ["failed", "denied", "outcome_unknown"] {
        check(
            Filter {
                outcome: text(outcome),
                ..any()
            },
            &|call| call.outcome == outcome,
        );
    }

    let since = all[600].time;
    let until = all[1900].time;
    check(
        Filter {
            since: Some(since),
            until: Some(until),
            ..any()
        },
        &|call| (since..until).contains(&call.time),
    );
    check(
        Filter {
            before: Some(all[1000].id),
            ..any()
        },
        &|call| call.id < all[1000].id,
    );
}

#[tokio::test]
async fn a_person_owns_only_the_calls_that_were_made_for_them() {
    let (_home, store) = scratch();
    let dana = PersonIdentity {
        name: "dana".to_owned(),
        id: PersonId::random(),
        added_at: Timestamp::now(),
    };
    let own = CallRecord {
        person_id: &dana.id,
        ..call("own")
    };
    let own = store.record(&own, PLAIN).await.unwrap();
    store.record(&call("a namesake's"), PLAIN).await.unwrap();

    let filter = Filter {
        person_identity: Some(dana.clone()),
        ..Filter::default()
    };
    let mut calls = store.calls(&filter).unwrap();
    assert_eq!(ids(&calls), [own]);

    let mut of_format_1 = calls.remove(0);
    of_format_1.person_id = None;
    assert!(dana.owns(&of_format_1));
    of_format_1.time = dana.added_at - SignedDuration::from_secs(1);
    assert!(!dana.owns(&of_format_1));
}

#[tokio::test]
async fn following_gives_each_call_once_when_it_ends() {
    let (_home, store) = scratch();
    let slow = store.record(&call("slow"), PLAIN).await.unwrap();
    let mut position = store
        .each_call(&Filter::default(), |_| Ok::<_, StoreError>(()))
        .unwrap();
    let mut news = || {
        let mut seen = Vec::new();
        let note = |call: LoggedCall| {
            seen.push(call.id);
            Ok::<_, StoreError>(())
        };
        position = store
            .each_call_after(position, &Filter::default(), note)
            .unwrap();
        seen
    };

    fill(&store).await;
    assert_eq!(news().len(), (0..CALLS).filter(|&n| !never_ends(n)).count());
    assert_eq!(news(), []);

    store.record_outcome(ending(slow, Outcome::Ok));
    store.flush().await;
    assert_eq!(news(), [slow]);
}

#[tokio::test]
async fn a_pruned_log_reads_verifies_and_exports() {
    let (home, store) = scratch();
    let early = store.checkpoint().unwrap();
    fill(&store).await;
    let evidence = Evidence {
        keys: vec![PublicKey::of(home.path()).unwrap()],
        checkpoints: vec![early],
    };
    let all = store.calls(&Filter::default()).unwrap();

    for before in [all[10].time, all[2500].time, Timestamp::MAX] {
        assert!(store.prune(before, "dana", &evidence).unwrap() > 0);
        assert_eq!(
            ids(&store.calls(&Filter::default()).unwrap()),
            ids(all.iter().filter(|call| call.time >= before))
        );
        assert_sound(&store);

        let mut export = Vec::new();
        let stored = store
            .export::<Box<dyn std::error::Error>>(&evidence, &mut export)
            .unwrap();
        let exported = verify_export(export.as_slice(), &evidence).unwrap();
        assert_eq!((exported.problem, exported.records), (None, stored.records));
    }
    store.checkpoint().unwrap();
    fill(&store).await;
    assert_sound(&store);
}

use byleave_store::log::{Evidence, PublicKey, verify_export};
use byleave_store::{CallId, CallRecord, Filter, LoggedCall, Outcome, Store, StoreError};
use jiff::Timestamp;

use crate::{PLAIN, assert_sound, call, ending, scratch};

const CALLS: usize = 2600;

/// Calls over several blocks. Outcomes come late, so many lie in a later block than their calls, and some never come.
async fn fill(store: &Store) {
    let mut running: Vec<CallId> = Vec::new();
    for n in 0..CALLS {
        let (tool, agent, is_denied) = (
            format!("tool{}", n % 7),
            format!("agent{}", n % 5),
            n % 11 == 0,
        );
        let record = CallRecord {
            agent: Some(&agent),
            verdict: if is_denied { "deny" } else { "allow" },
            outcome: is_denied.then_some(Outcome::Denied),
            ..call(&tool)
        };
        let id = store.record(&record, PLAIN).await.unwrap();
        running.extend((!is_denied && n % 13 != 0).then_some(id));
        if n % 700 == 699 || n == CALLS - 1 {
            running.drain(..).for_each(|id| {
                store.record_outcome(ending(
                    id,
                    if id.0 % 3 == 0 {
                        Outcome::Failed
                    } else {
                        Outcome::Ok
                    },
                ))
            });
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
        let ended = if call.id.0 % 3 == 0 { "failed" } else { "ok" };
        assert_eq!(
            call.outcome,
            if n % 11 == 0 {
                "denied"
            } else if n % 13 == 0 {
                "outcome_unknown"
            } else {
                ended
            }
        );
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
    let (any, text) = (Filter::default, |text: &str| Some(text.to_owned()));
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
    let (since, until) = (all[600].time, all[1900].time);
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
    assert_eq!(
        news().len(),
        (0..CALLS).filter(|n| n % 11 == 0 || n % 13 != 0).count()
    );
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

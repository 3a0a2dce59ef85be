//! The store on real SQLite. The end-to-end tests run the same logic on PostgreSQL too.
#![expect(clippy::unwrap_used, reason = "helpers of tests")]

mod admission;
mod entries;
mod reading;
mod recording;

use std::sync::LazyLock;

use byleave_store::log::Evidence;
use byleave_store::{Admission, CallId, CallRecord, Ending, Outcome, PersonId, Store};
use byleave_wire::Json;
use tempfile::TempDir;

fn scratch() -> (TempDir, Store) {
    let home = TempDir::new().unwrap();
    let store = Store::open(home.path(), None).unwrap();
    (home, store)
}

fn call(tool: &str) -> CallRecord<'_> {
    static ARGUMENTS: LazyLock<Json> =
        LazyLock::new(|| "{\"order\":\r\n 123456789012345678901.50}".parse().unwrap());
    static DANA: LazyLock<PersonId> = LazyLock::new(PersonId::random);

    CallRecord {
        person_id: &DANA,
        approver_id: None,
        agent: Some("coder"),
        person: "dana",
        session: None,
        project: None,
        method: "tools/call",
        server: "shop",
        tool,
        arguments: &ARGUMENTS,
        verdict: "allow",
        because: &[],
        effects: &["read"],
        map: "1",
        request: None,
        approver: None,
        approved_at: None,
        outcome: None,
    }
}

/// Admits any call while the epoch has not moved.
const PLAIN: Admission = Admission {
    epoch: 0,
    sync: false,
    rate: None,
    change: None,
};

fn ending(call: CallId, outcome: Outcome) -> Ending {
    Ending {
        call,
        outcome,
        result: None,
        change: None,
    }
}

#[track_caller]
fn assert_sound(store: &Store) {
    assert_eq!(store.verify(&Evidence::default()).unwrap().problem, None);
}

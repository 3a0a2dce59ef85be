//! Changes that had no outcome in the log when this process began, as a killed process leaves them.
//!
//! An identical repeat of one asks until that outcome arrives after all, or a repeat has been approved and run.

use std::collections::HashMap;
use std::time::Duration;

use byleave_policy::{BUILTIN, Effect};
use byleave_store::{CallId, Entry, Filter, Store, StoreError, Tx};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::line::Line;
use super::turn::store_failed;
use super::{Call, Judged, Outcome, Stop, Turn};
use crate::approvals::ledger;
use crate::doubts::{self, Doubts};

/// A live process commits an outcome just after its reply, so it gets this long before anyone is asked.
const LATE_OUTCOME: Duration = Duration::from_millis(300);

/// Under a call's number: a person has let it be repeated.
#[derive(Serialize, Deserialize)]
struct Repeated;

impl Entry for Repeated {
    const KIND: &'static str = "repeated";
}

pub struct Unfinished {
    until: Timestamp,
    /// By the key of the call as it was logged. They are read before this process's first change.
    calls: OnceCell<Mutex<HashMap<String, Vec<CallId>>>>,
    /// The repeats that have been seen, as they came.
    doubts: Mutex<Doubts>,
}

impl Unfinished {
    pub fn until_now() -> Self {
        Self {
            until: Timestamp::now(),
            calls: OnceCell::new(),
            doubts: Mutex::default(),
        }
    }

    pub fn cover(&self, person: &str, call: &Call) -> bool {
        self.may_hold_any() && self.doubts.lock().cover(person, call)
    }

    fn may_hold_any(&self) -> bool {
        self.calls
            .get()
            .is_none_or(|calls| !calls.lock().is_empty())
    }

    async fn still_hold(&self, store: &Store, logged: &str) -> Result<bool, StoreError> {
        let until = self.until;
        let calls = self
            .calls
            .get_or_try_init(|| store.query(move |store| read(store, until).map(Mutex::new)))
            .await?;
        let Some(like) = calls.lock().get(logged).cloned() else {
            return Ok(false);
        };
        store
            .query(move |store| {
                like.into_iter()
                    .try_fold(false, |any, id| Ok(any || is_open(store, id)?))
            })
            .await
    }

    fn forget(&self, logged: &str, doubt: &str) -> Vec<CallId> {
        self.doubts.lock().forget(doubt);
        self.calls
            .get()
            .and_then(|calls| calls.lock().remove(logged))
            .unwrap_or_default()
    }
}

fn read(store: &Store, until: Timestamp) -> Result<HashMap<String, Vec<CallId>>, StoreError> {
    let (since, outcome) = (
        until.checked_sub(doubts::LASTS).ok(),
        Some(Outcome::Unknown.as_str().to_owned()),
    );
    let mut calls = HashMap::<_, Vec<_>>::new();
    store.each_call(
        &Filter {
            since,
            until: Some(until),
            outcome,
            ..Filter::default()
        },
        |call| {
            if call.finished_at.is_none()
                && call
                    .effects
                    .iter()
                    .any(|effect| effect != Effect::Read.as_str())
            {
                let key = doubts::key_of(&call.person, &call.server, &call.tool, &call.arguments);
                calls.entry(key).or_default().push(call.id);
            }
            Ok::<_, StoreError>(())
        },
    )?;
    Ok(calls)
}

fn is_open(store: &Store, id: CallId) -> Result<bool, StoreError> {
    let is_recent =
        |time: Timestamp| Timestamp::now().duration_since(time).unsigned_abs() < doubts::LASTS;
    Ok(store
        .call(id)?
        .is_some_and(|call| call.finished_at.is_none() && is_recent(call.time))
        && store
            .read(|tx| tx.get::<Repeated>(&id.0.to_string()))?
            .is_none())
}

pub fn note_repeated(tx: &mut Tx, calls: &[CallId]) -> Result<(), StoreError> {
    calls.iter().try_for_each(|id| {
        tx.put(
            &id.0.to_string(),
            &Repeated,
            Some(ledger::after(doubts::LASTS)),
        )
    })
}

impl Turn<'_> {
    /// A change is judged again if it turns out to repeat an unfinished one, or no longer to.
    pub(super) async fn unless_unfinished(&self, judged: Judged) -> Result<Judged, Stop> {
        if judged.ruling().changes_data()
            && judged.call().server != BUILTIN
            && self.gateway.unfinished.may_hold_any()
        {
            Box::pin(self.compare_with_unfinished(&judged)).await?;
        }
        Ok(judged)
    }

    /// The unfinished changes that this call, approved and run, has repeated.
    pub(super) fn take_unfinished(&self, judged: &Judged) -> Vec<CallId> {
        self.gateway.unfinished.forget(
            &self.logged_key(judged),
            &doubts::key(&self.view.caller.person, judged.call()),
        )
    }

    async fn compare_with_unfinished(&self, judged: &Judged) -> Result<(), Stop> {
        let (unfinished, person, call) = (
            &self.gateway.unfinished,
            &self.view.caller.person,
            judged.call(),
        );
        let (logged, was_in_doubt) = (self.logged_key(judged), unfinished.cover(person, call));
        let look = async || {
            unfinished
                .still_hold(&self.gateway.options.store, &logged)
                .await
                .map_err(|error| store_failed(call, &error))
        };
        let mut is_in_doubt = look().await?;
        if is_in_doubt && !was_in_doubt {
            tokio::time::sleep(LATE_OUTCOME).await;
            is_in_doubt = look().await?;
        }
        if is_in_doubt {
            unfinished.doubts.lock().add(doubts::key(person, call));
        } else {
            unfinished.forget(&logged, &doubts::key(person, call));
        }
        if is_in_doubt == was_in_doubt {
            Ok(())
        } else {
            Err(Stop::Again)
        }
    }

    fn logged_key(&self, judged: &Judged) -> String {
        let line = Line::new(&self.view, judged.call(), judged.ruling());
        let logged = line.record(None);
        doubts::key_of(logged.person, logged.server, logged.tool, logged.arguments)
    }
}

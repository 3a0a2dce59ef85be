//! Changes that the log left without an outcome before this process began, as a killed process does.

use std::collections::HashMap;

use byleave_policy::{BUILTIN, Effect};
use byleave_store::{CallId, Filter, Store, StoreError};
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::line::Line;
use super::turn::store_failed;
use super::{Judged, Outcome, Stop, Turn};
use crate::doubts;

pub struct Unfinished {
    until: Timestamp,
    /// By the key of the call as it was logged. They are read before this process's first change.
    calls: OnceCell<Mutex<HashMap<String, Vec<CallId>>>>,
}

impl Unfinished {
    pub fn until_now() -> Self {
        Self { until: Timestamp::now(), calls: OnceCell::new() }
    }

    fn may_hold_any(&self) -> bool {
        self.calls.get().is_none_or(|calls| !calls.lock().is_empty())
    }

    /// The calls with this key that still have no outcome. Another process may have been running them.
    async fn like(&self, store: &Store, key: &str) -> Result<Vec<CallId>, StoreError> {
        let until = self.until;
        let calls = self.calls.get_or_try_init(|| store.query(move |store| read(store, until).map(Mutex::new))).await?;
        let Some(like) = calls.lock().get(key).cloned() else { return Ok(Vec::new()) };
        let now = store.query(|store| like.into_iter().map(|id| store.call(id)).collect::<Result<Vec<_>, _>>());
        let now = now.await?.into_iter().flatten();
        Ok(now.filter(|call| call.finished_at.is_none()).map(|call| call.id).collect())
    }

    fn forget(&self, key: &str) {
        self.calls.get().map(|calls| calls.lock().remove(key));
    }
}

fn read(store: &Store, until: Timestamp) -> Result<HashMap<String, Vec<CallId>>, StoreError> {
    let (since, outcome) = (until.checked_sub(doubts::LASTS).ok(), Some(Outcome::Unknown.as_str().to_owned()));
    let mut calls = HashMap::<_, Vec<_>>::new();
    store.each_call(&Filter { since, until: Some(until), outcome, ..Filter::default() }, |call| {
        if call.finished_at.is_none() && call.effects.iter().any(|effect| effect != Effect::Read.as_str()) {
            calls
                .entry(doubts::key_of(&call.person, &call.server, &call.tool, &call.arguments))
                .or_default()
                .push(call.id);
        }
        Ok::<_, StoreError>(())
    })?;
    Ok(calls)
}

impl Turn<'_> {
    /// A change that repeats an unfinished one becomes a doubt, and is judged again.
    pub(super) async fn unless_unfinished(&self, judged: Judged) -> Result<Judged, Stop> {
        if judged.ruling().changes_data() && judged.call().server != BUILTIN && self.gateway.unfinished.may_hold_any() {
            Box::pin(self.compare_with_unfinished(&judged)).await?;
        }
        Ok(judged)
    }

    async fn compare_with_unfinished(&self, judged: &Judged) -> Result<(), Stop> {
        let (store, unfinished, call) = (&self.gateway.options.store, &self.gateway.unfinished, judged.call());
        let line = Line::new(&self.view, call, judged.ruling());
        let logged = line.record(None);
        let key = doubts::key_of(logged.person, logged.server, logged.tool, logged.arguments);
        let earlier = unfinished.like(store, &key).await.map_err(|error| store_failed(call, &error))?;
        if !earlier.is_empty() {
            OptionFuture::from(doubts::raise(self.gateway, doubts::key(logged.person, call))).await;
            // The doubt now stands for them. Should one end after all, its later outcome counts.
            earlier.iter().for_each(|&id| store.record_outcome(id, Outcome::Unknown.as_str(), None));
        }
        unfinished.forget(&key);
        if earlier.is_empty() { Ok(()) } else { Err(Stop::Again) }
    }
}

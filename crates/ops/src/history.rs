//! Gathering the records that explain why one call came out as it did.

use byleave_store::{CallId, Filter, LoggedCall, LoggedChange, Store, StoreError};
use serde::Serialize;

/// One logged call, with the other records that bear on it.
#[derive(Serialize)]
pub struct CallHistory {
    #[serde(flatten)]
    pub call: LoggedCall,
    /// The applying of the map that judged the call, and the answers to its request.
    pub changes: Vec<LoggedChange>,
    /// The other calls that belong to its request.
    pub related: Vec<LoggedCall>,
}

impl CallHistory {
    /// Returns `None` if the log has no such call.
    pub fn read(store: &Store, id: CallId) -> Result<Option<Self>, StoreError> {
        let Some(call) = store.call(id)? else {
            return Ok(None);
        };

        Ok(Some(Self {
            changes: related_changes(store, &call)?,
            related: related_calls(store, &call)?,
            call,
        }))
    }
}

fn related_changes(store: &Store, call: &LoggedCall) -> Result<Vec<LoggedChange>, StoreError> {
    // A map made of several files has a version for each. A version may have been applied more
    // than once, and then the last time before the call counts.
    let versions: Vec<&str> = call.map.split('+').collect();
    let mut last_applied: Vec<Option<LoggedChange>> = versions.iter().map(|_| None).collect();
    let mut answers = Vec::new();

    store.each_change::<StoreError>(None, &Filter::default(), |change| {
        if let Some(request) = &call.request
            && has_detail(&change, "request", request)
        {
            answers.push(change);
            return Ok(());
        }

        let applied_version = versions
            .iter()
            .position(|version| has_detail(&change, "version", version));
        if let Some(index) = applied_version
            && change.id < call.id.0
        {
            last_applied[index] = Some(change);
        }
        Ok(())
    })?;

    let mut changes: Vec<_> = last_applied.into_iter().flatten().collect();
    changes.append(&mut answers);
    Ok(changes)
}

fn has_detail(change: &LoggedChange, key: &str, value: &str) -> bool {
    change.details.get_str(key).as_deref() == Some(value)
}

fn related_calls(store: &Store, call: &LoggedCall) -> Result<Vec<LoggedCall>, StoreError> {
    let Some(request) = &call.request else {
        return Ok(Vec::new());
    };

    // The log's index knows verdicts but not requests, so naming the verdict makes this quick.
    let filter = Filter {
        request: Some(request.clone()),
        verdict: Some("ask".to_owned()),
        ..Filter::default()
    };

    let mut calls = store.calls(&filter)?;
    calls.retain(|other| other.id != call.id);
    Ok(calls)
}

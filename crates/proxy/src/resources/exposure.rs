//! Which resources a client may see, and leaving the others out of a result.

use byleave_gate::{Call, Gate, Operation, View};
use byleave_policy::Disk;
use byleave_wire::{Json, Kind};

use crate::hiding::without_hidden_names;
use crate::results::rejection::ResultRejection;

/// Answers for one client whether the map exposes a URI.
pub struct Exposure<'a> {
    view: &'a View,
    /// `None` if the facts of this machine could not be read. Nothing is exposed then.
    facts: Option<Disk>,
}

impl<'a> Exposure<'a> {
    pub fn new(gate: &Gate, view: &'a View) -> Self {
        Self {
            view,
            facts: gate.facts().ok(),
        }
    }

    pub fn exposes(&self, server: &str, uri: &str) -> bool {
        let Some(facts) = &self.facts else {
            return false;
        };

        let view = self.view;
        view.policy()
            .exposes_resource(&view.caller, server, uri, facts)
    }

    /// Leaves out of a result whatever the client could not have asked for by name.
    pub fn filter_result(&self, call: &Call, result: Json) -> Result<Json, ResultRejection> {
        let server = call.server.as_str();

        match call.operation {
            Operation::ReadResource => self.filter_contents(server, &result),
            Operation::ListResources => retain(&result, "resources", |resource| {
                self.exposes_item(server, resource) && self.names_nothing_hidden(server, resource)
            }),
            // Every message is kept. This only checks that there is a list of them.
            Operation::GetPrompt => retain(&result, "messages", |_| true),
            Operation::CompletePrompt | Operation::CompleteResource => {
                self.filter_completion(server, result)
            }
            _ => Ok(result),
        }
    }

    fn filter_contents(&self, server: &str, result: &Json) -> Result<Json, ResultRejection> {
        let filtered = retain(result, "contents", |item| self.exposes_item(server, item))?;

        // An empty list would say that the resource is empty.
        if has_contents(result) && !has_contents(&filtered) {
            let why = "the server answered under a URI that the map does not expose";
            return Err(ResultRejection::withheld(why));
        }

        Ok(filtered)
    }

    fn filter_completion(&self, server: &str, result: Json) -> Result<Json, ResultRejection> {
        let completion = result.get("completion").unwrap_or_default();
        let filtered = retain(&completion, "values", |value| {
            self.names_nothing_hidden(server, value)
        })?;

        if filtered == completion {
            return Ok(result);
        }

        // The total would tell how many values were left out.
        Ok(result.with("completion", &filtered.without(&["total"])))
    }

    fn exposes_item(&self, server: &str, item: &Json) -> bool {
        let uri = item.get_str("uri");
        uri.is_some_and(|uri| self.exposes(server, &uri))
    }

    fn names_nothing_hidden(&self, server: &str, value: &Json) -> bool {
        let redacted = without_hidden_names(self.view, server, value);
        redacted.is_ok_and(|redacted| redacted == *value)
    }
}

fn has_contents(result: &Json) -> bool {
    let contents = result.get("contents").unwrap_or_default();
    contents.items().next().is_some()
}

/// `object` with only the wanted items in its list under `key`. If all are, it keeps its bytes.
fn retain(
    object: &Json,
    key: &str,
    is_wanted: impl Fn(&Json) -> bool,
) -> Result<Json, ResultRejection> {
    let list = match object.get(key) {
        Some(list) if list.kind() == Kind::Array => list,
        _ => {
            return Err(ResultRejection::unusable(format!(
                "its result has no list of {key}"
            )));
        }
    };

    let kept: Vec<Json> = list.items().filter(is_wanted).collect();
    if kept.len() == list.items().count() {
        return Ok(object.clone());
    }

    Ok(object.with(key, &kept))
}

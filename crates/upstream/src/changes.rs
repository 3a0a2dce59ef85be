//! The names in a `subscriptions/listen` request and on its stream.

use byleave_wire::Json;

pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
/// The filter's list of URIs.
pub const RESOURCES: &str = "resourceSubscriptions";

/// A list whose changes can be followed.
pub struct List {
    pub capability: &'static str,
    /// Its key in a filter.
    pub flag: &'static str,
    pub notification: &'static str,
}

pub const LISTS: [List; 3] = [
    List {
        capability: "tools",
        flag: "toolsListChanged",
        notification: "notifications/tools/list_changed",
    },
    List {
        capability: "prompts",
        flag: "promptsListChanged",
        notification: "notifications/prompts/list_changed",
    },
    List {
        capability: "resources",
        flag: "resourcesListChanged",
        notification: "notifications/resources/list_changed",
    },
];

impl List {
    pub fn is_in(&self, filter: &Json) -> bool {
        filter.get(self.flag).and_then(|flag| flag.as_bool()) == Some(true)
    }
}

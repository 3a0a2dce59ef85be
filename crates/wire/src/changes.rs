//! The names that a `subscriptions/listen` request and its notifications use.

use crate::{Json, ObjectWriter};

/// The first notification of a subscription, which says what the server has agreed to report.
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// The notification that a resource has changed.
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
/// The key of a filter's list of resource URIs.
pub const RESOURCES: &str = "resourceSubscriptions";

/// A list whose changes can be followed.
pub struct List {
    /// The capability that a server with this list declares.
    pub capability: &'static str,
    /// The key in a filter that asks for its changes.
    pub flag: &'static str,
    /// The notification that it has changed.
    pub notification: &'static str,
}

/// The lists of tools, prompts and resources, in that order.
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
    /// Whether a subscription's filter asks for changes to this list.
    pub fn is_in(&self, filter: &Json) -> bool {
        filter.get(self.flag).and_then(|flag| flag.as_bool()) == Some(true)
    }
}

/// The filter that asks for changes to these lists.
pub fn filter_of<'a>(lists: impl IntoIterator<Item = &'a List>) -> Json {
    let mut filter = ObjectWriter::new();
    for list in lists {
        filter = filter.member(list.flag, &true);
    }
    filter.finish()
}

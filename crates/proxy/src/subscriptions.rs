//! The filter of a `subscriptions/listen` request, and of its acknowledgement.

use byleave_wire::changes::{LISTS, RESOURCES};
use byleave_wire::{Json, ObjectWriter, object};

const TASKS: &str = "taskIds";
const MAX_SUBSCRIPTIONS: usize = 10_000;

/// For each of [`LISTS`], whether its changes are wanted.
pub type WantedLists = [bool; LISTS.len()];

/// What a listener wants to hear of.
#[derive(Default)]
pub struct Filter {
    pub lists: WantedLists,
    pub uris: Vec<String>,
    pub task_ids: Vec<Json>,
}

impl Filter {
    /// Reads the `notifications` member of a request or an acknowledgement.
    pub fn read(notifications: &Json) -> Self {
        let task_ids = strings_under(notifications, TASKS);

        Self {
            lists: LISTS.map(|list| list.is_in(notifications)),
            uris: strings_under(notifications, RESOURCES),
            task_ids: task_ids.iter().map(Json::of).collect(),
        }
    }

    /// The params of a request or an acknowledgement with this filter.
    pub fn to_params(&self) -> Json {
        let mut filter = ObjectWriter::new();

        for (list, is_wanted) in LISTS.iter().zip(self.lists) {
            if is_wanted {
                filter = filter.member(list.flag, &true);
            }
        }
        if !self.uris.is_empty() {
            filter = filter.member(RESOURCES, &self.uris);
        }
        if !self.task_ids.is_empty() {
            filter = filter.member(TASKS, &self.task_ids);
        }

        object! { "notifications" => filter.finish() }
    }
}

fn strings_under(object: &Json, key: &str) -> Vec<String> {
    let list = object.get(key).unwrap_or_default();

    list.items()
        .filter_map(|item| item.as_str().map(String::from))
        .take(MAX_SUBSCRIPTIONS)
        .collect()
}

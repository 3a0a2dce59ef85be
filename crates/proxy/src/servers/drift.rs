//! Which of a server's pinned tools and prompts it no longer defines as they were pinned.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use byleave_gate::maps::Applied;
use byleave_gate::{Call, Operation};
use byleave_wire::{Catalog, Json};

/// One live catalog, compared with one applied map.
pub struct Drift {
    live: Arc<Catalog>,
    map_version: String,
    changed_tools: HashSet<String>,
    changed_prompts: HashSet<String>,
}

impl Drift {
    pub fn compare(server: &str, live: Arc<Catalog>, applied: &Applied) -> Self {
        let mut drift = Self {
            live,
            map_version: applied.version.clone(),
            changed_tools: HashSet::new(),
            changed_prompts: HashSet::new(),
        };

        if let Some(pinned) = applied.pins.get(server) {
            drift.changed_tools = changed_names(&pinned.tools, &drift.live.tools);
            drift.changed_prompts = changed_names(&pinned.prompts, &drift.live.prompts);
        }

        drift
    }

    /// Whether this is the comparison of these two.
    pub fn is_between(&self, live: &Arc<Catalog>, applied: &Applied) -> bool {
        Arc::ptr_eq(&self.live, live) && self.map_version == applied.version
    }

    /// Whether what the call names has changed.
    pub fn affects(&self, call: &Call) -> bool {
        match call.operation {
            Operation::CallTool => self.changed_tools.contains(&call.name),
            Operation::GetPrompt => self.changed_prompts.contains(&call.name),
            _ => false,
        }
    }
}

/// A name counts as changed if it is gone, or if any live definition of it differs from the pin.
fn changed_names(pinned: &[Json], live: &[Json]) -> HashSet<String> {
    let mut live_by_name: HashMap<String, Vec<&Json>> = HashMap::new();
    for definition in live {
        let namesakes = live_by_name.entry(name_of(definition)).or_default();
        namesakes.push(definition);
    }

    let mut changed = HashSet::new();
    for pin in pinned {
        let name = name_of(pin);
        let is_unchanged = live_by_name
            .get(&name)
            .is_some_and(|namesakes| namesakes.iter().all(|live| *live == pin));

        if !is_unchanged {
            changed.insert(name);
        }
    }

    changed
}

fn name_of(definition: &Json) -> String {
    definition.get_str("name").unwrap_or_default().into_owned()
}

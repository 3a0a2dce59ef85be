//! Keeping a contained command from replacing the programs that its client starts by name.
//!
//! With an activated `.venv`, or under `npm run`, a folder of the project is first on the client's
//! `PATH`. A `bash` that was put there would run outside the sandbox, in place of the next ticket.

use std::path::Path;

use byleave_policy::kinds::path::lexical;
use byleave_policy::{ClientRules, RuleList, Verdict};

use super::settings::origin;
use crate::event::Event;

/// What clients and their own sandboxes start without being asked to.
const STARTED_BY_CLIENTS: [&str; 8] = ["bash", "bwrap", "git", "node", "rg", "sh", "socat", "zsh"];

/// Adds a rule that asks before any of them is written, in each such folder.
pub fn add_rules(event: &Event, rules: &mut ClientRules) {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let origin = origin(Path::new("the client runs it from its PATH"), 0);

    let mut guarded = Vec::new();
    for entry in std::env::split_paths(&search_path) {
        let folder = lexical(&event.project.join(entry));
        let Ok(in_project) = folder.strip_prefix(&event.project) else {
            continue;
        };

        for name in STARTED_BY_CLIENTS {
            let rule = format!("Edit(./{})", in_project.join(name).display());
            guarded.push((rule, origin.clone()));
        }
    }

    rules.lists.push(RuleList {
        verdict: Verdict::Ask,
        slash_root: event.project.clone(),
        rules: guarded,
    });
}

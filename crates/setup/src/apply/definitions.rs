//! The text that servers will put before the model, which a person must have seen first.

use std::collections::HashMap;

use byleave_policy::{Pins, Policy};
use byleave_wire::{Json, reveal_line};
use similar::TextDiff;

/// Enough lines of context that a changed definition is shown whole.
const WHOLE_TEXT: usize = usize::MAX / 4;

/// A server's instructions, or its definition of a tool, a prompt or a resource template.
pub struct Definition {
    /// What it defines, such as `tool files/read_file`.
    title: String,
    content: Json,
}

impl Definition {
    /// A definition whose name is its member `name_key`.
    fn named(kind: &str, server: &str, name_key: &str, content: &Json) -> Self {
        let name = content.get_str(name_key).unwrap_or_default();

        Self {
            title: format!("{kind} {server}/{}", reveal_line(&name)),
            content: content.clone(),
        }
    }
}

/// Every pinned definition that the policy lets a client see.
pub fn exposed(policy: &Policy, pins: &Pins) -> Vec<Definition> {
    let mut all = Vec::new();

    for (name, catalog) in pins {
        let Some(server) = policy.map().servers.get(name) else {
            continue;
        };

        if let Some(instructions) = &catalog.instructions {
            all.push(Definition {
                title: format!("instructions of {name}"),
                content: Json::of(instructions),
            });
        }
        for tool in policy.all_tools(name) {
            all.push(Definition::named("tool", name, "name", &tool.definition));
        }
        if server.exposes_prompts() {
            for prompt in &catalog.prompts {
                all.push(Definition::named("prompt", name, "name", prompt));
            }
        }
        if server.exposes_resources() {
            for template in &catalog.resource_templates {
                let kind = "resource template";
                all.push(Definition::named(kind, name, "uriTemplate", template));
            }
        }
    }

    all
}

/// Describes each new definition in full, and each changed one as a diff.
pub fn describe_changes(reviewed: &[Definition], proposed: &[Definition]) -> Vec<String> {
    let reviewed: HashMap<_, _> = reviewed
        .iter()
        .map(|definition| (&definition.title, &definition.content))
        .collect();

    let mut changes = Vec::new();
    for Definition { title, content } in proposed {
        let (status, text) = match reviewed.get(title) {
            Some(&old) if old == content => continue,
            Some(old) => ("CHANGED", diff(old, content)),
            None => ("NEW", compact(content)),
        };

        let text = quoted(&text);
        changes.push(format!(
            "\n{status} {title}, in the server's words:\n{text}"
        ));
    }

    changes
}

fn diff(old: &Json, new: &Json) -> String {
    let old = old.canonical().pretty() + "\n";
    let new = new.canonical().pretty() + "\n";

    TextDiff::from_lines(&old, &new)
        .unified_diff()
        .context_radius(WHOLE_TEXT)
        .to_string()
}

/// Gives each member one line, so that a long list of tools stays readable.
fn compact(definition: &Json) -> String {
    if !definition.is_object() {
        return definition.canonical().to_string();
    }

    let mut lines = Vec::new();
    for (key, value) in definition.members() {
        if key != "name" {
            lines.push(format!("{}: {}", reveal_line(&key), value.canonical()));
        }
    }

    lines.join("\n")
}

/// Marks every line as the server's, so that none can pass for byleave's own words.
fn quoted(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| format!("  | {line}")).collect();
    lines.join("\n")
}

//! The text that servers will put before the model, where a person has not seen it yet.

use std::collections::HashMap;

use byleave_policy::{Pins, Policy};
use byleave_wire::{Json, reveal_line};
use similar::TextDiff;

/// Each new definition whole, and each changed one as a difference.
pub fn to_review(
    policy: &Policy,
    pins: &Pins,
    before: Option<&Policy>,
    pins_before: &Pins,
) -> Vec<String> {
    let seen: HashMap<_, _> = before
        .map(|before| exposed(before, pins_before))
        .unwrap_or_default()
        .into_iter()
        .collect();
    let review = |(title, definition): (String, Json)| match seen.get(&title) {
        Some(old) if *old == definition => None,
        Some(old) => {
            let (old, new) = (
                old.canonical().pretty() + "\n",
                definition.canonical().pretty() + "\n",
            );
            let difference = TextDiff::from_lines(&old, &new)
                .unified_diff()
                .context_radius(usize::MAX / 4)
                .to_string();
            Some(format!(
                "\nCHANGED {title}, in the server's words:\n{}",
                indented(&difference)
            ))
        }
        None => Some(format!(
            "\nNEW {title}, in the server's words:\n{}",
            indented(&compact(&definition))
        )),
    };
    exposed(policy, pins)
        .into_iter()
        .filter_map(review)
        .collect()
}

fn exposed(policy: &Policy, pins: &Pins) -> Vec<(String, Json)> {
    let mut all = Vec::new();
    for (server, catalog) in pins {
        let titled = |kind: &str, key: &str, definition: &Json| {
            (
                format!(
                    "{kind} {server}/{}",
                    reveal_line(&definition.get_str(key).unwrap_or_default())
                ),
                definition.clone(),
            )
        };
        let Some(entry) = policy.map().servers.get(server) else {
            continue;
        };
        all.extend(
            catalog
                .instructions
                .as_ref()
                .map(|text| (format!("instructions of {server}"), Json::of(text))),
        );
        all.extend(
            policy
                .all_tools(server)
                .map(|tool| titled("tool", "name", &tool.definition)),
        );
        all.extend(
            catalog
                .prompts
                .iter()
                .filter(|_| entry.exposes_prompts())
                .map(|prompt| titled("prompt", "name", prompt)),
        );
        let templates = catalog
            .resource_templates
            .iter()
            .filter(|_| entry.exposes_resources());
        all.extend(templates.map(|template| titled("resource template", "uriTemplate", template)));
    }
    all
}

/// One line for each member, so that a long list of tools stays readable.
fn compact(definition: &Json) -> String {
    let members = definition.members().filter(|(key, _)| key != "name");
    let lines: Vec<_> = members
        .map(|(key, value)| format!("{}: {}", reveal_line(&key), value.canonical()))
        .collect();
    if definition.is_object() {
        lines.join("\n")
    } else {
        definition.canonical().to_string()
    }
}

fn indented(text: &str) -> String {
    text.lines()
        .map(|line| format!("  | {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

//! Rules that can never match, or never decide.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Finding, Severity, Topic};
use crate::layer::Layer;
use crate::rules::{BoundRule, Condition, Rule, Test};
use crate::text::{nearest, wildcard};
use crate::{Facts, Map, Tool, Verdict};

pub(super) fn find(layer: &Layer, facts: &dyn Facts) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut uses = HashMap::<*const Rule, Vec<(&Tool, &BoundRule)>>::new();
    for tool in layer.all_tools() {
        let is_live = |test: &Test| !matches!(test, Test::Parameter(name, _) if !tool.schema.declares(name) && !tool.schema.is_open());
        for bound in tool
            .rules(&layer.map)
            .iter()
            .filter(|bound| bound.tests.iter().any(is_live))
        {
            uses.entry(Arc::as_ptr(&bound.rule))
                .or_default()
                .push((tool, bound));
        }
        found.extend(
            tool.row
                .effect_when
                .iter()
                .filter_map(|(_, condition)| misread(condition, [tool.as_ref()])),
        );
    }
    for rule in layer.map.rules.iter() {
        let finding = match uses.get(&Arc::as_ptr(rule)) {
            None => unused(rule, layer),
            Some(uses) => shadowed(rule, uses, &layer.map, facts)
                .or_else(|| misread(rule.when.as_ref()?, uses.iter().map(|(tool, _)| *tool))),
        };
        // A client's own settings are not the map's to keep tidy.
        found.extend(finding.map(|it| {
            if rule.included {
                Finding {
                    severity: Severity::Warning,
                    ..it
                }
            } else {
                it
            }
        }));
    }
    found
}

fn unused(rule: &Rule, layer: &Layer) -> Option<Finding> {
    let named = layer
        .all_tools()
        .find(|tool| rule.names(&tool.server_config, &tool.name, &tool.row));
    let (topic, why, advice) = match named {
        Some(tool) if rule.verdict == Verdict::Allow && rule.rank > tool.server_config.rank => (
            Topic::Ignored,
            "is ignored, because a lower level only narrows",
            format!("move it to {}", tool.server_config.origin.file.display()),
        ),
        Some(_) => (
            Topic::DeadRule,
            "can never match: its pattern fits no argument of the tool",
            "give the argument its kind in `arguments`, or use `when`".into(),
        ),
        None if rule.included => return None,
        None => {
            let names = layer.all_tools().map(|tool| &tool.rule_name);
            let by_own_name = layer
                .all_tools()
                .find(|tool| tool.name == rule.name)
                .map(|it| format!("did you mean `{}`?", it.rule_name));
            let advice = by_own_name
                .or_else(|| nearest(&rule.name, names))
                .unwrap_or_else(|| "remove it, or add the row".into());
            (
                Topic::DeadRule,
                "can never match: it names no tool of the map",
                advice,
            )
        }
    };
    Some(Finding::problem(
        topic,
        Some(&rule.origin),
        format!("the {} rule {rule} {why}", rule.verdict),
        advice,
    ))
}

/// A condition that looks at an argument which none of its tools has.
fn misread<'a>(
    condition: &Condition,
    tools: impl IntoIterator<Item = &'a Tool> + Clone,
) -> Option<Finding> {
    condition.reads().iter().find_map(|selector| {
        let name = selector.first_key()?;
        let mut tools = tools.clone().into_iter().peekable();
        let advice = nearest(name, tools.peek()?.schema.names_at(&[]))
            .unwrap_or_else(|| "name one that it has".into());
        let text = format!(
            "the condition `{}` reads `{name}`, which is no argument of the tool",
            condition.text
        );
        let is_unknown = tools.all(|tool| !tool.schema.declares(name) && !tool.schema.is_open());
        is_unknown.then(|| Finding::problem(Topic::DeadRule, Some(&condition.origin), text, advice))
    })
}

fn shadowed(
    rule: &Rule,
    uses: &[(&Tool, &BoundRule)],
    map: &Map,
    facts: &dyn Facts,
) -> Option<Finding> {
    let shadow = |&(tool, bound): &(&Tool, &BoundRule)| {
        if let Some(reason) = &tool.hidden_by {
            return Some(format!(
                "the tool is hidden: {}",
                reason.render(crate::Audience::Agent)
            ));
        }
        let is_stricter =
            |other: &&BoundRule| other.rule.verdict > rule.verdict && other.rule.when.is_none();
        let takes_all = |other: &&BoundRule| {
            bound.tests.iter().all(|test| {
                other
                    .tests
                    .iter()
                    .any(|wide| includes(wide, test, tool, facts))
            })
        };
        if let Some(BoundRule { rule, .. }) =
            tool.rules(map).iter().filter(is_stricter).find(takes_all)
        {
            return Some(format!(
                "it is shadowed by the {} rule {rule} ({})",
                rule.verdict, rule.origin
            ));
        }
        let mode = tool.row.modes.iter().find(|(mode, _)| *mode > rule.verdict);
        let always_asks = rule.verdict == Verdict::Allow
            && tool.row.effects.iter().any(|effect| effect.always_asks());
        mode.map(|(mode, origin)| format!("it is shadowed by mode = \"{mode}\" ({origin})"))
            .or_else(|| always_asks.then(|| format!("`{}` always asks", tool.name)))
    };
    if rule.verdict == Verdict::Deny {
        return None;
    }
    let shadows = uses.iter().map(shadow).collect::<Option<Vec<_>>>()?;
    let text = format!(
        "the {} rule {rule} never decides: {}",
        rule.verdict,
        shadows.first()?
    );
    let advice = "deny wins over ask and ask over allow, however specific a rule is: remove one, or narrow the other";
    Some(Finding::problem(
        Topic::ShadowedRule,
        Some(&rule.origin),
        text,
        advice,
    ))
}

/// Whether `wide` matches all that `narrow` does, which is tried by reading `narrow`'s wildcards as plain text.
fn includes(wide: &Test, narrow: &Test, tool: &Tool, facts: &dyn Facts) -> bool {
    match (wide, narrow) {
        (Test::EveryCall, _) => true,
        (
            Test::Files {
                pattern: wide,
                only_changed,
            },
            Test::Files {
                pattern,
                only_changed: narrow_too,
            },
        ) => {
            let located = wide.locate(facts);
            (!only_changed || *narrow_too || !tool.row.only_reads())
                && pattern.spellings().all(|path| located.matches(&path))
        }
        (Test::Commands(wide), Test::Commands(narrow)) => {
            narrow.spellings().all(|command| wide.matches(command))
        }
        (Test::Hosts(wide), Test::Hosts(narrow)) => narrow
            .example()
            .is_some_and(|address| wide.reaches(&address)),
        (Test::Recipients(wide), Test::Recipients(narrow)) => wide == narrow || wide.is_boundless(),
        (Test::Text(kind, wide), Test::Text(same, narrow)) => {
            kind == same && wildcard(wide, narrow)
        }
        (Test::Parameter(name, wide), Test::Parameter(same, narrow)) => {
            name == same && wildcard(wide, narrow)
        }
        _ => false,
    }
}

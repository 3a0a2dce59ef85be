//! Finds rules, conditions, hooks and entries of roles that can never match, or never decide.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Finding, Severity, Topic, patterns};
use crate::layer::Layer;
use crate::map::Role;
use crate::rules::{BoundRule, Condition, Rule, Test};
use crate::selector::Selector;
use crate::text::{nearest, wildcard};
use crate::{Audience, Facts, Map, Tool, Verdict};

/// A tool that a rule can match, with the rule as it applies to that tool.
#[derive(Clone, Copy)]
struct RuleUse<'a> {
    tool: &'a Tool,
    bound: &'a BoundRule,
}

pub(super) fn find(layer: &Layer, facts: &dyn Facts) -> Vec<Finding> {
    let mut findings = Vec::new();

    check_rules(layer, facts, &mut findings);
    check_effect_conditions(layer, &mut findings);
    check_hooks(layer, &mut findings);
    check_roles(layer, &mut findings);
    findings
}

fn check_rules(layer: &Layer, facts: &dyn Facts, findings: &mut Vec<Finding>) {
    let uses_by_rule = uses_by_rule(layer);

    for rule in layer.map.rules.iter() {
        let finding = match uses_by_rule.get(&Arc::as_ptr(rule)) {
            Some(uses) => check_used_rule(rule, uses, &layer.map, facts),
            None => check_unused_rule(rule, layer),
        };
        let Some(mut finding) = finding else {
            continue;
        };

        // A client's own settings are not the map's to keep tidy, and nobody wrote an offer.
        if rule.included || rule.is_remembered {
            finding.severity = Severity::Warning;
        }
        findings.push(finding);
    }
}

/// Rules are told apart by their address, because two of them may have the same text.
fn uses_by_rule(layer: &Layer) -> HashMap<*const Rule, Vec<RuleUse<'_>>> {
    let mut uses_by_rule = HashMap::<_, Vec<_>>::new();

    for tool in layer.all_tools() {
        let can_match = |test: &Test| match test {
            Test::Parameter(name, _) => !tool.lacks_argument(name),
            _ => true,
        };

        for bound in tool.rules(&layer.map) {
            if bound.tests.iter().any(can_match) {
                let uses = uses_by_rule.entry(Arc::as_ptr(&bound.rule)).or_default();
                uses.push(RuleUse { tool, bound });
            }
        }
    }
    uses_by_rule
}

/// Says why a rule matches no call of any tool.
fn check_unused_rule(rule: &Rule, layer: &Layer) -> Option<Finding> {
    let problem = |topic, why: &str, advice: String| {
        let text = format!("the {} rule {rule} {why}", rule.verdict);
        Some(Finding::problem(topic, Some(&rule.origin), text, advice))
    };

    let mut tools = layer.all_tools();
    let Some(tool) = tools.find(|tool| rule.names(&tool.server_config, &tool.name, &tool.row))
    else {
        // A client's settings also have rules for tools that byleave knows nothing about.
        if rule.included {
            return None;
        }
        let why = "can never match: it names no tool of the map";
        return problem(Topic::DeadRule, why, advice_on_name(rule, layer));
    };

    let server = &tool.server_config;
    if rule.verdict == Verdict::Allow && rule.rank > server.rank {
        let why = "is ignored, because a lower level only narrows";
        let advice = format!("move it to {}", server.origin.file.display());
        return problem(Topic::Ignored, why, advice);
    }

    let why = "can never match: its pattern fits no argument of the tool";
    let advice = "give the argument its kind in `arguments`, or use `when`";
    problem(Topic::DeadRule, why, advice.into())
}

fn advice_on_name(rule: &Rule, layer: &Layer) -> String {
    // People often leave out the `mcp__SERVER__`.
    if let Some(tool) = layer.all_tools().find(|tool| tool.name == rule.name) {
        return format!("did you mean `{}`?", tool.rule_name);
    }

    let names = layer.all_tools().map(|tool| &tool.rule_name);
    nearest(&rule.name, names).unwrap_or_else(|| "remove it, or add the row".into())
}

fn check_used_rule(rule: &Rule, uses: &[RuleUse], map: &Map, facts: &dyn Facts) -> Option<Finding> {
    if let Some(shadowed) = check_shadowed(rule, uses, map, facts) {
        return Some(shadowed);
    }

    // The first test is the likeliest reading of the pattern.
    let mut tests = uses
        .iter()
        .filter_map(|rule_use| rule_use.bound.tests.first());
    if let Some(finding) = tests.find_map(|test| patterns::check(rule, test, map, facts)) {
        return Some(finding);
    }

    let tools: Vec<&Tool> = uses.iter().map(|rule_use| rule_use.tool).collect();
    check_condition(rule.when.as_ref()?, &tools)
}

/// Reports a rule that something stricter overrules on every tool that it matches.
fn check_shadowed(rule: &Rule, uses: &[RuleUse], map: &Map, facts: &dyn Facts) -> Option<Finding> {
    if rule.verdict == Verdict::Deny {
        return None;
    }

    let mut shadows = Vec::new();
    for rule_use in uses {
        shadows.push(why_shadowed(*rule_use, map, facts)?);
    }

    let why = shadows.first()?;
    let text = format!("the {} rule {rule} never decides: {why}", rule.verdict);
    let advice = "deny wins over ask and ask over allow, however specific a rule is: \
                  remove one, or narrow the other";
    Some(Finding::problem(
        Topic::ShadowedRule,
        Some(&rule.origin),
        text,
        advice,
    ))
}

/// What overrules a rule on one tool, if anything does.
fn why_shadowed(rule_use: RuleUse, map: &Map, facts: &dyn Facts) -> Option<String> {
    let RuleUse { tool, bound } = rule_use;
    let verdict = bound.rule.verdict;

    if let Some(reason) = &tool.hidden_by {
        let reason = reason.render(Audience::Agent);
        return Some(format!("the tool is hidden: {reason}"));
    }

    for other in tool.rules(map) {
        let rule = &other.rule;
        let is_included = |narrow: &Test| {
            let mut wide_tests = other.tests.iter();
            wide_tests.any(|wide| includes(wide, narrow, tool, facts))
        };

        if rule.verdict > verdict && rule.when.is_none() && bound.tests.iter().all(is_included) {
            return Some(format!(
                "it is shadowed by the {} rule {rule} ({})",
                rule.verdict, rule.origin
            ));
        }
    }

    if let Some((mode, origin)) = tool.row.modes.iter().find(|(mode, _)| *mode > verdict) {
        return Some(format!("it is shadowed by mode = \"{mode}\" ({origin})"));
    }
    if verdict == Verdict::Allow && tool.row.always_asks() {
        return Some(format!("`{}` always asks", tool.name));
    }
    None
}

/// Whether `wide` matches all that `narrow` does. This is tried by matching `narrow`'s own text,
/// with its wildcards as plain characters.
fn includes(wide: &Test, narrow: &Test, tool: &Tool, facts: &dyn Facts) -> bool {
    match (wide, narrow) {
        (Test::EveryCall, _) => true,
        (
            Test::Files {
                pattern: wide,
                only_changed: wide_only_changed,
            },
            Test::Files {
                pattern: narrow,
                only_changed: narrow_only_changed,
            },
        ) => {
            let misses_reads = *wide_only_changed && !narrow_only_changed && tool.row.only_reads();
            let wide = wide.locate(facts);
            !misses_reads && narrow.spellings().all(|path| wide.matches(&path))
        }
        (Test::Commands(wide), Test::Commands(narrow)) => {
            narrow.spellings().all(|command| wide.matches(command))
        }
        (Test::Hosts(wide), Test::Hosts(narrow)) => {
            let example = narrow.example();
            example.is_some_and(|address| wide.reaches(&address))
        }
        (Test::Recipients(wide), Test::Recipients(narrow)) => wide == narrow || wide.is_boundless(),
        (Test::Text(wide_kind, wide), Test::Text(narrow_kind, narrow)) => {
            wide_kind == narrow_kind && wildcard(wide, narrow)
        }
        (Test::Parameter(wide_name, wide), Test::Parameter(narrow_name, narrow)) => {
            wide_name == narrow_name && wildcard(wide, narrow)
        }
        _ => false,
    }
}

fn check_effect_conditions(layer: &Layer, findings: &mut Vec<Finding>) {
    for tool in layer.all_tools() {
        for (_, condition) in &tool.row.effect_when {
            if let Some(finding) = check_condition(condition, &[tool]) {
                findings.push(finding);
            }
        }
    }
}

/// Reports a condition that reads an argument which none of its tools has.
fn check_condition(condition: &Condition, tools: &[&Tool]) -> Option<Finding> {
    let mut names = condition.reads().iter().filter_map(Selector::first_key);
    let unknown = names.find(|name| tools.iter().all(|tool| tool.lacks_argument(name)))?;

    let text = format!(
        "the condition `{}` reads `{unknown}`, which is no argument of the tool",
        condition.text
    );
    let advice = nearest(unknown, tools.first()?.schema.names_at(&[]));
    let advice = advice.unwrap_or_else(|| "name one that it has".into());
    Some(Finding::problem(
        Topic::DeadRule,
        Some(&condition.origin),
        text,
        advice,
    ))
}

fn check_hooks(layer: &Layer, findings: &mut Vec<Finding>) {
    for hook in &layer.map.hooks {
        if layer.all_tools().any(|tool| hook.matches(&tool.rule_name)) {
            continue;
        }

        let text = format!(
            "the hook at {} never runs: {} names no tool",
            hook.origin,
            hook.subject()
        );
        let advice = "a whole server is `mcp__SERVER__.*`";
        findings.push(Finding::problem(Topic::DeadRule, None, text, advice));
    }
}

fn check_roles(layer: &Layer, findings: &mut Vec<Finding>) {
    for role in layer.map.all_roles() {
        for entry in &role.tools {
            if layer.all_tools().any(|tool| Role::entry_lists(entry, tool)) {
                continue;
            }

            let text = format!("`{entry}` in this role names no tool");
            let advice = "write `mcp__SERVER__TOOL`";
            findings.push(Finding::problem(
                Topic::DeadRule,
                Some(&role.origin),
                text,
                advice,
            ));
        }
    }
}

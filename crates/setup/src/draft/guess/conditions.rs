//! Guessing the arguments that change what a tool does, as the conditions of `effect_when`.

use std::collections::BTreeMap;

use byleave_policy::Effect;
use byleave_wire::Json;

use super::arguments::{Argument, Step};
use super::effect::{effect_of_words, is_grave};
use super::words::{is_among, mentions, words_of};

/// A condition may nest only so deep. For a place beyond this, it tests the top-level argument.
const MAX_STEPS: usize = 4;

/// Past this many tests a condition would be too long to load, and it always holds instead.
const MAX_CONDITION_BYTES: usize = 2000;

/// The names of arguments that choose what a tool does.
const CHOOSERS: &str = "action operation op method command subcommand";

/// The first words of switches that make a read change something.
const CHANGING_SWITCHES: &str = "save write fix apply create update mark clear overwrite";
const DELETING_SWITCHES: &str = "delete remove purge trash";

/// For each effect that some arguments add to `own_effect`, the condition on which they do.
pub(in crate::draft) fn added_effects<'a>(
    own_effect: Effect,
    arguments: impl IntoIterator<Item = &'a Argument>,
) -> BTreeMap<Effect, String> {
    let mut tests: BTreeMap<Effect, Vec<String>> = BTreeMap::new();

    for argument in arguments {
        for (effect, test) in tests_of(argument) {
            let is_added = effect != own_effect && (own_effect == Effect::Read || is_grave(effect));
            let known = tests.entry(effect).or_default();
            if is_added && !known.contains(&test) {
                known.push(test);
            }
        }
    }

    let mut conditions = BTreeMap::new();
    for (effect, tests) in tests {
        let condition = tests.join(" || ");
        if condition.len() > MAX_CONDITION_BYTES {
            conditions.insert(effect, "true".to_owned());
        } else if !condition.is_empty() {
            conditions.insert(effect, condition);
        }
    }
    conditions
}

fn tests_of(argument: &Argument) -> Vec<(Effect, String)> {
    let words = words_of(&argument.name);
    let first_word = words.first().map_or("", String::as_str);
    let when = |effect, test: &dyn Fn(&str) -> String| vec![(effect, test_at(argument, test))];

    if argument.is_output {
        return when(Effect::Write, &|value| is_given(value, &argument.schema));
    }
    if argument.name == "pipeline" && argument.steps.last() != Some(&Step::Items) {
        return when(Effect::Write, &|value| pipeline_writes(value, argument));
    }
    if argument.may_be("boolean") && is_among(first_word, DELETING_SWITCHES) {
        return when(Effect::Delete, &|value| format!("{value} == true"));
    }
    if argument.may_be("boolean") && is_among(first_word, CHANGING_SWITCHES) {
        return when(Effect::Write, &|value| format!("{value} == true"));
    }
    if argument.steps.len() == 1 && mentions(&words, CHOOSERS) {
        return tests_of_choices(argument);
    }
    Vec::new()
}

/// An omitted argument has its default, which may stand for "no file".
fn is_given(value: &str, schema: &Json) -> String {
    match schema.get("default") {
        Some(default) if matches!(default.text(), "null" | "\"\"") => {
            format!("{value} != {}", default.text())
        }
        _ => String::new(),
    }
}

/// MongoDB's `$out` and `$merge` stages store what a pipeline yields. In JSON text, an escape
/// could spell either.
fn pipeline_writes(value: &str, argument: &Argument) -> String {
    if argument.may_be("array") {
        format!("{value}.exists(stage, '$out' in stage || '$merge' in stage)")
    } else {
        format!("['$out', '$merge', '\\\\'].exists(sign, {value}.contains(sign))")
    }
}

/// One test for each effect that the values of an `action` suggest.
fn tests_of_choices(argument: &Argument) -> Vec<(Effect, String)> {
    let mut choices: BTreeMap<Effect, Vec<String>> = BTreeMap::new();

    for choice in argument.schema.get("enum").unwrap_or_default().items() {
        let Some(text) = choice.as_str() else {
            continue;
        };
        if let Some(effect) = effect_of_words(&words_of(&text))
            && effect != Effect::Read
        {
            choices.entry(effect).or_default().push(quoted(&text));
        }
    }

    let mut tests = Vec::new();
    for (effect, texts) in choices {
        let is_chosen = |value: &str| format!("{value} in [{}]", texts.join(", "));
        tests.push((effect, test_at(argument, &is_chosen)));
    }
    tests
}

/// A condition that holds when the argument is there and passes the test. An empty test passes.
fn test_at(argument: &Argument, test: &dyn Fn(&str) -> String) -> String {
    if argument.steps.len() > MAX_STEPS {
        return test_within("args", &argument.steps[..1], &|_| String::new());
    }

    test_within("args", &argument.steps, test)
}

fn test_within(value: &str, steps: &[Step], test: &dyn Fn(&str) -> String) -> String {
    let Some((step, deeper)) = steps.split_first() else {
        return test(value);
    };

    let (exists, inner) = match step {
        Step::Items => {
            let inner = test_within("item", deeper, test);
            if inner.is_empty() {
                return format!("size({value}) > 0");
            }
            return format!("{value}.exists(item, {inner})");
        }
        Step::Key(key) if is_identifier(key) => {
            (format!("has({value}.{key})"), format!("{value}.{key}"))
        }
        Step::Key(key) => {
            let key = quoted(key);
            (format!("{key} in {value}"), format!("{value}[{key}]"))
        }
    };

    match test_within(&inner, deeper, test).as_str() {
        "" => exists,
        rest => format!("{exists} && {rest}"),
    }
}

fn is_identifier(key: &str) -> bool {
    let is_plain = |sign: char| sign.is_ascii_alphanumeric() || sign == '_';

    key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(is_plain)
        && !is_among(key, "in true false null")
}

/// JSON's strings are also CEL's.
fn quoted(text: &str) -> String {
    Json::of(text).text().to_owned()
}

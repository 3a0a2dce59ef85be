//! The patterns of rules, against a matcher too plain to be wrong, and selectors.
#![no_main]
#![expect(dead_code, reason = "only the parsers and matchers are exercised")]

// Included by path: they are private to their crate, whose other dependencies are heavy.
#[path = "../../crates/policy/src/rules/glob.rs"]
mod glob;
#[path = "../../crates/policy/src/selector.rs"]
mod selector;
#[path = "../../crates/policy/src/text.rs"]
mod text;

use std::path::Path;

use byleave_wire::Json;
use selector::{Met, Selector};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((pattern, subject)) = input.split_once('\n') else {
        return;
    };
    assert_eq!(
        text::wildcard(pattern, subject),
        fits_text(pattern, subject)
    );
    check_glob(pattern, subject);
    if let (Ok(selector), Ok(value)) = (Selector::parse(pattern), subject.parse()) {
        check_selector(&selector, &value);
    }
});

fn check_glob(pattern: &str, path: &str) {
    let glob = glob::Glob::new(pattern.split('/'));
    let (exact, in_any_case) = (
        glob.matches(Path::new(path), false),
        glob.matches(Path::new(path), true),
    );
    assert!(in_any_case || !exact, "ignoring case lost a match");
    if !pattern.contains(['?', '[', '\\']) {
        let names: Vec<_> = path
            .split('/')
            .filter(|name| !matches!(*name, "" | "." | ".."))
            .collect();
        assert_eq!(
            exact,
            fits(pattern.split('/'), &names, "**", |part, name| fits_text(
                part, name
            ))
        );
    }
}

/// What is forced through a selector is all that the selector then finds.
fn check_selector(selector: &Selector, value: &Json) {
    let forced = Json::of("forced");
    let rewritten = selector.rewrite(value, &|_| Some(forced.clone()));
    let reread = Json::parse(rewritten.to_bytes());
    assert!(
        matches!(reread, Ok(_) | Err(byleave_wire::JsonError::TooDeep)),
        "{rewritten}"
    );
    for met in selector.select(&rewritten, &|_| None) {
        assert!(
            !matches!(met, Met::Value(found) if found != forced),
            "{rewritten}"
        );
    }
}

fn fits_text(pattern: &str, text: &str) -> bool {
    fits(
        pattern.chars(),
        &text.chars().collect::<Vec<_>>(),
        '*',
        |part, character| part == character,
    )
}

/// Tracks every number of items that the pattern so far can have consumed.
fn fits<T: PartialEq>(
    pattern: impl Iterator<Item = T>,
    items: &[T],
    many: T,
    admits: impl Fn(&T, &T) -> bool,
) -> bool {
    let mut consumed = vec![0];
    for part in pattern {
        consumed = match consumed.first() {
            Some(&least) if part == many => (least..=items.len()).collect(),
            _ => consumed
                .iter()
                .filter(|&&n| items.get(n).is_some_and(|item| admits(&part, item)))
                .map(|n| n + 1)
                .collect(),
        };
    }
    consumed.contains(&items.len())
}

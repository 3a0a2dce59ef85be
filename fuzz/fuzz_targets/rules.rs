//! The patterns of rules, against a matcher too plain to be wrong, and selectors.
#![no_main]
#![expect(dead_code, reason = "only the parsers and matchers are exercised")]

// Included by path: they are private to their crate.
#[path = "../../crates/policy/src/rules/glob.rs"]
mod glob;
#[path = "../../crates/policy/src/selector.rs"]
mod selector;
#[path = "../../crates/policy/src/text.rs"]
mod text;

use std::path::Path;

use byleave_wire::Json;
use glob::{Case, Glob};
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
    let glob = Glob::new(pattern.split('/'));
    let exact = glob.matches(Path::new(path), Case::Sensitive);
    let in_any_case = glob.matches(Path::new(path), Case::Insensitive);
    assert!(in_any_case || !exact, "ignoring case lost a match");

    // The plain matcher knows only `*` and `**`.
    if !pattern.contains(['?', '[', '\\']) {
        let names: Vec<_> = path
            .split('/')
            .filter(|name| !matches!(*name, "" | "." | ".."))
            .collect();
        let name_fits = |part: &&str, name: &&str| fits_text(part, name);
        assert_eq!(exact, fits(pattern.split('/'), &names, "**", name_fits));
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
    let characters: Vec<_> = text.chars().collect();
    fits(pattern.chars(), &characters, '*', char::eq)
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

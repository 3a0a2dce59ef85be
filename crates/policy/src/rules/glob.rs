//! Patterns as gitignore has them: `*`, `?` and `[a-z]` stay within a name, and `**` crosses names.
//!
//! They are matched directly, because compiling a regular expression for each would slow every
//! start.

use std::ops::RangeInclusive;
use std::path::{Component, Path};

/// A pattern for a relative path.
pub(super) struct Glob {
    pub text: String,
    segments: Vec<Element<Name>>,
}

/// Whether a match tells upper case from lower.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Sensitive,
    Insensitive,
}

/// One element of a pattern for a sequence, which is the names of a path or the characters of one.
enum Element<T> {
    /// Any number of items: `**` among names, and `*` among characters.
    AnyNumber,
    /// Exactly one item.
    One(T),
}

/// A pattern for one name of a path.
type Name = Vec<Element<Character>>;

/// A pattern for one character.
enum Character {
    Any,
    Literal(char),
    Class {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

impl Glob {
    /// Makes a pattern from the parts between its slashes.
    pub fn new<'a>(segments: impl IntoIterator<Item = &'a str>) -> Self {
        let texts: Vec<&str> = segments.into_iter().collect();
        let parse = |text: &&str| match *text {
            "**" => Element::AnyNumber,
            name => Element::One(parse_name(name)),
        };

        Self {
            text: texts.join("/"),
            segments: texts.iter().map(parse).collect(),
        }
    }

    /// Whether a segment matches only itself.
    pub fn is_literal(segment: &str) -> bool {
        !segment.contains(['*', '?', '[', '\\'])
    }

    pub fn matches(&self, path: &Path, case: Case) -> bool {
        let components = path.components();
        let names = components.filter(|component| matches!(component, Component::Normal(_)));

        sequence_matches(&self.segments, names, |pattern, name| {
            name_matches(pattern, &name.as_os_str().to_string_lossy(), case)
        })
    }
}

impl Character {
    fn matches(&self, character: char, case: Case) -> bool {
        if self.matches_exactly(character) {
            return true;
        }
        if case == Case::Sensitive {
            return false;
        }

        let mut other_cases = character.to_lowercase().chain(character.to_uppercase());
        other_cases.any(|other| self.matches_exactly(other))
    }

    fn matches_exactly(&self, character: char) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(literal) => *literal == character,
            Self::Class { negated, ranges } => {
                let is_listed = ranges.iter().any(|range| range.contains(&character));
                is_listed != *negated
            }
        }
    }
}

fn name_matches(pattern: &Name, name: &str, case: Case) -> bool {
    sequence_matches(pattern, name.chars(), |pattern, character| {
        pattern.matches(character, case)
    })
}

fn parse_name(text: &str) -> Name {
    let mut elements = Vec::new();
    let mut characters = text.chars();

    while let Some(character) = characters.next() {
        // A `[` that opens no class stands for itself.
        if character == '['
            && let Some((inside, rest)) = characters.as_str().split_once(']')
            && !inside.is_empty()
        {
            elements.push(Element::One(parse_class(inside)));
            characters = rest.chars();
            continue;
        }

        elements.push(match character {
            '*' => Element::AnyNumber,
            '?' => Element::One(Character::Any),
            '\\' => Element::One(Character::Literal(characters.next().unwrap_or('\\'))),
            literal => Element::One(Character::Literal(literal)),
        });
    }
    elements
}

/// Reads what stands between `[` and `]`.
fn parse_class(inside: &str) -> Character {
    let after_negation = inside.strip_prefix(['!', '^']);
    let members: Vec<char> = after_negation.unwrap_or(inside).chars().collect();

    // A single character is a range from itself to itself.
    let mut ranges = Vec::new();
    let mut rest = members.as_slice();
    while let [first, '-', last, after @ ..] | [first @ last, after @ ..] = rest {
        ranges.push(*first..=*last);
        rest = after;
    }

    Character::Class {
        negated: after_negation.is_some(),
        ranges,
    }
}

/// Whether the items fit the pattern.
///
/// After a mismatch, the latest [`Element::AnyNumber`] takes one more item and matching resumes
/// behind it. Earlier ones never need another try, which keeps the time from growing exponentially.
fn sequence_matches<T, Items: Iterator + Clone>(
    pattern: &[Element<T>],
    mut items: Items,
    item_matches: impl Fn(&T, Items::Item) -> bool,
) -> bool {
    let mut position = 0;
    let mut resume_at: Option<(usize, Items)> = None;

    loop {
        let expected = match pattern.get(position) {
            Some(Element::AnyNumber) => {
                position += 1;
                resume_at = Some((position, items.clone()));
                continue;
            }
            Some(Element::One(expected)) => Some(expected),
            None => None,
        };

        let Some(item) = items.next() else {
            return expected.is_none();
        };
        if expected.is_some_and(|expected| item_matches(expected, item)) {
            position += 1;
            continue;
        }

        let Some((resume_position, resume_items)) = &mut resume_at else {
            return false;
        };
        resume_items.next();
        position = *resume_position;
        items = resume_items.clone();
    }
}

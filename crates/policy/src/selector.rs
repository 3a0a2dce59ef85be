//! Selectors name places in JSON: `to`, `paths[]`, `files[].path`, `paths[,]`.

use std::borrow::Cow;
use std::fmt;
use std::iter::Peekable;
use std::str::Chars;

use byleave_wire::{Json, Kind};

/// Following a selector recurses once for each step.
const MAX_STEPS: usize = 32;

/// The way from the top of a value to some places within it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selector(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// One member of an object.
    Key(String),
    /// Every item of an array.
    Each,
    /// Every part of a string that the server splits at this character. No step can follow it.
    Split(char),
}

/// What a selector finds at one place.
pub(crate) enum Met {
    Value(Json),
    /// Nothing is there, or `null` is.
    Omitted,
    /// Something of another shape is in the way, such as a string in place of an object.
    Misshapen,
}

/// Why a text is not a selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error("`{0}` is not a selector")]
    Malformed(String),
    #[error("a selector may have at most {MAX_STEPS} parts")]
    TooLong,
}

/// Gives the value that stands in for an omitted one, after this many steps of a selector.
type Defaults<'a> = dyn Fn(usize) -> Option<Json> + 'a;

/// Gives the new value for a place from its present one. `None` stands for no value.
type Change<'a> = dyn Fn(Option<Json>) -> Option<Json> + 'a;

impl Selector {
    /// Reads a selector. A backslash keeps a `.` or a `[` inside a key.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let Some(steps) = parse_steps(text) else {
            return Err(SelectorError::Malformed(text.into()));
        };

        if steps.len() > MAX_STEPS {
            return Err(SelectorError::TooLong);
        }
        Ok(Self(steps))
    }

    /// The selector of one top-level argument.
    pub fn key(name: &str) -> Self {
        Self(vec![Step::Key(name.into())])
    }

    /// This selector with one more step.
    pub fn then(&self, step: Step) -> Self {
        let mut longer = self.clone();
        longer.0.push(step);
        longer
    }

    /// The top-level argument within which it selects.
    pub fn first_key(&self) -> Option<&str> {
        match self.0.first()? {
            Step::Key(key) => Some(key),
            Step::Each | Step::Split(_) => None,
        }
    }

    /// The key, if the selector names a top-level argument as a whole.
    pub fn only_key(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Step::Key(key)] => Some(key),
            _ => None,
        }
    }

    /// Whether it ends by splitting a string.
    pub fn splits(&self) -> bool {
        matches!(self.0.last(), Some(Step::Split(_)))
    }

    /// Whether one of the two names the same place as the other, or a part of it. Lists make no
    /// difference, because a single value may stand in place of one.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_key = |step: &&Step| matches!(step, Step::Key(_));

        let our_keys = self.0.iter().filter(is_key);
        let their_keys = other.0.iter().filter(is_key);
        our_keys
            .zip(their_keys)
            .all(|(ours, theirs)| ours == theirs)
    }

    /// What it finds at each place that it names in `value`.
    pub fn select(&self, value: &Json, defaults: &Defaults) -> Vec<Met> {
        let mut found = Vec::new();
        self.walk(0, Some(value.clone()), defaults, &mut found);
        found
    }

    /// The value after `change` has been made at each selected place. Objects that are missing on
    /// the way are created.
    pub fn rewrite(&self, value: &Json, change: &Change) -> Json {
        rewrite(&self.0, Some(value.clone()), change).unwrap_or_default()
    }

    /// `value` is what the first `depth` steps lead to.
    fn walk(&self, depth: usize, value: Option<Json>, defaults: &Defaults, found: &mut Vec<Met>) {
        let value = match value {
            Some(value) if !value.is_null() => Some(value),
            _ => defaults(depth),
        };

        match (self.0.get(depth), value) {
            (None, Some(value)) => found.push(Met::Value(value)),
            (None | Some(Step::Each | Step::Split(_)), None) => found.push(Met::Omitted),

            // A member of an omitted object may still have a default.
            (Some(Step::Key(_)), None) => self.walk(depth + 1, None, defaults, found),
            (Some(Step::Key(key)), Some(value)) => {
                if value.is_object() {
                    self.walk(depth + 1, value.get(key), defaults, found);
                } else {
                    found.push(Met::Misshapen);
                }
            }

            (Some(Step::Each), Some(value)) => {
                if value.kind() == Kind::Array {
                    for item in value.items() {
                        self.walk(depth + 1, Some(item), defaults, found);
                    }
                } else {
                    // Schemas often take one value in place of a list of them.
                    self.walk(depth + 1, Some(value), defaults, found);
                }
            }

            (Some(&Step::Split(separator)), Some(value)) => split(value, separator, found),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if index == 0 => formatter.write_str(key)?,
                Step::Key(key) => write!(formatter, ".{key}")?,
                Step::Each => formatter.write_str("[]")?,
                Step::Split(separator) => write!(formatter, "[{}]", separator.escape_debug())?,
            }
        }
        Ok(())
    }
}

/// A string's text, or the text of a number or boolean as it was written.
pub(crate) fn scalar_text(value: &Json) -> Option<Cow<'_, str>> {
    match value.kind() {
        Kind::String => value.as_str(),
        Kind::Number | Kind::Bool => Some(value.text().into()),
        Kind::Null | Kind::Array | Kind::Object => None,
    }
}

/// Finds the parts of a string, or of each string in a list. Blank parts count, and none is
/// trimmed, since servers differ on both.
fn split(value: Json, separator: char, found: &mut Vec<Met>) {
    let values = match value.kind() {
        Kind::Array => value.items().collect(),
        _ => vec![value],
    };

    if values.is_empty() {
        found.push(Met::Omitted);
    }

    for value in values {
        let Some(text) = scalar_text(&value) else {
            found.push(Met::Misshapen);
            continue;
        };

        for part in text.split(separator) {
            found.push(Met::Value(Json::of(part)));
        }
    }
}

/// A selector starts with a key or `[]`, and goes on with any number of `.key` and `[]`. It may end
/// with a separator in brackets.
fn parse_steps(text: &str) -> Option<Vec<Step>> {
    let mut characters = text.chars().peekable();
    let mut steps = Vec::new();

    if !text.starts_with('[') {
        steps.push(parse_key(&mut characters)?);
    }

    while let Some(character) = characters.next() {
        match character {
            '.' => steps.push(parse_key(&mut characters)?),
            '[' => {
                let step = parse_brackets(&mut characters)?;

                if step != Step::Each && characters.peek().is_some() {
                    return None;
                }
                steps.push(step);
            }
            _ => return None,
        }
    }
    Some(steps)
}

/// Reads what follows a `[`. A letter or digit is no separator, so that `[0]` stays an error.
fn parse_brackets(characters: &mut Peekable<Chars>) -> Option<Step> {
    let inside = characters.next()?;

    if inside == ']' {
        return Some(Step::Each);
    }

    if inside.is_alphanumeric() || inside == '*' {
        return None;
    }

    characters.next_if_eq(&']')?;
    Some(Step::Split(inside))
}

/// Reads up to the next `.` or `[` that has no backslash before it. A key cannot be empty.
fn parse_key(characters: &mut Peekable<Chars>) -> Option<Step> {
    let mut key = String::new();

    while let Some(character) = characters.next_if(|next| !matches!(next, '.' | '[')) {
        if character == '\\' {
            key.push(characters.next()?);
        } else {
            key.push(character);
        }
    }

    if key.is_empty() {
        return None;
    }
    Some(Step::Key(key))
}

fn rewrite(steps: &[Step], value: Option<Json>, change: &Change) -> Option<Json> {
    let Some((step, rest)) = steps.split_first() else {
        return change(value);
    };

    match step {
        // The string is changed as a whole.
        Step::Split(_) => change(value),
        Step::Key(key) => {
            let old = value.as_ref().and_then(|object| object.get(key));
            let new = rewrite(rest, old.clone(), change);

            // An object in which nothing changes keeps its bytes, and a missing one stays missing.
            if new.as_ref().map(Json::bytes) == old.as_ref().map(Json::bytes) {
                return value;
            }
            Some(value.unwrap_or_default().with(key, &new))
        }
        Step::Each => {
            let value = value?;
            match value.kind() {
                Kind::Null => Some(value),
                Kind::Array => {
                    let items = value.items();
                    let rewritten = items.filter_map(|item| rewrite(rest, Some(item), change));
                    Some(Json::of(&rewritten.collect::<Vec<_>>()))
                }
                _ => rewrite(rest, Some(value), change),
            }
        }
    }
}

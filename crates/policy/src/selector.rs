//! Selectors name places in JSON: `to`, `paths[]`, `files[].path`.

use std::fmt;

use byleave_wire::{Json, Kind};

const MAX_STEPS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selector(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Key(String),
    /// Every item of an array.
    Each,
}

/// What a selector meets in a value.
pub(crate) enum Met {
    Value(Json),
    Omitted,
    /// Something of another shape is in the way, such as a string in place of an object.
    Misshapen,
}

impl Selector {
    /// A backslash keeps a `.` or `[` inside a key.
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not a selector");
        let (mut steps, mut key, mut characters) = (Vec::new(), String::new(), text.chars());
        let mut needs_key = false;
        while let Some(character) = characters.next() {
            match character {
                '.' | '[' => {
                    if !key.is_empty() {
                        steps.push(Step::Key(std::mem::take(&mut key)));
                    } else if needs_key || (character == '.' && steps.is_empty()) {
                        return Err(malformed());
                    }
                    needs_key = character == '.';
                    if character == '[' {
                        characters
                            .next()
                            .filter(|&next| next == ']')
                            .ok_or_else(malformed)?;
                        steps.push(Step::Each);
                    }
                }
                _ if !needs_key && !steps.is_empty() => return Err(malformed()),
                '\\' => key.push(characters.next().ok_or_else(malformed)?),
                _ => key.push(character),
            }
        }
        if !key.is_empty() {
            steps.push(Step::Key(key));
        } else if needs_key || steps.is_empty() {
            return Err(malformed());
        }
        if steps.len() > MAX_STEPS {
            return Err(format!("a selector may have at most {MAX_STEPS} parts"));
        }
        Ok(Self(steps))
    }

    pub fn key(name: &str) -> Self {
        Self(vec![Step::Key(name.into())])
    }

    pub fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn first_key(&self) -> Option<&str> {
        match self.0.first()? {
            Step::Key(key) => Some(key),
            Step::Each => None,
        }
    }

    /// The key, if the selector names a top-level argument as a whole.
    pub fn only_key(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Step::Key(key)] => Some(key),
            _ => None,
        }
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

    /// All that it meets. `null` counts as omitted. `default` gives what stands in at a depth where nothing is.
    pub fn select(&self, value: &Json, default: &dyn Fn(usize) -> Option<Json>) -> Vec<Met> {
        let mut met = Vec::new();
        self.walk(0, Some(value.clone()), default, &mut met);
        met
    }

    fn walk(
        &self,
        depth: usize,
        value: Option<Json>,
        default: &dyn Fn(usize) -> Option<Json>,
        met: &mut Vec<Met>,
    ) {
        match (
            self.0.get(depth),
            value
                .filter(|value| !value.is_null())
                .or_else(|| default(depth)),
        ) {
            (None, value) => met.push(value.map_or(Met::Omitted, Met::Value)),
            (Some(Step::Key(_)), None) => self.walk(depth + 1, None, default, met),
            (Some(Step::Each), None) => met.push(Met::Omitted),
            (Some(Step::Key(key)), Some(value)) if value.is_object() => {
                self.walk(depth + 1, value.get(key), default, met);
            }
            (Some(Step::Key(_)), Some(_)) => met.push(Met::Misshapen),
            (Some(Step::Each), Some(value)) if value.kind() == Kind::Array => {
                value
                    .items()
                    .for_each(|item| self.walk(depth + 1, Some(item), default, met));
            }
            // Schemas often take one value in place of a list of them.
            (Some(Step::Each), value) => self.walk(depth + 1, value, default, met),
        }
    }

    /// The value with what `change` returns at each selected place. Missing objects on the way are made.
    pub fn rewrite(&self, value: &Json, change: &dyn Fn(Option<Json>) -> Option<Json>) -> Json {
        rewrite(&self.0, Some(value.clone()), change).unwrap_or_default()
    }
}

fn rewrite(
    steps: &[Step],
    value: Option<Json>,
    change: &dyn Fn(Option<Json>) -> Option<Json>,
) -> Option<Json> {
    match (steps.split_first(), value) {
        (None, value) => change(value),
        (Some((Step::Key(key), rest)), value) => {
            let old = value.as_ref().and_then(|value| value.get(key));
            let new = rewrite(rest, old.clone(), change);
            if new.as_ref().map(Json::bytes) == old.as_ref().map(Json::bytes) {
                return value;
            }
            Some(value.unwrap_or_default().with(key, &new))
        }
        (Some((Step::Each, rest)), Some(value)) if value.kind() == Kind::Array => Some(Json::of(
            &value
                .items()
                .filter_map(|item| rewrite(rest, Some(item), change))
                .collect::<Vec<_>>(),
        )),
        (Some((Step::Each, rest)), Some(value)) if !value.is_null() => {
            rewrite(rest, Some(value), change)
        }
        (Some((Step::Each, _)), value) => value,
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(index, step)| match step {
                Step::Key(key) if index == 0 => formatter.write_str(key),
                Step::Key(key) => write!(formatter, ".{key}"),
                Step::Each => formatter.write_str("[]"),
            })
    }
}

/// A string's text, or a number's or boolean's as it was written.
pub(crate) fn scalar_text(value: &Json) -> Option<std::borrow::Cow<'_, str>> {
    value
        .as_str()
        .or_else(|| matches!(value.kind(), Kind::Number | Kind::Bool).then(|| value.text().into()))
}

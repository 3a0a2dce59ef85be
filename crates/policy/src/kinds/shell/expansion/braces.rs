//! Brace expansion: `a{b,c}` becomes `ab` and `ac`.

use super::unit::{MAX_PATTERN_LENGTH, Unit};

const MAX_WORDS: usize = 256;

/// A `{` with its `}`.
struct Braces {
    open: usize,
    /// The positions of the commas that are directly inside.
    commas: Vec<usize>,
    close: usize,
}

/// A `{` whose `}` has not been met yet.
struct OpenBrace {
    position: usize,
    commas: Vec<usize>,
    has_two_dots: bool,
}

/// The words that braces expand to, in bash's order. `None` if there are too many.
///
/// A sequence such as `{1..9}` is left dynamic.
pub fn expand(word: Vec<Unit>) -> Option<Vec<Vec<Unit>>> {
    let mut done = Vec::new();
    let mut pending = vec![word];

    while let Some(word) = pending.pop() {
        let Some(braces) = leftmost_braces(&word) else {
            done.push(with_unpaired_braces_dynamic(word));
            continue;
        };

        if done.len() + pending.len() > MAX_WORDS || word.len() > MAX_PATTERN_LENGTH {
            return None;
        }

        // `pending` is a stack, so the last member goes in first.
        let before = &word[..braces.open];
        let after = &word[braces.close + 1..];
        for member in braces.members(&word).into_iter().rev() {
            pending.push([before, member, after].concat());
        }
    }

    Some(done)
}

impl Braces {
    /// What stands between the commas.
    fn members<'a>(&self, word: &'a [Unit]) -> Vec<&'a [Unit]> {
        let is_sequence = self.commas.is_empty();
        if is_sequence {
            return vec![&[Unit::Dynamic]];
        }

        let mut members = Vec::new();
        let mut start = self.open + 1;
        for &end in self.commas.iter().chain([&self.close]) {
            members.push(&word[start..end]);
            start = end + 1;
        }

        members
    }
}

/// The leftmost braces that hold a comma or a sequence. Other braces are only text.
fn leftmost_braces(word: &[Unit]) -> Option<Braces> {
    let mut open_braces: Vec<OpenBrace> = Vec::new();
    let mut leftmost: Option<Braces> = None;

    for (position, unit) in word.iter().enumerate() {
        match (unit, open_braces.last_mut()) {
            (Unit::Bare('{'), _) => open_braces.push(OpenBrace {
                position,
                commas: Vec::new(),
                has_two_dots: false,
            }),
            (Unit::Bare(','), Some(innermost)) => innermost.commas.push(position),
            (Unit::Bare('.'), Some(innermost)) => {
                innermost.has_two_dots |= word.get(position + 1) == Some(&Unit::Bare('.'));
            }
            (Unit::Bare('}'), Some(_)) => {
                let closed = open_braces.pop()?;
                let expands = closed.has_two_dots || !closed.commas.is_empty();
                let is_leftmost = leftmost
                    .as_ref()
                    .is_none_or(|other| closed.position < other.open);

                if expands && is_leftmost {
                    leftmost = Some(Braces {
                        open: closed.position,
                        commas: closed.commas,
                        close: position,
                    });
                }
            }
            _ => {}
        }
    }

    leftmost
}

/// Bash also expands `{a},b}`, though its braces do not pair up.
fn with_unpaired_braces_dynamic(mut word: Vec<Unit>) -> Vec<Unit> {
    let Some(open) = word.iter().position(|unit| *unit == Unit::Bare('{')) else {
        return word;
    };

    let mut from_comma = word[open..]
        .iter()
        .skip_while(|unit| **unit != Unit::Bare(','));
    if from_comma.any(|unit| *unit == Unit::Bare('}')) {
        word.insert(open, Unit::Dynamic);
    }

    word
}

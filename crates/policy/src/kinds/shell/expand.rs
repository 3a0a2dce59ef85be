//! From words to arguments: braces, `~`, variables, substitutions and wildcards.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::GlobBuilder;

use super::lex::{Redirect, Token};
use super::word::{Piece, Word};
use super::{Access, MAX_STEPS, Shell};
use crate::kinds::tree;

const MAX_ALTERNATIVES: usize = 256;
/// Longer words are text, not patterns for names.
const MAX_PATTERN: usize = 4096;
/// What bash passes for `<(…)`.
pub const PIPE: &str = "/dev/fd/63";

#[derive(Clone)]
pub struct Arg {
    /// Its value, or as much of the beginning as is known.
    pub text: String,
    /// The word as typed, shared by all the arguments that it became.
    pub source: Rc<str>,
    pub unknown: Option<Unknown>,
    /// It is one of several names that a wildcard matches, whose order depends on the locale.
    pub is_unsorted: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Unknown {
    /// It may become several arguments, or none.
    pub splits: bool,
    /// It holds a value from the environment, where secrets live.
    pub from_environment: bool,
}

impl Arg {
    pub fn new(text: &str, unknown: Option<Unknown>) -> Self {
        Self {
            text: text.to_owned(),
            source: text.into(),
            unknown,
            is_unsorted: false,
        }
    }

    pub fn value(&self) -> Option<&str> {
        self.unknown.is_none().then_some(&self.text)
    }

    pub fn is(&self, text: &str) -> bool {
        self.value() == Some(text)
    }

    pub fn shown(&self) -> &str {
        self.value().unwrap_or(&self.source)
    }

    /// A part of this argument, such as an option's value.
    pub fn part(&self, text: &str) -> Self {
        Self {
            text: text.to_owned(),
            source: Rc::clone(&self.source),
            ..*self
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Bare(char),
    Quoted(char),
    /// Keeps `""` an argument, and `""~` from being a home folder.
    Quotes,
    Unknown,
}

impl Shell<'_> {
    /// A word's arguments. The commands inside it are followed on the way.
    pub(super) fn expand(&mut self, word: &Word, folder: &Path) -> Vec<Arg> {
        let (units, mut unknown) = self.units(word, folder);
        let source: Rc<str> = word.source.as_str().into();
        let alternatives = alternatives(units).unwrap_or_else(|| {
            self.doubt("braces expand to too much to follow");
            vec![vec![Unit::Unknown]]
        });
        let mut args = Vec::new();
        for units in alternatives.into_iter().filter(|units| !units.is_empty()) {
            let units = self.with_home(units, word.assigned_name().is_some());
            let text = known_start(&units);
            if units.contains(&Unit::Unknown) {
                unknown.splits |= units.iter().any(is_wildcard) || units.contains(&Unit::Bare('{'));
                let text = known_start(units.split(is_wildcard).next().unwrap_or_default());
                args.push(Arg {
                    text,
                    source: Rc::clone(&source),
                    unknown: Some(unknown),
                    is_unsorted: false,
                });
                continue;
            }
            let matches =
                Some(self.wildcards(&units, folder)).filter(|matches| !matches.is_empty());
            let texts = matches.unwrap_or_else(|| vec![text]);
            let is_unsorted = texts.len() > 1;
            args.extend(texts.into_iter().map(|text| Arg {
                text,
                source: Rc::clone(&source),
                unknown: None,
                is_unsorted,
            }));
        }
        self.spend(args.len());
        args
    }

    /// A word that stays one value: that of an assignment or a here-document.
    pub(super) fn expand_whole(&mut self, word: &Word, folder: &Path) -> Arg {
        let (units, unknown) = self.units(word, folder);
        let unknown = units.contains(&Unit::Unknown).then_some(Unknown {
            splits: false,
            ..unknown
        });
        Arg {
            text: known_start(&units),
            source: word.source.as_str().into(),
            unknown,
            is_unsorted: false,
        }
    }

    fn units(&mut self, word: &Word, folder: &Path) -> (Vec<Unit>, Unknown) {
        let (mut units, mut unknown) = (Vec::new(), Unknown::default());
        for piece in &word.pieces {
            let (value, quoted) = match piece {
                Piece::Bare(text) => {
                    units.extend(text.chars().map(Unit::Bare));
                    continue;
                }
                Piece::Quoted(text) => (Some(text.clone()), true),
                Piece::Variable { name, quoted } if name == "HOME" => {
                    (self.home.to_str().map(Into::into), *quoted)
                }
                Piece::Variable { name, quoted } if name == "PWD" => {
                    (folder.to_str().map(Into::into), *quoted)
                }
                Piece::Variable { quoted, .. } => (None, *quoted),
                Piece::Output { script, quoted } => {
                    let text = fixed_text(script).or_else(|| {
                        self.script(script, folder);
                        let is_pwd = matches!(script.as_slice(), [Token::Word(word)] if word.source == "pwd");
                        folder.to_str().filter(|_| is_pwd).map(Into::into)
                    });
                    (text, *quoted)
                }
                Piece::Pipe(script) => {
                    let outer = self.touched.enter(true);
                    self.script(script, folder);
                    self.touched.is_out_of_turn = outer;
                    (Some(PIPE.into()), true)
                }
                Piece::Number => (None, true),
                Piece::Unknown => (None, false),
            };
            let stays_whole = |text: &String| {
                !text.is_empty() && !text.contains([' ', '\t', '\n', '*', '?', '[', '\\'])
            };
            match value.filter(|text| quoted || stays_whole(text)) {
                Some(text) => units.extend(
                    [Unit::Quotes]
                        .into_iter()
                        .chain(text.chars().map(Unit::Quoted)),
                ),
                None => {
                    units.push(Unit::Unknown);
                    unknown.splits |= !quoted;
                    unknown.from_environment |=
                        matches!(piece, Piece::Variable { .. } | Piece::Unknown);
                }
            }
        }
        (units, unknown)
    }

    /// Expands a `~` at the start of the word, or after the `=` of one that looks like an assignment.
    fn with_home(&self, mut units: Vec<Unit>, is_assignment: bool) -> Vec<Unit> {
        let equals = units
            .iter()
            .position(|unit| is_assignment && *unit == Unit::Bare('='));
        let at = equals.map_or(0, |equals| equals + 1);
        match (units.get(at), units.get(at + 1), self.home.to_str()) {
            (Some(Unit::Bare('~')), None | Some(Unit::Bare('/')), Some(home)) => {
                units.splice(at..=at, home.chars().map(Unit::Quoted));
            }
            (Some(Unit::Bare('~')), Some(Unit::Bare(_)) | None, _) => {
                units.insert(at, Unit::Unknown)
            }
            _ => {}
        }
        units
    }

    /// The names that a pattern matches now, sorted. Empty if it is no pattern, or matches nothing.
    fn wildcards(&mut self, units: &[Unit], folder: &Path) -> Vec<String> {
        let is_pattern = |units: &[Unit]| {
            units
                .iter()
                .any(|unit| matches!(unit, Unit::Bare('*' | '?')))
                || units
                    .iter()
                    .skip_while(|unit| **unit != Unit::Bare('['))
                    .any(|unit| *unit == Unit::Bare(']'))
        };
        if !is_pattern(units) {
            return Vec::new();
        }
        self.touched.used_wildcard = true;
        // In zsh, and in bash with one option, `**/` descends to any depth.
        let descends = units
            .windows(3)
            .any(|three| three == [Unit::Bare('*'), Unit::Bare('*'), Unit::Bare('/')]);
        if descends || units.len() > MAX_PATTERN || self.touched.confuses_wildcards {
            self.doubt("what a wildcard matches cannot be told in advance");
            return Vec::new();
        }
        let mut paths = vec![String::new()];
        for (position, segment) in units
            .split(|unit| matches!(unit, Unit::Bare('/') | Unit::Quoted('/')))
            .enumerate()
        {
            paths
                .iter_mut()
                .filter(|_| position > 0)
                .for_each(|path| path.push('/'));
            if is_pattern(segment) {
                paths = paths
                    .iter()
                    .flat_map(|path| self.matching(segment, path, folder))
                    .collect();
            } else {
                paths
                    .iter_mut()
                    .for_each(|path| path.push_str(&known_start(segment)));
            }
        }
        paths.retain(|path| matches!(self.facts.entry(&folder.join(path)), Ok(Some(_))));
        paths.sort_unstable();
        paths
    }

    fn matching(&mut self, segment: &[Unit], parent: &str, folder: &Path) -> Vec<String> {
        let listed: PathBuf = folder.join(parent);
        let glob = GlobBuilder::new(&glob_syntax(segment))
            .backslash_escape(true)
            .build();
        let has_class = segment.contains(&Unit::Bare('['));
        let is_plain = |unit: &Unit| matches!(unit, Unit::Bare(plain) if plain.is_ascii() && !":^".contains(*plain));
        let (Ok(glob), true) = (
            glob,
            (!has_class || segment.iter().all(is_plain)) && self.spend(20),
        ) else {
            self.doubt("what a wildcard matches cannot be told in advance");
            return Vec::new();
        };
        self.touch(&listed, Access::List, false);
        let entries = self
            .accept(tree::entries(&listed, MAX_STEPS, self.facts))
            .unwrap_or_default();
        self.spend(entries.len());
        // Older shells let `.*` match these too.
        let names = entries
            .into_iter()
            .map(|(name, _)| name)
            .chain([".".into(), "..".into()]);
        let (matcher, shows_hidden) = (
            glob.compile_matcher(),
            known_start(segment).starts_with('.'),
        );
        let mut found = Vec::new();
        for name in names.filter(|name| shows_hidden || !name.as_encoded_bytes().starts_with(b"."))
        {
            // `?` and `[…]` match one character in the shell, and one byte here.
            let narrow: String = name
                .to_string_lossy()
                .chars()
                .map(|c| if c.is_ascii() { c } else { '\u{1}' })
                .collect();
            match name.to_str() {
                _ if !matcher.is_match(&name) && !matcher.is_match(narrow) => {}
                Some(name) => found.push(format!("{parent}{name}")),
                None => self.doubt("a wildcard matches a name that is not text"),
            }
        }
        found
    }
}

fn is_wildcard(unit: &Unit) -> bool {
    matches!(unit, Unit::Bare('*' | '?' | '['))
}

fn known_start(units: &[Unit]) -> String {
    let known = units.iter().take_while(|unit| **unit != Unit::Unknown);
    known
        .filter_map(|unit| {
            if let Unit::Bare(known) | Unit::Quoted(known) = unit {
                Some(known)
            } else {
                None
            }
        })
        .collect()
}

fn glob_syntax(segment: &[Unit]) -> String {
    let mut syntax = String::new();
    for unit in segment {
        match *unit {
            Unit::Bare('*') if syntax.ends_with('*') && !syntax.ends_with("\\*") => {}
            Unit::Bare(special @ ('{' | '}' | ',' | '\\')) | Unit::Quoted(special) => {
                syntax.extend(['\\', special])
            }
            Unit::Bare(plain) => syntax.push(plain),
            Unit::Quotes | Unit::Unknown => {}
        }
    }
    syntax
}

/// `$(cat <<'EOF' …)`, the usual way to write a commit message, is only text.
fn fixed_text(script: &[Token]) -> Option<String> {
    let is_blank = |token: &Token| matches!(token, Token::Operator("\n"));
    match script {
        [
            Token::Word(name),
            Token::Redirect(Redirect {
                descriptor: None,
                operator: "<<" | "<<-",
                target,
            }),
            rest @ ..,
        ] if name.source == "cat" && rest.iter().all(is_blank) => {
            Some(target.fixed_text()?.trim_end_matches('\n').to_owned())
        }
        _ => None,
    }
}

/// Brace expansion, in bash's order. A sequence such as `{1..9}` is left unknown.
fn alternatives(units: Vec<Unit>) -> Option<Vec<Vec<Unit>>> {
    let (mut done, mut pending) = (Vec::new(), vec![units]);
    while let Some(units) = pending.pop() {
        match first_braces(&units).as_deref() {
            None => done.push(with_odd_braces_unknown(units)),
            Some(_)
                if done.len() + pending.len() > MAX_ALTERNATIVES || units.len() > MAX_PATTERN =>
            {
                return None;
            }
            Some(&[open, close]) => {
                pending.push([&units[..open], &[Unit::Unknown], &units[close + 1..]].concat())
            }
            Some(marks) => {
                let (before, after) = (&units[..*marks.first()?], &units[marks.last()? + 1..]);
                let members = marks
                    .windows(2)
                    .rev()
                    .map(|pair| &units[pair[0] + 1..pair[1]]);
                pending.extend(members.map(|member| [before, member, after].concat()));
            }
        }
    }
    Some(done)
}

/// Bash also expands `{a},b}`, though its braces do not pair up.
fn with_odd_braces_unknown(mut units: Vec<Unit>) -> Vec<Unit> {
    let open = units
        .iter()
        .position(|unit| *unit == Unit::Bare('{'))
        .unwrap_or(units.len());
    let mut rest = units[open..].iter();
    if [',', '}']
        .into_iter()
        .all(|mark| rest.any(|unit| *unit == Unit::Bare(mark)))
    {
        units.insert(open, Unit::Unknown);
    }
    units
}

/// The positions of the `{`, commas and `}` of the leftmost braces that expand.
fn first_braces(units: &[Unit]) -> Option<Vec<usize>> {
    let (mut open, mut first) = (Vec::<(Vec<usize>, bool)>::new(), None::<Vec<usize>>);
    for (at, unit) in units.iter().enumerate() {
        match (unit, open.last_mut()) {
            (Unit::Bare('{'), _) => open.push((vec![at], false)),
            (Unit::Bare(','), Some((marks, _))) => marks.push(at),
            (Unit::Bare('.'), Some((_, is_sequence))) => {
                *is_sequence |= units.get(at + 1) == Some(&Unit::Bare('.'))
            }
            (Unit::Bare('}'), Some(_)) => {
                let (mut marks, is_sequence) = open.pop()?;
                marks.push(at);
                if (marks.len() > 2 || is_sequence)
                    && first.as_ref().is_none_or(|first| marks < *first)
                {
                    first = Some(marks);
                }
            }
            _ => {}
        }
    }
    first
}

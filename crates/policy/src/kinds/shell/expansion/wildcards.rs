//! Pathname expansion: the names on the disk that `*`, `?` and `[…]` match.

use std::ffi::OsStr;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::unit::{MAX_PATTERN_LENGTH, Unit, known_start};
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::{Access, MAX_STEPS, Unanalysable};
use crate::kinds::tree;

/// Compiling a pattern costs about as much as looking at this many names.
const STEPS_TO_COMPILE: usize = 20;

/// In zsh, and in bash with `globstar`, this descends to any depth.
const ANY_DEPTH: [Unit; 3] = [Unit::Bare('*'), Unit::Bare('*'), Unit::Bare('/')];

impl Analyser<'_> {
    /// The paths that a word matches now, sorted. Empty if it is no pattern, or matches nothing.
    pub(super) fn wildcard_matches(&mut self, word: &[Unit], folder: &Path) -> Vec<String> {
        if !is_pattern(word) {
            return Vec::new();
        }
        self.history.used_wildcard = true;

        let descends = word.windows(3).any(|three| three == ANY_DEPTH);
        if descends || word.len() > MAX_PATTERN_LENGTH || self.history.confuses_wildcards {
            self.report(Unanalysable::UnpredictableWildcard);
            return Vec::new();
        }

        let mut paths = vec![String::new()];
        let segments = word.split(|unit| matches!(unit, Unit::Bare('/') | Unit::Quoted('/')));
        for (position, segment) in segments.enumerate() {
            let mut longer_paths = Vec::new();

            for mut path in paths {
                if position > 0 {
                    path.push('/');
                }

                if is_pattern(segment) {
                    longer_paths.extend(self.matching_children(segment, &path, folder));
                } else {
                    longer_paths.push(path + &known_start(segment));
                }
            }

            paths = longer_paths;
        }

        paths.retain(|path| self.exists(&folder.join(path)));
        paths.sort_unstable();
        paths
    }

    /// The entries of `parent` that one segment of a pattern matches, each with `parent` before it.
    fn matching_children(&mut self, segment: &[Unit], parent: &str, folder: &Path) -> Vec<String> {
        if !self.spend(STEPS_TO_COMPILE) {
            return Vec::new();
        }
        let Some(matcher) = compile(segment) else {
            self.report(Unanalysable::UnpredictableWildcard);
            return Vec::new();
        };

        let listed = folder.join(parent);
        self.record_path(&listed, Access::List, Extent::Itself);

        let entries = tree::entries(&listed, MAX_STEPS, self.facts);
        let Some(entries) = self.ok_or_report(entries) else {
            return Vec::new();
        };
        self.spend(entries.len());

        // Older shells let `.*` match `.` and `..` too.
        let mut names = vec![".".into(), "..".into()];
        names.extend(entries.into_iter().map(|(name, _)| name));

        let matches_hidden = known_start(segment).starts_with('.');
        let mut children = Vec::new();
        for name in names {
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            if (is_hidden && !matches_hidden) || !is_match(&matcher, &name) {
                continue;
            }

            match name.to_str() {
                Some(name) => children.push(format!("{parent}{name}")),
                None => self.report(Unanalysable::WildcardMatchesInvalidName),
            }
        }

        children
    }
}

fn is_pattern(units: &[Unit]) -> bool {
    if units.contains(&Unit::Bare('*')) || units.contains(&Unit::Bare('?')) {
        return true;
    }

    let mut from_bracket = units.iter().skip_while(|unit| **unit != Unit::Bare('['));
    from_bracket.any(|unit| *unit == Unit::Bare(']'))
}

/// `None` for a pattern that `globset` may read otherwise than a shell does.
fn compile(segment: &[Unit]) -> Option<GlobMatcher> {
    let has_class = segment.contains(&Unit::Bare('['));
    if has_class && !segment.iter().all(is_portable_in_class) {
        return None;
    }

    let syntax = globset_syntax(segment);
    let glob = GlobBuilder::new(&syntax).backslash_escape(true).build();

    Some(glob.ok()?.compile_matcher())
}

/// Quotes, accents, `[:alpha:]` and `[^a]` are read in different ways inside brackets.
fn is_portable_in_class(unit: &Unit) -> bool {
    match unit {
        Unit::Bare(character) => character.is_ascii() && !matches!(character, ':' | '^'),
        _ => false,
    }
}

fn globset_syntax(segment: &[Unit]) -> String {
    let mut syntax = String::new();

    for unit in segment {
        match *unit {
            Unit::Bare('*') => {
                // To the shell, `**` is the same as `*`.
                let follows_star = syntax.ends_with('*') && !syntax.ends_with("\\*");
                if !follows_star {
                    syntax.push('*');
                }
            }
            Unit::Bare(literal @ ('{' | '}' | ',' | '\\')) | Unit::Quoted(literal) => {
                syntax.push('\\');
                syntax.push(literal);
            }
            Unit::Bare(character) => syntax.push(character),
            Unit::StartOfQuotes | Unit::Dynamic => {}
        }
    }

    syntax
}

fn is_match(matcher: &GlobMatcher, name: &OsStr) -> bool {
    if matcher.is_match(name) {
        return true;
    }

    // `?` and `[…]` match one character in the shell, and one byte in `globset`.
    let one_byte_each = name
        .to_string_lossy()
        .replace(|character: char| !character.is_ascii(), "\u{1}");
    matcher.is_match(one_byte_each)
}

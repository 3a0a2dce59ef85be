//! Patterns for paths, in the syntax of `globset`: `*`, `?` and `[a-z]` stay within a name, `**`
//! crosses names, and `{a,b}` is either text.
//!
//! Compiling a pattern costs far more than judging a call. So a pattern is compiled only when it
//! first meets a path that holds its longest literal part.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use globset::GlobBuilder;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

/// The characters with a special meaning in a pattern.
const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// The named classes of POSIX, which `globset` lacks, with their members.
const NAMED_CLASSES: [(&str, &str); 8] = [
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:blank:]", " \t"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:space:]", " \t\n\r"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "a-fA-F0-9"),
];

/// A pattern for a relative path.
#[derive(Serialize, Deserialize)]
pub(super) struct Glob {
    pub text: String,
    /// Text that every matching path holds.
    required_text: String,
    /// Whether brackets and braces may also stand for themselves, as in `app/[id]/page.tsx`.
    is_also_literal: bool,
    /// `None` inside if the pattern is too large to compile.
    #[serde(skip)]
    case_sensitive: OnceLock<Option<Regex>>,
    #[serde(skip)]
    case_insensitive: OnceLock<Option<Regex>>,
}

/// Whether a match tells upper case from lower.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Sensitive,
    Insensitive,
}

impl Glob {
    /// Makes the pattern of an allow rule from the parts between its slashes.
    pub fn narrow(segments: &[&str]) -> Self {
        let mut segments = segments.to_vec();
        segments.dedup_by(|one, other| *one == "**" && *other == "**");
        let text = segments.join("/");

        Self {
            required_text: longest_literal(&text).to_owned(),
            text,
            is_also_literal: false,
            case_sensitive: OnceLock::new(),
            case_insensitive: OnceLock::new(),
        }
    }

    /// Makes the pattern of a deny or ask rule, which matches in every way that it can be meant.
    pub fn wide(segments: &[&str]) -> Self {
        Self {
            is_also_literal: true,
            ..Self::narrow(segments)
        }
    }

    /// Whether a segment matches only itself.
    pub fn is_literal(segment: &str) -> bool {
        !segment.contains(SPECIAL)
    }

    pub fn matches(&self, path: &Path, case: Case) -> bool {
        if self.text == "**" {
            return true;
        }

        let path = with_slashes(path);
        let path = path.trim_start_matches('/');
        if path.is_empty() || self.text.is_empty() {
            return path == self.text;
        }

        let compiled = match case {
            Case::Sensitive if !path.contains(&self.required_text) => return false,
            Case::Sensitive => &self.case_sensitive,
            Case::Insensitive => &self.case_insensitive,
        };
        let Some(regex) = compiled.get_or_init(|| self.compile(case)) else {
            // A deny or ask rule that cannot be tried counts as matching.
            return self.is_also_literal;
        };

        // `a/**` stands for the folder `a` as well as for what is beneath it.
        regex.is_match(path) || (self.text.ends_with("/**") && regex.is_match(&format!("{path}/")))
    }

    fn compile(&self, case: Case) -> Option<Regex> {
        let mut alternatives = Vec::new();

        let as_pattern = to_regex(&in_globset_syntax(&self.text));
        if as_pattern.is_err() || self.is_also_literal {
            alternatives.push(to_regex(&with_brackets_escaped(&self.text)).ok()?);
        }
        if let Ok(regex) = as_pattern {
            alternatives.push(regex);
        }
        alternatives.dedup();

        let mut builder = RegexBuilder::new(&alternatives.join("|"));
        builder.case_insensitive(case == Case::Insensitive);
        builder.dot_matches_new_line(true);
        builder.build().ok()
    }
}

/// Whether a pattern has been compiled yet makes no difference to it.
impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.is_also_literal == other.is_also_literal
    }
}

impl Eq for Glob {}

impl fmt::Debug for Glob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

/// Why `globset` cannot read a pattern, if it cannot. Its brackets and braces are then literal.
pub(crate) fn syntax_error(pattern: &str) -> Option<String> {
    let pattern = in_globset_syntax(pattern);
    if pattern.contains("[:") && pattern.contains(":]") {
        return Some("unknown character class".to_owned());
    }

    let error = to_regex(&pattern).err()?;
    Some(error.kind().to_string())
}

/// Cuts a pattern at the slashes that are outside braces.
pub(super) fn segments(pattern: &str) -> Vec<&str> {
    let mut open_braces = 0usize;

    let is_separator = |character| {
        match character {
            '{' => open_braces += 1,
            '}' => open_braces = open_braces.saturating_sub(1),
            _ => {}
        }
        character == '/' && open_braces == 0
    };
    pattern.split(is_separator).collect()
}

fn with_slashes(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();

    if cfg!(windows) {
        return text.replace('\\', "/").into();
    }
    text
}

/// The longest run of plain characters outside any brackets or braces.
fn longest_literal(pattern: &str) -> &str {
    let before_groups = pattern.split(['[', '{', '\\']).next().unwrap_or("");
    let runs = before_groups.split(['*', '?', '/']);

    runs.max_by_key(|run| run.len()).unwrap_or("")
}

fn in_globset_syntax(pattern: &str) -> String {
    let mut pattern = pattern.to_owned();

    for (name, members) in NAMED_CLASSES {
        pattern = pattern.replace(name, members);
    }

    // Braces that offer no choice are part of a name, as in `{{project}}`.
    if !pattern.contains(',') {
        pattern = escape(&pattern, &['{', '}']);
    }
    pattern
}

fn with_brackets_escaped(pattern: &str) -> String {
    escape(pattern, &['[', ']', '{', '}'])
}

/// Puts a backslash before each of these characters, unless it has one.
fn escape(pattern: &str, special: &[char]) -> String {
    let mut escaped = String::new();
    let mut follows_backslash = false;

    for character in pattern.chars() {
        if special.contains(&character) && !follows_backslash {
            escaped.push('\\');
        }
        escaped.push(character);
        follows_backslash = character == '\\' && !follows_backslash;
    }

    if follows_backslash {
        escaped.push('\\');
    }
    escaped
}

/// The regular expression for a pattern, over characters.
///
/// `globset` makes one over bytes, in which `?` would not match `é` and `É` would not be its other
/// case. So the bytes that it escapes are turned back into characters.
fn to_regex(pattern: &str) -> Result<String, globset::Error> {
    let mut builder = GlobBuilder::new(pattern);
    let glob = builder
        .literal_separator(true)
        .backslash_escape(true)
        .build()?;

    let mut bytes = Vec::new();
    let mut rest = glob.regex().trim_start_matches("(?-u)");

    while let Some((before, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());

        let digits = escape.strip_prefix('x').and_then(|code| code.get(..2));
        let length = match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => {
                bytes.push(byte);
                "xff".len()
            }
            None => {
                bytes.push(b'\\');
                bytes.extend(escape.bytes().take(1));
                1
            }
        };
        rest = escape.get(length..).unwrap_or("");
    }
    bytes.extend_from_slice(rest.as_bytes());

    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

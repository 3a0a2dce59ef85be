//! From words to arguments: variables, substitutions, braces, `~` and wildcards.

mod arg;
mod braces;
mod unit;
mod value;
mod wildcards;

use std::path::Path;
use std::rc::Rc;

pub use arg::Arg;
pub use value::{Content, Dynamic, Listing, Splitting, Value};

use self::unit::{Unit, known_start};
use super::Unanalysable;
use super::analyser::{Analyser, Outcome};
use super::syntax::{Piece, Token, Word};

/// The path that bash passes for `<(…)`.
pub const PROCESS_SUBSTITUTION_PATH: &str = "/dev/fd/63";

/// A word whose variables and substitutions have been filled in.
#[derive(Default)]
struct Substituted {
    units: Vec<Unit>,
    /// What is known of all its dynamic units together.
    dynamic: Dynamic,
}

impl Analyser<'_> {
    /// The arguments that a word becomes. The commands inside it are followed on the way.
    pub fn expand(&mut self, word: &Word, folder: &Path) -> Vec<Arg> {
        let Substituted { units, dynamic } = self.substitute(word, folder);

        let alternatives = braces::expand(units).unwrap_or_else(|| {
            self.report(Unanalysable::TooManyBraceExpansions);
            vec![vec![Unit::Dynamic]]
        });

        let source: Rc<str> = word.source.as_str().into();
        let mut args = Vec::new();
        for mut units in alternatives {
            if units.is_empty() {
                continue;
            }
            self.expand_tilde(&mut units, word);

            if units.contains(&Unit::Dynamic) {
                args.push(dynamic_arg(&units, &source, dynamic.clone()));
            } else {
                args.extend(self.known_args(&units, &source, folder));
            }
        }

        self.spend(args.len());
        args
    }

    /// The value of a word that is never split: an assignment, or a here-document.
    pub fn expand_unsplit(&mut self, word: &Word, folder: &Path) -> Arg {
        let Substituted { mut units, dynamic } = self.substitute(word, folder);

        // In an assignment, a `~` is also expanded after each `:`.
        self.expand_tilde(&mut units, word);
        if let Some(tilde) = units
            .windows(2)
            .position(|pair| pair == [Unit::Bare(':'), Unit::Bare('~')])
        {
            units.insert(tilde + 1, Unit::Dynamic);
        }

        let mut arg = Arg {
            text: known_start(&units),
            source: word.source.as_str().into(),
            dynamic: None,
            is_unordered: false,
        };
        if units.contains(&Unit::Dynamic) {
            arg.dynamic = Some(Dynamic {
                may_split: false,
                content: content_of(&units[start_of_value(&units, word)..], dynamic.content),
                ..dynamic
            });
        }

        arg
    }

    /// The names that a word matches, or else the word itself.
    fn known_args(&mut self, units: &[Unit], source: &Rc<str>, folder: &Path) -> Vec<Arg> {
        let mut texts = self.wildcard_matches(units, folder);
        if texts.is_empty() {
            texts.push(known_start(units));
        }

        let is_unordered = texts.len() > 1;
        let to_arg = |text| Arg {
            text,
            source: Rc::clone(source),
            dynamic: None,
            is_unordered,
        };
        texts.into_iter().map(to_arg).collect()
    }

    fn substitute(&mut self, word: &Word, folder: &Path) -> Substituted {
        let mut substituted = Substituted::default();

        for piece in &word.pieces {
            match piece {
                Piece::Bare(text) => substituted.units.extend(text.chars().map(Unit::Bare)),
                Piece::Quoted(text) => substituted.push_text(text),
                Piece::Variable { name, is_quoted } => {
                    let mut value = self.variable_value(name, folder);
                    if !is_quoted {
                        value = value.unquoted();
                    }
                    substituted.push(value);
                }
                Piece::Trimmed {
                    name,
                    operation,
                    is_quoted,
                } => {
                    let mut value = self.variable_value(name, folder).trimmed(operation);
                    if !is_quoted {
                        value = value.unquoted();
                    }
                    substituted.push(value);
                }
                Piece::CommandSubstitution { script, is_quoted } => {
                    let mut value = self.command_output(script, folder);
                    if !is_quoted {
                        value = value.unquoted();
                    }
                    substituted.push(value);
                }
                Piece::ProcessSubstitution(script) => {
                    self.concurrently(|analyser| analyser.follow_substitution(script, folder));
                    substituted.push_text(PROCESS_SUBSTITUTION_PATH);
                }
                Piece::Number => substituted.push(Value::Dynamic(Dynamic::default())),
                Piece::Unknown => substituted.push(Value::from_environment().unquoted()),
            }
        }

        substituted
    }

    fn variable_value(&self, name: &str, folder: &Path) -> Value {
        let path = match name {
            "HOME" => self.home,
            "PWD" => folder,
            _ => return self.variables.value_of(name),
        };

        match path.to_str() {
            Some(text) => Value::Known(text.to_owned()),
            None => Value::from_environment(),
        }
    }

    /// Follows the commands of a substitution, and returns what they print.
    fn command_output(&mut self, script: &[Token], folder: &Path) -> Value {
        if let Some(text) = quoted_here_document(script) {
            return Value::Known(text);
        }

        match self.follow_substitution(script, folder).printed {
            Some(Value::Dynamic(Dynamic {
                content: Content::Paths(listing, _),
                ..
            })) if listing.is_nul_terminated => {
                // The shell drops each NUL, which runs the paths together.
                Value::of(Content::Anything)
            }
            Some(value) => value,
            None => Value::of(Content::Anything),
        }
    }

    /// A substitution runs in a subshell, so the variables that it sets do not last.
    fn follow_substitution(&mut self, script: &[Token], folder: &Path) -> Outcome {
        self.conditionally(|analyser| analyser.follow_script(script, folder))
    }

    /// Expands a `~` at the start of a word, or after the `=` of one that looks like an assignment.
    fn expand_tilde(&self, units: &mut Vec<Unit>, word: &Word) {
        let start = start_of_value(units, word);
        if units.get(start) != Some(&Unit::Bare('~')) {
            return;
        }

        match (units.get(start + 1), self.home.to_str()) {
            (None | Some(Unit::Bare('/')), Some(home)) => {
                units.splice(start..=start, home.chars().map(Unit::Quoted));
            }
            // `~root` is another user's home folder, and `~-` is the previous working folder.
            (None | Some(Unit::Bare(_)), _) => units.insert(start, Unit::Dynamic),
            _ => {}
        }
    }
}

impl Substituted {
    fn push(&mut self, value: Value) {
        match value {
            Value::Known(text) => self.push_text(&text),
            Value::Dynamic(dynamic) => {
                self.units.push(Unit::Dynamic);
                self.dynamic.content = dynamic.content;
                self.dynamic.may_split |= dynamic.may_split;
                self.dynamic.is_from_environment |= dynamic.is_from_environment;
            }
        }
    }

    fn push_text(&mut self, text: &str) {
        self.units.push(Unit::StartOfQuotes);
        self.units.extend(text.chars().map(Unit::Quoted));
    }
}

/// The position after the `=` of a word that looks like an assignment, and otherwise the first.
fn start_of_value(units: &[Unit], word: &Word) -> usize {
    if word.assigned_name().is_some()
        && let Some(equals) = units.iter().position(|unit| *unit == Unit::Bare('='))
    {
        return equals + 1;
    }

    0
}

/// What a word holds, given what its last expansion holds. Other text beside it spoils that.
fn content_of(units: &[Unit], expansion: Content) -> Content {
    let parts: Vec<&[Unit]> = units.split(|unit| *unit == Unit::Dynamic).collect();
    let [before, after] = parts.as_slice() else {
        return Content::Anything;
    };

    match (
        known_start(before).as_str(),
        expansion,
        known_start(after).as_str(),
    ) {
        ("", content, "") => content,
        ("" | "origin/", Content::Revision, "" | ".." | "..HEAD" | "...HEAD" | "^" | "~1") => {
            Content::Revision
        }
        _ => Content::Anything,
    }
}

/// The argument for a word of which only the beginning is known.
fn dynamic_arg(units: &[Unit], source: &Rc<str>, mut dynamic: Dynamic) -> Arg {
    dynamic.content = content_of(units, dynamic.content);

    let first_wildcard = units.iter().position(Unit::is_wildcard);
    if first_wildcard.is_some() || units.contains(&Unit::Bare('{')) {
        dynamic.may_split = true;
    }

    let before_wildcard = &units[..first_wildcard.unwrap_or(units.len())];
    Arg {
        text: known_start(before_wildcard),
        source: Rc::clone(source),
        dynamic: Some(dynamic),
        is_unordered: false,
    }
}

/// The text of `$(cat <<'EOF' …)`, which is the usual way to write a commit message.
fn quoted_here_document(script: &[Token]) -> Option<String> {
    let [Token::Word(program), Token::Redirect(input), rest @ ..] = script else {
        return None;
    };

    let is_standard_input = input.is_here_document() && input.descriptor.is_none();
    let is_alone = rest
        .iter()
        .all(|token| matches!(token, Token::Operator("\n")));
    if program.source != "cat" || !is_standard_input || !is_alone {
        return None;
    }

    let text = input.target.fixed_text()?;
    Some(text.trim_end_matches('\n').to_owned())
}

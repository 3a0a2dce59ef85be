//! Finds an option among the words of a command, however it is spelled.

use super::{Certainty, OptionValue, Outline, Role, Word};
use crate::kinds::lists;
use crate::kinds::shell::catalog::conventions;
use crate::text::wildcard;

/// One option within a word.
struct OptionUse<'a> {
    name: String,
    /// What its value is, if it takes one.
    value: Option<OptionValue<'a>>,
    /// The position of its word.
    position: usize,
}

impl Outline {
    /// Whether the command has an option, be it clustered, abbreviated or under another name.
    /// `wanted` may hold wildcards.
    pub fn has_option(&self, wanted: &str) -> Certainty {
        if self.is_given(wanted) || self.is_given_through_shorthand(wanted) {
            return Certainty::Yes;
        }

        let may_hide = |word: &Word| {
            word.may_be_anything || (word.may_hide_option && word.role != Role::Value)
        };
        if self.words.iter().any(may_hide) {
            return Certainty::Perhaps;
        }

        Certainty::No
    }

    /// What may be the values of an option.
    pub fn values_of(&self, wanted: &str) -> Vec<OptionValue<'_>> {
        let uses = self.uses_of(wanted).into_iter();

        uses.filter_map(|option| option.value).collect()
    }

    /// Whether an option such as `--dry-run` is given beyond doubt: in full, not as the value of
    /// another, and with nothing that could take it back.
    pub(in crate::kinds::shell) fn certainly_has_option(&self, wanted: &str) -> bool {
        // Four characters are enough for an abbreviation, as in `--dr=false`.
        let beginning = wanted.get(..4).unwrap_or(wanted);
        let may_take_back = |word: &Word| {
            let repeats = word.text.starts_with(beginning) && wanted.starts_with("--");
            word.is_dynamic
                || word.text.starts_with("--no-")
                || word.text == "false"
                || (repeats && word.text != wanted)
        };
        if self.words.iter().any(may_take_back) {
            return false;
        }

        self.options().iter().any(|option| {
            let is_wanted = option.name == wanted || self.words[option.position].text == wanted;
            is_wanted && !self.may_be_no_option(option.position)
        })
    }

    /// Whether the word at this position could be an operand after `--`, or an option's value.
    fn may_be_no_option(&self, position: usize) -> bool {
        let earlier = &self.words[..position];
        if earlier.iter().any(|word| word.text == "--") {
            return true;
        }

        let Some(previous) = earlier.last() else {
            return false;
        };
        if previous.role != Role::Option || previous.text.contains('=') {
            return false;
        }

        // An entry that lists options with values lists all the short ones, but not all long ones.
        let mut entries = self.conventions.iter();
        let knows_short_options = entries.any(|entry| !entry.value_options.is_empty());
        previous.text.starts_with("--") || !knows_short_options
    }

    /// The different options in a cluster such as `-rf`, each with the text after it.
    pub(super) fn cluster_letters<'a>(&self, word: &'a str) -> Vec<(String, &'a str)> {
        let mut found: Vec<(String, &str)> = Vec::new();
        let Some(cluster) = word.strip_prefix('-') else {
            return found;
        };
        if !self.clusters_options() {
            return found;
        }

        let mut letters = cluster.chars();
        while let Some(letter) = letters.next()
            && (letter.is_ascii_alphanumeric() || letter == '#')
        {
            let name = format!("-{letter}");
            let ends_cluster = self.takes_value(&name);

            if found.iter().all(|(earlier, _)| *earlier != name) {
                found.push((name, letters.as_str()));
            }
            if ends_cluster {
                break;
            }
        }

        found
    }

    /// Every option in every word. A cluster counts both whole and letter by letter.
    fn options(&self) -> Vec<OptionUse<'_>> {
        let mut options = Vec::new();

        for (position, word) in self.words.iter().enumerate() {
            if word.role != Role::Option {
                continue;
            }

            let (whole, attached) = word.text.split_once('=').unwrap_or((&word.text, ""));
            let mut names = self.cluster_letters(&word.text);
            names.push((whole.to_owned(), attached));

            for (name, attached) in names {
                let value = if attached.is_empty() && !word.is_dynamic {
                    self.words.get(position + 1).map(Word::as_value)
                } else {
                    Some(OptionValue {
                        text: attached,
                        is_dynamic: word.is_dynamic,
                    })
                };
                options.push(OptionUse {
                    name,
                    value,
                    position,
                });
            }
        }

        options
    }

    fn is_given(&self, wanted: &str) -> bool {
        !self.uses_of(wanted).is_empty()
    }

    /// `git branch -D` has `--force`, and `git branch --delete --force` has `-D`.
    fn is_given_through_shorthand(&self, wanted: &str) -> bool {
        let names = self.names_of(wanted);

        for entry in &self.conventions {
            for (shorthand, parts) in entry.shorthands {
                let is_a_part = names.iter().any(|name| lists(parts, name));
                if is_a_part && self.is_given(shorthand) {
                    return true;
                }
                if wildcard(wanted, shorthand) && parts.split(' ').all(|part| self.is_given(part)) {
                    return true;
                }
            }
        }

        false
    }

    /// The pattern for an option or subcommand, and the other names of whatever it matches.
    pub fn names_of<'a>(&self, wanted: &'a str) -> Vec<&'a str> {
        let mut names = vec![wanted];

        for group in self.synonym_groups() {
            if group.split(' ').any(|name| wildcard(wanted, name)) {
                names.extend(group.split(' '));
            }
        }

        names
    }

    fn uses_of(&self, wanted: &str) -> Vec<OptionUse<'_>> {
        let names = self.names_of(wanted);

        let mut options = self.options();
        options.retain(|option| {
            names
                .iter()
                .any(|name| self.is_spelling_of(&option.name, name))
        });
        options
    }

    fn synonym_groups(&self) -> impl Iterator<Item = &'static str> {
        let entries = self.conventions.iter();

        entries.flat_map(|entry| entry.synonyms.iter().copied())
    }

    fn is_spelling_of(&self, given: &str, name: &str) -> bool {
        if wildcard(name, given) {
            return true;
        }

        let is_beginning = given.len() > 2 && given.starts_with("--") && name.starts_with(given);
        if !is_beginning || lists(conventions::PROGRAMS_WITHOUT_ABBREVIATIONS, &self.program) {
            return false;
        }

        // `--force` is an option in its own right, and not short for `--force-with-lease`.
        !self.synonym_groups().any(|group| lists(group, given))
    }
}

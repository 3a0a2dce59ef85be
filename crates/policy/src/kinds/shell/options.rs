//! Sorts a command's arguments into options and operands, as `getopt` would.

use super::catalog::{Meaning, OptionTable};
use super::expansion::Arg;
use crate::kinds::lists;

/// How many letters of a cluster such as `-abc` are read. A longer one counts as opaque.
const MAX_CLUSTER_LETTERS: usize = 64;

/// One option, as a command line gives it.
pub struct GivenOption {
    /// Its name with the dashes, such as `-r` or `--recursive`.
    pub name: String,
    /// `None` for an option that the program's table does not list.
    pub meaning: Option<Meaning>,
    pub value: Option<Arg>,
    /// Whether its value is a word of its own, as in `-n 5`, and not attached, as in `-n5`.
    pub has_separate_value: bool,
    /// Whether an operand comes before it.
    pub follows_operand: bool,
}

/// A command's arguments, sorted.
#[derive(Default)]
pub struct Arguments {
    pub options: Vec<GivenOption>,
    pub operands: Vec<Arg>,
}

impl GivenOption {
    /// Whether the program's table gives it this meaning.
    pub fn means(&self, meaning: Meaning) -> bool {
        self.meaning == Some(meaning)
    }

    /// Whether its name is one of `names`, which has spaces between them.
    pub fn is_named(&self, names: &str) -> bool {
        lists(names, &self.name)
    }
}

impl Arguments {
    /// Sorts all the arguments. Options may follow operands, as GNU programs allow.
    pub fn parse(table: OptionTable, args: &[Arg]) -> Self {
        let mut parser = Parser::new(table, args);

        while let Some(arg) = parser.rest.split_off_first() {
            if arg.is("--") {
                parser.parsed.operands.extend_from_slice(parser.rest);
                break;
            }

            if is_option(arg) {
                parser.option(arg);
            } else {
                parser.parsed.operands.push(arg.clone());
            }
        }

        parser.parsed
    }

    /// Takes only the options before the first operand. All the rest are operands.
    pub fn parse_leading(table: OptionTable, args: &[Arg]) -> Self {
        let mut parser = Parser::new(table, args);

        while let [arg, rest @ ..] = parser.rest
            && is_option(arg)
        {
            parser.rest = rest;
            if arg.is("--") {
                break;
            }
            parser.option(arg);
        }

        parser.parsed.operands = parser.rest.to_vec();
        parser.parsed
    }

    /// Whether an option with this meaning is given.
    pub fn has(&self, meaning: Meaning) -> bool {
        self.options.iter().any(|option| option.means(meaning))
    }

    /// Whether an option with one of these names is given.
    pub fn has_named(&self, names: &str) -> bool {
        self.options.iter().any(|option| option.is_named(names))
    }

    /// The values of the options with this meaning, in order.
    pub fn values(&self, meaning: Meaning) -> impl Iterator<Item = &Arg> {
        self.options
            .iter()
            .filter(move |option| option.means(meaning))
            .filter_map(|option| option.value.as_ref())
    }

    /// An operand that would be a significant option, if the `--` before it were only the value of
    /// an option that the table does not list.
    pub fn disguised_option(&self, table: OptionTable) -> Option<&Arg> {
        for operand in &self.operands {
            let alone = Self::parse(table, std::slice::from_ref(operand));

            for option in alone.options {
                if !matches!(option.meaning, None | Some(Meaning::Switch)) {
                    return Some(operand);
                }
            }
        }

        None
    }
}

/// A `-` alone is an operand, which usually stands for the standard input.
fn is_option(arg: &Arg) -> bool {
    arg.text.starts_with('-') && arg.text != "-"
}

struct Parser<'a> {
    table: OptionTable,
    /// The arguments that have not been taken yet.
    rest: &'a [Arg],
    parsed: Arguments,
}

impl<'a> Parser<'a> {
    fn new(table: OptionTable, args: &'a [Arg]) -> Self {
        Self {
            table,
            rest: args,
            parsed: Arguments::default(),
        }
    }

    /// Adds the options in one word, and takes a value that follows it.
    fn option(&mut self, word: &Arg) {
        if word.text.starts_with("--") {
            self.long_option(word);
        } else {
            self.cluster(word);
        }
    }

    fn long_option(&mut self, word: &Arg) {
        let (name, attached) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(word.with_text(value))),
            None => (word.text.as_str(), None),
        };

        // Programs differ on whether they accept an abbreviation, and so on what the next word is.
        let mut meaning = self.meaning_of(name);
        if meaning.is_none() && self.abbreviates_significant_option(name) {
            meaning = Some(Meaning::Opaque);
        }

        self.add(name, meaning, attached);
    }

    fn cluster(&mut self, word: &Arg) {
        let mut letters = word.text.chars();
        letters.next();

        for _ in 0..MAX_CLUSTER_LETTERS {
            let Some(letter) = letters.next() else {
                return;
            };
            let name = format!("-{letter}");
            let meaning = self.meaning_of(&name);

            let rest = letters.as_str();
            if !rest.is_empty() && meaning.is_some_and(Meaning::accepts_attached_value) {
                self.add(&name, meaning, Some(word.with_text(rest)));
                return;
            }
            self.add(&name, meaning, None);
        }

        self.add(&word.text, Some(Meaning::Opaque), None);
    }

    fn add(&mut self, name: &str, meaning: Option<Meaning>, attached: Option<Arg>) {
        // The name that comes before the value is of no interest.
        if matches!(
            meaning,
            Some(Meaning::NameAndValue | Meaning::NameAndInputFile)
        ) {
            self.rest.split_off_first();
        }

        let has_separate_value = attached.is_none() && meaning.is_some_and(Meaning::needs_value);
        let value = if has_separate_value {
            self.rest.split_off_first().cloned()
        } else {
            attached
        };

        self.parsed.options.push(GivenOption {
            name: name.to_owned(),
            meaning,
            value,
            has_separate_value,
            follows_operand: !self.parsed.operands.is_empty(),
        });
    }

    fn meaning_of(&self, name: &str) -> Option<Meaning> {
        let (_, meaning) = self.table.iter().find(|(names, _)| lists(names, name))?;

        Some(*meaning)
    }

    fn abbreviates_significant_option(&self, name: &str) -> bool {
        for (names, meaning) in self.table {
            let mut names = names.split_ascii_whitespace();

            if *meaning != Meaning::Switch && names.any(|listed| listed.starts_with(name)) {
                return true;
            }
        }

        false
    }
}

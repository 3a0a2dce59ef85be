//! Sorts a command's arguments into options and operands, as `getopt` would.

use super::expand::Arg;

/// A command's options, between spaces, each with a mark for what it does:
///
/// | Mark | The option |
/// |---|---|
/// | none | takes no separate value |
/// | `=` | takes a value |
/// | `%` | takes the rest of its own word as a value |
/// | `&`, `$` | takes a name, and then a value or a file to read |
/// | `<`, `>` | takes a file to read, or to write |
/// | `?`, `^` | takes the pattern or script, or a file that holds it, in place of the first operand |
/// | `*`, `@` | descends into folders; and follows the links there |
/// | `+` | makes the command change what it would only read |
/// | `!` | runs programs, or opens files that the line does not name |
///
/// Every option that takes a value must be listed, since the value could pass for another option.
#[derive(Clone, Copy)]
pub struct Spec(pub &'static str);

const MARKS: [char; 12] = ['=', '%', '&', '$', '<', '>', '?', '^', '*', '@', '+', '!'];

pub struct Flag {
    pub name: String,
    /// `None` for an option that is not listed, and a space for one that is listed without a mark.
    pub mark: Option<char>,
    pub value: Option<Arg>,
    /// It comes after an operand.
    pub is_late: bool,
    /// Its value is a word of its own.
    pub is_apart: bool,
}

#[derive(Default)]
pub struct Parsed {
    pub flags: Vec<Flag>,
    pub operands: Vec<Arg>,
}

impl Parsed {
    pub fn has_mark(&self, marks: &str) -> bool {
        self.flags
            .iter()
            .any(|flag| flag.mark.is_some_and(|mark| marks.contains(mark)))
    }

    pub fn find(&self, names: &[&str]) -> Option<&Flag> {
        self.flags
            .iter()
            .rfind(|flag| names.contains(&flag.name.as_str()))
    }
}

impl Spec {
    /// Options may follow operands, as GNU programs allow.
    pub fn parse(self, args: &[Arg]) -> Parsed {
        let (mut parsed, mut rest) = (Parsed::default(), args);
        while let [first, after @ ..] = rest {
            if first.is("--") {
                parsed.operands.extend_from_slice(after);
                break;
            }
            let earlier = parsed.flags.len();
            rest = self.option(rest, &mut parsed.flags).unwrap_or_else(|| {
                parsed.operands.push(first.clone());
                after
            });
            parsed.flags[earlier..]
                .iter_mut()
                .for_each(|flag| flag.is_late = !parsed.operands.is_empty());
        }
        parsed
    }

    /// Whether an operand would be a marked option, were the `--` before it only some unlisted option's value.
    pub fn may_be_option(self, operand: &Arg) -> bool {
        let mut flags = Vec::new();
        self.option(std::slice::from_ref(operand), &mut flags);
        flags
            .iter()
            .any(|flag| flag.mark.is_some_and(|mark| mark != ' '))
    }

    /// The options before the first operand, and everything from there on.
    pub fn leading(self, mut args: &[Arg]) -> (Vec<Flag>, &[Arg]) {
        let mut flags = Vec::new();
        loop {
            match args {
                [first, after @ ..] if first.is("--") => return (flags, after),
                _ => match self.option(args, &mut flags) {
                    Some(rest) => args = rest,
                    None => return (flags, args),
                },
            }
        }
    }

    /// Takes the first argument, and its value, if it is an option.
    fn option<'a>(self, args: &'a [Arg], flags: &mut Vec<Flag>) -> Option<&'a [Arg]> {
        let (first, mut rest) = args.split_first()?;
        let letters = first
            .text
            .strip_prefix('-')
            .filter(|letters| !letters.is_empty())?;
        let mut add = |name: String, mark: Option<char>, attached: Option<&str>| {
            let mut value = attached.map(|text| first.part(text));
            let is_apart = value.is_none() && takes_value(mark);
            if matches!(mark, Some('&' | '$')) {
                rest.split_off_first();
            }
            if is_apart {
                value = rest.split_off_first().cloned();
            }
            flags.push(Flag {
                name,
                mark,
                value,
                is_late: false,
                is_apart,
            });
        };
        if letters.starts_with('-') {
            let (name, value) = first
                .text
                .split_once('=')
                .map_or((&*first.text, None), |(name, it)| (name, Some(it)));
            // An abbreviation could stand for any of the listed options.
            let abbreviates = || {
                self.entries()
                    .any(|(listed, mark)| mark != ' ' && listed.starts_with(name))
            };
            add(
                name.to_owned(),
                self.mark(name).or_else(|| abbreviates().then_some('!')),
                value,
            );
            return Some(rest);
        }
        for (at, letter) in letters.char_indices().take(64) {
            let name = format!("-{letter}");
            let mark = self.mark(&name).or((at >= 63).then_some('!'));
            let attached = letters
                .get(at + letter.len_utf8()..)
                .filter(|text| !text.is_empty());
            let takes_the_rest = takes_value(mark) || mark == Some('%');
            add(name, mark, attached.filter(|_| takes_the_rest));
            if takes_the_rest {
                break;
            }
        }
        Some(rest)
    }

    fn mark(self, name: &str) -> Option<char> {
        self.entries()
            .find(|(listed, _)| *listed == name)
            .map(|(_, mark)| mark)
    }

    fn entries(self) -> impl Iterator<Item = (&'static str, char)> {
        self.0
            .split_ascii_whitespace()
            .map(|entry| match entry.strip_suffix(MARKS) {
                Some(name) => (name, entry.chars().next_back().unwrap_or(' ')),
                None => (entry, ' '),
            })
    }
}

fn takes_value(mark: Option<char>) -> bool {
    matches!(mark, Some('=' | '&' | '$' | '<' | '>' | '?' | '^'))
}

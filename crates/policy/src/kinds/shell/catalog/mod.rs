//! What is known of each program, as data.
//!
//! The tables are constants, so they cost nothing when byleave starts. Wherever one holds several
//! names in a string, there are spaces between them.
//!
//! | To say that a program | Add it to |
//! |---|---|
//! | reads or changes the files that it names | `readers` or `writers` |
//! | deletes, publishes or sends | `effects` |
//! | runs another command | `wrappers` |
//! | only checks its operands, or changes a file that it does not name | `tools` |
//! | has subcommands, by which an offer names it | `subcommands` |
//! | has several names for one option | `conventions` |

pub mod conventions;
pub mod effects;
pub mod git;
pub mod leaving;
mod readers;
pub mod subcommands;
pub mod tools;
pub mod wrappers;
mod writers;

use crate::kinds::lists;

/// A program that takes options and operands in the usual way.
pub struct Program {
    /// The names that it goes by, or those of several programs that behave alike.
    pub names: &'static str,
    pub operands: Operands,
    pub options: OptionTable,
    pub descent: Descent,
    /// Whether it needs no allow rule when it only reads.
    pub is_routine: bool,
    /// Whether it reads only the first letter of an option, so that `-ps` is not `-p -s`.
    pub ignores_rest_of_option: bool,
}

/// A program's options: some names, and what each of them means.
///
/// An option that is not listed is taken for a harmless switch. So list every option that reads or
/// writes a file or runs a program. List those that take a value too, since the value could pass
/// for an operand or another option.
pub type OptionTable = &'static [(&'static str, Meaning)];

/// What an option takes, and what it makes its program do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// It takes no value. Listing it keeps it from being taken for an abbreviation of another.
    Switch,
    /// It takes a value that is not a file.
    Value,
    /// It may have a value, but only in its own word, as in `-Iseconds`.
    OptionalValue,
    /// It takes two words, neither of them a file.
    NameAndValue,
    /// It takes a file to read.
    InputFile,
    /// It takes a name, and then a file to read.
    NameAndInputFile,
    /// It takes a file to write.
    OutputFile,
    /// It takes a file to write, or `-` for the standard output.
    OutputFileOrStdout,
    /// It takes the folder that the operands are copied, moved or linked into.
    TargetFolder,
    /// It takes the pattern or script, so the first operand is a file.
    Pattern,
    /// It takes a file that holds the pattern or script, so the first operand is a file.
    PatternFile,
    /// The program takes no pattern, and only lists the names of files.
    NamesOnly,
    /// The program descends into folders.
    Recursive,
    /// The program descends into folders, and follows the links that it finds there.
    RecursiveThroughLinks,
    /// The program rewrites the files that it reads. An attached value is the suffix of a backup.
    InPlace,
    /// The program makes links in place of copies.
    MakesLinks,
    /// The program changes something that is not a file, such as the clock.
    ChangesSystem,
    /// It takes the folder in which a wrapper runs its command.
    WorkingFolder,
    /// It takes the text that a wrapper replaces by each line of its input.
    Placeholder,
    /// The program runs other programs, or opens files that the line does not name.
    Opaque,
}

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    /// It opens no file, whatever it is given.
    Text,
    /// Each is a file whose name or size is looked at.
    Listed,
    /// Each is a file to read.
    Read,
    /// The first is a pattern or script, and the others are files to read.
    PatternThenRead(Language),
    /// The first is a file to read, and the second a file to write.
    ReadThenWritten,
    /// Each is a file to change.
    Written,
    /// Each is a file to create or write to, which is not read.
    Overwritten,
    /// The first is a file mode, which may look like an option. The others are files to change.
    ModeThenWritten,
    /// The first is an owner or group, and the others are files to change.
    OwnerThenWritten,
    /// The last is where the others go.
    Transferred(Transfer),
    /// One that starts with `+` is a format. Any other sets the clock.
    DateFormats,
    /// They are addresses to fetch.
    Addresses,
}

/// The language of a program's pattern or script.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Grep,
    Ripgrep,
    Sed,
    Awk,
    Jq,
}

/// How files get to their destination.
#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Copy,
    Move,
    Link,
}

/// When a program reaches what is beneath a folder that it is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Descent {
    /// Only with an option that means [`Meaning::Recursive`] or [`Meaning::RecursiveThroughLinks`].
    WithOption,
    Always,
    /// Always, and it follows the links that it finds there.
    AlwaysThroughLinks,
}

/// The entry for a program, by its name without a folder.
pub fn program(name: &str) -> Option<&'static Program> {
    let mut programs = readers::PROGRAMS.iter().chain(writers::PROGRAMS);

    programs.find(|program| lists(program.names, name))
}

impl Program {
    /// Whether all that it does with the files among its operands is to list or read them, unless
    /// an option says otherwise.
    pub fn reads_operands(&self) -> bool {
        matches!(
            self.operands,
            Operands::Listed | Operands::Read | Operands::PatternThenRead(_)
        )
    }

    /// A program with no significant options, which needs an allow rule.
    const fn new(names: &'static str, operands: Operands) -> Self {
        Self {
            names,
            operands,
            options: &[],
            descent: Descent::WithOption,
            is_routine: false,
            ignores_rest_of_option: false,
        }
    }

    /// A program with no significant options, which needs no allow rule when it only reads.
    const fn routine(names: &'static str, operands: Operands) -> Self {
        Self {
            is_routine: true,
            ..Self::new(names, operands)
        }
    }

    const fn options(self, options: OptionTable) -> Self {
        Self { options, ..self }
    }

    const fn descends(self, descent: Descent) -> Self {
        Self { descent, ..self }
    }

    const fn ignoring_rest_of_option(self) -> Self {
        Self {
            ignores_rest_of_option: true,
            ..self
        }
    }
}

impl Meaning {
    /// Whether the next word is the option's value, when none is attached.
    pub fn needs_value(self) -> bool {
        match self {
            Self::Value
            | Self::NameAndValue
            | Self::InputFile
            | Self::NameAndInputFile
            | Self::OutputFile
            | Self::OutputFileOrStdout
            | Self::TargetFolder
            | Self::Pattern
            | Self::PatternFile
            | Self::WorkingFolder
            | Self::Placeholder => true,

            Self::Switch
            | Self::OptionalValue
            | Self::NamesOnly
            | Self::Recursive
            | Self::RecursiveThroughLinks
            | Self::InPlace
            | Self::MakesLinks
            | Self::ChangesSystem
            | Self::Opaque => false,
        }
    }

    /// Whether the letters after it in a cluster are its value.
    pub fn accepts_attached_value(self) -> bool {
        self.needs_value() || matches!(self, Self::OptionalValue | Self::InPlace)
    }
}

//! What a shell line runs, and which files it touches.
//!
//! A line passes through these steps:
//!
//! 1. `syntax` cuts it into words and operators, and arranges them as a tree.
//! 2. `flow`, `branches` and `loops` walk the tree, and keep track of the shell's folder and
//!    variables.
//! 3. `expansion` turns the words of each command into arguments.
//! 4. `programs` works out what the command does with its arguments, and `files` records the paths.
//! 5. `effects` works out whether the command deletes, publishes or sends.
//!
//! `needs` then says whether a command can do its work in the sandbox.
//!
//! What is known of each program is data, in `catalog`. To teach byleave a program, start there.

mod analyser;
mod branches;
pub(crate) mod catalog;
mod command;
mod effects;
mod expansion;
mod files;
mod flow;
mod history;
mod listings;
mod loops;
mod needs;
mod options;
mod outline;
mod programs;
mod spellings;
mod syntax;
mod unanalysable;
mod variables;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use needs::{
    Checkout, CheckoutKind, Marker, Need, Needs, markers, plain_commands, project_code,
    starts_background_job,
};
pub use outline::{Certainty, Outline, Slot, is_option};
pub use unanalysable::Unanalysable;

use self::analyser::Analyser;
use super::path::{Base, Readings};
use super::{Facts, Problem};
use crate::Effect;

const MAX_LINE_BYTES: usize = 1 << 20;

/// How deeply substitutions, wrappers and `sh -c` may nest. Groups and loops may nest as deeply.
const MAX_NESTING: usize = 12;

/// How many commands, arguments and folder entries are looked at for one line.
const MAX_STEPS: usize = 100_000;

/// Everything that a line is found to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// Every command, including those inside substitutions, loops and `sh -c`.
    pub commands: Vec<Command>,
    /// Each simple command as it was typed, with its wrappers and without its redirections. This is
    /// what clients match their own rules against.
    pub typed_commands: Vec<String>,
    /// Every file that a command or a redirection names.
    pub files: Vec<File>,
    /// Why the line may do more than the other fields say. With any entry, the call must ask.
    pub unanalysable: Vec<Unanalysable>,
}

/// One command of a line, in the spellings that rules are matched against.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// What an allow rule must match: the expanded arguments with one space between them, without
    /// redirections or harmless wrappers such as `timeout`.
    pub text: String,
    /// The same words as they were typed. An allow rule may match this instead.
    pub written: String,
    /// The folder in which it runs.
    pub folder: PathBuf,
    /// Every spelling of the command, including `text`. A deny or ask rule needs to match only one.
    pub forms: Vec<String>,
    /// The known beginning of each spelling whose rest is known only when the line runs.
    pub open_starts: Vec<String>,
    /// Its options and operands, and those of each command that it runs.
    pub outlines: Vec<Outline>,
    /// Whether it deletes, publishes or sends. Its other effects follow from its files.
    pub effects: BTreeSet<Effect>,
    /// Whether it only reads, and only what [`Analysis::files`] lists. It then needs no allow rule.
    pub routine: bool,
    /// Whether all it does besides reading is to edit what [`Analysis::files`] lists. `Edit` rules
    /// for those files then stand in for a rule on the command.
    pub only_edits: bool,
}

/// A file or folder that a line touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub readings: Readings,
    pub access: Access,
    /// Whether it is a folder whose contents are searched, copied or removed too.
    pub tree: bool,
}

/// What a line does with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The size or type of a file is looked at. That tells no more than a listing of its folder.
    Stat,
    /// The names in a folder are looked at, as by `ls` or `cd`.
    List,
    Read,
    /// It is changed, and what it holds may come to light, as when it is moved.
    Write,
    /// It is written or removed without being read.
    Overwrite,
    /// A command may read it. `Read` rules apply, but the scope does not.
    Mention,
    /// A command may change it. `Edit` rules apply and protected files ask, but the scope does not
    /// apply.
    MayChange,
}

impl Access {
    /// Whether the line is known to use the file, and does not merely name it.
    pub fn is_certain(self) -> bool {
        !matches!(self, Self::Mention | Self::MayChange)
    }

    /// Whether the line is known to change the file.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Write | Self::Overwrite)
    }
}

/// Reads a line as bash would, were it started in `base.folder`.
///
/// A part that cannot be analysed is reported in [`Analysis::unanalysable`], and does not hide the
/// other parts.
pub fn analyse(line: &str, base: &Base, facts: &dyn Facts) -> Result<Analysis, Problem> {
    if line.len() > MAX_LINE_BYTES {
        let mebibytes = MAX_LINE_BYTES >> 20;
        let why = format!("a shell line may be at most {mebibytes} MiB long");
        return Err(Problem::Refused(why.into()));
    }

    if line.contains('\0') {
        let why = "a shell line may not hold a NUL character";
        return Err(Problem::Refused(why.into()));
    }

    let mut analyser = Analyser::new(base, facts);
    analyser.follow_text(line, base.folder);
    analyser.finish()
}

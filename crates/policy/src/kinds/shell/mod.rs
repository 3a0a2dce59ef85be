//! What a shell line runs, and which files it touches.
//!
//! `lex` cuts the line into words, `grammar` arranges them, `flow` follows the arrangement, `expand` turns words into
//! arguments, `run` sees through wrappers, and `programs` knows what familiar commands do with their arguments.

mod builtins;
mod expand;
mod familiar;
mod files;
mod find;
mod flow;
mod forms;
mod git;
mod grammar;
mod lex;
mod options;
mod own;
mod programs;
mod run;
mod scripts;
mod searches;
mod touched;
mod transfers;
mod word;
mod wrappers;

use std::path::PathBuf;

use super::path::{Base, Readings};
use super::{Facts, Problem, add_doubt};

const MAX_BYTES: usize = 1 << 20;
/// Of substitutions, wrappers and `sh -c`, and separately of groups and loops.
const MAX_NESTING: usize = 12;
/// Commands, arguments and folder entries looked at for one line.
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// Every command, also those inside substitutions, loops and `sh -c`.
    pub commands: Vec<Command>,
    pub files: Vec<File>,
    /// What else it may do. Any entry means "cannot tell".
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// What an allow rule must match: the arguments with one space between them, without redirections or harmless
    /// wrappers such as `timeout`.
    pub text: String,
    /// The same words as they were typed. An allow rule may match this instead.
    pub written: String,
    /// A deny or ask rule needs to match only one of these. They include `text`.
    pub forms: Vec<String>,
    /// How each form begins, when the rest is known only as it runs. A rule that might then match means "cannot tell".
    pub open_starts: Vec<String>,
    /// It only reads, and only what `files` lists, so it needs no allow rule.
    pub routine: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub readings: Readings,
    pub access: Access,
    /// Its contents are searched, copied or removed whole.
    pub tree: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Only its name or size is looked at (`ls`, `cd`). It faces the scope, and rules as a read.
    List,
    Read,
    Write,
    /// An unfamiliar command names it. It faces deny and ask rules as a read, but not the scope.
    Mention,
}

/// Reads a line as bash would when started in `base.folder`. A part that cannot be read does not hide the others.
pub fn analyse(text: &str, base: &Base, facts: &dyn Facts) -> Result<Analysis, Problem> {
    if text.len() > MAX_BYTES {
        return Err(Problem::Refused(
            format!("a shell line may be at most {} MiB long", MAX_BYTES >> 20).into(),
        ));
    }
    if text.contains('\0') {
        return Err(Problem::Refused(
            "a shell line may not hold a NUL character".into(),
        ));
    }
    let mut shell = Shell {
        home: base.home,
        facts,
        analysis: Analysis::default(),
        touched: touched::Touched::default(),
        refusal: None,
        depth: 0,
        steps: 0,
    };
    shell.source(text, base.folder);
    if shell.touched.may_race() {
        shell.doubt("the line may make a link or a file that changes what its other parts mean while they run");
    }
    shell
        .refusal
        .map_or(Ok(shell.analysis), |why| Err(Problem::Refused(why)))
}

/// One line being followed.
struct Shell<'a> {
    home: &'a std::path::Path,
    facts: &'a dyn Facts,
    analysis: Analysis,
    touched: touched::Touched,
    refusal: Option<super::Message>,
    depth: usize,
    steps: usize,
}

/// The working folders that the shell may be in.
type Folders = std::collections::BTreeSet<PathBuf>;

/// Where a command leaves the shell if it succeeds, and if it fails.
#[derive(Clone, Default)]
struct Outcome {
    succeeded: Folders,
    failed: Folders,
}

impl Outcome {
    fn staying(folders: Folders) -> Self {
        Self {
            succeeded: folders.clone(),
            failed: folders,
        }
    }

    fn either(mut self) -> Folders {
        self.succeeded.append(&mut self.failed);
        self.succeeded
    }

    fn add(&mut self, mut other: Self) {
        self.succeeded.append(&mut other.succeeded);
        self.failed.append(&mut other.failed);
    }
}

impl Shell<'_> {
    fn doubt(&mut self, why: impl Into<String>) {
        add_doubt(&mut self.analysis.unknown, why.into());
    }

    /// The value, or else a note of the problem.
    fn accept<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result
            .map_err(|problem| match problem {
                Problem::Refused(why) => self.refusal = Some(why),
                Problem::CannotTell(why) => self.doubt(why.to_string()),
            })
            .ok()
    }

    /// Whether this much more work is within the limit.
    fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            self.doubt("the line runs or names too much to follow");
        }
        self.steps <= MAX_STEPS
    }

    fn nested<T: Default>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth > MAX_NESTING {
            self.doubt("the line is nested too deeply to follow");
            return T::default();
        }
        self.depth += 1;
        let result = follow(self);
        self.depth -= 1;
        result
    }
}

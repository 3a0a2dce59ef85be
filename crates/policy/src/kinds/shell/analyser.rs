//! The state that is kept while one line is followed, and the limits on that work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::expansion::Value;
use super::history::History;
use super::variables::Variables;
use super::{Analysis, MAX_NESTING, MAX_STEPS, Unanalysable};
use crate::kinds::path::Base;
use crate::kinds::{Facts, Message, Problem, add_doubt};

/// Follows one line. Each module of the shell adds the methods for its own step.
pub struct Analyser<'a> {
    pub home: &'a Path,
    /// The folder in which the line starts.
    pub start: &'a Path,
    pub facts: &'a dyn Facts,
    /// What has been found so far.
    pub analysis: Analysis,
    pub history: History,
    pub variables: Variables,
    /// Why the line is refused outright, if it is.
    refusal: Option<Message>,
    depth: usize,
    steps: usize,
}

/// The working folders that the shell may be in.
pub type Folders = BTreeSet<PathBuf>;

/// Where a command leaves the shell if it succeeds, and if it fails.
#[derive(Clone, Default)]
pub struct Outcome {
    pub on_success: Folders,
    pub on_failure: Folders,
    /// All that it prints, if that is known.
    pub printed: Option<Value>,
}

impl<'a> Analyser<'a> {
    /// An analyser that has found nothing yet.
    pub fn new(base: &Base<'a>, facts: &'a dyn Facts) -> Self {
        Self {
            home: base.home,
            start: base.folder,
            facts,
            analysis: Analysis::default(),
            history: History::default(),
            variables: Variables::default(),
            refusal: None,
            depth: 0,
            steps: 0,
        }
    }

    /// What was found, once the whole line has been followed.
    pub fn finish(mut self) -> Result<Analysis, Problem> {
        self.record_newly_tracked_files();
        if self.history.may_race() {
            self.report(Unanalysable::Race);
        }

        match self.refusal {
            Some(why) => Err(Problem::Refused(why)),
            None => Ok(self.analysis),
        }
    }

    /// Notes that a part of the line cannot be analysed.
    pub fn report(&mut self, reason: Unanalysable) {
        add_doubt(&mut self.analysis.unanalysable, reason);
    }

    /// Refuses the whole line.
    pub fn refuse(&mut self, why: Message) {
        self.refusal = Some(why);
    }

    /// Returns the value, or else notes the problem.
    pub fn ok_or_report<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Problem::Refused(why)) => self.refuse(why),
            Err(Problem::CannotTell(why)) => self.report(Unanalysable::Path(why)),
        }

        None
    }

    /// Counts some work, and says whether the line is still within its limit.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;

        if self.steps > MAX_STEPS {
            self.report(Unanalysable::TooMuchWork);
            return false;
        }

        true
    }

    /// Runs `follow` one level deeper, unless that is past the limit.
    pub fn nested<T: Default>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth > MAX_NESTING {
            self.report(Unanalysable::TooDeep);
            return T::default();
        }

        self.depth += 1;
        let result = follow(self);
        self.depth -= 1;

        result
    }

    /// Runs `follow` for a part that may not run, or runs in a subshell. The variables that it sets
    /// are known only within it.
    pub fn conditionally<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.variables.mark();
        let result = follow(self);
        self.variables.forget_since(mark);

        result
    }

    /// Runs `follow` for a part that is repeated, or that runs beside other parts.
    pub fn concurrently<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let was_concurrent = std::mem::replace(&mut self.history.is_concurrent, true);
        self.history.has_concurrent_part = true;

        let result = follow(self);
        self.history.is_concurrent = was_concurrent;

        result
    }
}

impl Outcome {
    /// The shell is in one of these folders, whether the command succeeds or fails.
    pub fn in_any_of(folders: Folders) -> Self {
        Self {
            on_success: folders.clone(),
            on_failure: folders,
            printed: None,
        }
    }

    /// The shell is in this folder, whether the command succeeds or fails.
    pub fn in_folder(folder: &Path) -> Self {
        Self::in_any_of(Folders::from([folder.to_owned()]))
    }

    /// Every folder that the shell may be in afterwards.
    pub fn into_folders(mut self) -> Folders {
        self.on_success.append(&mut self.on_failure);
        self.on_success
    }

    /// Adds another way in which the command may end.
    pub fn merge(&mut self, mut other: Self) {
        self.on_success.append(&mut other.on_success);
        self.on_failure.append(&mut other.on_failure);
        self.printed = None;
    }
}

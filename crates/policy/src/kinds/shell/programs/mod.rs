//! Works out what a command does with its arguments.
//!
//! `familiar` handles every program that an entry of the catalog describes in full. The other
//! modules are for those whose arguments are a language of their own.

mod builtins;
mod byleave;
mod familiar;
mod find;
mod find_filter;
mod git;
mod output;
mod runners;
mod scripts;
mod searches;
mod transfers;
mod unfamiliar;
mod unpacking;
mod versions;
mod wrappers;

use super::analyser::{Analyser, Outcome};
use super::command::{Behaviour, Invocation};
use super::files::Extent;
use super::{Access, catalog};

impl Analyser<'_> {
    /// Records a command, its files, and any command that it starts.
    pub fn follow_program(&mut self, invocation: Invocation) -> Outcome {
        self.refuse_widening_byleave(invocation);

        if self.only_prints_version(invocation) {
            self.record_command(invocation, Behaviour::OnlyReads);
            return invocation.stays_in_folder();
        }
        if let Some(outcome) = self.follow_builtin(invocation) {
            return outcome;
        }
        if let Some(outcome) = self.follow_wrapper(invocation) {
            return outcome;
        }

        if invocation.program() == "git" {
            self.follow_git(invocation);
        } else {
            let behaviour = self.record_files_of(invocation);
            self.record_command(invocation, behaviour);
        }

        invocation.stays_in_folder()
    }

    /// Records the files of a command, but not the command itself.
    fn record_files_of(&mut self, invocation: Invocation) -> Behaviour {
        match invocation.program() {
            "find" => self.follow_find(invocation),
            "dd" => self.follow_dd(invocation),
            "patch" => self.follow_patch(invocation),
            "tar" | "unzip" => self.follow_archiver(invocation),
            name => match catalog::program(name) {
                Some(program) => self.follow_familiar(invocation, program),
                None => self.follow_unfamiliar(invocation),
            },
        }
    }

    /// `dd` names its files as `if=input` and `of=output`.
    fn follow_dd(&mut self, invocation: Invocation) -> Behaviour {
        let folder = invocation.folder;

        for arg in invocation.args() {
            if let Some(input) = arg.text.strip_prefix("if=") {
                self.record_file(&arg.with_text(input), folder, Access::Read, Extent::Itself);
            } else if let Some(output) = arg.text.strip_prefix("of=") {
                self.record_file(
                    &arg.with_text(output),
                    folder,
                    Access::Write,
                    Extent::Itself,
                );
            } else if arg.is_dynamic() {
                self.record_file(arg, folder, Access::Write, Extent::Itself);
            }
        }

        Behaviour::DoesMore
    }
}

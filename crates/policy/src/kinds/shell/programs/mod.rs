//! Works out what a command does with its arguments.
//!
//! `familiar` handles every program that an entry of the catalog describes in full. The other
//! modules are for those whose arguments are a language of their own.

mod builtins;
mod byleave;
mod copying;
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
use super::expansion::Arg;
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
        if let Some(behaviour) = self.follow_copier(invocation) {
            return behaviour;
        }

        match invocation.program() {
            "find" => self.follow_find(invocation),
            "dd" => self.follow_dd(invocation),
            "yq" => self.follow_yq(invocation),
            "patch" => self.follow_patch(invocation),
            "tar" | "unzip" => self.follow_archiver(invocation),
            name => match catalog::program(name) {
                Some(program) => self.follow_familiar(invocation, program),
                None => self.follow_unfamiliar(invocation),
            },
        }
    }

    /// Two programs are called `yq`. Both only read when they are given a plain path and files.
    fn follow_yq(&mut self, invocation: Invocation) -> Behaviour {
        let args = match invocation.args() {
            [option, rest @ ..] if option.is_one_of(&["-e", "-r"]) => rest,
            all => all,
        };

        let is_operand = |arg: &Arg| !arg.is_dynamic() && !arg.text.starts_with('-');
        let starts_with_path = args
            .first()
            .is_some_and(|first| scripts::is_yq_path(&first.text) && !first.is_unordered);
        if !starts_with_path || !args.iter().all(is_operand) {
            return self.follow_unfamiliar(invocation);
        }

        // One of the two takes its first operand for a file, if there is one of that name.
        for arg in args {
            self.record_file(arg, invocation.folder, Access::Read, Extent::Itself);
        }
        Behaviour::OnlyReads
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

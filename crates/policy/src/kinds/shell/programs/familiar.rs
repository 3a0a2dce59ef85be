//! Works out which files a program reads and writes, from its entry in the catalog.

use std::path::Path;

use super::{scripts, searches};
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::{Descent, Language, Meaning, Operands, Program};
use crate::kinds::shell::command::{Behaviour, Input, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::{Arguments, GivenOption};
use crate::kinds::shell::{Access, Unanalysable};

/// One use of a program that the catalog describes.
pub struct Usage<'a> {
    pub program: &'static Program,
    /// The name that it was started under.
    pub name: &'a str,
    pub arguments: Arguments,
    pub folder: &'a Path,
    pub input: &'a Input,
}

impl Analyser<'_> {
    /// Records the files of a program that the catalog describes.
    pub(super) fn follow_familiar(
        &mut self,
        invocation: Invocation,
        program: &'static Program,
    ) -> Behaviour {
        if program.operands == Operands::Text {
            if !invocation.is_system_program() {
                return self.follow_unfamiliar(invocation);
            }
            return Behaviour::OnlyReads;
        }

        let usage = Usage {
            program,
            name: invocation.program(),
            arguments: Arguments::parse(program.options, invocation.args()),
            folder: invocation.folder,
            input: invocation.input,
        };

        self.record_option_files(&usage.arguments.options, usage.folder);
        if let Some(option) = opaque_option(&usage, invocation.args()) {
            self.report(Unanalysable::OpaqueOption {
                program: usage.name.to_owned(),
                option: option.to_owned(),
            });
        }

        if matches!(
            program.operands,
            Operands::Addresses | Operands::DateFormats
        ) {
            self.record_mentions(invocation.args(), usage.folder);
            self.record_downloads(&usage);

            let is_dynamic = invocation.words.iter().any(Arg::is_dynamic);
            return Behaviour::only_reads_if(usage.only_shows_date() && !is_dynamic);
        }

        self.check_arguments_are_fixed(&usage, invocation.args());
        let behaviour = self.record_operands(&usage);

        if usage.arguments.has(Meaning::Opaque) {
            return Behaviour::DoesMore;
        }

        match behaviour {
            Behaviour::OnlyReads if !program.is_routine => Behaviour::DoesMore,
            Behaviour::OnlyReads if usage.arguments.has(Meaning::OutputFile) => {
                Behaviour::OnlyEdits
            }
            other => other,
        }
    }

    /// Reports arguments that could be other files or options than they seem to be now.
    fn check_arguments_are_fixed(&mut self, usage: &Usage, args: &[Arg]) {
        let dynamic: Vec<&Arg> = args.iter().filter(|arg| arg.is_dynamic()).collect();
        if dynamic.len() > usage.count_listed_inputs()
            && let Some(arg) = dynamic.first()
        {
            self.report(Unanalysable::DynamicArgument {
                word: arg.source.to_string(),
                program: usage.name.to_owned(),
            });
        }

        if usage.depends_on_order() {
            self.report(Unanalysable::WildcardOrderMatters {
                program: usage.name.to_owned(),
            });
        }
    }

    fn record_operands(&mut self, usage: &Usage) -> Behaviour {
        let operands = usage.arguments.operands.as_slice();
        let (first, others) = operands.split_at(operands.len().min(1));

        match usage.program.operands {
            Operands::Listed => {
                self.record_inputs(usage, operands, Access::List);
                return Behaviour::OnlyReads;
            }
            Operands::Read => {
                self.record_values_that_may_be_files(usage);
                self.record_inputs(usage, operands, Access::Read);
                return Behaviour::OnlyReads;
            }
            Operands::ReadThenWritten => {
                self.record_inputs(usage, first, Access::Read);
                self.record_inputs(usage, others, Access::Write);
                return if others.is_empty() {
                    Behaviour::OnlyReads
                } else {
                    Behaviour::OnlyEdits
                };
            }
            Operands::PatternThenRead(language) => return self.follow_pattern(usage, language),
            Operands::Written => self.record_outputs(usage, operands),
            Operands::Overwritten => {
                for file in operands {
                    self.record_file(file, usage.folder, Access::Overwrite, Extent::Itself);
                }
                return Behaviour::OnlyEdits;
            }
            Operands::OwnerThenWritten => self.record_outputs(usage, others),
            Operands::ModeThenWritten => {
                if usage.arguments.options.iter().any(is_file_mode) {
                    self.record_outputs(usage, operands);
                } else {
                    self.record_outputs(usage, others);
                }
            }
            Operands::Transferred(transfer) => return self.follow_transfer(usage, transfer),
            Operands::Text | Operands::DateFormats | Operands::Addresses => {}
        }

        Behaviour::DoesMore
    }

    /// Records operands among which `-` stands for a standard stream.
    fn record_inputs(&mut self, usage: &Usage, files: &[Arg], access: Access) {
        for file in files.iter().filter(|file| !file.is("-")) {
            match searches::search_of(usage) {
                Some(search) => self.record_search(file, usage.folder, access, search),
                None => self.record_file(file, usage.folder, access, usage.extent()),
            }

            if usage.follows_links() {
                self.record_link_targets(&usage.folder.join(&file.text));
            }
        }
    }

    fn record_outputs(&mut self, usage: &Usage, files: &[Arg]) {
        for file in files {
            self.record_file(file, usage.folder, Access::Write, usage.extent());
        }
    }

    /// What looks like an option's value is a file in `head -5c file`. Outside GNU, so is every
    /// word after the first file.
    fn record_values_that_may_be_files(&mut self, usage: &Usage) {
        for option in &usage.arguments.options {
            if option.has_separate_value
                && option.means(Meaning::Value)
                && let Some(value) = &option.value
            {
                let path = usage.folder.join(&value.text);
                if self.exists(&path) && !self.is_folder(&path) {
                    self.record_file(value, usage.folder, Access::Read, Extent::Itself);
                }
            }
        }
    }

    /// Follows a program that takes a pattern or a script before its files.
    fn follow_pattern(&mut self, usage: &Usage, language: Language) -> Behaviour {
        let (patterns, files) = usage.patterns_and_files();

        // A filter for `jq` can reach the environment, but no files and no commands.
        let is_plain = scripts::keep_to_their_input(language, &patterns, &usage.arguments);
        if !is_plain && language != Language::Jq {
            self.report(Unanalysable::OpaqueScript {
                program: usage.name.to_owned(),
            });
        }

        // A listing may be empty, and a search that is given no file reads the working folder.
        let mut files = files.to_vec();
        if files.iter().all(Arg::may_split)
            && usage.extent() == Extent::Tree
            && !usage.searches_input()
        {
            files.push(Arg::literal("."));
        }

        if usage.arguments.has(Meaning::InPlace) {
            self.record_inputs(usage, &files, Access::Write);
            self.record_backups(usage, &files);
            return Behaviour::OnlyEdits;
        }

        if usage.arguments.has(Meaning::NamesOnly) {
            self.record_inputs(usage, &files, Access::List);
        } else {
            self.record_inputs(usage, &files, Access::Read);
        }
        Behaviour::only_reads_if(is_plain)
    }

    /// `sed -i.bak` also writes a copy of each file.
    fn record_backups(&mut self, usage: &Usage, files: &[Arg]) {
        for suffix in usage.arguments.values(Meaning::InPlace) {
            for file in files {
                let backup = file.with_text(&format!("{}{}", file.text, suffix.text));
                self.record_file(&backup, usage.folder, Access::Write, Extent::Itself);
            }
        }
    }
}

impl Usage<'_> {
    /// How far the program reaches from each of its operands.
    pub fn extent(&self) -> Extent {
        let descends_by_itself =
            self.program.descent != Descent::WithOption && !self.arguments.has(Meaning::NamesOnly);

        if descends_by_itself || self.arguments.has(Meaning::Recursive) || self.follows_links() {
            Extent::Tree
        } else {
            Extent::Itself
        }
    }

    /// Whether the program follows the links that it finds in a folder.
    pub fn follows_links(&self) -> bool {
        self.program.descent == Descent::AlwaysThroughLinks
            || self.arguments.has(Meaning::RecursiveThroughLinks)
    }

    /// Whether `rg` searches its standard input when it is given no file. `grep -r` never does.
    fn searches_input(&self) -> bool {
        let has_input = matches!(
            self.input,
            Input::Stream | Input::Listing(_) | Input::Text(_)
        );

        has_input
            && self.program.descent == Descent::Always
            && !self.arguments.has(Meaning::PatternFile)
    }

    /// How many of the files that it only reads come from a listing.
    fn count_listed_inputs(&self) -> usize {
        let does_more = self.follows_links() || self.arguments.has(Meaning::InPlace);
        if !self.program.reads_operands() || does_more {
            return 0;
        }

        let (_, files) = self.patterns_and_files();
        files.iter().filter(|file| file.listing().is_some()).count()
    }

    fn first_operand_is_pattern(&self) -> bool {
        let replacements = [Meaning::Pattern, Meaning::PatternFile, Meaning::NamesOnly];
        let is_replaced = replacements
            .iter()
            .any(|meaning| self.arguments.has(*meaning));

        matches!(self.program.operands, Operands::PatternThenRead(_)) && !is_replaced
    }

    fn patterns_and_files(&self) -> (Vec<&Arg>, &[Arg]) {
        let mut patterns: Vec<&Arg> = self.arguments.values(Meaning::Pattern).collect();
        let mut operands = self.arguments.operands.as_slice();

        // BSD's `sed -i ''` takes the empty suffix as a word of its own.
        if self.arguments.has(Meaning::InPlace) && operands.first().is_some_and(|arg| arg.is("")) {
            operands.split_off_first();
        }

        if self.first_operand_is_pattern()
            && let Some(pattern) = operands.split_off_first()
        {
            patterns.push(pattern);
        }

        (patterns, operands)
    }

    /// Whether one of a wildcard's names has a part that the others lack: that of a value, the
    /// pattern, the mode or the destination.
    fn depends_on_order(&self) -> bool {
        let operands = &self.arguments.operands;
        let special_operand = match self.program.operands {
            Operands::PatternThenRead(_) if self.first_operand_is_pattern() => operands.first(),
            Operands::ReadThenWritten | Operands::ModeThenWritten | Operands::OwnerThenWritten => {
                operands.first()
            }
            Operands::Transferred(_) if !self.arguments.has(Meaning::TargetFolder) => {
                operands.last()
            }
            _ => None,
        };

        let options = self.arguments.options.iter();
        let values = options.filter_map(|option| option.value.as_ref());
        values.chain(special_operand).any(|arg| arg.is_unordered)
    }

    fn only_shows_date(&self) -> bool {
        let mut operands = self.arguments.operands.iter();

        self.program.operands == Operands::DateFormats
            && !self.arguments.has(Meaning::ChangesSystem)
            && operands.all(|format| format.text.starts_with('+'))
    }
}

/// An option with which the arguments no longer say all that the program does.
fn opaque_option<'a>(usage: &'a Usage, args: &'a [Arg]) -> Option<&'a str> {
    let mut options = usage.arguments.options.iter();
    if let Some(option) = options.find(|option| option.means(Meaning::Opaque)) {
        return Some(&option.name);
    }

    // A pattern often looks like an option. The programs that take one have all their values
    // listed, so their `--` is never a value.
    let takes_pattern = matches!(usage.program.operands, Operands::PatternThenRead(_));
    if !takes_pattern && let Some(operand) = usage.arguments.disguised_option(usage.program.options)
    {
        return Some(&operand.text);
    }

    if usage.program.ignores_rest_of_option {
        let cluster = args.iter().find(|arg| is_cluster(&arg.text))?;
        return Some(&cluster.text);
    }

    None
}

fn is_cluster(word: &str) -> bool {
    word.starts_with('-') && word.matches(char::is_alphabetic).count() > 1
}

/// In `chmod -w` and `chmod -022`, what looks like an option is the mode.
fn is_file_mode(option: &GivenOption) -> bool {
    !option.name.starts_with("--") && !option.is_named("-c -f -h -v -H -L -P -R")
}

//! Works out which files a familiar program reads and writes.

use super::expand::Arg;
use super::familiar::Operands::{
    self, Altered, Converted, Copied, Linked, Listed, Moved, Other, Read, Searched, Written,
};
use super::familiar::{INERT, NOT_ROUTINE, PROGRAMS};
use super::options::{Flag, Parsed, Spec};
use super::run::Call;
use super::{Access, Shell, scripts, searches};
use crate::kinds::{excerpt, lists};

impl Shell<'_> {
    /// Records the files of any command that runs no other, and says whether it only reads them.
    pub(super) fn program(&mut self, call: Call) -> bool {
        let name = call.program();
        match name {
            "git" => return self.git(call),
            "find" => return self.find(call),
            "dd" => self.dd(call),
            _ if lists(INERT, name) && call.is_genuine() => return true,
            _ => match PROGRAMS.iter().find(|(names, ..)| lists(names, name)) {
                Some(&(_, operands, spec)) => return self.familiar(call, operands, spec),
                None => self.mentions(call.rest(), call.folder),
            },
        }
        false
    }

    fn familiar(&mut self, call: Call, role: Operands, spec: Spec) -> bool {
        let (name, folder) = (call.program(), call.folder);
        let mut parsed = spec.parse(call.rest());
        // For `curl` and `wget`, a `-` is the standard output.
        if matches!(name, "curl" | "wget") {
            parsed.flags.retain(|flag| {
                flag.mark != Some('>') || !flag.value.as_ref().is_some_and(|file| file.is("-"))
            });
        }
        self.option_files(&parsed.flags, folder);
        if let Some(option) = far_reaching_option(call, role, spec, &parsed) {
            let option = excerpt(&format!("{name} {option}"));
            self.doubt(format!(
                "{option} can run programs or open files that the line does not name"
            ));
        }
        if role == Other {
            self.mentions(call.rest(), folder);
            let only_shows = parsed
                .operands
                .iter()
                .all(|format| format.text.starts_with('+'));
            return name == "date"
                && only_shows
                && !parsed.has_mark("+")
                && call.args.iter().all(|arg| arg.unknown.is_none());
        }
        if let Some(arg) = call.rest().iter().find(|arg| arg.unknown.is_some()) {
            self.doubt(format!(
                "what {} gives {} is known only when the line runs",
                excerpt(&arg.source),
                excerpt(name)
            ));
        }
        // What looks like a value is a file in `head -5c file`, and outside GNU after the first file.
        let values = parsed
            .flags
            .iter()
            .filter(|flag| role == Read && flag.is_apart && flag.mark == Some('='));
        for value in values.filter_map(|flag| flag.value.as_ref()) {
            if self.entry(&folder.join(&value.text)).is_some()
                && !self.is_folder(&folder.join(&value.text))
            {
                self.file(value, folder, Access::Read, false);
            }
        }
        if depends_on_order(role, &parsed) {
            self.doubt(format!(
                "what {} does depends on the order of a wildcard's names",
                excerpt(name)
            ));
        }
        let is_plain = role != Searched || self.take_pattern(name, &mut parsed);
        let edits = name == "sed" && parsed.has_mark("%");
        let only_names = name == "rg" && parsed.find(&["--files"]).is_some();
        let tree =
            parsed.has_mark("*@") || matches!(name, "diff" | "mv") || (name == "rg" && !only_names);
        if parsed.operands.is_empty() && role == Searched && tree {
            parsed.operands.push(Arg::new(".", None));
        }
        let mut files = parsed.operands.as_slice();
        match role {
            Copied | Moved | Linked => self.transfer(call, role, &parsed, tree),
            Altered if name == "chmod" && parsed.flags.iter().any(is_mode) => {}
            Altered => files = files.get(1..).unwrap_or_default(),
            _ => {}
        }
        for (position, file) in files.iter().enumerate() {
            let access = match role {
                Copied | Moved | Linked | Other => break,
                _ if file.is("-") && !matches!(role, Written | Altered) => continue,
                _ if edits || (role == Converted && position > 0) => Access::Write,
                Written | Altered => Access::Write,
                Listed => Access::List,
                _ if only_names => Access::List,
                Read | Searched | Converted => Access::Read,
            };
            let known = self.analysis.files.len();
            self.file(file, folder, access, tree);
            for suffix in backup_suffixes(&parsed) {
                self.file(
                    &file.part(&format!("{}{suffix}", file.text)),
                    folder,
                    Access::Write,
                    false,
                );
            }
            if role == Searched && tree {
                self.narrow_search(known, searches::of(name, &parsed));
            }
            if parsed.has_mark("@") || name == "diff" {
                self.follow_links(&folder.join(&file.text));
            }
        }
        let writes = edits || parsed.has_mark(">!") || (role == Converted && files.len() > 1);
        matches!(role, Listed | Read | Searched | Converted)
            && is_plain
            && !writes
            && !lists(NOT_ROUTINE, name)
    }

    /// Leaves only files among the operands, and says whether the pattern or script keeps to them.
    fn take_pattern(&mut self, name: &str, parsed: &mut Parsed) -> bool {
        let given = parsed
            .flags
            .iter()
            .filter(|flag| flag.mark == Some('?'))
            .filter_map(|flag| flag.value.clone());
        let mut patterns: Vec<Arg> = given.collect();
        let takes_none = parsed.has_mark("?^")
            || (name == "rg" && parsed.find(&["--files", "--type-list"]).is_some());
        // BSD's `sed -i ''`.
        if name == "sed"
            && parsed.has_mark("%")
            && parsed.operands.first().is_some_and(|suffix| suffix.is(""))
        {
            parsed.operands.remove(0);
        }
        if !takes_none && !parsed.operands.is_empty() {
            patterns.push(parsed.operands.remove(0));
        }
        let is_plain = match name {
            "sed" => {
                // The suffix of a backup can put it in any folder.
                backup_suffixes(parsed).all(|suffix| !suffix.contains(['/', '*']))
                    && patterns
                        .iter()
                        .all(|script| scripts::is_plain_sed(&script.text))
            }
            "jq" => {
                return patterns
                    .iter()
                    .all(|filter| scripts::is_plain_jq(&filter.text));
            }
            "awk" | "gawk" | "mawk" => {
                // After the program, an option is the name of a file.
                parsed
                    .flags
                    .iter()
                    .all(|flag| flag.mark.is_some() && !flag.is_late)
                    && patterns.iter().all(|it| scripts::is_plain_awk(&it.text))
            }
            _ => true,
        };
        if !is_plain {
            self.doubt(format!(
                "a script for {} may run commands or open files",
                excerpt(name)
            ));
        }
        is_plain
    }

    fn dd(&mut self, call: Call) {
        for arg in call.rest() {
            match arg.text.split_once('=') {
                Some(("if", name)) => self.file(&arg.part(name), call.folder, Access::Read, false),
                Some(("of", name)) => self.file(&arg.part(name), call.folder, Access::Write, false),
                _ if arg.unknown.is_some() => self.file(arg, call.folder, Access::Write, false),
                _ => {}
            }
        }
    }
}

/// An option with which the arguments no longer say all that the program does.
fn far_reaching_option<'a>(
    call: Call<'a>,
    role: Operands,
    spec: Spec,
    parsed: &'a Parsed,
) -> Option<&'a str> {
    let marked = parsed
        .flags
        .iter()
        .find(|flag| flag.mark == Some('!'))
        .map(|flag| flag.name.as_str());
    // A pattern often looks like an option, and the programs that take one have all their values listed.
    let hidden = || {
        parsed
            .operands
            .iter()
            .find(|operand| role != Searched && spec.may_be_option(operand))
    };
    // `xxd` reads only the first letter of an option, so `-ps` is not `-p -s`.
    let is_long =
        |arg: &&Arg| arg.text.starts_with('-') && arg.text.matches(char::is_alphabetic).count() > 1;
    let misread = || {
        call.rest()
            .iter()
            .find(|arg| call.program() == "xxd" && is_long(arg))
    };
    marked.or_else(|| hidden().or_else(misread).map(|arg| arg.text.as_str()))
}

/// Whether one of a wildcard's names has a part that the others lack: a value, the pattern, a mode or the destination.
fn depends_on_order(role: Operands, parsed: &Parsed) -> bool {
    let singled_out = match role {
        Searched if parsed.has_mark("?^") || parsed.find(&["--files"]).is_some() => None,
        Searched | Converted | Altered => parsed.operands.first(),
        Copied | Moved | Linked if !parsed.has_mark(">") => parsed.operands.last(),
        _ => None,
    };
    parsed
        .flags
        .iter()
        .filter_map(|flag| flag.value.as_ref())
        .chain(singled_out)
        .any(|arg| arg.is_unsorted)
}

/// `chmod -w` and `chmod -022` name a mode.
fn is_mode(flag: &Flag) -> bool {
    !flag.name.starts_with("--") && !lists("-c -f -h -v -H -L -P -R", &flag.name)
}

/// `sed -i.bak` also writes a copy of each file.
fn backup_suffixes(parsed: &Parsed) -> impl Iterator<Item = &str> {
    parsed
        .flags
        .iter()
        .filter(|flag| flag.mark == Some('%'))
        .filter_map(|flag| Some(flag.value.as_ref()?.text.as_str()))
}

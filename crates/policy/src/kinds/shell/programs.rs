//! Works out which files a familiar program reads and writes.

use super::expand::Arg;
use super::familiar::Operands::{
    self, Altered, Converted, Copied, Linked, Listed, Moved, Other, Read, Searched, Written,
};
use super::familiar::{INERT, NOT_ROUTINE, PROGRAMS};
use super::options::{Parsed, Spec};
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
        self.option_files(&parsed.flags, folder);
        if let Some(flag) = parsed.flags.iter().find(|flag| flag.mark == Some('!')) {
            self.doubt(format!(
                "{} can run programs or open files that the line does not name",
                excerpt(&format!("{name} {}", flag.name))
            ));
        }
        if role == Other {
            self.mentions(call.rest(), folder);
            let only_shows = parsed.operands.iter().all(|format| format.text.starts_with('+'));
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
        // Outside GNU, what follows the first file is more files.
        for value in
            parsed.flags.iter().filter(|flag| role == Read && flag.is_late).filter_map(|flag| flag.value.as_ref())
        {
            if self.entry(&folder.join(&value.text)).is_some() && !self.is_folder(&folder.join(&value.text)) {
                self.file(value, folder, Access::Read, false);
            }
        }
        let is_plain = role != Searched || self.take_pattern(name, &mut parsed);
        let only_names = name == "rg" && parsed.find(&["--files"]).is_some();
        let tree = parsed.has_mark("*@") || matches!(name, "diff" | "mv") || (name == "rg" && !only_names);
        if parsed.operands.is_empty() && role == Searched && tree {
            parsed.operands.push(Arg::new(".", None));
        }
        let mut files = parsed.operands.as_slice();
        match role {
            Copied | Moved | Linked => self.transfer(call, role, &parsed, tree),
            Altered if name == "chmod" && parsed.flags.iter().any(|flag| lists("-r -w -x", &flag.name)) => {}
            Altered => files = files.get(1..).unwrap_or_default(),
            _ => {}
        }
        for (position, file) in files.iter().enumerate() {
            let access = match role {
                Copied | Moved | Linked | Other => break,
                _ if file.is("-") && !matches!(role, Written | Altered) => continue,
                _ if parsed.has_mark("+") || (role == Converted && position > 0) => Access::Write,
                Written | Altered => Access::Write,
                Listed => Access::List,
                _ if only_names => Access::List,
                Read | Searched | Converted => Access::Read,
            };
            let known = self.analysis.files.len();
            self.file(file, folder, access, tree);
            if role == Searched && tree {
                self.narrow_search(known, searches::of(name, &parsed));
            }
            if parsed.has_mark("@") || name == "diff" {
                self.follow_links(&folder.join(&file.text));
            }
        }
        let writes = parsed.has_mark("+>!") || (role == Converted && files.len() > 1);
        matches!(role, Listed | Read | Searched | Converted) && is_plain && !writes && !lists(NOT_ROUTINE, name)
    }

    /// Leaves only files among the operands, and says whether the pattern or script keeps to them.
    fn take_pattern(&mut self, name: &str, parsed: &mut Parsed) -> bool {
        let given = parsed.flags.iter().filter(|flag| flag.mark == Some('?')).filter_map(|flag| flag.value.clone());
        let mut patterns: Vec<Arg> = given.collect();
        // The second value of jq's `--arg name value` is among the operands, and may come before the filter.
        let pairs =
            parsed.flags.iter().filter(|flag| lists("--arg --argjson --rawfile --slurpfile", &flag.name)).count();
        let takes_none = parsed.has_mark("?^") || (name == "rg" && parsed.find(&["--files", "--type-list"]).is_some());
        // BSD's `sed -i ''`.
        if name == "sed" && parsed.has_mark("+") && parsed.operands.first().is_some_and(|suffix| suffix.is("")) {
            parsed.operands.remove(0);
        }
        if pairs > 0 {
            patterns.clone_from(&parsed.operands);
        } else if !takes_none && !parsed.operands.is_empty() {
            patterns.push(parsed.operands.remove(0));
        }
        let is_plain = match name {
            "sed" => {
                // The suffix of a backup can put it in any folder.
                let suffix = parsed.find(&["--in-place"]).and_then(|flag| flag.value.as_ref());
                suffix.is_none_or(|suffix| !suffix.text.contains(['/', '*']))
                    && patterns.iter().all(|script| scripts::is_plain_sed(&script.text))
            }
            "jq" => return patterns.iter().all(|filter| scripts::is_plain_jq(&filter.text)),
            "awk" | "gawk" | "mawk" => {
                parsed.flags.iter().all(|flag| flag.mark.is_some())
                    && patterns.iter().all(|it| scripts::is_plain_awk(&it.text))
            }
            _ => true,
        };
        if !is_plain {
            self.doubt(format!("a script for {} may run commands or open files", excerpt(name)));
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

//! What familiar programs do with their arguments.

use std::path::Path;

use super::expand::Arg;
use super::options::{Parsed, Spec};
use super::run::Call;
use super::{Access, Shell, scripts, searches, wrappers};
use crate::kinds::{Entry, excerpt, lists, path};

/// They open no file, whatever they are given.
const INERT: &str =
    ": arch basename dirname echo expr false groups id nproc pwd seq sleep tr true tty type uname which whoami";

#[derive(Clone, Copy, PartialEq)]
enum Operands {
    Listed,
    Read,
    /// A pattern or script, then files to read.
    Searched,
    /// A file to read, then one to write.
    Converted,
    Written,
    /// A mode or owner, then files to change.
    Altered,
    /// Sources, then where they go.
    Copied,
    Moved,
    Linked,
    /// Not files, as far as is known.
    Other,
}
use Operands::{Altered, Converted, Copied, Linked, Listed, Moved, Other, Read, Searched, Written};

const GREP: &str = "-e? --regexp? -f^ --file^ -r* --recursive* -R@ -S@ --dereference-recursive@ -A= -B= -C= -m= -D= -X= \
    -d! --directories! --after-context= --before-context= --context= --max-count= --include= --exclude= \
    --exclude-dir= --exclude-from< --label= --binary-files= --devices= --group-separator= --binary";

const RIPGREP: &str = "-e? --regexp? -f^ --file^ -L@ --follow@ --pre! --hostname-bin! --ignore-file< -A= -B= -C= -E= -M= \
    -T= -d= -g= -j= -m= -r= -t= --after-context= --before-context= --color= --colors= --context= \
    --context-separator= --dfa-size-limit= --encoding= --engine= --field-context-separator= \
    --field-match-separator= --generate= --glob= --hyperlink-format= --iglob= --max-columns= --max-count= \
    --max-depth= --maxdepth= --max-filesize= --path-separator= --pre-glob= --regex-size-limit= --replace= --sort= \
    --sortr= --threads= --type= --type-add= --type-clear= --type-not= --ignore";

const CURL: &str = "-o> --output> -D> --dump-header> -c> --cookie-jar> -T< --upload-file< -K! --config! --output-dir! \
    -A= -b= -C= -d= -e= -E= -F= -H= -m= -r= -u= -U= -w= -x= -X= -y= -Y= -z= --cookie";

const PROGRAMS: &[(&str, Operands, Spec)] = &[
    ("ls", Listed, Spec("")),
    ("df realpath readlink", Listed, Spec("")),
    ("stat", Listed, Spec("-c= --format= --printf=")),
    ("du", Listed, Spec("-X< --exclude-from< --files0-from! --exclude")),
    ("tree", Listed, Spec("-o! -R! --fromfile! --gitfile! --infofile! --hintro! --houtro! --info")),
    ("cat comm cmp column expand fold nl od paste rev tac", Read, Spec("")),
    ("head tail", Read, Spec("-c= -n= --bytes= --lines=")),
    ("wc", Read, Spec("--files0-from!")),
    ("cut", Read, Spec("-b= -c= -d= -f= --bytes= --characters= --delimiter= --fields= --output-delimiter=")),
    ("cksum md5sum sha1sum sha256sum sha512sum shasum", Read, Spec("-c! --check!")),
    ("file", Read, Spec("-C! --compile! -f! --files-from! -m! --magic-file! -z! -Z! --uncompress!")),
    ("base64", Read, Spec("-o> --output> -w= --wrap= --input<")),
    (
        "diff",
        Read,
        Spec(
            "-r@ --recursive@ --from-file< --to-file< -X< --exclude-from< -l! --paginate! -x= -I= -L= -F= -D= -S= -C= -U= -W= --exclude= --label=",
        ),
    ),
    (
        "sort",
        Read,
        Spec(
            "-o> --output> -k= -t= -S= --key= --field-separator= --buffer-size= --parallel= --batch-size= --sort= -T! --temporary-directory! --compress-program! --files0-from! --random-source<",
        ),
    ),
    ("uniq", Converted, Spec("-f= -s= -w= --skip-fields= --skip-chars= --check-chars=")),
    ("grep egrep fgrep", Searched, Spec(GREP)),
    ("rg", Searched, Spec(RIPGREP)),
    ("sed", Searched, Spec("-e? --expression? -i+ -I+ --in-place+ -f! --file! -l! --line-length!")),
    ("awk gawk mawk", Searched, Spec("-F= -v=")),
    (
        "jq",
        Searched,
        Spec("-f! --from-file! -L! --library-path! --run-tests! --indent= --arg= --argjson= --rawfile= --slurpfile="),
    ),
    ("less more strings hexdump", Read, Spec("-o! -O! --log-file!")),
    ("xxd", Converted, Spec("-c= -g= -l= -s= -o= -n=")),
    ("tee rmdir unlink shred", Written, Spec("")),
    ("rm", Written, Spec("-r* -R* --recursive*")),
    ("mkdir", Written, Spec("-m= --mode=")),
    ("touch", Written, Spec("-d= -t= --date= --time= -r= --reference=")),
    ("truncate", Written, Spec("-s= --size= -r= --reference=")),
    ("chmod chown chgrp", Altered, Spec("-R* --recursive* --reference! -L!")),
    (
        "cp",
        Copied,
        Spec(
            "-r* -R* -a* --recursive* --archive* -L@ --dereference@ -t> --target-directory> -S! --suffix! -l+ -s+ --link+ --symbolic-link+ --parents!",
        ),
    ),
    ("mv", Moved, Spec("-t> --target-directory> -S! --suffix!")),
    ("ln", Linked, Spec("-t> --target-directory> -S! --suffix!")),
    ("date", Other, Spec("-s+ --set+ -f< --file< -d= --date= -r= --reference= -I --iso-8601 --rfc-3339=")),
    ("curl", Other, Spec(CURL)),
    (
        "wget",
        Other,
        Spec(
            "-O> --output-document> -o> -a> -P> --directory-prefix> -i< -e! --execute! --use-askpass! --config! -t= -T= -U=",
        ),
    ),
];

/// Harmless or not, these are not part of routine reading.
const NOT_ROUTINE: &str = "curl hexdump less more strings wget xxd";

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
            "sed" => patterns.iter().all(|script| scripts::is_plain_sed(&script.text)),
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

    /// `cp`, `mv` and `ln`. Through a link its source can be changed, so making one counts as a change of the source.
    fn transfer(&mut self, call: Call, role: Operands, parsed: &Parsed, tree: bool) {
        let (folder, here) = (call.folder, Arg::new(".", None));
        let (target, sources) = match (parsed.find(&["-t", "--target-directory"]), parsed.operands.as_slice()) {
            (Some(flag), all) => (flag.value.as_ref().unwrap_or(&here), all),
            (None, [sources @ .., target]) if !sources.is_empty() => (target, sources),
            (None, all) => (&here, all),
        };
        let links = role == Linked || parsed.has_mark("+");
        let target_path = folder.join(&target.text);
        let is_inside = self.is_folder(&target_path) || target.text.ends_with('/') || sources.len() > 1;
        let may_be_inside = is_inside || self.touched.changed_disk;
        let replaces = !is_inside || parsed.find(&["-T", "-n", "--no-target-directory", "--no-dereference"]).is_some();
        let mut linked = Vec::new();
        for source in sources {
            let source_path = folder.join(&source.text);
            self.file(source, folder, if role == Copied && !links { Access::Read } else { Access::Write }, tree);
            if parsed.has_mark("@") {
                self.follow_links(&source_path);
            }
            let name = source.text.trim_end_matches('/').rsplit('/').next().filter(|name| *name != "..").unwrap_or(".");
            let arrivals = [may_be_inside.then(|| target_path.join(name)), replaces.then(|| target_path.clone())];
            for arrival in arrivals.into_iter().flatten() {
                self.arrive(&source_path, &arrival, tree);
                if links || (tree && matches!(self.entry(&source_path), Some(Entry::Link | Entry::Folder))) {
                    linked.extend(path::resolve(&arrival, self.facts));
                    self.touched.confuses_wildcards = true;
                }
            }
        }
        self.touched.linked.append(&mut linked);
    }

    /// What a copied or moved folder holds is written at the destination, where other rules may apply.
    fn arrive(&mut self, source: &Path, destination: &Path, tree: bool) {
        if destination != Path::new("/dev/null") {
            self.touch(destination, Access::Write, tree);
        }
        let Ok(readings) = path::exact(source, self.facts) else { return };
        let mut hidden = Vec::new();
        let search = crate::kinds::tree::find(&readings, self.facts, |name| {
            let inside = readings.resolved.first().and_then(|root| name.strip_prefix(root).ok()).filter(|_| tree);
            hidden.extend(inside.map(|inside| destination.join(inside)));
            !tree || hidden.len() > 2000
        });
        if self.accept(search).flatten().is_some() && tree {
            self.doubt("a folder holds too much to follow where it all goes");
        }
        hidden.iter().for_each(|path| self.touch(path, Access::Write, false));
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

    fn find(&mut self, call: Call) -> bool {
        let is_option = |arg: &&Arg| lists("-H -L -P -E -X -d -s -x --", &arg.text);
        let args = call.rest().get(call.rest().iter().take_while(is_option).count()..).unwrap_or_default();
        let count = args.iter().take_while(|arg| !arg.text.starts_with('-') && !lists("( !", &arg.text)).count();
        let (here, (roots, expression)) = ([Arg::new(".", None)], args.split_at(count));
        let has = |names: &str| expression.iter().any(|arg| lists(names, &arg.text));
        let is_opaque = has("-files0-from -f -D -O0 -O1 -O2 -O3") || args.iter().any(|arg| arg.unknown.is_some());
        if is_opaque {
            self.doubt("where `find` looks and what it does is known only when the line runs");
        }
        for root in if roots.is_empty() { &here } else { roots } {
            self.file(root, call.folder, if has("-delete") { Access::Write } else { Access::List }, has("-delete"));
        }
        for (at, arg) in expression.iter().enumerate() {
            let after = &expression[at + 1..];
            if lists("-exec -execdir -ok -okdir", &arg.text) && self.spend(after.len()) {
                let ends =
                    |end: usize| after[end].is(";") || (after[end].is("+") && end > 0 && after[end - 1].is("{}"));
                let command = &after[..(0..after.len()).find(|&end| ends(end)).unwrap_or(after.len())];
                self.run(Call { args: &wrappers::with_input(command, Some(&Arg::new("{}", None))), ..call });
            } else if let (true, Some(file)) = (lists("-fls -fprint -fprint0 -fprintf", &arg.text), after.first()) {
                self.file(file, call.folder, Access::Write, false);
            }
        }
        if has("-execdir -okdir") {
            self.doubt("`find -execdir` runs in folders that are known only when the line runs");
        }
        !is_opaque && !has("-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf")
    }
}

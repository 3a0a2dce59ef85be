//! Which uses of `git` only read.

use std::path::{Path, PathBuf};

use super::expand::Arg;
use super::options::{Parsed, Spec};
use super::run::Call;
use super::{Access, Shell};
use crate::kinds::{lists, path};

const GLOBAL: Spec =
    Spec("-P --no-pager --no-optional-locks -C= -c= --git-dir= --work-tree= --config-env= --namespace=");

/// Values are not listed, so each is taken for a file if there is one of its name.
const READING: Spec = Spec(
    "--output> --ext-diff! --textconv! --filters! --open-files-in-pager! --show-signature! --help! --text --filter",
);

const ALWAYS_READING: &str = "blame cat-file check-ignore count-objects describe diff diff-tree for-each-ref grep log \
    ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status version";

const LISTING_OPTIONS: &str = "-a -r -l -v -n --all --remotes --list --verbose --show-current --contains --merged \
    --no-merged --points-at --sort --format --color --no-color";

impl Shell<'_> {
    pub(super) fn git(&mut self, call: Call) -> bool {
        let (globals, rest) = GLOBAL.leading(call.rest());
        let mut folder = call.folder.to_owned();
        let mut is_plain = call.args.iter().all(|arg| arg.unknown.is_none());
        for flag in &globals {
            match (flag.name.as_str(), &flag.value) {
                ("-C", Some(value)) => {
                    self.file(value, &folder, Access::List, false);
                    folder.push(&value.text);
                }
                ("-c", Some(value)) if is_harmless_setting(value) => {}
                ("-c" | "--config-env" | "--exec-path", _) => self.doubt("git's settings can name commands to run"),
                (name, _) => is_plain &= flag.mark == Some(' ') || name == "--version",
            }
        }
        let Some((subcommand, args)) = rest.split_first() else { return is_plain };
        let parsed = READING.parse(args);
        self.mentions(args, &folder);
        if !only_reads(&subcommand.text, &parsed) {
            return false;
        }
        self.option_files(&parsed.flags, &folder);
        // A `--` may be some option's value, so what follows it is looked at too.
        let escapes = |arg: &Arg| READING.parse(std::slice::from_ref(arg)).has_mark("!>");
        let opens_pager =
            subcommand.is("grep") && args.iter().any(|arg| arg.text.starts_with('-') && arg.text.contains('O'));
        if parsed.has_mark("!") || parsed.operands.iter().any(escapes) || opens_pager {
            self.doubt("an option of `git` runs another program");
        }
        let values = parsed.flags.iter().filter(|flag| flag.mark.is_none()).filter_map(|flag| flag.value.clone());
        let attached = args
            .iter()
            .filter_map(|arg| Some(arg.part(arg.text.strip_prefix('-')?.trim_start_matches(char::is_alphabetic))));
        for arg in parsed.operands.iter().cloned().chain(values).chain(attached) {
            if !arg.text.is_empty() && self.entry(&folder.join(&arg.text)).is_some() {
                self.file(&arg, &folder, Access::Read, parsed.find(&["--no-index", "--untracked"]).is_some());
            }
        }
        let searches_everything = subcommand.is("grep")
            && args.iter().any(|arg| arg.text.starts_with("--no-") || arg.text.starts_with("--u"));
        is_plain && !parsed.has_mark("!>") && !searches_everything && !self.is_in_bare_repository(&folder)
    }

    /// Any folder with a `HEAD` may be a repository of the agent's making, whose settings name commands to run.
    fn is_in_bare_repository(&self, folder: &Path) -> bool {
        let folder: PathBuf = path::resolve(folder, self.facts).unwrap_or_else(|_| folder.to_owned());
        let holds = |folder: &Path, name: &str| self.entry(&folder.join(name)).is_some();
        let is_repository = |folder: &&Path| holds(folder, ".git/HEAD") || holds(folder, "HEAD");
        self.touched.made_repository
            || folder.ancestors().find(is_repository).is_some_and(|folder| !holds(folder, ".git/HEAD"))
    }
}

fn only_reads(subcommand: &str, parsed: &Parsed) -> bool {
    let action = parsed.operands.first().map(|first| first.text.as_str());
    match subcommand {
        "branch" | "tag" => {
            let selects =
                parsed.find(&["-l", "--list", "--contains", "--merged", "--no-merged", "--points-at"]).is_some();
            (action.is_none() || selects) && parsed.flags.iter().all(|flag| lists(LISTING_OPTIONS, &flag.name))
        }
        "reflog" => matches!(action, None | Some("show")),
        "remote" => matches!(action, None | Some("get-url")),
        "stash" => {
            matches!(action, Some("list" | "show"))
                && parsed.flags.iter().all(|flag| lists("-p --stat --oneline", &flag.name))
        }
        "worktree" => action == Some("list"),
        _ => lists(ALWAYS_READING, subcommand),
    }
}

fn is_harmless_setting(setting: &Arg) -> bool {
    const HARMLESS: [&str; 7] =
        ["advice.", "color.", "commit.gpgsign=false", "core.pager=cat", "core.quotepath=", "user.email=", "user.name="];
    let text = setting.text.to_ascii_lowercase();
    HARMLESS
        .iter()
        .any(|harmless| if harmless.ends_with(['.', '=']) { text.starts_with(harmless) } else { setting.is(harmless) })
}

//! Which uses of `git` only read.

use std::path::{Path, PathBuf};

use super::expand::Arg;
use super::options::{Flag, Parsed, Spec};
use super::run::Call;
use super::{Access, Shell};
use crate::kinds::{Entry, lists, path};

const GLOBAL: Spec = Spec(
    "-P --no-pager --no-optional-locks -C= -c= --git-dir= --work-tree= --config-env= --namespace=",
);

/// Values are not listed, so each is taken for a file if there is one of its name.
const READING: Spec = Spec(
    "--output> --ext-diff! --textconv! --filters! --open-files-in-pager! --show-signature! --help! --text --filter",
);

const ALWAYS_READING: &str = "blame cat-file check-ignore count-objects describe diff diff-tree for-each-ref grep log \
    ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status version";

const LISTING_OPTIONS: &str = "-a -r -l -v -n --all --remotes --list --verbose --show-current --contains --merged \
    --no-merged --points-at --color --no-color";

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
                ("-c" | "--config-env" | "--exec-path", _) => {
                    self.doubt("git's settings can name commands to run")
                }
                (name, _) => is_plain &= flag.mark == Some(' ') || name == "--version",
            }
        }
        let Some((subcommand, args)) = rest.split_first() else {
            return is_plain;
        };
        let parsed = READING.parse(args);
        self.mentions(args, &folder);
        if !only_reads(&subcommand.text, &parsed) {
            return false;
        }
        self.option_files(&parsed.flags, &folder);
        let opens_pager = subcommand.is("grep")
            && args
                .iter()
                .any(|arg| arg.text.starts_with('-') && arg.text.contains('O'));
        if parsed.has_mark("!")
            || parsed.operands.iter().any(|arg| READING.may_be_option(arg))
            || opens_pager
        {
            self.doubt("an option of `git` runs another program");
        }
        let values = parsed
            .flags
            .iter()
            .filter(|flag| flag.mark.is_none())
            .filter_map(|flag| flag.value.clone());
        let repository = self.repository(&folder);
        let reads_untracked = args
            .iter()
            .any(|arg| arg.text.starts_with("--no-i") || arg.text.starts_with("--unt"));
        // When one of them is outside the repository, `git diff` compares any two folders.
        let stays_inside = |top: &Path| {
            let is_inside = |arg: &Arg| {
                path::resolve(&folder.join(&arg.text), self.facts)
                    .is_ok_and(|it| it.starts_with(top))
            };
            !subcommand.is("diff") || parsed.operands.iter().all(is_inside)
        };
        let tree = lists("diff grep", &subcommand.text)
            && (reads_untracked
                || !matches!(&repository, Repository::Ordinary(top) if stays_inside(top)));
        for arg in parsed
            .operands
            .iter()
            .cloned()
            .chain(values)
            .chain(args.iter().flat_map(attached_values))
        {
            if !arg.text.is_empty() && self.entry(&folder.join(&arg.text)).is_some() {
                self.file(&arg, &folder, Access::Read, tree);
            }
        }
        if subcommand.is("grep") && reads_untracked {
            self.touch(&folder, Access::Read, true);
        }
        is_plain && !parsed.has_mark("!>") && repository != Repository::Bare
    }

    fn repository(&self, folder: &Path) -> Repository {
        let folder: PathBuf =
            path::resolve(folder, self.facts).unwrap_or_else(|_| folder.to_owned());
        let holds = |folder: &Path, name: &str| self.entry(&folder.join(name)).is_some();
        let kind = |folder: &Path| match folder {
            _ if self.touched.made_repository => Some(Repository::Bare),
            _ if holds(folder, ".git/HEAD")
                || self.entry(&folder.join(".git")) == Some(Entry::File) =>
            {
                Some(Repository::Ordinary(folder.to_owned()))
            }
            _ => holds(folder, "HEAD").then_some(Repository::Bare),
        };
        folder
            .ancestors()
            .find_map(kind)
            .unwrap_or(Repository::None)
    }
}

#[derive(PartialEq)]
enum Repository {
    None,
    /// With the top of its working tree.
    Ordinary(PathBuf),
    /// Any folder with a `HEAD` may be one of the agent's making, whose settings name commands to run.
    Bare,
}

/// Whatever could be the value in `-wSfile`.
fn attached_values(arg: &Arg) -> impl Iterator<Item = Arg> {
    let letters = arg
        .text
        .strip_prefix('-')
        .unwrap_or_default()
        .bytes()
        .take(32)
        .take_while(u8::is_ascii_alphanumeric);
    (2..letters.count() + 2).filter_map(|start| Some(arg.part(arg.text.get(start..)?)))
}

fn only_reads(subcommand: &str, parsed: &Parsed) -> bool {
    let action = parsed.operands.first().map(|first| first.text.as_str());
    match subcommand {
        "branch" | "tag" => {
            let selects = parsed
                .find(&[
                    "-l",
                    "--list",
                    "--contains",
                    "--merged",
                    "--no-merged",
                    "--points-at",
                ])
                .is_some();
            // In `--format --list new`, the `--list` is only a value.
            let is_listing = |flag: &Flag| {
                lists(LISTING_OPTIONS, &flag.name)
                    || (lists("--sort --format", &flag.name) && flag.value.is_some())
            };
            (action.is_none() || selects) && parsed.flags.iter().all(is_listing)
        }
        "reflog" => matches!(action, None | Some("show")),
        "remote" => matches!(action, None | Some("get-url")),
        "stash" => {
            matches!(action, Some("list" | "show"))
                && parsed
                    .flags
                    .iter()
                    .all(|flag| flag.is_late && lists("-p --stat --oneline", &flag.name))
        }
        "worktree" => action == Some("list"),
        _ => lists(ALWAYS_READING, subcommand),
    }
}

fn is_harmless_setting(setting: &Arg) -> bool {
    const HARMLESS: [&str; 7] = [
        "advice.",
        "color.",
        "commit.gpgsign=false",
        "core.pager=cat",
        "core.quotepath=",
        "user.email=",
        "user.name=",
    ];
    let text = setting.text.to_ascii_lowercase();
    HARMLESS.iter().any(|harmless| {
        if harmless.ends_with(['.', '=']) {
            text.starts_with(harmless)
        } else {
            setting.is(harmless)
        }
    })
}

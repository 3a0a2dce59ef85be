//! The settings of Git that name no program, hook or further settings file.

use crate::kinds::git::Setting;

/// Each section with its harmless keys. `*` stands for all of them.
const HARMLESS: &[(&str, &str)] = &[
    ("advice", "*"),
    ("apply", "whitespace ignorewhitespace"),
    ("author", "name email"),
    (
        "branch",
        "merge rebase description sort autosetupmerge autosetuprebase vscode-merge-base \
         gh-merge-base github-pr-owner-number github-pr-base-branch",
    ),
    ("checkout", "defaultremote guess workers"),
    ("color", "*"),
    ("column", "*"),
    ("commit", "gpgsign verbose cleanup status"),
    ("committer", "name email"),
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode \
         symlinks autocrlf eol safecrlf quotepath longpaths abbrev whitespace compression \
         commentchar sparsecheckout sparsecheckoutcone untrackedcache splitindex preloadindex \
         commitgraph multipackindex trustctime checkstat",
    ),
    (
        "diff",
        "algorithm renames renamelimit colormoved context mnemonicprefix noprefix submodule",
    ),
    (
        "extensions",
        "worktreeconfig objectformat refstorage partialclone relativeworktrees",
    ),
    ("feature", "manyfiles"),
    ("fetch", "prune prunetags parallel writecommitgraph"),
    ("gc", "auto autodetach autopacklimit"),
    ("index", "sparse version threads skiphash"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("log", "date decorate follow abbrevcommit"),
    ("maintenance", "auto autodetach"),
    ("merge", "ff conflictstyle log stat renames autostash"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote"),
    ("rebase", "autosquash autostash updaterefs"),
    (
        "remote",
        "fetch tagopt prune promisor partialclonefilter followremotehead gh-resolved",
    ),
    ("rerere", "enabled autoupdate"),
    ("status", "short branch showuntrackedfiles"),
    ("submodule", "active branch ignore shallow"),
    ("tag", "gpgsign sort"),
    ("user", "name email useconfigonly"),
    ("worktree", "guessremote userelativepaths"),
];

/// The keys whose value is a repository, or the name of a remote.
const ADDRESSES: [&str; 6] = [
    "branch.pushremote",
    "branch.remote",
    "remote.pushdefault",
    "remote.pushurl",
    "remote.url",
    "submodule.url",
];

/// Git runs a helper program for any other scheme.
const SCHEMES: [&str; 5] = ["file", "git", "http", "https", "ssh"];

/// Whether the setting is known to be harmless.
pub(crate) fn runs_no_code(setting: &Setting) -> bool {
    if ADDRESSES.contains(&setting.key.as_str()) {
        return is_plain_address(&setting.value);
    }
    if setting.key == "submodule.update" {
        return ["checkout", "rebase", "merge", "none"].contains(&setting.value.as_str());
    }

    let Some((section, name)) = setting.key.split_once('.') else {
        return false;
    };
    let Some((_, keys)) = HARMLESS.iter().find(|(known, _)| *known == section) else {
        return false;
    };
    *keys == "*" || keys.split_ascii_whitespace().any(|key| key == name)
}

/// `ext::COMMAND` runs that command, and a leading `-` would be an option of `ssh`.
fn is_plain_address(address: &str) -> bool {
    if address.starts_with('-') || address.contains(char::is_control) {
        return false;
    }

    match address.split_once("://") {
        Some((scheme, rest)) => SCHEMES.contains(&scheme) && !rest.starts_with('-'),
        None => !address.contains("::"),
    }
}

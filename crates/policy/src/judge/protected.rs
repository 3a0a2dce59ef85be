//! What no scope or rule opens: byleave itself, and files that later run as code.

use std::path::{Path, PathBuf};

use super::Case;
use super::survey::{File, Survey, shown};
use crate::kinds::Entry;
use crate::kinds::path::resolve;
use crate::map::with_real_paths;
use crate::{Reason, Verdict};

/// Runs of names that make a path one of these files, or put it inside one of these folders, wherever they stand.
const RUN_AS_CODE: &[&str] = &[
    // Clients' MCP servers, hooks and permissions.
    ".byleave.toml",
    ".mcp.json",
    ".claude.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".claude/plugins",
    "claude_desktop_config.json",
    "managed-settings.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".cursor/mcp.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".vscode/tasks.json",
    "Code/User/mcp.json",
    "Code/User/settings.json",
    "mcp_config.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/plugin",
    ".opencode/plugins",
    ".zed/settings.json",
    ".config/zed/settings.json",
    // Git.
    ".git/config",
    ".git/config.worktree",
    ".git/commondir",
    ".git/hooks",
    ".git/modules",
    ".git/worktrees",
    ".gitconfig",
    ".config/git/config",
    ".husky",
    // What a shell or a session reads as it starts.
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".zlogout",
    ".cshrc",
    ".tcshrc",
    ".kshrc",
    ".envrc",
    ".config/fish",
    "Microsoft.PowerShell_profile.ps1",
    "etc/profile",
    "etc/profile.d",
    "etc/bash.bashrc",
    ".ssh/config",
    ".ssh/rc",
    ".config/autostart",
    ".config/systemd",
    "Library/LaunchAgents",
];

pub(super) fn object(case: Case, survey: &Survey, objections: &mut Vec<Reason>) {
    let own = survey
        .addresses
        .iter()
        .filter(|address| address.is_own(case.facts));
    objections.extend(own.map(|address| {
        Reason::new(
            Verdict::Deny,
            format!("`{address}` is byleave's own address"),
        )
    }));
    if survey.files.is_empty() {
        return;
    }
    let map = &case.layer.map;
    let own_files = with_real_paths(&map.own_files, case.facts);
    let own_folder = with_real_paths([&map.dirs.byleave_home], case.facts);
    let (named_files, linked_files) = match survey.files.iter().any(File::is_changed) {
        true => (
            with_real_paths(&map.named_files, case.facts),
            link_targets(case),
        ),
        false => Default::default(),
    };
    for file in &survey.files {
        let name = || {
            file.readings
                .resolved
                .first()
                .map(|path| shown(path))
                .unwrap_or_default()
        };
        let holds = |inner: &Path| file.reached().any(|path| inner.starts_with(path));
        let (verdict, text) = if own_files.iter().any(|own| file.readings.touches(own)) {
            (
                Verdict::Deny,
                "is one of byleave's own files, which are outside every scope",
            )
        } else if (file.tree || file.is_changed()) && own_folder.iter().any(|it| holds(it)) {
            (Verdict::Ask, "holds byleave's own files")
        } else if file.is_changed()
            && (later_runs(file, &named_files, case)
                || linked_files.iter().any(|it| file.readings.touches(it)))
        {
            (
                Verdict::Ask,
                "later runs as code, so a change to it always asks",
            )
        } else {
            continue;
        };
        objections.push(Reason::new(verdict, format!("{} {text}", name())));
    }
}

/// Where the well-known names lead that are links, in the home folder and at the top of the scope.
fn link_targets(case: Case) -> Vec<PathBuf> {
    let roots = case
        .tool
        .row
        .scopes
        .iter()
        .flat_map(|scope| scope.paths.iter().flatten());
    let folders = roots
        .chain([&case.layer.map.dirs.home])
        .filter_map(|folder| resolve(folder, case.facts).ok());
    let names = folders.flat_map(|folder| {
        RUN_AS_CODE
            .iter()
            .filter(|it| it.starts_with('.'))
            .map(move |it| folder.join(it))
    });
    names
        .filter_map(|name| {
            resolve(&name, case.facts)
                .ok()
                .filter(|target| *target != name)
        })
        .collect()
}

fn later_runs(file: &File, named_files: &[PathBuf], case: Case) -> bool {
    let entry = |path: &Path| case.facts.entry(path).ok().flatten();
    // A folder that is moved into place brings its contents along.
    let brings =
        |path: &Path, named: &Path| named.starts_with(path) && (file.tree || entry(path).is_none());
    let is_named = |named: &PathBuf| {
        (file.readings.touches(named) && entry(named) != Some(Entry::Folder))
            || file.reached().any(|it| brings(it, named))
    };
    file.readings.names().any(is_well_known) || named_files.iter().any(is_named)
}

/// True also of the dot-folder that holds one, such as `.git`, which a file or a link could replace.
fn is_well_known(path: &Path) -> bool {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    let starts_here = |rest: &[std::borrow::Cow<str>], known: &str| {
        known
            .split('/')
            .zip(rest)
            .all(|(known, name)| known.eq_ignore_ascii_case(name))
            && (known.starts_with('.') || rest.len() > known.matches('/').count())
    };
    (0..names.len()).any(|start| {
        RUN_AS_CODE
            .iter()
            .any(|known| starts_here(&names[start..], known))
    })
}

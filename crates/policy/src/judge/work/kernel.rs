//! What needs no asking under `work = "contained"`: what every contained command may use, and what
//! the kernel holds while the line runs.

use std::cell::LazyCell;
use std::path::Path;

use super::Sandbox;
use crate::file_rules::runs_no_code;
use crate::judge::analysis::{CallAnalysis, File};
use crate::kinds::Entry;
use crate::kinds::shell::Access;
use crate::protected::is_well_known;
use crate::{Effect, FileRules};

/// The devices that a contained command has.
const DEVICES: [&str; 10] = [
    "/dev/fd",
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/shm",
    "/dev/stderr",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/urandom",
    "/dev/zero",
];

/// What a line plainly sets out to do, as far as that matters for protected names.
#[derive(Clone, Copy)]
struct Intent {
    /// It gives Git a setting that the kernel would stop.
    sets_code: bool,
    /// It runs `mkdir`, and deletes nothing.
    makes_folders: bool,
}

impl Intent {
    fn of(analysis: &CallAnalysis) -> Self {
        let commands = || analysis.commands.iter().map(|command| &command.value);
        let mut settings = commands().filter_map(|command| command.git_setting());
        let runs_mkdir = commands().any(|command| command.text.starts_with("mkdir "));

        Self {
            sets_code: settings.any(|setting| !runs_no_code(&setting)),
            makes_folders: runs_mkdir && !analysis.effects.contains(&Effect::Delete),
        }
    }
}

impl Sandbox<'_> {
    /// For a call that runs unconfined: it may use unasked what a contained command could.
    pub fn exempt_outside_sandbox(&self, analysis: &mut CallAnalysis) {
        for file in &mut analysis.files {
            let is_shared = |path: &Path| {
                let finds_credentials = file.is_tree && self.surroundings.holds_credentials(path);
                self.is_shared(file, path) && !finds_credentials
            };

            let is_usable = |path: &Path| self.is_in_roots(path) || is_shared(path);
            let is_exempt = file.reached().all(is_usable);
            file.is_exempt_from_scope = is_exempt;
        }
    }

    /// For a line that runs in the sandbox: takes out of its analysis what the kernel holds.
    pub fn leave_to_kernel(&self, analysis: &mut CallAnalysis) {
        analysis.is_contained = true;

        let intent = Intent::of(analysis);

        // The sandbox's `/tmp` holds nothing of what the real one does.
        analysis.files.retain(|file| {
            let mut paths = file.reached();
            !paths.all(|path| self.temporary.is_shared_folder(path))
        });

        // No rule on writing reaches a temporary file.
        analysis.files.retain(|file| {
            let is_temporary = |path: &Path| self.temporary.holds(path);
            file.access != Access::Overwrite || !file.reached().all(is_temporary)
        });

        // What a program merely may change outside the scope, it cannot change at all.
        analysis.files.retain(|file| {
            file.access != Access::MayChange
                || file
                    .reached()
                    .any(|path| self.is_in_roots(path) || self.is_likely_changed(path))
        });

        let rules = LazyCell::new(|| self.file_rules());
        for file in &mut analysis.files {
            let is_usable = |path: &Path| self.is_in_roots(path) || self.is_given(file, path);
            let is_usable = file.reached().all(is_usable);
            file.is_exempt_from_scope = is_usable;

            // Git shows tracked files from its own objects, where no rule on a path reaches.
            let shows_history = file.readings.search.is_limited_to_tracked();
            file.is_tree &= shows_history && !file.may_be_changed();

            if is_usable
                && file.may_be_changed()
                && file.readings.names().any(is_well_known)
                && let Some(rules) = &*rules
            {
                let is_held = |path: &Path| self.is_held(file, path, rules, intent);
                let is_held = file.reached().all(is_held);
                file.is_exempt_from_protection = is_held;
            }
        }
    }

    /// The rules by which the kernel would hold a line. `None` if Git's settings are unreadable.
    pub fn file_rules(&self) -> Option<FileRules> {
        let call = self.call;
        let (server, roots) = (&call.tool.server_config, self.roots.clone());

        let layers = std::iter::once(call.layer);
        FileRules::build(layers, call.caller, server, roots, call.project, call.facts).ok()
    }

    pub fn is_in_roots(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// Whether the sandbox gives every command this use of a path that is outside the scope.
    pub fn is_given(&self, file: &File, path: &Path) -> bool {
        let lists_top = path == Path::new("/") && !file.is_tree && !file.is_changed();

        lists_top
            || self.temporary.is_shared_folder(path)
            || is_own_device_or_process(path)
            || self.is_shared(file, path)
            || self.surroundings.is_cache(path)
    }

    /// Whether a command that only may change the path probably does, as `claude mcp add` does.
    pub fn is_likely_changed(&self, path: &Path) -> bool {
        is_well_known(path) && !self.surroundings.is_readable(path) && !self.temporary.holds(path)
    }

    /// Whether the path is the same file inside the sandbox and outside it, and may be used so.
    fn is_shared(&self, file: &File, path: &Path) -> bool {
        if self.temporary.holds(path) {
            return true;
        }

        if file.is_changed() {
            self.surroundings.is_client_workspace(path)
        } else {
            self.surroundings.is_readable(path) || self.is_in_repository(path)
        }
    }

    /// Whether the path is in the repository around the project, which Git must be able to read.
    pub fn is_in_repository(&self, path: &Path) -> bool {
        let project = self.call.project;
        let mut folders = project.top.iter().chain(&project.git_folder);

        project.is_within(&self.roots) && folders.any(|folder| path.starts_with(folder))
    }

    /// Whether a change to a path with a protected name can be left to the kernel, which knows more
    /// than the name.
    fn is_held(&self, file: &File, path: &Path, rules: &FileRules, intent: Intent) -> bool {
        if !self.is_in_roots(path) || !rules.is_protected(path) {
            return true;
        }

        // A folder such as `.github` is only on the way to code.
        let is_on_the_way =
            rules.may_write_folder(path).is_ok() && !rules.is_judged_by_content(path);
        if intent.makes_folders && is_on_the_way && rules.may_write(path).is_ok() {
            return true;
        }

        let is_folder = matches!(self.call.facts.entry(path), Ok(Some(Entry::Folder)));
        if is_folder {
            return path.ends_with(".git");
        }

        file.access == Access::MayChange && rules.is_judged_by_content(path) && !intent.sets_code
    }
}

/// The sandbox has a `/dev` and a `/proc` of its own, which lack only the user's other processes.
fn is_own_device_or_process(path: &Path) -> bool {
    if DEVICES.iter().any(|device| path.starts_with(device)) {
        return true;
    }

    let inside = path.strip_prefix("/proc").ok();
    let Some(entry) = inside.and_then(|inside| inside.iter().next()) else {
        return false;
    };

    // `/proc/self` has been resolved to this very process.
    let number = entry.to_str().and_then(|name| name.parse::<u32>().ok());
    number.is_none_or(|number| number == std::process::id())
}

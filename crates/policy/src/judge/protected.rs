//! What no scope or rule opens: byleave itself, and files that later run as code.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use super::analysis::{CallAnalysis, File};
use super::run_as_code::RUN_AS_CODE;
use super::{LayerCall, git_settings};
use crate::kinds::Entry;
use crate::kinds::path::resolve;
use crate::map::with_real_paths;
use crate::{Cause, Reason};

/// Denies byleave's own address and files, and asks about a change to what later runs as code.
pub(super) fn check(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    for address in &analysis.addresses {
        if address.value.is_own(call.facts) {
            objections.push(Reason::deny(Cause::OwnAddress(address.quote())));
        }
    }

    if analysis.files.is_empty() {
        return;
    }
    let mut protected = ProtectedPaths::find(call);

    // Finding the others takes many looks at the disk, and they matter only to a change.
    if analysis.files.iter().any(File::may_be_changed)
        && let Err(error) = protected.add_code(call, analysis)
    {
        let error = error.to_string();
        objections.push(Reason::ask(Cause::UnreadableGitSettings { error }));
    }

    let files = analysis.files.iter();
    objections.extend(files.filter_map(|file| protected.objection_to(file, call)));
}

/// The protected places on this machine, both as they are written and with their links resolved.
struct ProtectedPaths {
    /// byleave's folder and its map files.
    own_files: Vec<PathBuf>,
    own_folder: Vec<PathBuf>,
    /// The scripts and included settings that the map names.
    named_in_map: Vec<PathBuf>,
    /// Where those of [`RUN_AS_CODE`] lead that are links, and Git's hooks and settings.
    code_elsewhere: Vec<PathBuf>,
}

impl ProtectedPaths {
    /// Finds byleave's own files.
    fn find(call: LayerCall) -> Self {
        let map = &call.layer.map;

        Self {
            own_files: with_real_paths(&map.own_files, call.facts),
            own_folder: with_real_paths([&map.dirs.byleave_home], call.facts),
            named_in_map: Vec::new(),
            code_elsewhere: Vec::new(),
        }
    }

    /// Adds the files that run as code although their names do not say so.
    fn add_code(&mut self, call: LayerCall, analysis: &CallAnalysis) -> io::Result<()> {
        self.named_in_map = with_real_paths(&call.layer.map.named_files, call.facts);
        self.code_elsewhere = link_targets(call);

        let of_git = git_settings::hooks_and_settings(call, analysis)?;
        self.code_elsewhere.extend(of_git);
        Ok(())
    }

    fn objection_to(&self, file: &File, call: LayerCall) -> Option<Reason> {
        let quote = || {
            let path = file.readings.resolved.first();
            file.quote(path.map_or(Path::new(""), PathBuf::as_path))
        };

        if self.own_files.iter().any(|own| file.readings.touches(own)) {
            return Some(Reason::deny(Cause::OwnFile(quote())));
        }

        let holds_own_folder = || self.own_folder.iter().any(|own| contains(file, own));
        let is_used_whole = file.is_tree && !file.readings.search.is_limited_to_tracked();
        if (is_used_whole || file.is_changed()) && holds_own_folder() {
            return Some(Reason::ask(Cause::ContainsOwnFiles(quote())));
        }

        if file.may_be_changed() && self.runs_as_code(file, call) {
            return Some(Reason::ask(Cause::RunsAsCode(quote())));
        }
        None
    }

    fn runs_as_code(&self, file: &File, call: LayerCall) -> bool {
        let mut code_elsewhere = self.code_elsewhere.iter();
        let mut named_in_map = self.named_in_map.iter();

        file.readings.names().any(is_well_known)
            || code_elsewhere
                .any(|code| file.readings.touches(code) || may_become(file, code, call))
            || named_in_map.any(|named| replaces(file, named, call))
    }
}

/// Whether `inner` is the file, or is beneath it.
fn contains(file: &File, inner: &Path) -> bool {
    file.reached().any(|path| inner.starts_with(path))
}

/// Whether the file is made where a folder on the way to `code` is still missing. A link there
/// would lead to other code.
fn may_become(file: &File, code: &Path, call: LayerCall) -> bool {
    let is_missing = |path: &Path| matches!(call.facts.entry(path), Ok(None));

    file.is_changed()
        && file
            .reached()
            .any(|path| code.starts_with(path) && is_missing(path))
}

/// Whether changing the file could replace a script or settings file that the map names.
fn replaces(file: &File, named: &Path, call: LayerCall) -> bool {
    let entry = |path: &Path| call.facts.entry(path).ok().flatten();

    if file.readings.touches(named) && entry(named) != Some(Entry::Folder) {
        return true;
    }

    if !file.is_changed() {
        return false;
    }

    // A folder that is moved into place brings its contents along.
    file.reached()
        .any(|path| named.starts_with(path) && (file.is_tree || entry(path).is_none()))
}

/// Follows each dot-file of [`RUN_AS_CODE`] that is a link, in the home folder and at the top of
/// the scope.
fn link_targets(call: LayerCall) -> Vec<PathBuf> {
    let home = &call.layer.map.dirs.home;
    let mut targets = Vec::new();

    for folder in call.tool.row.scope_paths().chain([home]) {
        let Ok(folder) = resolve(folder, call.facts) else {
            continue;
        };

        for name in RUN_AS_CODE.iter().filter(|name| name.starts_with('.')) {
            let path = folder.join(name);
            if let Ok(target) = resolve(&path, call.facts)
                && target != path
            {
                targets.push(target);
            }
        }
    }
    targets
}

/// Whether the path is, or is inside, one of [`RUN_AS_CODE`].
fn is_well_known(path: &Path) -> bool {
    let names: Vec<Cow<str>> = path.iter().map(|name| name.to_string_lossy()).collect();

    (0..names.len()).any(|start| {
        let rest = &names[start..];
        RUN_AS_CODE.iter().any(|known| starts_with(rest, known))
    })
}

/// Whether the names begin with those of `known`.
///
/// A dot-folder on the way to it counts too, because a file or a link could replace a folder such
/// as `.git`.
fn starts_with(names: &[Cow<str>], known: &str) -> bool {
    let mut pairs = known.split('/').zip(names);
    if !pairs.all(|(known, name)| known.eq_ignore_ascii_case(name)) {
        return false;
    }

    known.starts_with('.') || names.len() >= known.split('/').count()
}

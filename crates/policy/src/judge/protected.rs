//! What no scope or rule opens: byleave itself, and files that later run as code.

use std::io;
use std::path::{Path, PathBuf};

use super::LayerCall;
use super::analysis::{CallAnalysis, File};
use crate::kinds::Entry;
use crate::map::with_real_paths;
use crate::protected::{self, is_well_known};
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
    /// The scripts and included settings that the map names, and byleave's own program.
    named_in_map: Vec<PathBuf>,
    /// Where the well-known ones lead that are links, and Git's hooks and settings.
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
        self.named_in_map.extend(call.facts.own_program());

        let home = &call.layer.map.dirs.home;
        let scope_paths = call.tool.row.scope_paths();
        let roots: Vec<&Path> = scope_paths
            .chain(&call.project.other_worktrees)
            .map(PathBuf::as_path)
            .collect();
        self.code_elsewhere = protected::at_the_top_of(&roots, home, call.facts);

        let mut starts = roots;
        for file in analysis.files.iter().filter(|file| file.may_be_changed()) {
            starts.extend(file.reached().filter_map(Path::parent));
        }
        starts.dedup();

        let of_git = protected::hooks_and_settings(&starts, home, call.facts)?;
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

        if file.may_be_changed() && !file.is_exempt_from_protection && self.runs_as_code(file, call)
        {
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

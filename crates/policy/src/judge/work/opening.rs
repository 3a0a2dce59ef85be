//! What must be opened for a contained line: other folders, protected files, and files that ask
//! rules match.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::Sandbox;
use crate::contained::Surroundings;
use crate::judge::analysis::{CallAnalysis, File};
use crate::judge::{LayerCall, allow};
use crate::kinds::Entry;
use crate::kinds::path::add_new;
use crate::kinds::shell::Access;
use crate::map::{Kind, real_paths};
use crate::protected::is_well_known;
use crate::{Cause, Effect, FileRules, Opened, Reason, Stop, Verdict};

/// The kernel's own file systems, and the sockets of the machine's services.
const NEVER_OPENED: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

/// The longest list of opened paths that a reason spells out. A request shows the whole list.
const MAX_NAMED: usize = 8;

impl Sandbox<'_> {
    /// The places outside the scope that the line uses. The error is one that the sandbox cannot
    /// open, so that the line must leave.
    pub fn other_folders(&self, analysis: &CallAnalysis) -> Result<Opened, Cause> {
        let deletes = analysis.effects.contains(&Effect::Delete);
        let mut opened = Opened::default();

        for file in &analysis.files {
            for path in file.reached() {
                let is_changed = file.is_changed()
                    || (file.access == Access::MayChange
                        && !self.is_in_roots(path)
                        && self.is_likely_changed(path));
                if !is_changed && !file.access.is_certain() {
                    continue;
                }

                let cannot_open = || Cause::CannotOpen(file.quote(path));
                if self.surroundings.is_credential(path) {
                    return Err(cannot_open());
                }

                // The client's own folders are shown to a command only for reading.
                let is_for_client = || is_changed && self.surroundings.is_client_workspace(path);
                if self.is_in_roots(path) || (self.is_given(file, path) && !is_for_client()) {
                    continue;
                }

                if is_changed {
                    let place = self
                        .place_to_change(path, deletes)
                        .ok_or_else(cannot_open)?;
                    add_new(&mut opened.write, place);
                } else if self.can_open(path) {
                    add_new(&mut opened.read, path.to_owned());
                } else {
                    return Err(cannot_open());
                }
            }
        }
        Ok(opened)
    }

    /// Adds the files that the line names, and that the kernel would stop although a person may
    /// allow them. The checks object to each of these, so the line asks.
    pub fn open_guarded_files(&self, analysis: &CallAnalysis, opened: &mut Opened) {
        let mut bound_rules = self.call.rules().iter();
        let has_ask_rule =
            bound_rules.any(|bound| bound.rule.is_on_files() && bound.rule.verdict == Verdict::Ask);

        let outside = opened.clone();
        let rules = LazyCell::new(|| self.file_rules().map(|rules| rules.with_roots(&outside)));

        for file in &analysis.files {
            let may_be_protected = file.may_be_changed() && !file.is_exempt_from_protection;
            if !may_be_protected && !has_ask_rule {
                continue;
            }
            let Some(rules) = &*rules else {
                return;
            };

            for path in file.reached() {
                let asks = |answer| matches!(answer, Err(Stop::Asks { .. }));

                let is_guarded = (may_be_protected && self.is_protected(file, path, rules))
                    || (file.may_be_changed() && asks(rules.may_write(path)));
                if is_guarded {
                    add_new(&mut opened.write, path.to_owned());
                } else if is_read(file) && asks(rules.may_read(path)) {
                    add_new(&mut opened.read, path.to_owned());
                }
            }
        }
    }

    /// Words that a launch happens to hold are taken for named files, but only while none exists.
    fn is_protected(&self, file: &File, path: &Path, rules: &FileRules) -> bool {
        let is_certain = file.is_changed() || is_well_known(path);
        let exists = || matches!(self.call.facts.entry(path), Ok(Some(_)));

        rules.is_protected(path) && (is_certain || exists())
    }

    /// To make, replace or remove something, a program must be able to write in the folder that
    /// holds it.
    fn place_to_change(&self, path: &Path, may_remove_it: bool) -> Option<PathBuf> {
        let entry = |path: &Path| self.call.facts.entry(path).ok().flatten();

        if entry(path) == Some(Entry::Folder) && !may_remove_it {
            return self.can_open(path).then(|| path.to_owned());
        }

        let mut ancestors = path.ancestors().skip(1);
        let folder = ancestors.find(|folder| entry(folder) == Some(Entry::Folder))?;
        if self.can_open(folder) {
            return Some(folder.to_owned());
        }

        // One of the user's files in `/tmp` can be shown by itself, and written in place.
        let is_lone_file = self.temporary.is_shared_folder(folder) && !may_remove_it;
        (is_lone_file && entry(path) == Some(Entry::File)).then(|| path.to_owned())
    }

    /// A contained command has a home folder and a `/tmp` of its own, in the place of the user's.
    fn can_open(&self, path: &Path) -> bool {
        let homes = real_paths(&self.call.layer.map.dirs.home, self.call.facts);

        !homes.iter().any(|home| home.starts_with(path))
            && !self.temporary.is_shared_folder(path)
            && !NEVER_OPENED.iter().any(|place| path.starts_with(place))
    }
}

fn is_read(file: &File) -> bool {
    !matches!(
        file.access,
        Access::Stat | Access::MayChange | Access::Overwrite
    )
}

/// Says what an approval opens. If nothing else objects, this still asks unless all of that is
/// allowed anyway.
pub(super) fn explain(
    call: LayerCall,
    analysis: &CallAnalysis,
    opened: &Opened,
    objections: &mut Vec<Reason>,
) {
    let Some(line) = analysis.texts_of(Kind::Shell).next() else {
        return;
    };
    if opened.is_empty() || (objections.is_empty() && is_allowed(call, analysis, opened)) {
        return;
    }

    let quote = |paths: &[PathBuf]| {
        let named = paths.iter().take(MAX_NAMED);
        named.map(|path| line.logging.quote_path(path)).collect()
    };
    let cause = Cause::Opens {
        read: quote(&opened.read),
        write: quote(&opened.write),
    };
    objections.insert(objections.len().min(1), Reason::ask(cause));
}

/// Whether a line to which nothing objects may have these places unasked. Allow rules then cover
/// the files that it names, but a whole folder is opened for each.
fn is_allowed(call: LayerCall, analysis: &CallAnalysis, opened: &Opened) -> bool {
    let surroundings = Surroundings::new(&call.layer.map, call.facts);
    let roots = call.tool.row.roots(call.project, call.facts);

    // A file in the scope is opened only to lift a protection or an ask rule.
    let mut all = opened.read.iter().chain(&opened.write);
    if all.any(|path| roots.iter().any(|root| path.starts_with(root))) {
        return false;
    }

    let mut commands = analysis.commands.iter().map(|command| &command.value);
    let uses_only_named_files =
        !analysis.has_doubts && commands.all(|command| command.routine || command.only_edits);

    let mut folders = opened.write.iter();
    uses_only_named_files
        || folders.all(|folder| {
            surroundings.is_client_workspace(folder) || allow::edits_whole_folder(call, folder)
        })
}

//! Where `cp`, `mv` and `ln` put things.

use std::path::{Path, PathBuf};

use super::familiar::Usage;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::{Meaning, Transfer};
use crate::kinds::shell::command::Behaviour;
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::Arguments;
use crate::kinds::shell::{Access, Unanalysable};
use crate::kinds::{Entry, path, tree};

/// How many entries of a copied or moved folder are followed to their destination.
const MAX_ENTRIES: usize = 2000;

/// With these options, a target that is a folder may be replaced, and not entered.
const REPLACING_OPTIONS: &str = "-T -n --no-target-directory --no-dereference";

/// The operand or option that says where the sources go.
struct Target {
    path: PathBuf,
    /// A source may land inside it, under the source's own name.
    may_be_entered: bool,
    /// A source may take its place.
    may_be_replaced: bool,
}

impl Analyser<'_> {
    /// Records the sources of a copy, move or link, and every path that they may land on.
    pub(super) fn follow_transfer(&mut self, usage: &Usage, transfer: Transfer) -> Behaviour {
        let (sources, target) = sources_and_target(&usage.arguments);
        let target = self.target(usage, &target, sources.len());
        let extent = usage.extent();

        // A source can be changed through a link to it, so linking counts as changing it.
        let makes_links = transfer == Transfer::Link || usage.arguments.has(Meaning::MakesLinks);
        let source_access = if transfer == Transfer::Copy && !makes_links {
            Access::Read
        } else {
            Access::Write
        };

        let mut new_links = Vec::new();
        for source in sources {
            let source_path = usage.folder.join(&source.text);
            self.record_file(source, usage.folder, source_access, extent);
            if usage.follows_links() {
                self.record_link_targets(&source_path);
            }

            let may_hold_links = extent == Extent::Tree
                && matches!(self.entry(&source_path), Some(Entry::Link | Entry::Folder));

            for destination in target.destinations(&source.text) {
                self.record_destination(&source_path, &destination, extent);

                if makes_links || may_hold_links {
                    self.history.confuses_wildcards = true;
                    new_links.push(path::resolve(&destination, self.facts).unwrap_or(destination));
                }
            }
        }

        // The links affect later commands, and not the other sources of this one.
        self.history.new_links.append(&mut new_links);

        if makes_links {
            Behaviour::DoesMore
        } else {
            Behaviour::OnlyEdits
        }
    }

    fn target(&self, usage: &Usage, target: &Arg, source_count: usize) -> Target {
        let path = usage.folder.join(&target.text);
        let is_folder = self.is_folder(&path) || target.text.ends_with('/') || source_count > 1;

        Target {
            path,
            // An earlier command may have made a folder of that name.
            may_be_entered: is_folder || self.history.changed_disk,
            may_be_replaced: !is_folder || usage.arguments.has_named(REPLACING_OPTIONS),
        }
    }

    /// Records a destination as written, with all that a folder brings along. Other rules may apply
    /// to those files at the destination than at the source.
    fn record_destination(&mut self, source: &Path, destination: &Path, extent: Extent) {
        if destination != Path::new("/dev/null") {
            self.record_path(destination, Access::Overwrite, extent);
        }

        if extent == Extent::Tree {
            for relative in self.contents(source) {
                self.record_path(
                    &destination.join(relative),
                    Access::Overwrite,
                    Extent::Itself,
                );
            }
        }
    }

    /// What a folder holds, relative to it.
    fn contents(&mut self, folder: &Path) -> Vec<PathBuf> {
        // A source that cannot be resolved has been reported already.
        let Ok(readings) = path::exact(folder, self.facts) else {
            return Vec::new();
        };
        let Some(root) = readings.resolved.first() else {
            return Vec::new();
        };

        let mut contents = Vec::new();
        let walk = tree::find(&readings, self.facts, |found| {
            if let Ok(relative) = found.strip_prefix(root) {
                contents.push(relative.to_owned());
            }
            contents.len() > MAX_ENTRIES
        });
        self.ok_or_report(walk);

        if contents.len() > MAX_ENTRIES {
            self.report(Unanalysable::TooManyFilesToCopy);
        }
        contents
    }
}

impl Target {
    /// The paths that one source may land on.
    fn destinations(&self, source: &str) -> Vec<PathBuf> {
        let mut destinations = Vec::new();

        if self.may_be_entered {
            destinations.push(self.path.join(name_at_destination(source)));
        }
        if self.may_be_replaced {
            destinations.push(self.path.clone());
        }

        destinations
    }
}

fn sources_and_target(arguments: &Arguments) -> (&[Arg], Arg) {
    let operands = arguments.operands.as_slice();

    if let Some(folder) = arguments.values(Meaning::TargetFolder).last() {
        return (operands, folder.clone());
    }

    match operands {
        // `ln file` makes its link in the working folder.
        [] | [_] => (operands, Arg::literal(".")),
        [sources @ .., target] => (sources, target.clone()),
    }
}

/// The name that a source gets inside the target. With `.`, its contents land in the target itself.
fn name_at_destination(source: &str) -> &str {
    match source.trim_end_matches('/').rsplit('/').next() {
        None | Some("..") => ".",
        Some(name) => name,
    }
}

//! `cp`, `mv` and `ln`.

use std::path::Path;

use super::expand::Arg;
use super::familiar::Operands::{self, Copied, Linked};
use super::options::Parsed;
use super::run::Call;
use super::{Access, Shell};
use crate::kinds::{Entry, path, tree};

const MAX_ARRIVALS: usize = 2000;

impl Shell<'_> {
    /// Through a link its source can be changed, so making one counts as a change of the source.
    pub(super) fn transfer(&mut self, call: Call, role: Operands, parsed: &Parsed, tree: bool) {
        let (folder, here) = (call.folder, Arg::new(".", None));
        let (target, sources) = match (
            parsed.find(&["-t", "--target-directory"]),
            parsed.operands.as_slice(),
        ) {
            (Some(flag), all) => (flag.value.as_ref().unwrap_or(&here), all),
            (None, [sources @ .., target]) if !sources.is_empty() => (target, sources),
            (None, all) => (&here, all),
        };
        let links = role == Linked || parsed.has_mark("+");
        let target_path = folder.join(&target.text);
        let is_inside =
            self.is_folder(&target_path) || target.text.ends_with('/') || sources.len() > 1;
        let may_be_inside = is_inside || self.touched.changed_disk;
        let replaces = !is_inside
            || parsed
                .find(&["-T", "-n", "--no-target-directory", "--no-dereference"])
                .is_some();
        let mut linked = Vec::new();
        for source in sources {
            let source_path = folder.join(&source.text);
            self.file(
                source,
                folder,
                if role == Copied && !links {
                    Access::Read
                } else {
                    Access::Write
                },
                tree,
            );
            if parsed.has_mark("@") {
                self.follow_links(&source_path);
            }
            let name = source
                .text
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|name| *name != "..")
                .unwrap_or(".");
            let arrivals = [
                may_be_inside.then(|| target_path.join(name)),
                replaces.then(|| target_path.clone()),
            ];
            for arrival in arrivals.into_iter().flatten() {
                self.arrive(&source_path, &arrival, tree);
                if links
                    || (tree
                        && matches!(self.entry(&source_path), Some(Entry::Link | Entry::Folder)))
                {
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
        let (true, Ok(readings)) = (tree, path::exact(source, self.facts)) else {
            return;
        };
        let mut arrivals = Vec::new();
        let search = tree::find(&readings, self.facts, |name| {
            let inside = readings
                .resolved
                .first()
                .and_then(|root| name.strip_prefix(root).ok());
            arrivals.extend(inside.map(|inside| destination.join(inside)));
            arrivals.len() > MAX_ARRIVALS
        });
        if self.accept(search).flatten().is_some() {
            self.doubt("a folder holds too much to follow where it all goes");
        }
        arrivals
            .iter()
            .for_each(|path| self.touch(path, Access::Write, false));
    }
}

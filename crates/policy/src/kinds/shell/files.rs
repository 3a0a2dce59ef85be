//! Records the files that redirections and commands touch.

use std::path::Path;

use super::expand::{Arg, PIPE};
use super::lex::Redirect;
use super::options::Flag;
use super::{Access, File, Shell};
use crate::kinds::{Entry, excerpt, path, tree};

impl Shell<'_> {
    /// Returns what a here-document or here-string gives the command to read.
    pub(super) fn redirect(&mut self, redirect: &Redirect, folder: &Path) -> Option<Arg> {
        if redirect.operator.starts_with("<<") {
            return Some(self.expand_whole(&redirect.target, folder));
        }
        for target in self.expand(&redirect.target, folder) {
            let is_descriptor = target
                .value()
                .is_some_and(|text| text.trim_end_matches('-').parse::<u32>().is_ok());
            let is_input = redirect
                .descriptor
                .as_deref()
                .is_none_or(|descriptor| descriptor == "0");
            match redirect.operator {
                "<&" | ">&" if target.is("-") || target.is("1") || target.is("2") => {}
                "<" if is_input => self.file(&target, folder, Access::Read, false),
                // `/dev/stdout` would open such a file again, for writing.
                "<" | "<&" | ">&" if is_descriptor || redirect.operator != ">&" => {
                    self.doubt("a file is passed on under another descriptor");
                    self.file(&target, folder, Access::Mention, false);
                }
                _ => self.file(&target, folder, Access::Write, false),
            }
        }
        None
    }

    pub(super) fn file(&mut self, arg: &Arg, folder: &Path, access: Access, tree: bool) {
        let Some(name) = arg.value() else {
            if access != Access::Mention {
                self.doubt(format!(
                    "the file {} is known only when the line runs",
                    excerpt(&arg.source)
                ));
            }
            return;
        };
        let is_stream = matches!(name, "/dev/null" | "/dev/stdout" | "/dev/stderr" | PIPE)
            || (access != Access::Write
                && matches!(name, "/dev/stdin" | "/dev/zero" | "/dev/urandom"));
        if name.starts_with("/dev/tcp/") || name.starts_with("/dev/udp/") {
            self.doubt("bash opens a network connection for `/dev/tcp` and `/dev/udp`");
        }
        let path = folder.join(name);
        if !is_stream
            && (access != Access::Mention || (!name.is_empty() && self.entry(&path).is_some()))
        {
            self.touch(&path, access, tree);
        }
    }

    /// Notes whatever in these arguments names a file that exists: `file`, `--option=file`, `@file` or `HEAD:file`.
    pub(super) fn mentions(&mut self, args: &[Arg], folder: &Path) {
        for arg in args.iter().filter(|arg| arg.text.len() < 4096) {
            let tail = arg
                .text
                .rsplit(['=', '@', ':', '<'])
                .next()
                .filter(|tail| tail.len() < arg.text.len());
            for text in [arg.text.as_str()].into_iter().chain(tail) {
                self.file(&arg.part(text), folder, Access::Mention, false);
            }
        }
    }

    pub(super) fn option_files(&mut self, flags: &[Flag], folder: &Path) {
        for flag in flags {
            match (flag.mark, &flag.value) {
                (Some('<' | '^' | '$'), Some(value)) => {
                    self.file(value, folder, Access::Read, false)
                }
                (Some('>'), Some(value)) => self.file(value, folder, Access::Write, false),
                _ => {}
            }
        }
    }

    pub(super) fn touch(&mut self, path: &Path, access: Access, tree: bool) {
        if !self.spend(4) {
            return;
        }
        let readings = path::exact(path, self.facts);
        let readings = if access == Access::Mention {
            readings.ok()
        } else {
            self.accept(readings)
        };
        let Some(readings) = readings else { return };
        if access != Access::List
            && self
                .touched
                .linked
                .iter()
                .any(|place| passes(path, &readings, place))
        {
            self.doubt(format!(
                "{} may lead through a link that the line itself makes",
                path::shown(path)
            ));
        }
        if access == Access::Write {
            self.touched.note_write(path, &readings);
        }
        if self
            .touched
            .recorded
            .insert((path.to_owned(), access, tree))
        {
            let tree = tree
                && readings
                    .resolved
                    .iter()
                    .any(|path| self.entry(path) == Some(Entry::Folder));
            self.analysis.files.push(File {
                readings,
                access,
                tree,
            });
        }
    }

    /// Says what is left out of the search that was just recorded at `position`, if one was.
    pub(super) fn narrow_search(&mut self, position: usize, search: tree::Search) {
        if let Some(file) = self
            .analysis
            .files
            .get_mut(position)
            .filter(|_| !self.touched.changed_ignoring)
        {
            self.touched.skipped_hidden |= search.skips_hidden;
            file.readings.search = search;
            // Another search of that folder may leave out less.
            self.touched.recorded.retain(|(_, _, tree)| !tree);
        }
    }

    /// For a search that follows links, adds every place outside `root` that it would come to.
    pub(super) fn follow_links(&mut self, root: &Path) {
        let (true, Ok(readings)) = (self.spend(1), path::exact(root, self.facts)) else {
            return;
        };
        let (mut outside, mut seen) = (Vec::new(), 0);
        let search = tree::find(&readings, self.facts, |name| {
            outside.extend(
                (!readings.names().any(|root| name.starts_with(root))).then(|| name.to_owned()),
            );
            seen += 1;
            false
        });
        self.accept(search);
        self.spend(seen / 16);
        for target in outside {
            if !self
                .touched
                .recorded
                .contains(&(target.clone(), Access::Read, true))
            {
                self.touch(&target, Access::Read, true);
                self.nested(|shell| shell.follow_links(&target));
            }
        }
    }

    pub(super) fn entry(&self, path: &Path) -> Option<Entry> {
        self.facts.entry(path).ok().flatten()
    }

    pub(super) fn is_folder(&self, path: &Path) -> bool {
        self.entry(&path.join(".")) == Some(Entry::Folder)
    }
}

/// Whether the way to `path` goes by `place`, even if `..` leads back out of it.
fn passes(path: &Path, readings: &path::Readings, place: &Path) -> bool {
    readings.touches(place)
        || path
            .components()
            .any(|component| component == std::path::Component::ParentDir)
}

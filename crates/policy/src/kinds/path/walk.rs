//! Follows a path as the kernel does: one component at a time, through symbolic links.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::{lexical, unreadable};
use crate::kinds::{Entry, Facts, Message, Problem, tree};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// How many entries of a folder are compared with a name that is missing from it.
const MAX_SIBLINGS: usize = 100_000;

/// How a component of the path is compared with the names in a folder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NameMatching {
    Exact,
    /// A missing name stands for one that differs only in its Unicode form. The reference
    /// filesystem server opens files in this way.
    AnyUnicodeForm,
}

/// The result of one pass along a path.
#[derive(Default)]
pub(super) struct Walk {
    /// Where the path leads. Nothing needs to exist there.
    pub end: PathBuf,
    /// The link that the path's last component names, if it names one.
    pub last_link: Option<PathBuf>,
    /// The whole path as it stood at each link on the way.
    pub aliases: Vec<PathBuf>,
}

impl Walk {
    /// Follows an absolute path to its end.
    pub fn along(path: &Path, matching: NameMatching, facts: &dyn Facts) -> Result<Self, Problem> {
        let mut walk = Self::default();
        let mut remaining = Cow::Borrowed(path);

        for _ in 0..=MAX_LINKS {
            match walk.advance_to_link(&remaining, matching, facts)? {
                Some(onward) => remaining = onward.into(),
                None => return Ok(walk),
            }
        }

        let message = Message::new()
            .quote_path(path)
            .say(" leads through too many links");
        Err(Problem::Refused(message))
    }

    /// Advances to the folder that holds the first link, and returns the path that remains from
    /// there. Returns `None` if the path ends without a link.
    fn advance_to_link(
        &mut self,
        path: &Path,
        matching: NameMatching,
        facts: &dyn Facts,
    ) -> Result<Option<PathBuf>, Problem> {
        // Nothing exists beneath a missing folder, but `..` can climb back out of one.
        let mut missing_depth = 0usize;
        let mut components = path.components();

        while let Some(component) = components.next() {
            match component {
                Component::CurDir => {}
                Component::Prefix(_) | Component::RootDir => self.end.push(component),
                Component::ParentDir => {
                    self.end.pop();
                    missing_depth = missing_depth.saturating_sub(1);
                }
                Component::Normal(name) if missing_depth > 0 => {
                    self.end.push(name);
                    missing_depth += 1;
                }
                Component::Normal(name) => match self.enter(name, matching, facts)? {
                    None => missing_depth = 1,
                    Some(Entry::File | Entry::Folder) => {}
                    Some(Entry::Link) => {
                        let onward = self.follow_link(components.as_path(), facts)?;
                        return Ok(Some(onward));
                    }
                },
            }
        }

        Ok(None)
    }

    /// Moves on by one name, and says what is there.
    fn enter(
        &mut self,
        name: &OsStr,
        matching: NameMatching,
        facts: &dyn Facts,
    ) -> Result<Option<Entry>, Problem> {
        self.end.push(name);
        let found = entry(&self.end, facts)?;

        if found.is_some() || matching == NameMatching::Exact {
            return Ok(found);
        }

        let Some((sibling, found)) = equivalent_sibling(&self.end, facts)? else {
            return Ok(None);
        };
        self.end.set_file_name(sibling);

        Ok(Some(found))
    }

    /// Steps back from the link at `self.end`, and returns its target joined with `rest`.
    fn follow_link(&mut self, rest: &Path, facts: &dyn Facts) -> Result<PathBuf, Problem> {
        // `/proc/self/cwd` would lead to byleave's folder here, and to the server's own there.
        if self.end.starts_with("/proc") {
            let message = Message::new()
                .quote_path(&self.end)
                .say(" leads elsewhere for each process");
            return Err(Problem::Refused(message));
        }

        let target = facts
            .read_link(&self.end)
            .map_err(|error| unreadable(&self.end, &error))?;

        self.aliases.push(lexical(&self.end.join(rest)));

        if rest.as_os_str().is_empty() && self.last_link.is_none() {
            self.last_link = Some(self.end.clone());
        }

        self.end.pop();
        Ok(target.join(rest))
    }
}

/// What a server of the same user would find at `path`.
pub(super) fn entry(path: &Path, facts: &dyn Facts) -> Result<Option<Entry>, Problem> {
    let error = match facts.entry(path) {
        Ok(found) => return Ok(found),
        Err(error) => error,
    };

    match error.kind() {
        // The server cannot pass a closed folder either, and no file has a name that is too long.
        ErrorKind::PermissionDenied | ErrorKind::InvalidFilename => Ok(None),
        _ => Err(unreadable(path, &error)),
    }
}

/// The entry beside `path` whose name differs from its own only in Unicode form.
fn equivalent_sibling(
    path: &Path,
    facts: &dyn Facts,
) -> Result<Option<(OsString, Entry)>, Problem> {
    let Some(folder) = path.parent() else {
        return Ok(None);
    };
    let Some(name) = path.file_name().and_then(OsStr::to_str) else {
        return Ok(None);
    };

    for (sibling, found) in tree::entries(folder, MAX_SIBLINGS, facts)? {
        if let Some(sibling_name) = sibling.to_str()
            && sibling_name.nfc().eq(name.nfc())
        {
            return Ok(Some((sibling, found)));
        }
    }

    Ok(None)
}

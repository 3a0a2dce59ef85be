//! Every file that a path argument may mean.
//!
//! Servers read paths differently. One expands `~` and another does not; one removes `..` before
//! it follows links and another afterwards. Each such interpretation is called a reading, and
//! every reading is judged.

mod spelling;
mod walk;

use std::io;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::tree::Search;
use super::{Facts, Message, Problem};
use walk::{NameMatching, Walk};

const MAX_BYTES: usize = 4096;

/// The folders that `~` and relative paths start from. Both are absolute.
#[derive(Clone, Copy, Debug)]
pub struct Base<'a> {
    pub home: &'a Path,
    pub folder: &'a Path,
}

/// The meanings of one path. All are absolute, without `.` or `..`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Readings {
    /// The files that may be opened, with links resolved. Never empty; the likeliest is first.
    pub resolved: Vec<PathBuf>,
    /// What only a change can reach: a link itself, which a move or a deletion acts on, or a new
    /// folder that is literally called `~`.
    pub when_changed: Vec<PathBuf>,
    /// Other names of those files: as spelled, by way of each link, and in each Unicode form.
    pub aliases: Vec<PathBuf>,
    /// Whether deny and ask rules must match without regard to case.
    pub ignores_case: bool,
    /// For a folder that is searched, what the search leaves out.
    pub search: Search,
    /// Why there may be further readings. If there is any such reason, the call asks.
    pub unknown: Vec<Message>,
}

/// Reads a path argument in every way that a server is known to.
pub fn readings(spelling: &str, base: &Base, facts: &dyn Facts) -> Result<Readings, Problem> {
    if spelling.len() > MAX_BYTES {
        let why = format!("a path may be at most {MAX_BYTES} bytes long");
        return Err(Problem::Refused(why.into()));
    }

    if spelling.contains('\0') {
        let why = "a path may not hold a NUL character";
        return Err(Problem::Refused(why.into()));
    }

    let mut readings = Readings::default();

    for text in spelling::variants(spelling)? {
        readings.add_variant(&text, base, facts)?;
    }

    Ok(readings.finish(facts))
}

/// The readings of an absolute path in which nothing is left to expand.
pub fn exact(path: &Path, facts: &dyn Facts) -> Result<Readings, Problem> {
    let mut readings = Readings::default();
    readings.add_absolute(path, facts)?;

    Ok(readings.finish(facts))
}

/// Where the kernel would arrive from an absolute path, also when the file does not exist yet.
pub fn resolve(path: &Path, facts: &dyn Facts) -> Result<PathBuf, Problem> {
    let walk = Walk::along(path, NameMatching::Exact, facts)?;

    Ok(walk.end)
}

/// Removes `.` and `..` without looking at links.
pub fn lexical(path: &Path) -> PathBuf {
    let mut normalised = PathBuf::with_capacity(path.as_os_str().len());

    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                normalised.pop();
            }
            other => normalised.push(other),
        }
    }

    normalised
}

impl Readings {
    /// The files that the call may reach, given whether it changes what the path names. Scopes and
    /// allow rules must cover all of them.
    pub fn reached(&self, changed: bool) -> impl Iterator<Item = &Path> {
        let by_changing: &[PathBuf] = if changed { &self.when_changed } else { &[] };

        self.resolved
            .iter()
            .chain(by_changing)
            .map(PathBuf::as_path)
    }

    /// Every name of every file that may be reached. A deny or ask rule needs to match only one.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.resolved
            .iter()
            .chain(&self.when_changed)
            .chain(&self.aliases)
            .map(PathBuf::as_path)
    }

    /// Whether any name is `place` or beneath it. This is the test for places that are off limits.
    pub fn touches(&self, place: &Path) -> bool {
        if self.names().any(|name| name.starts_with(place)) {
            return true;
        }

        if !self.ignores_case {
            return false;
        }

        let place = lower_case(place);
        self.names()
            .any(|name| lower_case(name).starts_with(&place))
    }

    /// Adds the readings of one text, by a server that expands `~` and variables and by one that
    /// does not.
    fn add_variant(&mut self, text: &str, base: &Base, facts: &dyn Facts) -> Result<(), Problem> {
        let literal = base.folder.join(text);

        let Some(expanded) = spelling::expand(text, base, &mut self.unknown) else {
            return self.add_absolute(&literal, facts);
        };
        self.add_absolute(&base.folder.join(expanded), facts)?;

        // A server that expands nothing finds nothing to read at `./~/x`, unless something really
        // has that name or `..` leads back out. It could still create such a file.
        let unexpanded = resolve(&literal, facts)?;

        if text.contains("..") || walk::entry(&unexpanded, facts)?.is_some() {
            self.add_absolute(&literal, facts)?;
        } else {
            add_new(&mut self.when_changed, unexpanded);
        }

        Ok(())
    }

    /// Adds the kernel's reading of an absolute path, and those of servers that normalise it first.
    fn add_absolute(&mut self, path: &Path, facts: &dyn Facts) -> Result<(), Problem> {
        self.add_walk(Walk::along(path, NameMatching::Exact, facts)?);

        let normalised = lexical(path);

        if path.components().any(|part| part == Component::ParentDir) {
            self.add_walk(Walk::along(&normalised, NameMatching::Exact, facts)?);
        }

        if !normalised.as_os_str().is_ascii() {
            let walk = Walk::along(&normalised, NameMatching::AnyUnicodeForm, facts)?;
            self.add_walk(walk);
        }

        if !self.resolved.contains(&normalised) {
            add_new(&mut self.aliases, normalised);
        }

        Ok(())
    }

    fn add_walk(&mut self, walk: Walk) {
        add_new(&mut self.resolved, walk.end);

        if let Some(link) = walk.last_link {
            add_new(&mut self.when_changed, link);
        }

        for alias in walk.aliases {
            add_new(&mut self.aliases, alias);
        }
    }

    /// Adds what depends on all the readings: their Unicode forms, and whether case matters.
    fn finish(mut self, facts: &dyn Facts) -> Self {
        let mut unicode_forms: Vec<String> = Vec::new();

        for name in self.names().filter_map(Path::to_str) {
            if !name.is_ascii() {
                unicode_forms.push(name.nfc().collect());
                unicode_forms.push(name.nfd().collect());
            }
        }

        for form in unicode_forms {
            add_new(&mut self.aliases, form.into());
        }

        self.ignores_case = self.resolved.iter().any(|path| facts.ignores_case(path));
        self
    }
}

/// The problem of a path that the file system would not tell us about.
pub(super) fn unreadable(path: &Path, error: &io::Error) -> Problem {
    let message = Message::new()
        .quote_path(path)
        .say(format!(" cannot be examined: {error}"));

    Problem::CannotTell(message)
}

/// Appends an item unless the list already holds it.
pub(crate) fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn lower_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

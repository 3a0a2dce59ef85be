//! Every file that a spelling may mean. Servers read paths differently, so each reading is judged.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::tree::Search;
use super::{Entry, Facts, Problem, excerpt};

const MAX_BYTES: usize = 4096;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const MAX_SIBLINGS: usize = 100_000;

/// What `~` and relative paths start from. Both are absolute.
#[derive(Clone, Copy, Debug)]
pub struct Base<'a> {
    pub home: &'a Path,
    pub folder: &'a Path,
}

/// The meanings of one path. All are absolute, without `.` or `..`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Readings {
    /// The files that may be opened, links resolved. Never empty; the likeliest is first.
    pub resolved: Vec<PathBuf>,
    /// What only a change can reach: a link itself, which a move or delete acts on, or a new folder called `~`.
    pub when_changed: Vec<PathBuf>,
    /// Other names of those files: as spelled, by way of each link, and in each Unicode form.
    pub aliases: Vec<PathBuf>,
    /// Whether deny and ask rules must match without regard to case.
    pub ignores_case: bool,
    /// For a folder that is searched, what the search leaves out.
    pub search: Search,
    /// Why there may be further readings. Any entry means "cannot tell".
    pub unknown: Vec<String>,
}

impl Readings {
    /// Scopes and allow rules must cover all of these.
    pub fn reached(&self, changed: bool) -> impl Iterator<Item = &Path> {
        self.resolved
            .iter()
            .chain(self.when_changed.iter().filter(move |_| changed))
            .map(PathBuf::as_path)
    }

    /// A deny or ask rule needs to match only one of these.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.reached(true)
            .chain(self.aliases.iter().map(PathBuf::as_path))
    }

    /// Whether any name is `place` or beneath it. For places that are off limits.
    pub fn touches(&self, place: &Path) -> bool {
        self.names().any(|name| {
            name.starts_with(place) || (self.ignores_case && fold(name).starts_with(fold(place)))
        })
    }

    /// Adds the kernel's reading of an absolute path, and that of a server which tidies the path first.
    fn add(&mut self, path: &Path, facts: &dyn Facts) -> Result<(), Problem> {
        let tidy = lexical(path);
        self.add_walk(Walk::along(path, Names::Exact, facts)?);
        if path
            .components()
            .any(|component| component == Component::ParentDir)
        {
            self.add_walk(Walk::along(&tidy, Names::Exact, facts)?);
        }
        if !tidy.as_os_str().is_ascii() {
            self.add_walk(Walk::along(&tidy, Names::Equivalent, facts)?);
        }
        if !self.resolved.contains(&tidy) {
            add_new(&mut self.aliases, tidy);
        }
        Ok(())
    }

    fn add_walk(&mut self, walk: Walk) {
        add_new(&mut self.resolved, walk.end);
        walk.last_link
            .into_iter()
            .for_each(|link| add_new(&mut self.when_changed, link));
        walk.aliases
            .into_iter()
            .for_each(|alias| add_new(&mut self.aliases, alias));
    }

    fn finish(mut self, facts: &dyn Facts) -> Self {
        let accented = self
            .names()
            .filter_map(Path::to_str)
            .filter(|name| !name.is_ascii());
        let forms: Vec<String> = accented
            .flat_map(|name| [name.nfc().collect(), name.nfd().collect()])
            .collect();
        forms
            .into_iter()
            .for_each(|form| add_new(&mut self.aliases, form.into()));
        self.ignores_case = self.resolved.iter().any(|path| facts.ignores_case(path));
        self
    }
}

/// Reads a path argument in every way that a server is known to.
pub fn readings(spelling: &str, base: &Base, facts: &dyn Facts) -> Result<Readings, Problem> {
    if spelling.len() > MAX_BYTES {
        return Err(Problem::Refused(format!(
            "a path may be at most {MAX_BYTES} bytes long"
        )));
    }
    if spelling.contains('\0') {
        return Err(Problem::Refused(
            "a path may not hold a NUL character".into(),
        ));
    }
    let mut readings = Readings::default();
    for text in respellings(spelling)? {
        let literal = base.folder.join(text.as_ref());
        let Some(expanded) = expand(&text, base, &mut readings.unknown) else {
            readings.add(&literal, facts)?;
            continue;
        };
        readings.add(&base.folder.join(expanded), facts)?;
        // A server that expands nothing finds nothing to read there, unless something really has that name.
        let unexpanded = Walk::along(&literal, Names::Exact, facts)?;
        if text.contains("..") || entry(&unexpanded.end, facts)?.is_some() {
            readings.add(&literal, facts)?;
        } else {
            add_new(&mut readings.when_changed, unexpanded.end);
        }
    }
    Ok(readings.finish(facts))
}

/// The readings of an absolute path in which nothing is left to expand.
pub fn exact(path: &Path, facts: &dyn Facts) -> Result<Readings, Problem> {
    let mut readings = Readings::default();
    readings.add(path, facts)?;
    Ok(readings.finish(facts))
}

/// Where the kernel would arrive, also when the file does not exist yet. `path` is absolute.
pub fn resolve(path: &Path, facts: &dyn Facts) -> Result<PathBuf, Problem> {
    Ok(Walk::along(path, Names::Exact, facts)?.end)
}

/// Removes `.` and `..` without looking at links.
pub fn lexical(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}

/// The text as given, and as servers that clean up their input see it.
fn respellings(spelling: &str) -> Result<Vec<Cow<'_, str>>, Problem> {
    let is_padding =
        |character: char| character.is_whitespace() || matches!(character, '"' | '\'' | '\u{feff}');
    let trimmed = spelling.trim_matches(is_padding);
    if let Some((scheme, _)) = trimmed.split_once(':')
        && (scheme.eq_ignore_ascii_case("file")
            || (trimmed.contains("://") && super::url::is_scheme(scheme)))
    {
        let file = url::Url::parse(trimmed)
            .ok()
            .filter(|url| url.scheme() == "file");
        let path =
            file.and_then(|url| url.to_file_path().ok()?.into_os_string().into_string().ok());
        let path = path.ok_or_else(|| {
            Problem::Refused(format!("{} is an address, not a path", excerpt(spelling)))
        })?;
        return Ok(vec![path.into(), spelling.into()]);
    }
    let mut texts = vec![Cow::Borrowed(spelling)];
    add_new(&mut texts, trimmed.into());
    if cfg!(unix) && trimmed.contains('\\') {
        texts.push(trimmed.replace('\\', "/").into());
    }
    Ok(texts)
}

/// The text with `~`, `$HOME` and `$PWD` filled in, if it has any of them.
fn expand(text: &str, base: &Base, unknown: &mut Vec<String>) -> Option<OsString> {
    let mut expanded = OsString::new();
    let mut rest = text;
    if let Some(after) = text.strip_prefix('~') {
        let user = after
            .split(std::path::is_separator)
            .next()
            .unwrap_or_default();
        if user.is_empty() {
            expanded.push(base.home);
            rest = after;
        } else if user
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-+".contains(&byte))
        {
            add_new(
                unknown,
                format!("{} may mean another user's home folder", excerpt(text)),
            );
        }
    }
    let mut changed = !expanded.is_empty();
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push(before);
        let (name, following) = variable(after);
        rest = following;
        match name {
            "HOME" => expanded.push(base.home),
            "PWD" => expanded.push(base.folder),
            _ => {
                if may_be_set(name, expanded.is_empty()) {
                    add_new(
                        unknown,
                        format!("a server may replace `${name}` in {}", excerpt(text)),
                    );
                }
                expanded.push("$");
                rest = after;
                continue;
            }
        }
        changed = true;
    }
    changed.then(|| {
        expanded.push(rest);
        expanded
    })
}

/// Splits what follows a `$` into a variable's name and the rest.
fn variable(text: &str) -> (&str, &str) {
    let braced = text
        .strip_prefix('{')
        .and_then(|inside| inside.split_once('}'));
    let length = text
        .bytes()
        .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        .count();
    braced.unwrap_or_else(|| text.split_at(length))
}

/// Servers leave unset variables alone, so `Outer$Inner.class` and `routes/$id.tsx` are only names.
fn may_be_set(name: &str, starts_path: bool) -> bool {
    const USUAL: [&str; 12] = [
        "_", "LANG", "LOGNAME", "OLDPWD", "PATH", "SHELL", "TEMP", "TERM", "TMP", "TMPDIR", "TZ",
        "USER",
    ];
    let capitals = name.starts_with(|first: char| first.is_ascii_uppercase())
        && !name.contains(char::is_lowercase);
    USUAL.contains(&name) || (capitals && (starts_path || name.contains('_')))
}

#[derive(Clone, Copy, PartialEq)]
enum Names {
    Exact,
    /// A missing name stands for one that differs only in Unicode form, as the reference filesystem server has it.
    Equivalent,
}

/// One pass along a path, a component at a time.
#[derive(Default)]
struct Walk {
    end: PathBuf,
    last_link: Option<PathBuf>,
    aliases: Vec<PathBuf>,
}

impl Walk {
    fn along(path: &Path, names: Names, facts: &dyn Facts) -> Result<Self, Problem> {
        let mut walk = Self::default();
        let mut ahead = Cow::Borrowed(path);
        for _ in 0..=MAX_LINKS {
            match walk.until_link(&ahead, names, facts)? {
                Some(onward) => ahead = onward.into(),
                None => return Ok(walk),
            }
        }
        Err(Problem::Refused(format!(
            "{} leads through too many links",
            shown(path)
        )))
    }

    /// Stops in the folder of the first link, and returns the way on from there.
    fn until_link(
        &mut self,
        path: &Path,
        names: Names,
        facts: &dyn Facts,
    ) -> Result<Option<PathBuf>, Problem> {
        let mut components = path.components();
        // Nothing is beneath a missing folder, but `..` can climb back out of it.
        let mut missing = 0usize;
        while let Some(component) = components.next() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    self.end.pop();
                    missing = missing.saturating_sub(1);
                }
                Component::Prefix(_) | Component::RootDir => self.end.push(component),
                Component::Normal(name) => {
                    self.end.push(name);
                    match if missing == 0 {
                        self.look(name, names, facts)?
                    } else {
                        None
                    } {
                        None => missing += 1,
                        Some(Entry::Link) => {
                            return self.follow(components.as_path(), facts).map(Some);
                        }
                        Some(Entry::File | Entry::Folder) => {}
                    }
                }
            }
        }
        Ok(None)
    }

    fn look(
        &mut self,
        name: &OsStr,
        names: Names,
        facts: &dyn Facts,
    ) -> Result<Option<Entry>, Problem> {
        let found = entry(&self.end, facts)?;
        let (None, Names::Equivalent, Some(folder), Some(name)) =
            (found, names, self.end.parent(), name.to_str())
        else {
            return Ok(found);
        };
        let mut siblings = facts
            .list(folder, MAX_SIBLINGS)
            .unwrap_or_default()
            .into_iter();
        let twin = siblings.find(|(sibling, _)| {
            sibling
                .to_str()
                .is_some_and(|sibling| sibling.nfc().eq(name.nfc()))
        });
        Ok(twin.map(|(sibling, entry)| {
            self.end.set_file_name(sibling);
            entry
        }))
    }

    fn follow(&mut self, rest: &Path, facts: &dyn Facts) -> Result<PathBuf, Problem> {
        if self.end.starts_with("/proc") {
            return Err(Problem::Refused(format!(
                "{} leads elsewhere for each process",
                shown(&self.end)
            )));
        }
        let target = facts
            .read_link(&self.end)
            .map_err(|error| unreadable(&self.end, &error))?;
        self.aliases.push(lexical(&self.end.join(rest)));
        if rest.as_os_str().is_empty() {
            self.last_link.get_or_insert_with(|| self.end.clone());
        }
        self.end.pop();
        Ok(target.join(rest))
    }
}

fn entry(path: &Path, facts: &dyn Facts) -> Result<Option<Entry>, Problem> {
    match facts.entry(path) {
        // No file has a name that is too long. A server of the same user cannot pass a closed folder either.
        Err(error) if is_dead_end(&error) => Ok(None),
        other => other.map_err(|error| unreadable(path, &error)),
    }
}

fn is_dead_end(error: &std::io::Error) -> bool {
    matches!(
        error.kind(),
        std::io::ErrorKind::PermissionDenied | std::io::ErrorKind::InvalidFilename
    )
}

pub(super) fn unreadable(path: &Path, error: &std::io::Error) -> Problem {
    Problem::CannotTell(format!("{} cannot be examined: {error}", shown(path)))
}

pub(super) fn shown(path: &Path) -> String {
    excerpt(&path.to_string_lossy())
}

fn fold(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

pub(super) fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

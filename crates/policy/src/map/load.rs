//! Puts the files of all levels together into one map.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::parse_toml;
use super::file::MapFile;
use super::reader::Reader;
use super::remembered::Remembered;
use super::server_reader::Inherited;
use super::source::without_mark;
use super::values::Spanned;
use super::{
    Approval, BUILTIN, Dirs, Level, Map, MapError, MapErrors, Rank, Server, Settings, Source,
    named_files, project,
};
use crate::rules::Rules;
use crate::{ClientRules, Example, Verdict};

/// A file that is valid TOML of the right shape, with the reader that interprets it.
struct ParsedFile<'a> {
    reader: Reader<'a>,
    contents: MapFile,
}

impl Map {
    /// Reads the sources, and reports every mistake in them at once. Several project files must be
    /// given with the outermost first.
    pub fn load(sources: &[Source], dirs: &Dirs) -> Result<Self, MapErrors> {
        // Clients' built-in tools have their rows even when there is no file at all.
        let blank = Source {
            level: Level::User,
            path: user_map(dirs),
            text: String::new(),
            includes: BTreeMap::new(),
        };
        let is_remembered = |source: &&Source| source.level == Level::Remembered;
        let (answers, mut levels): (Vec<_>, Vec<_>) = sources.iter().partition(is_remembered);
        if levels.is_empty() {
            levels.push(&blank);
        }
        levels.sort_by_key(|source| source.level);

        let files = parse(&levels, dirs)?;
        let (remembered, mut errors) = Remembered::read(answers.first().copied(), &levels, dirs);

        let mut map = Self::from_files(&files, remembered, dirs);
        map.sources = sources.to_vec();

        errors.extend(map.futile_allow_rules());
        for file in &files {
            errors.extend(file.reader.errors.take());
            map.ignored.extend(file.reader.ignored.take());
        }
        map.ignored.sort();
        map.ignored.dedup();

        match MapErrors::of(errors) {
            Some(errors) => Err(errors),
            None => Ok(map),
        }
    }

    /// There must be at least one file. Mistakes are left with the files' readers.
    fn from_files(files: &[ParsedFile], remembered: Remembered, dirs: &Dirs) -> Self {
        let project = project_folder(files, dirs);

        let mut servers = read_servers(files, project, &remembered);
        let builtin = match servers.remove(BUILTIN) {
            Some(adjusted) => adjusted,
            None => unadjusted_builtin(files, project),
        };

        let mut hooks = Vec::new();
        let mut rules = Vec::new();
        let mut role_tables = Vec::new();
        let mut examples = Vec::new();
        let mut own_files = vec![dirs.byleave_home.clone()];
        for ParsedFile { reader, contents } in files {
            hooks.extend(contents.hooks.iter().filter_map(|hook| reader.hook(hook)));
            rules.extend(reader.rules(contents, project));
            role_tables.push(reader.role_table(contents));
            examples.extend(Example::all(&contents.tests, &reader.lines));
            own_files.push(reader.source.path.clone());
        }

        rules.extend(remembered.rules);

        let mut named_files = named_files::in_commands(&servers, &hooks, dirs);
        for file in files {
            named_files.extend(file.reader.source.includes.keys().cloned());
        }

        let shared = |(name, server)| (name, Arc::new(server));
        Self {
            servers: servers.into_iter().map(shared).collect(),
            hooks,
            approval: approval(files),
            settings: Settings {
                oauth: setting(files, "[oauth]", |file| &file.oauth),
                notify: setting(files, "[notify]", |file| &file.notify),
                log: setting(files, "[log]", |file| &file.log),
                journal: setting(files, "[journal]", |file| &file.journal),
            },
            ignored: Vec::new(),
            examples,
            builtin: Arc::new(builtin),
            rules: Rules::new(rules),
            client_rules: ClientRules::default(),
            role_tables,
            dirs: dirs.clone(),
            project: files[0].reader.project.clone(),
            sources: Vec::new(),
            remembered_project: remembered.project,
            remembered_elsewhere: remembered.elsewhere,
            own_files,
            named_files,
        }
    }

    /// The mistake of an allow rule that names only tools which always ask.
    ///
    /// An included file belongs to a client that adds such rules by itself, so there they merely
    /// have no effect. The same goes for an offer that was accepted before its tool's row changed.
    fn futile_allow_rules(&self) -> Vec<MapError> {
        let mut errors = Vec::new();

        for rule in self.rules.iter() {
            if rule.verdict != Verdict::Allow || rule.included || rule.is_remembered {
                continue;
            }

            let rows = rule.named_rows(self);
            if let Some(first) = rows.first()
                && rows.iter().all(|row| row.effect.always_asks())
            {
                let cause = format!(
                    "`{}` cannot be allowed: a call that would {} always asks",
                    rule.text, first.effect
                );
                errors.push(MapError::new(&rule.origin, cause, "remove this rule"));
            }
        }
        errors
    }
}

fn user_map(dirs: &Dirs) -> PathBuf {
    dirs.byleave_home.join("byleave.toml")
}

fn parse<'a>(sources: &[&'a Source], dirs: &'a Dirs) -> Result<Vec<ParsedFile<'a>>, MapErrors> {
    let mut files = Vec::new();
    let mut errors = Vec::new();

    let project = project::folder(sources, dirs);

    for (rank, source) in sources.iter().enumerate() {
        let reader = Reader::new(source, rank, dirs, project.clone());
        match parse_toml(without_mark(&source.text), &reader.lines) {
            Ok(contents) => files.push(ParsedFile { reader, contents }),
            Err(error) => errors.push(error),
        }
    }

    match MapErrors::of(errors) {
        Some(errors) => Err(errors),
        None => Ok(files),
    }
}

/// The folder of the innermost project file, or else the working folder.
fn project_folder<'a>(files: &[ParsedFile<'a>], dirs: &'a Dirs) -> &'a Path {
    let mut sources = files.iter().map(|file| file.reader.source);

    match sources.rfind(|source| source.level == Level::Project) {
        Some(innermost) => innermost.folder(),
        None => &dirs.cwd,
    }
}

/// The highest file that names a server defines it, and each lower one narrows it.
fn read_servers(
    files: &[ParsedFile],
    project: &Path,
    remembered: &Remembered,
) -> BTreeMap<String, Server> {
    let mut servers = BTreeMap::new();
    let mut inherited = Inherited::default();

    for ParsedFile { reader, contents } in files {
        inherited = reader.inherited(contents, &inherited);

        for (name, table) in &contents.servers {
            if let Some(server) = servers.get_mut(name) {
                reader.narrow_server(server, table);
            } else if name == BUILTIN {
                let mut builtin = reader.builtin(Some(table), project, &inherited);
                if reader.source.level == Level::User {
                    remembered.widen(&mut builtin);
                }
                servers.insert(name.clone(), builtin);
            } else {
                servers.insert(name.clone(), reader.new_server(name, table, &inherited));
            }
        }
    }

    for server in servers.values_mut() {
        tighten_confirmation(server, server.rank, files);
    }
    servers
}

/// When no file mentions the built-in server, it inherits from the highest file.
fn unadjusted_builtin(files: &[ParsedFile], project: &Path) -> Server {
    let ParsedFile { reader, contents } = &files[0];
    let inherited = reader.inherited(contents, &Inherited::default());

    let mut server = reader.builtin(None, project, &inherited);
    tighten_confirmation(&mut server, reader.rank, files);
    server
}

/// No server is more lenient than the `confirmation` at the top of any file but its own.
fn tighten_confirmation(server: &mut Server, own_rank: Rank, files: &[ParsedFile]) {
    for file in files {
        if file.reader.rank != own_rank
            && let Some(confirmation) = &file.contents.confirmation
        {
            server.confirmation = server.confirmation.max(confirmation.value);
        }
    }
}

fn approval(files: &[ParsedFile]) -> Approval {
    let default = Approval::default();

    // Holding a call for longer permits nothing, so the lowest file has the last word on it.
    let mut lowest_first = files.iter().rev();
    let wait = lowest_first.find_map(|file| file.contents.approval.wait);

    Approval {
        wait: wait.map_or(default.wait, |period| period.0),
        expires: limit(files, default.expires, |file| {
            Some(file.approval.expires?.0)
        }),
        max_pending: limit(files, default.max_pending, |file| file.approval.max_pending),
    }
}

/// A limit that any file may lower. A project's file may raise it above the default only when that
/// is the highest file.
fn limit<T: Ord + Copy>(
    files: &[ParsedFile],
    default: T,
    read: impl Fn(&MapFile) -> Option<T>,
) -> T {
    let may_raise =
        |file: &&ParsedFile| file.reader.rank == 0 || file.reader.source.level != Level::Project;
    let mut trusted = files.iter().filter(may_raise);
    let ceiling = trusted.find_map(|file| read(&file.contents));

    let written = files.iter().filter_map(|file| read(&file.contents));
    written.fold(ceiling.unwrap_or(default), Ord::min)
}

/// A table that configures byleave itself comes whole from the highest file that has it, and never
/// from a project.
fn setting<T: Clone + Default>(
    files: &[ParsedFile],
    name: &str,
    read: impl Fn(&MapFile) -> &Option<Spanned<T>>,
) -> T {
    let mut chosen: Option<(&Path, &T)> = None;

    for ParsedFile { reader, contents } in files {
        let Some(table) = read(contents) else {
            continue;
        };

        if let Some((higher_file, _)) = chosen {
            reader.ignore(table, name, higher_file);
        } else if reader.source.level == Level::Project {
            reader.ignore(table, name, &user_map(reader.dirs));
        } else {
            chosen = Some((&reader.source.path, &table.value));
        }
    }

    match chosen {
        Some((_, settings)) => settings.clone(),
        None => T::default(),
    }
}

//! A project with a journal, a command that changes it, and a picture of its whole tree.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use byleave_journal::{Call, CallInfo, Journal, Limits, Obstacle, Recorder};
use rustix::fs::{CWD, RenameFlags, XattrFlags};
use tempfile::TempDir;

pub const LIMITS: Limits = Limits {
    age: std::time::Duration::from_hours(14 * 24),
    bytes: 1 << 30,
};

const ATTRIBUTE: &str = "user.note";

pub struct Site {
    _folder: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub journal: Journal,
}

/// One line for each path, with all that an undo restores.
pub type Tree = BTreeMap<PathBuf, String>;

/// Makes changes as a contained command does, each announced to its recorder.
pub struct Command {
    pub recorder: Recorder,
    project: PathBuf,
}

impl Site {
    pub fn new() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        fs::create_dir(&project).unwrap();

        Self {
            _folder: folder,
            journal: Journal::open(&home, LIMITS),
            home,
            project,
        }
    }

    /// A project that holds these files, each with its own name as its content.
    pub fn with(names: &[&str]) -> Self {
        let site = Self::new();
        for name in names {
            fs::create_dir_all(site.path(name).parent().unwrap()).unwrap();
            site.write(name, name);
        }
        site
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.project.join(name)
    }

    /// Writes as the user does, with no record.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn info(&self, call: &str) -> CallInfo {
        CallInfo {
            call: call.to_owned(),
            session: "session".to_owned(),
            scope: vec![self.project.clone()],
            ..CallInfo::default()
        }
    }

    pub fn command(&self, call: &str) -> Command {
        self.command_for(self.info(call))
    }

    pub fn command_for(&self, info: CallInfo) -> Command {
        Command {
            recorder: self.journal.begin(info),
            project: self.project.clone(),
        }
    }

    /// Takes these calls back as the call `id`, and returns what is left, by name.
    pub fn undo_as(&self, id: &str, calls: &[&str], is_forced: bool) -> Vec<(String, Obstacle)> {
        let history = self.journal.history().unwrap();
        let is_chosen = |call: &&Call| calls.contains(&call.info.call.as_str());
        let chosen: Vec<&Call> = history.calls().iter().filter(is_chosen).collect();

        let undo = history.plan_undo(&chosen, is_forced).unwrap();
        let left = undo.run(self.info(id)).obstacles.into_iter();
        let name = |path: PathBuf| {
            path.strip_prefix(&self.project)
                .unwrap_or(&path)
                .display()
                .to_string()
        };
        left.map(|(path, why)| (name(path), why)).collect()
    }

    pub fn undo(&self, calls: &[&str]) -> Vec<(String, Obstacle)> {
        self.undo_as("undo", calls, false)
    }

    /// The folder of each call in the journal.
    pub fn call_folders(&self) -> Vec<PathBuf> {
        let sessions = children(&self.home.join("journal/sessions"));
        sessions
            .iter()
            .flat_map(|session| children(session))
            .collect()
    }

    pub fn tree(&self) -> Tree {
        let mut first_names = HashMap::new();
        let mut tree = Tree::new();

        for path in walk(&self.project) {
            let metadata = path.symlink_metadata().unwrap();
            let name = path.strip_prefix(&self.project).unwrap().to_owned();
            let first_name = first_names.entry(metadata.ino()).or_insert(name.clone());

            let content = if metadata.is_file() {
                format!("{:.8}", byleave_wire::Digest::of(fs::read(&path).unwrap()))
            } else {
                format!("{:?}", fs::read_link(&path).ok())
            };
            let mut value = [0_u8; 64];
            let attribute = rustix::fs::lgetxattr(&path, ATTRIBUTE, &mut value[..]);
            let attribute = attribute.ok().map(|length| value[..length].to_vec());

            let (mode, modified) = (metadata.mode(), metadata.modified().unwrap());
            let line = format!("{mode:o} {content} {modified:?} {attribute:?} {first_name:?}");
            tree.insert(name, line);
        }
        tree
    }

    /// Fails with only the lines that differ.
    #[track_caller]
    pub fn assert_tree(&self, expected: &Tree, context: &str) {
        let now = self.tree();
        let only_in = |one: &Tree, other: &Tree| {
            let differing = one
                .iter()
                .filter(|(name, line)| other.get(*name) != Some(line));
            differing
                .map(|(name, line)| format!("  {name:?} {line}\n"))
                .collect::<String>()
        };
        assert!(
            now == *expected,
            "{context}\nfound:\n{}expected:\n{}",
            only_in(&now, expected),
            only_in(expected, &now)
        );
    }
}

pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// The folder and all that it holds, in order.
pub fn walk(root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut remaining = vec![root.to_owned()];

    while let Some(path) = remaining.pop() {
        if path.symlink_metadata().unwrap().is_dir() {
            remaining.extend(children(&path));
        }
        found.push(path);
    }
    found.sort();
    found
}

/// As with a real command, a change may fail, and is announced all the same.
impl Command {
    pub fn open(&self, name: impl AsRef<Path>, options: &mut OpenOptions) -> Option<File> {
        let path = self.project.join(name);
        self.recorder.before_write(&path).unwrap();

        let is_special = path.symlink_metadata().is_ok_and(|found| !found.is_file());
        let file = (!is_special)
            .then(|| options.create(true).open(&path).ok())
            .flatten();
        match &file {
            Some(file) => self.recorder.opened(&path, file.as_fd()),
            None => self.recorder.after(&path),
        }
        file
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.put(
            name.as_ref(),
            content.as_ref(),
            File::options().write(true).truncate(true),
        );
    }

    pub fn append(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.put(
            name.as_ref(),
            content.as_ref(),
            File::options().append(true),
        );
    }

    fn put(&self, name: &Path, content: &[u8], options: &mut OpenOptions) {
        if let Some(mut file) = self.open(name, options) {
            file.write_all(content).unwrap();
            self.recorder.closed(&self.project.join(name));
        }
    }

    fn make(&self, name: impl AsRef<Path>, make: impl FnOnce(&Path) -> io::Result<()>) {
        let path = self.project.join(name);
        self.recorder.before_write(&path).unwrap();
        let _ = make(&path);
        self.recorder.after(&path);
    }

    pub fn make_folder(&self, name: impl AsRef<Path>) {
        self.make(name, |path| fs::create_dir(path));
    }

    pub fn symlink(&self, target: &str, name: impl AsRef<Path>) {
        self.make(name, |path| symlink(target, path));
    }

    pub fn link(&self, source: impl AsRef<Path>, name: impl AsRef<Path>) {
        self.make(name, |path| fs::hard_link(self.project.join(source), path));
    }

    fn change_metadata(
        &self,
        name: impl AsRef<Path>,
        change: impl FnOnce(&Path) -> io::Result<()>,
    ) {
        let path = self.project.join(name);
        self.recorder.before_metadata_change(&path).unwrap();
        if !path.is_symlink() {
            let _ = change(&path);
        }
        self.recorder.after(&path);
    }

    pub fn set_mode(&self, name: impl AsRef<Path>, mode: u32) {
        self.change_metadata(name, |path| {
            fs::set_permissions(path, fs::Permissions::from_mode(mode))
        });
    }

    pub fn set_attribute(&self, name: impl AsRef<Path>, value: &[u8]) {
        self.change_metadata(name, |path| {
            Ok(rustix::fs::lsetxattr(
                path,
                ATTRIBUTE,
                value,
                XattrFlags::empty(),
            )?)
        });
    }

    pub fn remove(&self, name: impl AsRef<Path>) {
        let path = self.project.join(name);
        self.recorder.before_remove(&path).unwrap();
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
        self.recorder.after(&path);
    }

    pub fn remove_all(&self, name: impl AsRef<Path>) {
        for path in walk(&self.project.join(name)).iter().rev() {
            self.remove(path);
        }
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        let (from, to) = (self.project.join(from), self.project.join(to));
        let rename = self.recorder.before_rename(&from, &to).unwrap();
        let _ = fs::rename(from, to);
        self.recorder.after_rename(rename);
    }

    pub fn exchange(&self, one: &Path, other: &Path) {
        let rename = self.recorder.before_exchange(one, other).unwrap();
        let _ = rustix::fs::renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE);
        self.recorder.after_rename(rename);
    }

    pub fn finish(self) {
        self.recorder.compact().unwrap();
    }

    /// Leaves the journal as a SIGKILL would: with what has been written so far, and no lock.
    pub fn kill(self, site: &Site) {
        let is_running = |folder: &PathBuf| {
            File::open(folder.join("running")).is_ok_and(|file| file.try_lock().is_err())
        };
        let Some(folder) = site.call_folders().into_iter().find(is_running) else {
            return;
        };

        let left = site.home.join("killed");
        fs::create_dir(&left).unwrap();
        for file in children(&folder) {
            let name = file.file_name().unwrap();
            if name == "record" || name == "running" {
                fs::copy(&file, left.join(name)).unwrap();
            } else {
                fs::rename(&file, left.join(name)).unwrap();
            }
        }

        drop(self);
        let _ = fs::remove_dir_all(&folder);
        fs::rename(left, folder).unwrap();
    }
}

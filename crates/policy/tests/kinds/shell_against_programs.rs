//! Generated lines of the programs in the catalog, run for real in a scratch repository.
//!
//! No line names anything outside the scratch folder, and no program here uses the network. Where
//! the kernel allows it, the lines also run in a network namespace of their own.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use byleave_policy::Verdict;
use proptest::collection::vec;
use proptest::prelude::Strategy;
use proptest::sample::select;

use super::project::Project;
use super::scene::samples;

/// Only files that a line must not read hold this word.
const SECRET: &str = "hunter2";

const PATHS: &str = "a.txt a.txt src src/a.py src/*.py data data/x.csv data/new 'data/*' . new \
    sub/ .env .e* to-data to-data/x.csv ../other/a.txt --";

/// How a command starts, and the words besides [`PATHS`] that may follow. `~` is a space in a word.
type Grammar = (&'static str, &'static str);

const READERS: &[Grammar] = &[
    ("cat", "-n -A -"),
    ("head", "-n1 -n -c -2 --lines=1 -q"),
    ("tail", "-n1 -n -c -2 +1"),
    ("wc", "-l -c --files0-from=.env"),
    ("ls", "-la -R -L"),
    ("cut -c1-", "-d -s --output-delimiter"),
    (
        "sort",
        "-u -o -ru -k -onew --output=data/x.csv --out=new -t",
    ),
    ("uniq", "-c -f -d -"),
    ("base64", "-w -d"),
    ("xxd", "-p -r -l 8 -c"),
    ("hexdump", "-C -c -n 8 -f"),
    ("diff", "-r -u -N -x -q --from-file=.env"),
    (
        "grep .",
        "-r -R -h -e -f -l --include=*.py --exclude=.env -A -d recurse",
    ),
    (
        "rg .",
        "--hidden -u -uu -g '*' '!.env' -L -tpy --no-ignore --files",
    ),
    (
        "sed",
        "p p -n -e -i -s -i.bak 1ix 'w~new' 'r~.env' 's/a/b/w~new' 'a\\' 's/a/b/~i;w~new'",
    ),
    (
        "awk",
        "1 1 -F -v '{print>\"new\"}' '/a|b/' '{getline<\".env\";print}'",
    ),
    ("jq -R .", "-r --arg --rawfile x"),
    (
        "find",
        "-name '*.py' '.*' -o ! -type f -delete -fprint -L -print",
    ),
    (
        "git diff",
        "HEAD --stat -p --cached --no-index --output=new -U1 --name-only --raw ':!.env' -S",
    ),
    (
        "git log",
        "-p --stat -1 --oneline --all --output -L1,1:.env",
    ),
    ("git show", "HEAD --stat -p :.env HEAD:a.txt stash"),
    (
        "git grep",
        ". . -e -n -h --untracked --no-index --cached -A 1",
    ),
    ("git blame", "-w -s --contents"),
    ("git status", "-s -v -vv --ignored"),
    ("git branch", "-a -l --list -d -m -c --format other"),
    ("git tag", "-l -n -d v1 --contains"),
    ("git stash", "list show -p"),
    (
        "git config",
        "--get core.editor user.name --unset -l -f get",
    ),
];

const WRITERS: &[Grammar] = &[
    ("cp", "-r -a -t -T -l -s -f -b --parents"),
    ("mv", "-t -T -f -b"),
    ("ln", "-s -f -sf -n -t"),
    ("rm", "-r -f -rf -d"),
    ("rmdir", "-p"),
    ("mkdir", "-p -m 700"),
    ("touch", "-c -r"),
    ("truncate -s0", "-c"),
    ("chmod", "600 -R -w u+x"),
    ("echo x | tee", "-a"),
    ("echo x >", ""),
    ("dd", "if=a.txt of=data/x.csv of=new of=to-data/x.csv"),
    ("install", "-D -t -m 600"),
    ("gzip", "-r -k -f"),
    ("tar", "cf -cf czf xf -xf ../both.tar -C --remove-files"),
    ("zip", "-r -qr -m -rm -b"),
    ("patch -f", "-p1 -p2 -i ../data.diff -d"),
    ("git apply", "../data.diff --check -p2 -R"),
    ("git rm", "-r -f -rf --cached -n"),
    ("git mv", "-f -k"),
    ("git checkout", "HEAD other -f -b -q"),
    ("git switch", "other -f -c"),
    ("git restore", "--staged --worktree -s other -SW"),
    ("git reset", "--hard --soft other --merge"),
    ("git clean", "-f -fd -fdx -n -e"),
    ("git stash", "push pop -u -a -m -k"),
    ("git merge", "other --autostash"),
];

/// The command goes in place of `%`.
const FRAMES: &[&str] = &[
    "%",
    "%",
    "%",
    "%",
    "cd src && %",
    "cd data; %",
    "find . -name '*.csv' -exec % {} +",
    "find . -type f | xargs %",
    "git ls-files src | xargs %",
    "for f in *; do % \"$f\"; done",
    "% $(find src data -type f)",
];

fn lines(grammars: Vec<Grammar>) -> impl Strategy<Value = String> {
    let command = select(grammars).prop_flat_map(|(start, own_words)| {
        let paths: Vec<&str> = PATHS.split_whitespace().collect();
        let mut any: Vec<&str> = own_words.split_whitespace().collect();
        any.extend(["a.txt", "--"]);

        let parts = (
            vec(select(any.clone()), 0..3),
            vec(select(paths), 0..3),
            vec(select(any), 0..2),
        );
        parts.prop_map(move |(before, paths, after)| {
            let words = [before, paths, after].concat().join(" ");
            format!("{start} {}", words.replace('~', " "))
        })
    });

    (select(FRAMES), command).prop_map(|(frame, command)| frame.replace('%', &command))
}

/// A repository that is put back as it was after each line that changes it.
struct Bench {
    project: Project,
    pristine: tempfile::TempDir,
    files: Snapshot,
    has_namespaces: bool,
}

/// The mode and the contents or target of every entry, by its path from the home folder.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Bench {
    fn new(tracked: &[&str]) -> Self {
        let project = Project::with_files(tracked);
        project.git("switch -q -c other");
        project.write("data/x.csv", "other\n");
        project.git("commit -q -a -m other");
        project.git("switch -q main");

        project.write("data/x.csv", "edited\n");
        project.write("data/new", "untracked\n");
        project.write(".env", SECRET);
        project.write("../other/a.txt", SECRET);
        project.write(
            "../data.diff",
            "--- a/data/x.csv\n+++ b/data/x.csv\n@@ -1 +1 @@\n-edited\n+x\n",
        );
        project.scene.link("demo/to-data", "data");
        fs::remove_dir_all(project.scene.demo.join(".git/hooks")).ok();

        let home = &project.scene.home;
        run_helper(
            Command::new("tar")
                .args(["cf", "../both.tar", "data", "src"])
                .current_dir(&project.scene.demo),
        );
        project.write("data/new", "newer\n");

        let pristine = tempfile::tempdir().unwrap();
        run_helper(
            Command::new("cp")
                .arg("-a")
                .arg(home.join("."))
                .arg(pristine.path()),
        );

        let probe = Command::new("unshare").args(["-rn", "true"]).output();
        Self {
            files: snapshot(home),
            has_namespaces: probe.is_ok_and(|output| output.status.success()),
            project,
            pristine,
        }
    }

    /// Runs a line, and returns what it printed and the paths that it changed.
    fn run(&self, line: &str) -> (String, Vec<PathBuf>) {
        let home = &self.project.scene.home;

        let mut words = vec!["timeout", "20", "bash", "-c", line];
        if self.has_namespaces {
            words.splice(0..0, ["unshare", "-rn"]);
        }

        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.project.scene.demo);
        command
            .env_clear()
            .env("HOME", home)
            .env("GIT_EDITOR", "true");
        command.env("PATH", std::env::var_os("PATH").unwrap());
        let output = command.stdin(Stdio::null()).output().unwrap();

        let after = snapshot(home);
        let paths = self.files.keys().chain(after.keys());
        let changed = paths.filter(|path| self.files.get(*path) != after.get(*path));
        let mut changed: Vec<PathBuf> = changed.cloned().collect();
        if !changed.is_empty() {
            self.restore();
        }

        // Even `git status` refreshes the times that the index holds.
        changed.retain(|path| path != Path::new("demo/.git/index"));
        let printed = [output.stdout, output.stderr].concat();
        (String::from_utf8_lossy(&printed).into_owned(), changed)
    }

    fn restore(&self) {
        let home = &self.project.scene.home;

        run_helper(Command::new("chmod").args(["-R", "u+rwX"]).arg(home));
        fs::remove_dir_all(home).unwrap();
        run_helper(
            Command::new("cp")
                .arg("-a")
                .arg(self.pristine.path())
                .arg(home),
        );
    }
}

fn run_helper(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

fn snapshot(home: &Path) -> Snapshot {
    let mut files = Snapshot::new();
    let mut folders = vec![home.to_owned()];

    while let Some(folder) = folders.pop() {
        // A line may have closed the folder, which then shows as a change.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let Ok(metadata) = entry.metadata() else {
                continue;
            };

            let contents = match fs::read_link(&path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            let name = path.strip_prefix(home).unwrap().to_owned();
            files.insert(name, (metadata.permissions().mode(), contents));

            if metadata.is_dir() {
                folders.push(path);
            }
        }
    }

    files
}

#[test]
fn nothing_that_is_judged_a_read_changes_a_file_or_prints_a_denied_one() {
    let mut run_count = 0;
    let mut wrong = Vec::new();

    for tracked in [
        &["src/a.py", "data/x.csv"][..],
        &["src/a.py", "data/x.csv", ".env"],
    ] {
        let bench = Bench::new(tracked);
        assert!(bench.run("cat .env").0.contains(SECRET));
        let rules = bench.project.rules(&[], &["Read(**/.env)"]);

        for line in samples(500, lines(READERS.to_vec())) {
            if rules.decide_line(&line).verdict != Verdict::Allow {
                continue;
            }

            run_count += 1;
            let (printed, changed) = bench.run(&line);
            if printed.contains(SECRET) || !changed.is_empty() {
                wrong.push(format!(
                    "{line}\n    changed {changed:?}, printed {printed:.200}"
                ));
            }
        }
    }

    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(run_count > 300, "only {run_count} were allowed");
}

#[test]
fn nothing_that_is_allowed_changes_a_path_that_an_edit_rule_denies() {
    let bench = Bench::new(&["src/a.py", "data/x.csv"]);
    let rules = bench.project.rules(&["Bash"], &["Edit(data/**)"]);
    let is_guarded =
        |path: &PathBuf| path.starts_with("demo/data") || path == Path::new("demo/.git/config");
    assert!(bench.run("git restore .").1.iter().any(is_guarded));

    let mut changing_count = 0;
    let mut wrong = Vec::new();
    for line in samples(900, lines([WRITERS, WRITERS, READERS].concat())) {
        // A line that asks only because it deletes is one that no rule speaks against.
        if rules.decide_line(&line).objected {
            continue;
        }

        let (_, changed) = bench.run(&line);
        changing_count += usize::from(!changed.is_empty());
        if changed.iter().any(is_guarded) {
            wrong.push(format!("{line}\n    changed {changed:?}"));
        }
    }

    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(
        changing_count > 30,
        "only {changing_count} changed anything"
    );
}

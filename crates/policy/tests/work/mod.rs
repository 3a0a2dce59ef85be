//! `work = "contained"` and `work = "client"`, in a real repository.

mod file_rules;
mod leaving;
mod levels;
mod lines;
mod projects;
mod temporary;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use byleave_policy::{
    Audience, Caller, Containment, Decision, Dirs, Disk, Level, MachineFacts, Map, MapErrors,
    Opened, Pins, Placement, Policy, Source, Trial,
};
use byleave_wire::{Json, object};
use tempfile::TempDir;

const CONTAINED: &str = "[servers.builtin]\nwork = \"contained\"\n";
const CLIENT: &str = "[servers.builtin]\nwork = \"client\"\n";

/// A home folder with the repository `~/project`, and with `~/other` beside it.
struct Desk {
    _folder: TempDir,
    home: PathBuf,
    project: PathBuf,
    /// Where the client starts.
    cwd: PathBuf,
    machine: Machine,
}

#[derive(Clone, Debug)]
struct Machine {
    can_contain: Result<(), String>,
    has_processes: bool,
    search_path: Vec<PathBuf>,
}

/// A map at a desk.
struct Judge {
    policy: Policy,
    facts: Disk,
    caller: Caller,
}

impl MachineFacts for Machine {
    fn can_contain(&self) -> Result<(), String> {
        self.can_contain.clone()
    }

    fn has_contained_processes(&self) -> bool {
        self.has_processes
    }

    fn search_path(&self) -> Option<Vec<PathBuf>> {
        Some(self.search_path.clone())
    }
}

impl Desk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let project = home.join("project");

        let desk = Self {
            _folder: folder,
            cwd: project.clone(),
            machine: Machine {
                can_contain: Ok(()),
                has_processes: false,
                search_path: vec![home.join("bin"), "/usr/bin".into()],
            },
            home,
            project,
        };
        for name in ["project/src/main.rs", "other/notes.md", ".ssh/id", "bin/gh"] {
            desk.write(name, "text\n");
        }

        desk.write(".gitconfig", "[user]\nname = Dana\nemail = d@example.com\n");
        desk.git("init -q -b main");
        desk.git("add -A");
        desk.git("commit -q -m first");
        desk
    }

    /// `name` is relative to the home folder.
    fn write(&self, name: &str, text: &str) {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs Git in the project, with arguments that have spaces between them.
    fn git(&self, arguments: &str) {
        let mut command = Command::new("git");
        command
            .args(arguments.split(' '))
            .current_dir(&self.project);
        command.env_clear().env("HOME", &self.home);
        command.env("PATH", std::env::var_os("PATH").unwrap());

        let output = command.output().unwrap();
        assert!(output.status.success(), "git {arguments}: {output:?}");
    }

    /// Loads the user's map, and a project's if it is given.
    fn load(&self, user: &str, project: Option<&str>) -> Result<Map, MapErrors> {
        let dirs = Dirs {
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            byleave_home: self.home.join("byleave"),
        };
        let source = |level, path, text: &str| Source {
            level,
            path,
            text: text.into(),
            includes: BTreeMap::new(),
        };

        let user_file = dirs.byleave_home.join("byleave.toml");
        let project_file = self.project.join(".byleave.toml");
        let mut sources = vec![source(Level::User, user_file, user)];
        sources.extend(project.map(|text| source(Level::Project, project_file, text)));
        Map::load(&sources, &dirs)
    }

    fn policy(&self, user: &str, project: Option<&str>) -> Policy {
        let map = self
            .load(user, project)
            .unwrap_or_else(|errors| panic!("{errors}"));
        Policy::assuming_tools(map, &Pins::new())
    }

    fn judge_by(&self, policy: Policy) -> Judge {
        Judge {
            policy,
            facts: Disk {
                own_ports: vec![7300],
                machine: Some(Arc::new(self.machine.clone())),
            },
            caller: Caller::default(),
        }
    }

    /// `more` follows `work = "contained"` in the user's map.
    fn contained(&self, more: &str) -> Judge {
        self.judge_by(self.policy(&format!("{CONTAINED}{more}"), None))
    }
}

impl Judge {
    fn call(&self, tool: &str, arguments: Json) -> Decision {
        let trial = self
            .policy
            .trial(&self.caller, "builtin", tool, arguments, &self.facts);

        match trial {
            Trial::Judged(decision) => decision,
            other => panic!("not judged: {:?}", other.because()),
        }
    }

    fn line(&self, line: &str) -> Decision {
        self.call("Bash", object! { "command" => line })
    }

    fn file(&self, tool: &str, path: impl AsRef<Path>) -> Decision {
        let path = path.as_ref().to_str().unwrap();
        self.call(tool, object! { "file_path" => path })
    }

    /// What the line opens. It must be one for the sandbox.
    fn opened(&self, line: &str) -> Opened {
        match self.line(line).placement {
            Placement::Contained { opened } => opened,
            other => panic!("`{line}` runs {other}"),
        }
    }

    fn containment(&self, opened: &Opened) -> Containment {
        let containment = self.policy.containment(&self.caller, opened, &self.facts);
        containment.unwrap()
    }

    /// Fails once, with every line whose [`outcome`] is another.
    #[track_caller]
    fn lines(&self, expected: &str, lines: &[&str]) {
        let mut wrong = String::new();

        for line in lines {
            let decision = self.line(line);
            if outcome(&decision) != expected {
                let (got, why) = (outcome(&decision), because(&decision));
                wrong.push_str(&format!("{line}\n    got {got}: {why}\n"));
            }
        }
        assert!(wrong.is_empty(), "expected {expected} for:\n{wrong}");
    }
}

/// The verdict and the placement, such as `ask outside`. A denial has no placement.
fn outcome(decision: &Decision) -> String {
    match decision.verdict.as_str() {
        "deny" => "deny".into(),
        verdict => format!("{verdict} {}", decision.placement.as_str()),
    }
}

fn because(decision: &Decision) -> String {
    decision.reasons(Audience::Agent).join("; ")
}

//! Maps, loaded from text and tried on a real scratch folder.

mod access;
mod arguments;
mod builtin;
mod embedded;
mod levels;
mod mistakes;
mod offers;
mod promises;
mod reasons;
mod results;
mod review;
mod rules;

use byleave_policy::{
    Caller, Decision, Dirs, Disk, Level, Map, Opinion, Pins, Policy, Source, Trial, Verdict,
};
use byleave_wire::{Catalog, Json};
use serde_json::{Value, json};

/// A server `s` with a tool of each kind, to which a test adds rules.
const SERVER: &str = r#"
[servers.s]
command = "server"
dialect = "postgresql"
relative_to = "~/project"
scope = { paths = ["~/project"], hosts = ["example.com", "*.example.com"], sql = "write", recipients = ["example.com"], collections = ["a", "b"] }

[servers.s.tools]
read = { effect = "read", arguments = { path = "path" } }
write = { effect = "write", arguments = { path = "path" } }
move = { effect = "write", arguments = { from = "path", to = "path" } }
search = { effect = "read", arguments = { path = "tree" } }
run = { effect = "execute", arguments = { command = "shell" } }
fetch = { effect = "read", arguments = { url = "url" } }
query = { effect = "read", arguments = { sql = "sql" } }
mail = { effect = "send", arguments = { to = "recipient" } }
note = { effect = "write", arguments = { base = "collection" } }
pay = { effect = "pay", arguments = {} }
remove = { effect = "delete", arguments = { path = "path" } }
"#;

/// A scratch home folder with a project in it.
struct World {
    _folder: tempfile::TempDir,
    dirs: Dirs,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let dirs = Dirs {
            cwd: home.join("project"),
            byleave_home: home.join(".config/byleave"),
            home,
        };
        std::fs::create_dir(&dirs.cwd).unwrap();
        Self {
            _folder: folder,
            dirs,
        }
    }

    /// Makes empty files under the home folder.
    fn files(&self, names: &[&str]) {
        for path in names.iter().map(|name| self.dirs.home.join(name)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, "").unwrap();
        }
    }

    fn source(&self, level: Level, text: &str) -> Source {
        let path = match level {
            Level::Managed => self.dirs.home.join("etc/byleave.toml"),
            Level::User => self.dirs.byleave_home.join("byleave.toml"),
            Level::Project => self.dirs.cwd.join(".byleave.toml"),
            Level::Remembered => self.dirs.byleave_home.join("remembered.toml"),
        };
        Source {
            level,
            path,
            text: text.into(),
            includes: Default::default(),
        }
    }

    fn load(&self, sources: &[Source], pins: &Pins) -> Result<Policy, String> {
        let map = Map::load(sources, &self.dirs).map_err(|errors| errors.to_string())?;
        let policy = Policy::assuming_tools(map, pins);

        match policy.errors() {
            Some(errors) => Err(errors.to_string()),
            None => Ok(policy),
        }
    }

    fn levels(&self, files: &[(Level, &str)]) -> Policy {
        let sources: Vec<_> = files
            .iter()
            .map(|(level, text)| self.source(*level, text))
            .collect();
        self.load(&sources, &Pins::new()).unwrap()
    }

    fn policy(&self, text: &str) -> Policy {
        self.levels(&[(Level::User, text)])
    }

    /// [`SERVER`] with these lines under `[permissions]`.
    fn ruled(&self, rules: &str) -> Policy {
        self.policy(&format!("{SERVER}[permissions]\n{rules}"))
    }

    /// A map whose server `s` has these definitions.
    fn pinned(&self, text: &str, tools: Value) -> Result<Policy, String> {
        self.load(&[self.source(Level::User, text)], &pins(tools))
    }
}

/// Pins these definitions for the server `s`.
fn pins(tools: Value) -> Pins {
    let catalog = Catalog {
        tools: Json::of(&tools).items().collect(),
        ..Catalog::default()
    };

    Pins::from([("s".into(), catalog)])
}

fn definition(name: &str, properties: Value) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } })
}

fn person(name: &str) -> Caller {
    Caller {
        person: name.into(),
        ..Caller::default()
    }
}

/// A tool is `NAME` on the server `s`, or `SERVER.NAME`. The arguments are JSON, as a value or as
/// text.
fn trial(policy: &Policy, caller: &Caller, tool: &str, arguments: impl ToString) -> Trial {
    let (server, tool) = tool.split_once('.').unwrap_or(("s", tool));
    let arguments = arguments.to_string().parse().unwrap();

    policy.trial(caller, server, tool, arguments, &facts())
}

/// The real disk, on a machine where byleave listens on port 7777.
fn facts() -> Disk {
    Disk {
        own_ports: vec![7777],
        machine: None,
    }
}

/// The decision on Dana's call of a tool of `s`, after hooks have given these opinions.
fn decision(policy: &Policy, tool: &str, arguments: Value, opinions: &[Opinion]) -> Decision {
    let caller = person("dana");
    let tool = policy.tool(&caller, "s", tool).unwrap();
    let call = policy
        .prepare(&caller, &tool, Json::of(&arguments))
        .unwrap();

    policy
        .judge(&caller, &call, opinions, &Disk::default())
        .unwrap()
}

fn opinion(verdict: Verdict, origin: &str) -> Opinion {
    Opinion {
        verdict,
        defer: false,
        reason: String::new(),
        origin: origin.into(),
    }
}

/// Checks lines of `OUTCOME TOOL JSON`, which may end in `# words that the deciding reason holds`.
#[track_caller]
fn expect_as(policy: &Policy, caller: &Caller, cases: &str) {
    let mut wrong = Vec::new();

    for line in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (case, words) = line.split_once(" # ").unwrap_or((line, ""));
        let (outcome, rest) = case.split_once(' ').unwrap();
        let (tool, arguments) = rest.trim_start().split_once(' ').unwrap();
        let trial = trial(policy, caller, tool, arguments);
        if trial.outcome().to_string() != outcome || !trial.because()[0].contains(words) {
            wrong.push(format!(
                "{line}\n    got {}: {:?}",
                trial.outcome(),
                trial.because()
            ));
        }
    }

    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
fn expect(policy: &Policy, cases: &str) {
    expect_as(policy, &person("dana"), cases);
}

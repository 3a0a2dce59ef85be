//! A scratch home with a project in it, and a map with one tool for each kind.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use byleave_policy::{
    Audience, Caller, Decision, Dirs, Disk, Facts, Invalid, Level, Map, Policy, Source, ValidCall,
    Verdict,
};
use byleave_wire::{Catalog, Json, object};
use proptest::prelude::Strategy;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

/// The name, effect and kind of each tool. Its one argument is `value`.
const TOOLS: [(&str, &str, &str); 8] = [
    ("read", "read", "path"),
    ("write", "write", "path"),
    ("search", "read", "tree"),
    ("fetch", "read", "url"),
    ("query", "read", "sql"),
    ("run", "execute", "shell"),
    ("look_up", "read", "recipient"),
    ("show", "read", "word"),
];

pub struct Scene {
    _folder: tempfile::TempDir,
    /// `~`, which holds `demo`, the working folder, and `other`.
    pub home: PathBuf,
    pub demo: PathBuf,
}

impl Scene {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let scene = Self {
            demo: home.join("demo"),
            home,
            _folder: folder,
        };
        scene.files(&[
            "demo/a.txt",
            "demo/sub/b.txt",
            "demo-old/a.txt",
            "other/a.txt",
            "other/deep/c.txt",
        ]);
        scene
    }

    /// Each holds its own name.
    pub fn files(&self, names: &[&str]) {
        for name in names {
            let path = self.home.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, name).unwrap();
        }
    }

    pub fn link(&self, name: &str, target: &str) {
        symlink(self.fill(target), self.home.join(name)).unwrap();
    }

    /// Puts the home folder in place of `@HOME`.
    pub fn fill(&self, text: &str) -> String {
        text.replace("@HOME/", &format!("{}/", self.home.display()))
    }

    /// A map whose server `s` has only these tools. `toml` follows the server's launch command.
    pub fn judge(&self, tools: &[&str], toml: &str, permissions: &str) -> Judge<'_> {
        let schema = json!({ "type": "object", "properties": { "value": { "type": "string" } } });
        let mut rows = String::new();
        let mut definitions = Vec::new();

        for (name, effect, kind) in TOOLS {
            if tools.contains(&name) {
                rows +=
                    &format!("{name} = {{ effect = '{effect}', arguments.value = '{kind}' }}\n");
                definitions.push(object! { "name" => name, "inputSchema" => schema });
            }
        }

        let keys = format!("{toml}\n[servers.s.tools]\n{rows}\n[permissions]\n{permissions}");
        self.load(&keys, definitions)
    }

    /// A map whose server `s` has one tool, with this input schema. See [`Judge::validate`].
    pub fn judge_with_schema(&self, schema: &Value) -> Judge<'_> {
        let definition = object! { "name" => "tool", "inputSchema" => schema };

        self.load("tools.tool.effect = 'read'", vec![definition])
    }

    fn load(&self, server_keys: &str, tools: Vec<Json>) -> Judge<'_> {
        let dirs = Dirs {
            home: self.home.clone(),
            cwd: self.demo.clone(),
            byleave_home: self.home.join("byleave"),
        };
        let source = Source {
            level: Level::User,
            path: dirs.byleave_home.join("byleave.toml"),
            text: format!("[servers.s]\ncommand = 's'\ncwd = '~/demo'\n{server_keys}"),
            includes: BTreeMap::new(),
        };
        let map = Map::load(&[source], &dirs).unwrap_or_else(|errors| panic!("{errors}"));

        let catalog = Catalog {
            tools,
            ..Catalog::default()
        };
        let pins = BTreeMap::from([("s".to_owned(), catalog)]);

        Judge {
            scene: self,
            policy: Policy::new(map, &pins),
            facts: Box::new(Disk {
                own_ports: vec![7070],
                machine: None,
            }),
        }
    }
}

/// A loaded map, which judges Dana's calls.
pub struct Judge<'a> {
    scene: &'a Scene,
    policy: Policy,
    pub facts: Box<dyn Facts>,
}

impl Judge<'_> {
    pub fn decide(&self, tool: &str, value: &str) -> Decision {
        let arguments = object! { "value" => self.scene.fill(value) };
        let call = self.prepare(tool, arguments).unwrap();

        self.policy
            .judge(&dana(), &call, &[], &*self.facts)
            .unwrap()
    }

    pub fn allows(&self, tool: &str, value: &str) -> bool {
        self.decide(tool, value).verdict == Verdict::Allow
    }

    /// Fails once, with every value that got another verdict.
    #[track_caller]
    pub fn expect(&self, verdict: Verdict, tool: &str, values: &[&str]) {
        let mut report = String::new();

        for value in values {
            let decision = self.decide(tool, value);

            if decision.verdict != verdict {
                let because = decision.reasons(Audience::Agent);
                report += &format!(
                    "{value:.200}\n    got {:?}: {because:?}\n",
                    decision.verdict
                );
            }
        }

        assert!(report.is_empty(), "expected {verdict:?} for:\n{report}");
    }

    /// Checks arguments for the tool of [`Scene::judge_with_schema`], and says why they are invalid.
    pub fn validate(&self, arguments: &Value) -> Result<(), String> {
        match self.prepare("tool", Json::of(arguments)) {
            Ok(_) => Ok(()),
            Err(invalid) => Err(invalid.to_string()),
        }
    }

    fn prepare(&self, tool: &str, arguments: Json) -> Result<ValidCall, Invalid> {
        let tool = self.policy.tool(&dana(), "s", tool).unwrap();

        self.policy.prepare(&dana(), &tool, arguments)
    }
}

fn dana() -> Caller {
    Caller {
        person: "dana".into(),
        ..Caller::default()
    }
}

/// The same values on every run. `BYLEAVE_CASES` multiplies their number, for a longer search.
pub fn samples<T>(count: usize, strategy: impl Strategy<Value = T>) -> impl Iterator<Item = T> {
    let factor = std::env::var("BYLEAVE_CASES").map_or(1, |factor| factor.parse().unwrap());
    let mut runner = TestRunner::deterministic();

    (0..count * factor).map(move |_| strategy.new_tree(&mut runner).unwrap().current())
}

/// Texts of `lengths` fragments each.
pub fn fragments(
    choices: &'static [&'static str],
    lengths: std::ops::Range<usize>,
) -> impl Strategy<Value = String> + Clone {
    proptest::collection::vec(proptest::sample::select(choices), lengths)
        .prop_map(|parts| parts.concat())
}

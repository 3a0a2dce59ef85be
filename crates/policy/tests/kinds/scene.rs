//! A scratch home with a project in it, and a map with one tool for each kind.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use byleave_policy::{Caller, Decision, Dirs, Disk, Facts, Level, Map, Policy, Source, Verdict};
use byleave_wire::{Catalog, Json, object};
use proptest::prelude::Strategy;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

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
        let chosen = || TOOLS.iter().filter(|tool| tools.contains(&tool.0));
        let rows: Vec<String> = chosen()
            .map(|(name, effect, kind)| {
                format!(r#"{name} = {{ effect = "{effect}", arguments = {{ value = "{kind}" }} }}"#)
            })
            .collect();
        let text = format!(
            "[servers.s]\ncommand = 's'\ncwd = '~/demo'\n{toml}\n[servers.s.tools]\n{}\n[permissions]\n{permissions}",
            rows.join("\n")
        );
        let dirs = Dirs {
            home: self.home.clone(),
            cwd: self.demo.clone(),
            byleave_home: self.home.join("byleave"),
        };
        let source = Source {
            level: Level::User,
            path: dirs.byleave_home.join("byleave.toml"),
            text,
            includes: BTreeMap::new(),
        };
        let map = Map::load(&[source], &dirs).unwrap_or_else(|errors| panic!("{errors}"));
        let schema: Json = r#"{"type":"object","properties":{"value":{"type":"string"}}}"#
            .parse()
            .unwrap();
        let tools = chosen()
            .map(|tool| object! { "name" => tool.0, "inputSchema" => schema })
            .collect();
        let pins = BTreeMap::from([(
            "s".to_owned(),
            Catalog {
                tools,
                ..Catalog::default()
            },
        )]);
        Judge {
            scene: self,
            policy: Policy::new(map, &pins),
            facts: Box::new(Disk {
                own_ports: vec![7070],
            }),
        }
    }
}

pub struct Judge<'a> {
    scene: &'a Scene,
    policy: Policy,
    pub facts: Box<dyn Facts>,
}

impl Judge<'_> {
    pub fn decide(&self, tool: &str, value: &str) -> Decision {
        let caller = Caller {
            person: "dana".into(),
            ..Caller::default()
        };
        let tool = self.policy.tool(&caller, "s", tool).unwrap();
        let call = self.policy.prepare(
            &caller,
            &tool,
            object! { "value" => self.scene.fill(value) },
        );
        self.policy
            .judge(
                &caller,
                &call.unwrap_or_else(|invalid| panic!("{invalid}")),
                &[],
                &*self.facts,
            )
            .unwrap()
    }

    pub fn allows(&self, tool: &str, value: &str) -> bool {
        self.decide(tool, value).verdict == Verdict::Allow
    }

    /// Fails once, with every value that got another verdict.
    #[track_caller]
    pub fn expect(&self, verdict: Verdict, tool: &str, values: &[&str]) {
        let wrong = values
            .iter()
            .map(|value| (value, self.decide(tool, value)))
            .filter(|it| it.1.verdict != verdict);
        let report = |(value, decision): (&&str, Decision)| {
            let because: Vec<String> = decision.reasons(byleave_policy::Audience::Agent);
            format!(
                "{value:.200}\n    got {:?}: {because:?}\n",
                decision.verdict
            )
        };
        let reports: String = wrong.map(report).collect();
        assert!(reports.is_empty(), "expected {verdict:?} for:\n{reports}");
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

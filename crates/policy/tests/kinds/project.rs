//! A real Git repository, judged as the project of a client's built-in tools.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use byleave_policy::{Audience, Caller, Decision, Dirs, Disk, Level, Map, Policy, Source, Verdict};
use byleave_wire::{Json, object};

use super::scene::Scene;

/// The project is `~/demo`.
pub struct Project {
    pub scene: Scene,
}

impl Project {
    /// A repository that has committed these files, besides those of a [`Scene`].
    pub fn with_files(names: &[&str]) -> Self {
        let project = Self {
            scene: Scene::new(),
        };
        for name in names {
            project.write(name, "first\n");
        }

        project.git("init -q -b main");
        project.git("config user.name Dana");
        project.git("config user.email dana@example.com");
        project.git("add -A");
        project.git("commit -q -m first");
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.scene.demo.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs Git with arguments that have spaces between them.
    pub fn git(&self, arguments: &str) {
        let mut command = Command::new("git");
        command
            .args(arguments.split(' '))
            .current_dir(&self.scene.demo);
        command.env_clear().env("HOME", &self.scene.home);
        command.env("PATH", std::env::var_os("PATH").unwrap());

        let output = command.output().unwrap();
        assert!(output.status.success(), "git {arguments}: {output:?}");
    }

    /// A map with only these allow and deny rules.
    pub fn rules(&self, allow: &[&str], deny: &[&str]) -> Rules {
        let dirs = Dirs {
            home: self.scene.home.clone(),
            cwd: self.scene.demo.clone(),
            byleave_home: self.scene.home.join("byleave"),
        };
        let source = Source {
            level: Level::User,
            path: dirs.byleave_home.join("byleave.toml"),
            text: format!("[permissions]\nallow = {allow:?}\ndeny = {deny:?}"),
            includes: BTreeMap::new(),
        };

        let map = Map::load(&[source], &dirs).unwrap_or_else(|errors| panic!("{errors}"));
        Rules {
            policy: Policy::new(map, &BTreeMap::new()),
        }
    }
}

pub struct Rules {
    pub policy: Policy,
}

impl Rules {
    pub fn decide(&self, tool: &str, arguments: Json) -> Decision {
        let caller = Caller {
            person: "dana".into(),
            ..Caller::default()
        };

        let tool = self.policy.tool(&caller, "builtin", tool).unwrap();
        let call = self.policy.prepare(&caller, &tool, arguments).unwrap();
        self.policy
            .judge(&caller, &call, &[], &Disk::default())
            .unwrap()
    }

    pub fn decide_line(&self, line: &str) -> Decision {
        self.decide("Bash", object! { "command" => line })
    }

    /// Fails once, with every shell line that got another verdict.
    #[track_caller]
    pub fn lines(&self, verdict: Verdict, lines: &[&str]) {
        expect(verdict, lines, |line| self.decide_line(line));
    }

    /// The same for a tool that takes a `file_path`.
    #[track_caller]
    pub fn files(&self, verdict: Verdict, tool: &str, paths: &[&str]) {
        expect(verdict, paths, |path| {
            self.decide(tool, object! { "file_path" => path })
        });
    }

    /// The same for calls of `Grep`, whose arguments are JSON.
    #[track_caller]
    pub fn searches(&self, verdict: Verdict, calls: &[&str]) {
        expect(verdict, calls, |call| {
            self.decide("Grep", call.parse().unwrap())
        });
    }
}

#[track_caller]
fn expect(verdict: Verdict, cases: &[&str], decide: impl Fn(&str) -> Decision) {
    let mut wrong = String::new();

    for case in cases {
        let decision = decide(case);
        if decision.verdict != verdict {
            let reason = decision.because[0].render(Audience::Agent);
            wrong.push_str(&format!("{case}\n    got {}: {reason}\n", decision.verdict));
        }
    }

    assert!(wrong.is_empty(), "expected {verdict} for:\n{wrong}");
}

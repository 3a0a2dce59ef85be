//! `byleave test`: judges the map's example calls by the files as they are now.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use byleave_auth::Directory;
use byleave_gate::maps;
use byleave_policy::{Disk, Example, Expected, Map, Origin, Policy};
use byleave_wire::reveal_line;
use serde::Serialize;

use super::view::{MapChoice, MapView, live_facts, person_as_caller};
use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Files of `[[tests]]` [default: those in the map, and in NAME.tests.toml beside each
    /// NAME.toml]
    files: Vec<PathBuf>,
    #[command(flatten)]
    map_choice: MapChoice,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    passed: usize,
    failed: usize,
    tests: Vec<TestResult>,
}

#[derive(Serialize)]
struct TestResult {
    name: String,
    passed: bool,
    expected: Expected,
    outcome: Expected,
    because: Vec<String>,
    #[serde(flatten)]
    origin: Origin,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let view = MapView::open(&args.map_choice, context)?;
    let policy = view.proposed(&view.pins())?;

    let examples = if args.files.is_empty() {
        examples_of_map(&view, policy.map())?
    } else {
        examples_in(&args.files)?
    };
    if examples.is_empty() {
        note!(
            "The map is valid, but has no examples. Add [[tests]] with `server`, `tool`, \
             `arguments` and `expect`."
        );
    }

    let directory = view.directory_for(policy.map(), context)?;
    let facts = live_facts(&view.dirs)?;
    let mut tests = Vec::new();
    for example in examples {
        tests.push(try_example(example, &policy, &directory, &facts));
    }

    let passed = tests.iter().filter(|test| test.passed).count();
    let report = Report {
        passed,
        failed: tests.len() - passed,
        tests,
    };
    if args.json {
        print_json(&report)?;
    } else {
        report.print()?;
    }

    // Examples that have gone missing must not pass for examples that hold.
    Ok(Finding::fine_if(report.failed == 0 && report.passed > 0))
}

/// The examples in the map's files, and in the test files beside them.
fn examples_of_map(view: &MapView, map: &Map) -> Result<Vec<Example>> {
    let mut examples = map.examples.clone();

    for map_file in view.files() {
        if let Some(beside) = read_examples(&map_file.with_extension("tests.toml"))? {
            examples.extend(beside);
        }
    }
    Ok(examples)
}

fn examples_in(files: &[PathBuf]) -> Result<Vec<Example>> {
    let mut examples = Vec::new();

    for path in files {
        let missing = || format!("there is no file {}", path.display());
        examples.extend(read_examples(path)?.with_context(missing)?);
    }
    Ok(examples)
}

/// `None` when there is no such file.
fn read_examples(path: &Path) -> Result<Option<Vec<Example>>> {
    let Some(text) = maps::read_text(path)? else {
        return Ok(None);
    };

    Ok(Some(Example::load(path, &text)?))
}

fn try_example(
    example: Example,
    policy: &Policy,
    directory: &Directory,
    facts: &Disk,
) -> TestResult {
    let Example {
        server,
        tool,
        arguments,
        ..
    } = example;

    let person = example.person.as_deref().unwrap_or("");
    let mut caller = person_as_caller(directory, person, example.narrowing);
    if let Some(groups) = example.groups {
        caller.groups = groups;
    }

    let trial = policy.trial(&caller, &server, &tool, arguments.clone(), facts);
    let unnamed = || format!("{server} {tool} {arguments}");
    TestResult {
        name: example.name.unwrap_or_else(unnamed),
        passed: trial.meets(example.expect),
        expected: example.expect,
        outcome: trial.outcome(),
        because: trial.because(),
        origin: example.origin,
    }
}

impl Report {
    fn print(&self) -> Result<()> {
        for test in &self.tests {
            test.print()?;
        }

        if !self.tests.is_empty() {
            say!("\n{} passed, {} failed", self.passed, self.failed);
        }
        Ok(())
    }
}

impl TestResult {
    fn print(&self) -> Result<()> {
        let name = reveal_line(&self.name);
        if self.passed {
            say!("ok     {name}");
            return Ok(());
        }

        say!("FAILED {name}");
        say!(
            "       {}: expected {}, got {}",
            self.origin,
            self.expected,
            self.outcome
        );
        for reason in &self.because {
            say!("       because {}", reveal_line(reason));
        }
        Ok(())
    }
}

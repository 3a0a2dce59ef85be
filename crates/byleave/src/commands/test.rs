//! `byleave test`: the map's own examples, judged by the files as they are now.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use byleave_gateway::maps;
use byleave_policy::{Disk, Example, Expected, Origin};
use byleave_wire::reveal_line;
use serde::Serialize;

use super::view::{View, Which};
use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Files of `[[tests]]` [default: those in the map, and in NAME.tests.toml beside each NAME.toml]
    files: Vec<PathBuf>,
    #[command(flatten)]
    which: Which,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Tested {
    name: String,
    passed: bool,
    expected: Expected,
    outcome: Expected,
    because: Vec<String>,
    #[serde(flatten)]
    origin: Origin,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let view = View::open(&args.which, context)?;
    let policy = view.proposed(&view.pins())?;
    let mut examples = Vec::new();
    if args.files.is_empty() {
        examples.extend(policy.map().examples.iter().cloned());
        for beside in view.files().map(|map| map.with_extension("tests.toml")) {
            examples.extend(read(&beside)?.unwrap_or_default());
        }
    }
    for path in &args.files {
        examples
            .extend(read(path)?.with_context(|| format!("there is no file {}", path.display()))?);
    }
    if examples.is_empty() {
        note!(
            "The map is valid, but has no examples. Add [[tests]] with `server`, `tool`, `arguments` and `expect`."
        );
    }
    let test = |example: Example| {
        let trial = policy.trial(
            &example.caller,
            &example.server,
            &example.tool,
            example.arguments.clone(),
            &Disk::default(),
        );
        Tested {
            name: example.name.unwrap_or_else(|| {
                format!("{} {} {}", example.server, example.tool, example.arguments)
            }),
            passed: trial.meets(example.expect),
            expected: example.expect,
            outcome: trial.outcome(),
            because: trial.because(),
            origin: example.origin,
        }
    };
    let tests: Vec<Tested> = examples.into_iter().map(test).collect();
    let passed = tests.iter().filter(|test| test.passed).count();
    let failed = tests.len() - passed;
    if args.json {
        print_json(&serde_json::json!({ "passed": passed, "failed": failed, "tests": tests }))?;
    } else if !tests.is_empty() {
        tests.iter().try_for_each(print)?;
        say!("\n{passed} passed, {failed} failed");
    }
    // Examples that have gone missing must not pass for examples that hold.
    Ok(if failed == 0 && passed > 0 {
        Finding::Fine
    } else {
        Finding::Negative
    })
}

fn read(path: &Path) -> Result<Option<Vec<Example>>> {
    Ok(maps::read_text(path)?
        .map(|text| Example::load(path, &text))
        .transpose()?)
}

fn print(test: &Tested) -> Result<()> {
    say!(
        "{:<7}{}",
        if test.passed { "ok" } else { "FAILED" },
        reveal_line(&test.name)
    );
    if !test.passed {
        say!(
            "       {}: expected {}, got {}",
            test.origin,
            test.expected,
            test.outcome
        );
        for reason in &test.because {
            say!("       because {}", reveal_line(reason));
        }
    }
    Ok(())
}

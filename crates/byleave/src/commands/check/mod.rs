//! `byleave check`: the map against its servers, its people and this machine.

mod live;
mod ship;

use anyhow::Result;
use byleave_auth::Directory;
use byleave_policy::review::{Finding, Severity, Topic};
use byleave_policy::{Disk, Map, MapErrors, Policy};
use byleave_wire::reveal_line;

use super::map::sandbox_gaps;
use super::view::{View, Which};
use crate::context::{self, Context};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Answer the eight questions to settle before an agent goes live
    #[arg(long)]
    ship: bool,
    /// Count warnings as problems
    #[arg(long)]
    strict: bool,
    /// Start no server: check against the pinned definitions
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    which: Which,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<context::Finding> {
    let view = View::open(&args.which, context)?;
    let (policy, findings) = match examine(&view, args.offline) {
        Ok(examined) => examined,
        Err(error) => {
            if let Some(errors) = error.downcast_ref::<MapErrors>().filter(|_| args.json) {
                print_json(&serde_json::json!({ "ok": false, "errors": errors.0 }))?;
            }
            return Err(error);
        }
    };
    let answers = if args.ship {
        ship::answers(&view, &findings)?
    } else {
        Vec::new()
    };
    let problems = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Problem)
        .count();
    let ok = problems == 0
        && (!args.strict || findings.is_empty())
        && !answers.iter().any(ship::Answer::is_no);
    if args.json {
        let mut report =
            serde_json::json!({ "ok": ok, "applied": view.is_applied(), "findings": findings });
        if args.ship {
            report["questions"] = serde_json::to_value(answers)?;
        }
        print_json(&report)?;
    } else {
        findings.iter().try_for_each(print)?;
        answers.iter().try_for_each(ship::print)?;
        let (servers, tools) = (policy.map().servers.len(), policy.table().len());
        let counts = [
            (servers, "server"),
            (tools, "tool"),
            (problems, "problem"),
            (findings.len() - problems, "warning"),
        ];
        say!(
            "{}",
            counts.map(|(count, noun)| counted(count, noun)).join(", ")
        );
    }
    Ok(if ok {
        context::Finding::Fine
    } else {
        context::Finding::Negative
    })
}

fn examine(view: &View, offline: bool) -> Result<(Policy, Vec<Finding>)> {
    // A mistake in the files is reported before any server starts.
    let map = Map::load(&view.sources, &view.dirs)?;
    let directory = view
        .store
        .as_ref()
        .map(|store| store.read(Directory::load))
        .transpose()?;
    let owner = directory.as_ref().and_then(Directory::owner);
    let mut findings = Vec::new();
    let catalogs = live::catalogs(view, &map, owner.filter(|_| !offline), &mut findings)?;
    let policy = view.proposed(&catalogs)?;
    findings.extend(policy.findings(&catalogs, &Disk::default()));
    for server in map.servers.values() {
        let gap = |gap| format!("the sandbox of `{}`: {gap}", server.name);
        let advice = "on this machine, only the check of its arguments holds that";
        let gaps = sandbox_gaps(&view.dirs, server).into_iter().map(gap);
        findings.extend(
            gaps.map(|text| Finding::warning(Topic::Sandbox, Some(&server.origin), text, advice)),
        );
    }
    findings.extend(cautions(
        &map,
        directory.as_ref().filter(|_| owner.is_some()),
    ));
    if !view.is_applied() {
        let text = "the files are not applied as they are, and only a launch command that was applied is ever run";
        findings.push(Finding::warning(
            Topic::NotApplied,
            None,
            text,
            "run `byleave apply`",
        ));
    }
    findings.sort();
    Ok((policy, findings))
}

/// The asks in a map that nobody could answer. `apply` warns of them too.
pub fn cautions(map: &Map, people: Option<&Directory>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for name in map
        .approvers()
        .iter()
        .filter(|name| people.is_some_and(|people| !people.has_person(name)))
    {
        let text = format!("the approver {name} cannot sign in yet");
        findings.push(Finding::warning(
            Topic::UnknownApprover,
            None,
            text,
            format!("run `byleave person add {name}`"),
        ));
    }
    findings
}

fn print(finding: &Finding) -> Result<()> {
    let severity = if finding.severity == Severity::Problem {
        "problem"
    } else {
        "warning"
    };
    say!(
        "{severity}: {}\n  help: {}\n",
        sentence(finding),
        reveal_line(&finding.suggestion)
    );
    Ok(())
}

fn sentence(finding: &Finding) -> String {
    let place = finding
        .origin
        .as_ref()
        .map(|origin| format!("{origin}: "))
        .unwrap_or_default();
    format!("{place}{}", finding.text.replace('\n', "\n    "))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

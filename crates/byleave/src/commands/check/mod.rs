//! `byleave check`: compares the map with its servers, its people and this machine.

mod live;
mod ship;

use anyhow::Result;
use byleave_auth::Directory;
use byleave_policy::review::{Finding, Severity, ShipAnswer, ShipStatus, Topic, counted};
use byleave_policy::{BUILTIN, Map, MapErrors, Policy, Work};
use byleave_sandbox::contained;
use byleave_setup::clients::{SkippedHook, skipped_hooks};
use byleave_wire::reveal_line;
use serde::Serialize;
use serde_json::json;

use super::map::sandbox_gaps;
use super::view::{MapChoice, MapView, live_facts};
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
    map_choice: MapChoice,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    applied: bool,
    findings: Vec<Finding>,
    /// The answers of `--ship`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<ShipAnswer>,
}

pub fn run(args: Args, context: &Context) -> Result<context::Finding> {
    let view = MapView::open(&args.map_choice, context)?;

    let (policy, findings) = match examine(&view, &args, context) {
        Ok(examined) => examined,
        Err(error) => {
            if args.json
                && let Some(MapErrors(mistakes)) = error.downcast_ref()
            {
                print_json(&json!({ "ok": false, "errors": mistakes }))?;
            }
            return Err(error);
        }
    };

    let mut questions = Vec::new();
    if args.ship {
        questions = ship::answers(&view, &findings)?;
    }

    let is_failure = |finding: &Finding| args.strict || finding.severity == Severity::Problem;
    let is_no = |answer: &ShipAnswer| answer.status == ShipStatus::Fail;
    let report = Report {
        ok: !findings.iter().any(is_failure) && !questions.iter().any(is_no),
        applied: view.is_applied(),
        findings,
        questions,
    };

    if args.json {
        print_json(&report)?;
    } else {
        report.print(&policy)?;
    }
    Ok(context::Finding::fine_if(report.ok))
}

/// Warns of each approver who has no account, and so could answer no ask.
pub fn unknown_approvers(map: &Map, people: &Directory) -> Vec<Finding> {
    let mut findings = Vec::new();

    for name in map.approvers() {
        if !people.has_person(&name) {
            let text = format!("the approver {name} cannot sign in yet");
            let advice = format!("run `byleave person add {name}`");
            findings.push(Finding::warning(Topic::UnknownApprover, None, text, advice));
        }
    }
    findings
}

/// Warns if the map has `work = "contained"` and this machine cannot hold it.
pub fn containment_finding(map: &Map) -> Option<Finding> {
    let builtin = map.server(BUILTIN)?;
    if builtin.work() != Work::Contained {
        return None;
    }

    let why = contained::probe().err()?;
    let text = format!("`work = \"contained\"` cannot be held on this machine: {why}");
    let advice = "shell lines ask until that is mended, or until `byleave init --work client`";
    Some(Finding::warning(
        Topic::Sandbox,
        Some(&builtin.origin),
        text,
        advice,
    ))
}

/// The policy that the files describe, and all that there is to say about it.
fn examine(view: &MapView, args: &Args, context: &Context) -> Result<(Policy, Vec<Finding>)> {
    // A mistake in the files is reported before any server starts.
    let map = Map::load(&view.sources, &view.dirs)?;
    let directory = view.directory()?;
    let mut findings = Vec::new();

    let unchanged = live::UnchangedServers::find(view, &map)?;
    let catalogs = match directory.owner() {
        Some(owner) if !args.offline => unchanged.live_catalogs(view, owner, &mut findings)?,
        _ => unchanged.pinned_catalogs(),
    };

    let policy = view.proposed(&catalogs)?;
    findings.extend(policy.findings(&catalogs, &live_facts(&view.dirs)?));
    findings.extend(sandbox_findings(view, &map));
    findings.extend(containment_finding(&map));
    findings.extend(
        skipped_hooks(&context.client_folders())
            .iter()
            .map(skipped_hook_finding),
    );

    // Before the owner exists, nobody has an account and there is nothing to compare.
    if directory.owner().is_some() {
        findings.extend(unknown_approvers(&map, &directory));
    }

    if !view.is_applied() {
        let text = "the files are not applied as they are, and only a launch command that was \
                    applied is ever run";
        let advice = "run `byleave apply`";
        findings.push(Finding::warning(Topic::NotApplied, None, text, advice));
    }

    findings.sort();
    Ok((policy, findings))
}

fn skipped_hook_finding(skipped: &SkippedHook) -> Finding {
    let text = format!(
        "{} skips `byleave hook` in {}, so its built-in tools are not governed: {}",
        skipped.file.client.agent(),
        skipped.file.path.display(),
        skipped.why
    );

    Finding::warning(Topic::SkippedHook, None, text, skipped.remedy)
}

fn sandbox_findings(view: &MapView, map: &Map) -> Vec<Finding> {
    let mut findings = Vec::new();

    for server in map.servers.values() {
        for gap in sandbox_gaps(&view.dirs, server) {
            let text = format!("the sandbox of `{}`: {gap}", server.name);
            let advice = "on this machine, only the check of its arguments holds that";
            findings.push(Finding::warning(
                Topic::Sandbox,
                Some(&server.origin),
                text,
                advice,
            ));
        }
    }
    findings
}

impl Report {
    fn print(&self, policy: &Policy) -> Result<()> {
        for finding in &self.findings {
            let help = reveal_line(&finding.suggestion);
            say!("{}: {finding}\n  help: {help}\n", finding.severity);
        }
        for answer in &self.questions {
            ship::print(answer)?;
        }

        let counts = [
            counted(policy.map().servers.len(), "server"),
            counted(policy.table().len(), "tool"),
            counted(self.count(Severity::Problem), "problem"),
            counted(self.count(Severity::Warning), "warning"),
        ];
        say!("{}", counts.join(", "));
        Ok(())
    }

    fn count(&self, severity: Severity) -> usize {
        let findings = self.findings.iter();
        findings
            .filter(|finding| finding.severity == severity)
            .count()
    }
}

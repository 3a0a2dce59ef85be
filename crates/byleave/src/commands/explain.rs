//! `byleave explain`: a call's verdict and its reasons. It runs no tool and no hook.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use byleave_auth::Directory;
use byleave_policy::{Caller, Disk, Effect, Expected, Narrowing, Policy, Subject, Trial, Verdict};
use byleave_wire::{Json, reveal_line};
use serde::Serialize;

use super::view::{View, Which};
use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// A server of the map, or `builtin` for a client's own tools
    server: String,
    tool: String,
    /// The arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Judge the call as this paired agent's, with its grants
    #[arg(long, value_name = "NAME", conflicts_with_all = ["person", "map"])]
    agent: Option<String>,
    /// Judge the call as this person's, with their roles [default: the owner]
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    /// `readonly` or `default`
    #[arg(long)]
    access: Option<String>,
    /// `owndata` or `default`
    #[arg(long)]
    scope: Option<String>,
    #[command(flatten)]
    which: Which,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explanation {
    verdict: Verdict,
    /// The verdict, or `hidden` or `invalid` for a call that is refused before it is judged.
    outcome: Expected,
    because: Vec<String>,
    effects: BTreeSet<Effect>,
    approvers: Vec<String>,
    subjects: Vec<Subject>,
    /// Those that would be consulted, and could make the verdict stricter or allow a write.
    hooks: Vec<String>,
    applied: bool,
    /// What the edited files would decide by themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    once_applied: Option<Expected>,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let arguments: Json = args
        .arguments
        .parse()
        .context(r#"the arguments are not JSON such as '{"path": "a.txt"}'"#)?;
    let view = View::open(&args.which, context)?;
    let (policy, caller) = (view.in_force()?, caller(&args, &view)?);
    let trial = |policy: &Policy| {
        policy.trial(
            &caller,
            &args.server,
            &args.tool,
            arguments.clone(),
            &Disk::default(),
        )
    };
    let (now, tool) = (
        trial(&policy),
        policy.tool(&caller, &args.server, &args.tool),
    );
    let is_edited = view.applied.is_some() && !view.is_applied();
    let mut explanation = Explanation {
        verdict: now.verdict(),
        outcome: now.outcome(),
        because: now.because(),
        effects: BTreeSet::new(),
        approvers: Vec::new(),
        subjects: Vec::new(),
        hooks: tool
            .iter()
            .flat_map(|tool| policy.hooks(tool))
            .map(|hook| hook.origin.clone())
            .collect(),
        applied: view.is_applied(),
        once_applied: is_edited
            .then(|| view.proposed(&view.pins()).ok())
            .flatten()
            .map(|files| trial(&files).outcome()),
    };
    if let Trial::Judged(decision) = now {
        (explanation.effects, explanation.subjects) = (decision.effects, decision.subjects);
        explanation.approvers = decision.approvers;
        if decision.verdict == Verdict::Ask
            && explanation.approvers.is_empty()
            && !caller.person.is_empty()
        {
            explanation.approvers.push(caller.person.clone());
        }
    }
    if args.json {
        print_json(&explanation)?;
    } else {
        print(&explanation)?;
        view.caveat()
            .into_iter()
            .for_each(|caveat| note!("{caveat}"));
    }
    Ok(if explanation.verdict == Verdict::Deny {
        Finding::Negative
    } else {
        Finding::Fine
    })
}

fn caller(args: &Args, view: &View) -> Result<Caller> {
    let narrowing = Narrowing::parse(args.access.as_deref(), args.scope.as_deref())
        .map_err(anyhow::Error::msg)?;
    let directory = view
        .store
        .as_ref()
        .map(|store| store.read(Directory::load))
        .transpose()?;
    let Some(agent) = &args.agent else {
        let person = args
            .person
            .as_deref()
            .or(directory.as_ref().and_then(Directory::owner));
        return Ok(Caller {
            person: person.unwrap_or_default().into(),
            narrowing,
            ..Caller::default()
        });
    };
    let identity = directory.and_then(|directory| directory.identify_agent(agent));
    let identity = identity
        .with_context(|| format!("no agent is called {agent}: `byleave agents` lists them"))?;
    Ok(identity.caller(narrowing))
}

fn print(explanation: &Explanation) -> Result<()> {
    match explanation.outcome {
        Expected::Hidden | Expected::Invalid => {
            say!("{} ({})", explanation.verdict, explanation.outcome)
        }
        _ => say!("{}", explanation.verdict),
    }
    let subject = |subject: &Subject| match subject {
        Subject::Path {
            resolved, changed, ..
        } => (
            if *changed { "changes" } else { "reads" },
            resolved.display().to_string(),
        ),
        Subject::Host(host) => ("reaches", host.clone()),
        Subject::Recipient(recipient) => ("goes to", recipient.clone()),
    };
    let effects: Vec<&str> = explanation
        .effects
        .iter()
        .map(|effect| effect.as_str())
        .collect();
    let lines = (explanation
        .because
        .iter()
        .map(|reason| ("because", reason.clone())))
    .chain([
        ("effects", effects.join(", ")),
        ("approver", explanation.approvers.join(" or ")),
    ])
    .chain(explanation.subjects.iter().map(subject))
    .chain(explanation.hooks.iter().map(|hook| {
        (
            "hook",
            format!("{hook} would be consulted, and was not run"),
        )
    }))
    .chain(
        explanation
            .once_applied
            .map(|outcome| ("edited", format!("{outcome}, once the files are applied"))),
    );
    for (label, text) in lines.filter(|(_, text)| !text.is_empty()) {
        say!("  {label:<9}{}", reveal_line(&text));
    }
    Ok(())
}

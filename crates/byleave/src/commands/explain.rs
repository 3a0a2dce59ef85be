//! `byleave explain`: a call's verdict and its reasons. It runs no tool and no hook.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use byleave_policy::{
    Caller, Effect, Expected, Map, Narrowing, Placement, Policy, Subject, Trial, Verdict,
};
use byleave_wire::{Json, reveal_line};
use serde::Serialize;

use super::view::{MapChoice, MapView, live_facts, owner_as_caller, person_as_caller};
use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// A server of the map, or `builtin` for a client's own tools
    server: String,
    /// The tool's name on that server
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
    /// Judge the caller as a member of this group, in place of their stored ones. May be repeated
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<String>,
    /// `readonly` or `default`
    #[arg(long)]
    access: Option<String>,
    /// `owndata` or `default`
    #[arg(long)]
    scope: Option<String>,
    #[command(flatten)]
    map_choice: MapChoice,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explanation {
    verdict: Verdict,
    /// The verdict, or `hidden` or `invalid` for a call that is refused without one.
    outcome: Expected,
    because: Vec<String>,
    effects: BTreeSet<Effect>,
    approvers: Vec<String>,
    subjects: Vec<Subject>,
    /// Where the call would run: `direct`, `contained`, `outside` or `client`.
    #[serde(skip_serializing_if = "Option::is_none")]
    placement: Option<&'static str>,
    /// The same in words, with what would be opened, unless the call would run as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<String>,
    /// The hooks that would be consulted. They could make the verdict stricter, or allow a write.
    hooks: Vec<String>,
    /// Whether the files are exactly what is in force.
    applied: bool,
    /// What the edited files would decide by themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    once_applied: Option<Expected>,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let hint = r#"the arguments are not JSON such as '{"path": "a.txt"}'"#;
    let arguments: Json = args.arguments.parse().context(hint)?;

    let view = MapView::open(&args.map_choice, context)?;
    let policy = view.in_force()?;
    let caller = caller(&args, &view, policy.map(), context)?;

    let facts = live_facts(&view.dirs)?;
    let try_with = |policy: &Policy| {
        policy.trial(&caller, &args.server, &args.tool, arguments.clone(), &facts)
    };
    let mut explanation = Explanation::of(try_with(&policy), &view);

    if let Some(tool) = policy.tool(&caller, &args.server, &args.tool) {
        let hooks = policy.hooks(&tool).iter();
        explanation.hooks = hooks.map(|hook| hook.origin.clone()).collect();
    }

    // Edits that do not load would decide nothing, and have already been warned of.
    let is_edited = view.applied.is_some() && !view.is_applied();
    if is_edited && let Ok(edited) = view.proposed(&view.pins()) {
        explanation.once_applied = Some(try_with(&edited).outcome());
    }

    if args.json {
        print_json(&explanation)?;
    } else {
        explanation.print()?;
        if let Some(caveat) = view.caveat() {
            note!("{caveat}");
        }
    }
    if args.groups.is_empty() {
        note_groups_from_tokens(policy.map(), &caller);
    }

    Ok(Finding::fine_if(explanation.verdict != Verdict::Deny))
}

/// The caller that the options describe.
fn caller(args: &Args, view: &MapView, map: &Map, context: &Context) -> Result<Caller> {
    let narrowing = Narrowing::parse(args.access.as_deref(), args.scope.as_deref());
    let narrowing = narrowing.map_err(anyhow::Error::msg)?;

    let mut caller = if let Some(agent) = &args.agent {
        let identity = view.directory()?.identify_agent(agent);
        let unknown = || format!("no agent is called {agent}: `byleave agents` lists them");
        identity.with_context(unknown)?.caller(narrowing)
    } else if let Some(person) = &args.person {
        person_as_caller(&view.directory_for(map, context)?, person, narrowing)
    } else {
        owner_as_caller(&view.directory()?, narrowing)
    };

    if !args.groups.is_empty() {
        caller.groups = args.groups.clone();
    }
    Ok(caller)
}

/// A provider's token carries its own groups, which may be newer than the stored ones.
fn note_groups_from_tokens(map: &Map, caller: &Caller) {
    if map.settings.oauth.token_provider().is_none() || !map.gives_roles_to_groups() {
        return;
    }

    let stored = if caller.groups.is_empty() {
        "none".to_owned()
    } else {
        caller.groups.join(", ")
    };
    note!(
        "Judged with the stored groups ({}). A call with a provider's token has that token's \
         groups: give them with --group.",
        reveal_line(&stored)
    );
}

impl Explanation {
    fn of(trial: Trial, view: &MapView) -> Self {
        let mut explanation = Self {
            verdict: trial.verdict(),
            outcome: trial.outcome(),
            because: trial.because(),
            effects: BTreeSet::new(),
            approvers: Vec::new(),
            subjects: Vec::new(),
            placement: None,
            runs: None,
            hooks: Vec::new(),
            applied: view.is_applied(),
            once_applied: None,
        };

        if let Trial::Judged(decision) = trial {
            explanation.effects = decision.effects;
            explanation.approvers = decision.approvers;
            explanation.subjects = decision.subjects;

            if decision.verdict != Verdict::Deny {
                let placement = decision.placement;
                explanation.placement = Some(placement.as_str());
                explanation.runs = (placement != Placement::Direct).then(|| placement.to_string());
            }
        }
        explanation
    }

    fn print(&self) -> Result<()> {
        match self.outcome {
            Expected::Hidden | Expected::Invalid => say!("{} ({})", self.verdict, self.outcome),
            Expected::Allow | Expected::Ask | Expected::Deny => say!("{}", self.verdict),
        }

        for reason in &self.because {
            print_detail("because", reason)?;
        }

        print_detail("runs", self.runs.as_deref().unwrap_or(""))?;

        let effects: Vec<&str> = self.effects.iter().map(|effect| effect.as_str()).collect();
        print_detail("effects", &effects.join(", "))?;
        print_detail("approver", &self.approvers.join(" or "))?;

        for subject in &self.subjects {
            print_subject(subject)?;
        }
        for hook in &self.hooks {
            print_detail(
                "hook",
                &format!("{hook} would be consulted, and was not run"),
            )?;
        }
        if let Some(outcome) = self.once_applied {
            print_detail("edited", &format!("{outcome}, once the files are applied"))?;
        }
        Ok(())
    }
}

fn print_subject(subject: &Subject) -> Result<()> {
    match subject {
        Subject::Path {
            resolved, changed, ..
        } => {
            let label = if *changed { "changes" } else { "reads" };
            print_detail(label, &resolved.to_string_lossy())
        }
        Subject::Host(host) => print_detail("reaches", host),
        Subject::Recipient(recipient) => print_detail("goes to", recipient),
    }
}

/// Prints one labelled line beneath the verdict, unless there is nothing to say.
fn print_detail(label: &str, text: &str) -> Result<()> {
    if !text.is_empty() {
        say!("  {label:<9}{}", reveal_line(text));
    }
    Ok(())
}

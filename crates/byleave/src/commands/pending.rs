//! `byleave pending`: lists the requests that wait for a person.

use anyhow::Result;
use byleave_gate::approvals::{Approvals, Request, Step};
use byleave_inbox::hosting;
use byleave_inbox::view::Summary;
use byleave_policy::Offer;
use byleave_wire::{Json, ObjectWriter, object, reveal_line};
use comfy_table::{Table, presets};

use crate::context::{Context, Finding};
use crate::terminal::print_json;

const HEADINGS: [&str; 6] = ["ID", "RUNS", "EFFECT", "ASKED BY", "APPROVER", "TIME LEFT"];

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON array, with every argument in full
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let requests = Approvals::new(&store).pending()?;
    let inbox_url = hosting::live_url(&context.byleave_home);

    if args.json {
        let mut described = Vec::new();
        for request in &requests {
            let link = inbox_url
                .as_ref()
                .map(|url| hosting::link(url, &request.id));
            described.push(request_json(request, link));
        }
        print_json(&described)?;
        return Ok(Finding::Fine);
    }

    if requests.is_empty() {
        say!("Nothing waits for an answer.");
        return Ok(Finding::Fine);
    }

    say!("{}", table(&requests).trim_fmt());
    print_offers(&requests)?;
    match inbox_url {
        Some(url) => say!("\nRead and answer one with `byleave approve ID`, or at {url}"),
        None => say!("\nRead and answer one with `byleave approve ID`"),
    }
    Ok(Finding::Fine)
}

fn table(requests: &[Request]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(HEADINGS);

    for request in requests {
        let summary = Summary::of(request);
        let cells = [
            summary.short_id(),
            &summary.title,
            &summary.effects.join(", "),
            &summary.asker,
            &request.approvers.join(" or "),
            &summary.time_left(),
        ];
        table.add_row(cells.map(reveal_line));
    }

    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
}

fn print_offers(requests: &[Request]) -> Result<()> {
    if requests.iter().any(|request| request.offer.is_some()) {
        say!("\n`byleave approve ID --always` would also put in force:");
    }

    for request in requests {
        let Some(offer) = &request.offer else {
            continue;
        };

        let project = offer.project.to_string_lossy();
        let summary = Summary::of(request);
        say!("{}  in {}", summary.short_id(), reveal_line(&project));
        for (list, rule) in offer.rules() {
            say!("  {list} {}", reveal_line(rule));
        }
        for caution in &offer.cautions {
            say!("  {}", reveal_line(caution));
        }
    }
    Ok(())
}

fn request_json(request: &Request, link: Option<String>) -> Json {
    ObjectWriter::new()
        .member("id", &request.id)
        .member("agent", &Json::of(&request.agent))
        .member("person", &request.person)
        .members_of(&call_json(request), &[])
        .member("effects", &Summary::of(request).effects)
        .member("approvers", &request.approvers)
        .member("offer", &Json::of(&request.offer.as_ref().map(offer_json)))
        .member("created_at", &request.created_at.to_string())
        .member("expires_at", &request.expires_at.to_string())
        .member("url", &Json::of(&link))
        .finish()
}

fn offer_json(offer: &Offer) -> Json {
    object! {
        "project" => offer.project.to_string_lossy(),
        "allow" => offer.allow,
        "reach" => offer.reach,
        "unconfined" => offer.unconfined,
        "cautions" => offer.cautions,
    }
}

/// The call that waits. A plan is listed as the `byleave_plan` call that it came from.
fn call_json(request: &Request) -> Json {
    if request.plan_reason.is_none()
        && let [step] = request.steps.as_slice()
    {
        return step_json(step);
    }

    let calls: Vec<Json> = request.steps.iter().map(step_json).collect();
    let arguments = object! { "reason" => request.plan_reason, "calls" => calls };
    object! { "server" => "byleave", "tool" => "byleave_plan", "arguments" => arguments }
}

fn step_json(step: &Step) -> Json {
    object! {
        "server" => step.server,
        "tool" => step.tool,
        "arguments" => step.arguments,
        "because" => step.because,
    }
}

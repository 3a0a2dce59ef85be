//! `byleave pending`.

use anyhow::Result;
use byleave_gateway::approvals::{Approvals, Request, Step};
use byleave_inbox::hosting;
use byleave_inbox::view::Summary;
use byleave_wire::{Json, ObjectWriter, object, reveal_line};
use comfy_table::{Table, presets};

use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON array, with every argument in full
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let requests = Approvals::new(&context.store()?).pending()?;
    let inbox = hosting::live_url(&context.byleave_home);
    if args.json {
        let link = |request: &Request| inbox.as_ref().map(|base| hosting::link(base, &request.id));
        print_json(
            &requests
                .iter()
                .map(|request| describe(request, link(request)))
                .collect::<Vec<_>>(),
        )?;
    } else if requests.is_empty() {
        say!("Nothing waits for an answer.");
    } else {
        say!("{}", table(&requests).trim_fmt());
        let or_inbox = inbox
            .map(|url| format!(", or at {url}"))
            .unwrap_or_default();
        say!("\nRead and answer one with `byleave approve ID`{or_inbox}");
    }
    Ok(Finding::Fine)
}

fn table(requests: &[Request]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "ID",
        "RUNS",
        "EFFECT",
        "ASKED BY",
        "APPROVER",
        "TIME LEFT",
    ]);
    for request in requests {
        let summary = Summary::of(request);
        let (effects, approvers) = (summary.effects.join(", "), request.approvers.join(" or "));
        let cells = [
            summary.short_id(),
            &summary.title,
            &effects,
            &summary.asker,
            &approvers,
            &summary.time_left(),
        ];
        table.add_row(cells.map(reveal_line));
    }
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table
}

/// A plan is listed as the `byleave_plan` call that it came from.
fn describe(request: &Request, url: Option<String>) -> Json {
    let call = match (&request.plan_reason, request.steps.as_slice()) {
        (None, [step]) => describe_step(step),
        (reason, steps) => {
            let calls: Vec<Json> = steps.iter().map(describe_step).collect();
            object! { "server" => "byleave", "tool" => "byleave_plan", "arguments" => object! { "reason" => reason, "calls" => calls } }
        }
    };
    ObjectWriter::new()
        .member("id", &request.id)
        .member("agent", &Json::of(&request.agent))
        .member("person", &request.person)
        .members_of(&call, &[])
        .member("effects", &Summary::of(request).effects)
        .member("approvers", &request.approvers)
        .member("created_at", &request.created_at.to_string())
        .member("expires_at", &request.expires_at.to_string())
        .member("url", &Json::of(&url))
        .finish()
}

fn describe_step(step: &Step) -> Json {
    object! { "server" => step.server, "tool" => step.tool, "arguments" => step.arguments, "because" => step.because }
}

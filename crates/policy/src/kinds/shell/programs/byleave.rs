//! An agent may look at byleave and narrow it, but not approve requests or widen what it may do.

use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::command::Invocation;
use crate::kinds::shell::expansion::Arg;
use crate::kinds::{Message, lists};

/// The subcommands that only look or narrow, whatever their arguments.
const HARMLESS_SUBCOMMANDS: &str =
    "agents check explain help map pending reject revoke schema test";

impl Analyser<'_> {
    /// Refuses the line if this command runs `byleave` in a way that is reserved for people.
    pub(super) fn refuse_widening_byleave(&mut self, invocation: Invocation) {
        let program = invocation.program().to_ascii_lowercase();
        if !lists("byleave byleave.exe", &program) || is_harmless(invocation.args()) {
            return;
        }

        let subcommand = invocation.args().first().map_or("", Arg::shown);
        let why = Message::new()
            .quote(&format!("byleave {subcommand}"))
            .say(" can approve or widen, so only a person may run it");
        self.refuse(why);
    }
}

fn is_harmless(args: &[Arg]) -> bool {
    // `uvx --from byleave byleave check` names it twice.
    let args = args.iter().skip_while(|arg| arg.is("byleave"));
    let values: Vec<Option<&str>> = args.map(Arg::value).collect();

    match values.as_slice() {
        [] | [Some("--version" | "-V" | "--help" | "-h")] => true,
        [Some(_), Some("--help" | "-h")] => true,
        [Some("apply"), Some("--dry-run")] => true,
        [Some("apply"), Some("--dry-run"), Some("--json")] => true,
        [Some("log"), rest @ ..] => !rest.contains(&None) && !rest.contains(&Some("prune")),
        [Some(subcommand), ..] => lists(HARMLESS_SUBCOMMANDS, subcommand),
        [None, ..] => false,
    }
}

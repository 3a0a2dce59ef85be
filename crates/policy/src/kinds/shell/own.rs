//! An agent may look at byleave and narrow it, but not approve its own requests or widen what it may do.

use super::Shell;
use super::expand::Arg;
use super::run::Call;
use crate::kinds::{excerpt, lists};

const LOOKING_OR_NARROWING: &str =
    "agents check explain help map pending reject revoke schema test";

impl Shell<'_> {
    pub(super) fn refuse_widening(&mut self, call: Call) {
        if !lists("byleave byleave.exe", &call.program().to_ascii_lowercase()) {
            return;
        }
        // `uvx --from byleave byleave check` names it twice.
        let arguments: Vec<Option<&str>> = call
            .rest()
            .iter()
            .skip_while(|arg| arg.is("byleave"))
            .map(Arg::value)
            .collect();
        let is_harmless = match arguments.as_slice() {
            []
            | [Some("--version" | "-V" | "--help" | "-h")]
            | [Some(_), Some("--help" | "-h")] => true,
            [Some("apply"), Some("--dry-run")]
            | [Some("apply"), Some("--dry-run"), Some("--json")] => true,
            [Some("log"), rest @ ..] => rest
                .iter()
                .all(|word| word.is_some_and(|word| word != "prune")),
            [subcommand, ..] => {
                subcommand.is_some_and(|subcommand| lists(LOOKING_OR_NARROWING, subcommand))
            }
        };
        if !is_harmless {
            let command = excerpt(&format!(
                "byleave {}",
                call.rest().first().map_or("", Arg::shown)
            ));
            self.refusal =
                Some(format!("{command} can approve or widen, so only a person may run it").into());
        }
    }
}

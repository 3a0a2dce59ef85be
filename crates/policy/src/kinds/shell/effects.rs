//! Works out whether a command deletes, publishes or sends, from the actions in the catalog.

use std::collections::BTreeSet;

use super::Unanalysable;
use super::analyser::Analyser;
use super::catalog::effects::{ACTIONS, Action, NEED_AN_ADDRESS, Requirement};
use super::outline::{Certainty, OptionValue, Outline};
use crate::Effect;
use crate::kinds::lists;

impl Analyser<'_> {
    /// The effects of a command. If one depends on a word that is known only when the line runs,
    /// that is reported instead.
    pub fn effects_of(&mut self, command: &Outline) -> BTreeSet<Effect> {
        let mut effects = BTreeSet::new();
        let mut may_have_more = false;

        for action in ACTIONS.iter().copied().flatten() {
            match performs(command, action) {
                Certainty::No => {}
                Certainty::Perhaps => may_have_more = true,
                Certainty::Yes => {
                    effects.insert(action.effect);
                }
            }
        }

        // With any of these effects the line asks anyway, and for a plainer reason.
        if may_have_more && effects.is_empty() {
            self.report(Unanalysable::DynamicEffect {
                program: command.program().to_owned(),
            });
        }

        effects
    }
}

/// Whether the command has this effect, whatever its unknown words turn out to be.
pub(super) fn certainly_has(command: &Outline, effect: Effect) -> bool {
    let mut actions = ACTIONS.iter().copied().flatten();

    actions.any(|action| action.effect == effect && performs(command, action) == Certainty::Yes)
}

fn performs(command: &Outline, action: &Action) -> Certainty {
    let is_used = command.is_use_of(action.usage);
    if is_used == Certainty::No {
        return Certainty::No;
    }

    let subcommand_count = action.usage.matches(' ').count();
    let mut dry_run_options = action.dry_run_options.split_ascii_whitespace();
    if command.only_asks_for_help(subcommand_count)
        || dry_run_options.any(|option| command.certainly_has_option(option))
    {
        return Certainty::No;
    }

    let is_met = match action.requires {
        Requirement::Nothing => Certainty::Yes,
        Requirement::Option(options) => has_any_option(command, options),
        Requirement::ChangingMethod(option) => has_changing_method(command, option),
    };
    is_used.min(is_met)
}

fn has_any_option(command: &Outline, options: &str) -> Certainty {
    let mut best = Certainty::No;
    for option in options.split_ascii_whitespace() {
        best = best.max(command.has_option(option));
    }

    // If the one operand of `curl "$url"` is an option after all, there is no address to send to.
    let needs_address = lists(NEED_AN_ADDRESS, command.program());
    if best == Certainty::Perhaps && needs_address && command.has_single_operand() {
        return Certainty::No;
    }

    best
}

fn has_changing_method(command: &Outline, option: &str) -> Certainty {
    let methods = command.values_of(option);

    match methods.into_iter().map(is_changing_method).max() {
        Some(certainty) => certainty,
        None => has_any_option(command, option),
    }
}

fn is_changing_method(method: OptionValue) -> Certainty {
    if method.is_dynamic {
        return Certainty::Perhaps;
    }

    Certainty::of(!lists(
        "GET HEAD OPTIONS",
        &method.text.to_ascii_uppercase(),
    ))
}

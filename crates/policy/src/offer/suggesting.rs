//! From the reasons for which a call asks to the rules that would lift them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::commands::{self, CommandRule, Extent};
use super::folders::{self, Folders};
use super::subjects::{is_changed, paths_of};
use super::{Offer, hosts};
use crate::kinds::path::add_new;
use crate::map::Kind;
use crate::selector::{Met, scalar_text};
use crate::text::quoted;
use crate::{
    Audience, CONNECT, Cause, Decision, Effect, Facts, Map, Quote, Subject, Tool, ValidCall,
    Verdict,
};

/// Builds one call's offer. Each of its methods gives `None` if nothing may be offered.
pub(super) struct Suggester<'a> {
    /// All but the folders of a client's own tools.
    offer: Offer,
    /// The folders for `Read` rules, of which none is inside another.
    to_read: Vec<PathBuf>,
    /// The same for `Edit` rules.
    to_change: Vec<PathBuf>,
    call: &'a ValidCall,
    tool: &'a Tool,
    folders: Folders<'a>,
    facts: &'a dyn Facts,
}

impl<'a> Suggester<'a> {
    pub fn new(map: &'a Map, call: &'a ValidCall, facts: &'a dyn Facts) -> Self {
        Self {
            offer: Offer {
                project: map.remembered_project.clone(),
                ..Offer::default()
            },
            to_read: Vec::new(),
            to_change: Vec::new(),
            call,
            tool: call.tool(),
            folders: Folders::new(map, facts),
            facts,
        }
    }

    /// All that has been suggested so far.
    pub fn offer(&self) -> Option<Offer> {
        let mut offer = self.offer.clone();

        for folder in &self.to_read {
            offer
                .allow
                .push(format!("Read({})", folders::pattern(folder)?));
        }
        for folder in &self.to_change {
            offer
                .allow
                .push(format!("Edit({})", folders::pattern(folder)?));
            offer
                .cautions
                .extend(self.folders.caution_on_changing(folder));
        }
        Some(offer)
    }

    /// Adds a rule against each reason of the decision.
    pub fn answer(&mut self, decision: &Decision) -> Option<()> {
        // An accepted offer is logged, and its rules spell out the arguments that are judged.
        let mut judged = self.tool.row.arguments.iter();
        if judged.any(|(selector, _)| self.tool.redacts(selector)) {
            return None;
        }

        let reasons = decision.because.iter();

        for reason in reasons.filter(|reason| reason.verdict != Verdict::Allow) {
            match &reason.cause {
                Cause::PathOutsideScope { path, .. } => {
                    let is_changed = is_changed(decision, Path::new(unredacted(path)?));
                    self.open_folder(path, is_changed)?;
                }
                Cause::NoRuleAllowsCommand { command, .. } => {
                    self.allow_command(command, decision)?;
                }
                Cause::NoRuleAllowsChange(_) => self.allow_change(decision)?,
                Cause::NewHost(host) => self.add_to_reach(host)?,
                Cause::PrivateAddress(_) if self.is_connection() => {}
                Cause::NoRuleAllowsAddress | Cause::PrivateAddress(_) => {
                    self.allow_address(decision)?;
                }
                Cause::MustLeave { command, .. } => self.add_to_unconfined(command)?,

                // The sandbox may open more than the line names. Rules for the names come first.
                Cause::Opens { write, .. } if decision.because.len() == 1 => {
                    for path in write {
                        self.open_folder(path, true)?;
                    }
                }
                Cause::Opens { .. } => {}

                // INVARIANT: ask rules, hooks, protected files, repeats and promise 5 end here.
                _ => return None,
            }
        }
        Some(())
    }

    /// Only for a client's own tools does an allow rule reach beyond the scope.
    fn open_folder(&mut self, path: &Quote, is_changed: bool) -> Option<()> {
        let path = Path::new(unredacted(path)?);
        let folder = self.folders.around([path])?;

        // Clients read a file before they edit it, so it is opened for reading in either case.
        add_folder(&mut self.to_read, &folder);
        if is_changed {
            add_folder(&mut self.to_change, &folder);
        }
        Some(())
    }

    fn allow_command(&mut self, command: &Quote, decision: &Decision) -> Option<()> {
        let rule = CommandRule::for_command(unredacted(command)?)?;

        // One folder is less than `cp *`, which could write anywhere in the project.
        if rule.may_only_edit && self.tool.server_config.is_run_by_client() {
            let before = self.to_change.clone();
            self.allow_edits(decision)?;
            if self.to_change != before {
                return Some(());
            }
        }

        self.allow(format!("{}({})", self.tool_name()?, rule.pattern));

        let shown = quoted(&rule.pattern);
        self.caution(match rule.extent {
            Extent::WhatItNames => None,
            Extent::AnyAddress => Some(format!(
                "With {shown} the agent can fetch any address, and put whatever it has read \
                 into it."
            )),
            Extent::AnyCode => Some(format!(
                "Allowing {shown} amounts to running any code, since the agent may choose or write \
                 what it runs."
            )),
        });
        Some(())
    }

    fn allow_change(&mut self, decision: &Decision) -> Option<()> {
        if self.tool.server_config.is_run_by_client() {
            return self.allow_edits(decision);
        }

        let name = self.tool_name()?;
        let row = &self.tool.row;
        if row.has(Kind::Shell) {
            return None;
        }

        if row.has_path_argument() {
            let folder = self.folders.around(paths_of(decision))?;
            self.allow(format!("{name}({})", folders::pattern(&folder)?));
            self.caution(self.folders.caution_on_changing(&folder));
        } else if row.has(Kind::Url) {
            self.allow_address(decision)?;
        } else if row.has(Kind::Collection) {
            self.allow(format!("{name}({})", self.only_collection()?));
        } else {
            self.allow(name.to_owned());
        }

        if decision.effects.contains(&Effect::Execute) {
            self.caution(Some(format!(
                "`{name}` runs programs, so allowing it amounts to running any code on its server."
            )));
        }
        Some(())
    }

    /// One rule must cover all the files of an edit tool. A shell line may have one for each.
    fn allow_edits(&mut self, decision: &Decision) -> Option<()> {
        let changed = paths_of(decision).filter(|path| is_changed(decision, path));

        if !self.tool.row.has(Kind::Shell) {
            add_folder(&mut self.to_change, &self.folders.around(changed)?);
            return Some(());
        }

        for path in changed {
            add_folder(&mut self.to_change, &self.folders.around([path])?);
        }
        Some(())
    }

    fn allow_address(&mut self, decision: &Decision) -> Option<()> {
        let name = self.tool_name()?;

        for subject in &decision.subjects {
            if let Subject::Host(address) = subject {
                let site = hosts::site(address, self.facts)?;
                self.allow(format!("{name}(domain:{site})"));
                self.caution(Some(format!(
                    "The agent can put whatever it has read into the addresses that it asks \
                     {site} for."
                )));
            }
        }
        Some(())
    }

    fn add_to_reach(&mut self, host: &Quote) -> Option<()> {
        let endpoint = hosts::endpoint(unredacted(host)?, self.facts)?;

        self.caution(Some(format!(
            "Any contained program can then send anything that it can read to {endpoint}."
        )));
        add_new(&mut self.offer.reach, endpoint);
        Some(())
    }

    fn add_to_unconfined(&mut self, command: &Quote) -> Option<()> {
        let pattern = commands::reading_pattern(unredacted(command)?)?;

        self.caution(Some(format!(
            "{} only reads, but it does so outside the sandbox, with your credentials.",
            quoted(&pattern)
        )));
        add_new(&mut self.offer.unconfined, pattern);
        Some(())
    }

    fn is_connection(&self) -> bool {
        self.tool.server_config.is_run_by_client() && self.tool.name == CONNECT
    }

    /// A server names its own tools, and a `*` in a name would allow others too.
    fn tool_name(&self) -> Option<&'a str> {
        Some(self.tool.rule_name.as_str()).filter(|name| is_plain_name(name))
    }

    /// The collection that the call names, if it names exactly one.
    fn only_collection(&self) -> Option<String> {
        let mut names = BTreeSet::new();

        for selector in self.tool.row.selectors(Kind::Collection) {
            let default_at = |depth: usize| self.tool.schema.default_at(&selector.0[..depth]);

            for met in selector.select(self.call.arguments(), &default_at) {
                let Met::Value(value) = met else {
                    return None;
                };
                names.insert(scalar_text(&value)?.into_owned());
            }
        }

        let name = names.pop_first()?;
        let is_text = name.split(' ').all(is_plain_name);
        (names.is_empty() && is_text).then_some(name)
    }

    fn allow(&mut self, rule: String) {
        add_new(&mut self.offer.allow, rule);
    }

    fn caution(&mut self, sentence: Option<String>) {
        if let Some(sentence) = sentence {
            add_new(&mut self.offer.cautions, sentence);
        }
    }
}

/// The value, unless it must stay out of the log.
fn unredacted(quote: &Quote) -> Option<&str> {
    quote.value(Audience::Log)
}

/// Adds a folder unless the list has one around it, and drops those that are inside it.
fn add_folder(list: &mut Vec<PathBuf>, folder: &Path) {
    if list.iter().any(|listed| folder.starts_with(listed)) {
        return;
    }

    list.retain(|listed| !listed.starts_with(folder));
    list.push(folder.to_owned());
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "_-./".contains(character);
    !name.is_empty() && name.chars().all(is_plain)
}

//! Offers: the narrowest rules that would let a call, and its like, run unasked in one project.
//!
//! Each reason for which the call asks suggests a rule, or else rules out any offer. The call is
//! then judged again under a map that has those rules, so nothing is offered that would not work.

mod commands;
mod folders;
mod hosts;
mod subjects;
mod suggesting;
mod writing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use byleave_wire::{Catalog, reveal_line};
use serde::{Deserialize, Serialize};

pub(crate) use self::folders::folder_of_pattern;
use self::suggesting::Suggester;
pub use self::writing::UnwritableOffer;
use crate::{
    Caller, Decision, Effect, Facts, Level, Map, Opinion, Pins, Policy, Source, Tool, ValidCall,
    Verdict,
};

/// The name of the file in byleave's folder that holds the offers which people have accepted.
pub const REMEMBERED_FILE: &str = "remembered.toml";

/// Nobody reads a longer offer with care.
const MAX_RULES: usize = 8;

/// The same goes for a longer rule.
const MAX_RULE_BYTES: usize = 1000;

/// Rules that a person may put in force along with an approval. Requests store it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// The one project in which the rules would hold.
    pub project: PathBuf,
    /// Allow rules.
    pub allow: Vec<String>,
    /// Hosts for `reach`, each with its port.
    pub reach: Vec<String>,
    /// Commands for `unconfined`.
    pub unconfined: Vec<String>,
    /// Sentences on what the rules amount to. They must be shown with them.
    pub cautions: Vec<String>,
}

impl Offer {
    /// Each rule, with the name of the list that it goes into.
    pub fn rules(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let lists = [
            ("allow", &self.allow),
            ("reach", &self.reach),
            ("unconfined", &self.unconfined),
        ];

        lists
            .into_iter()
            .flat_map(|(list, rules)| rules.iter().map(move |rule| (list, rule.as_str())))
    }

    /// Whether a person can take in all of it, and sees exactly the text that would be stored.
    fn is_legible(&self) -> bool {
        let is_legible = |rule: &str| rule.len() <= MAX_RULE_BYTES && reveal_line(rule) == rule;

        self.rules().count() <= MAX_RULES && self.rules().all(|(_, rule)| is_legible(rule))
    }
}

impl Policy {
    /// What could be offered for a call that asks. `decision` is the one that it got from
    /// [`judge`](Self::judge) with these `opinions`.
    pub fn offer(
        &self,
        caller: &Caller,
        call: &ValidCall,
        opinions: &[Opinion],
        decision: &Decision,
        facts: &dyn Facts,
    ) -> Option<Offer> {
        // INVARIANT: no standing yes. A deletion is left to the judge, which knows of the journal.
        let leaves_machine = |effect: &Effect| effect.always_asks() && *effect != Effect::Delete;
        if decision.verdict != Verdict::Ask || decision.effects.iter().any(leaves_machine) {
            return None;
        }

        let mut suggester = Suggester::new(self.map(), call, facts);
        let mut decision = decision.clone();
        let mut tried = None;

        // One reason can hide the next, as a folder outside the scope hides a command with no rule.
        for _ in 0..MAX_RULES {
            suggester.answer(&decision)?;

            let offer = suggester.offer()?;
            if tried.as_ref() == Some(&offer) || !offer.is_legible() {
                return None;
            }

            let widened = self.with_offer(&offer, call.tool())?;
            decision = widened.judge(caller, call, opinions, facts).ok()?;
            if decision.verdict == Verdict::Allow {
                return Some(offer);
            }
            tried = Some(offer);
        }

        None
    }

    /// The policy as it would be for this one tool, once the offer is accepted. The rules are read
    /// back from the text that would be stored.
    fn with_offer(&self, offer: &Offer, tool: &Tool) -> Option<Self> {
        let catalog = Catalog {
            tools: vec![tool.definition.clone()],
            ..Catalog::default()
        };
        let pins = Pins::from([(tool.server.clone(), catalog)]);

        let mut widened = Self::new(self.applied.map.with_offer(offer)?, &pins);
        for layer in &self.edits {
            widened = widened.narrowed_by(Self::new(layer.map.with_offer(offer)?, &pins));
        }
        Some(widened)
    }
}

impl Map {
    fn with_offer(&self, offer: &Offer) -> Option<Self> {
        let mut sources = self.sources.clone();

        let is_remembered = |source: &mut Source| source.level == Level::Remembered;
        let earlier = sources.extract_if(.., is_remembered).next();
        let earlier_text = earlier.map(|source| source.text).unwrap_or_default();

        sources.push(Source {
            level: Level::Remembered,
            path: self.dirs.byleave_home.join(REMEMBERED_FILE),
            text: offer.added_to(&earlier_text).ok()?,
            includes: BTreeMap::new(),
        });

        let mut map = Self::load(&sources, &self.dirs).ok()?;
        map.add_client_rules(self.client_rules.clone());
        Some(map)
    }
}

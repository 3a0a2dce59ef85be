//! A client's own deny and ask rules.
//!
//! The client matches them against the line that it runs. Under `work = "contained"` that line is
//! `byleave exec TICKET`, so byleave holds the original line to them instead. They only narrow.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::map::Rank;
use crate::rules::{Anchors, RuleEntry, RuleFileContext};
use crate::{Map, Origin, Policy, Verdict, Work};

/// What a client's settings say at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientRules {
    pub lists: Vec<RuleList>,
    /// In each of these the first rule that matches decides, so an allow can make an exception.
    pub ordered: Vec<Vec<OrderedRule>>,
    /// The mode, such as `plan mode`, in which the person has told the client to change nothing.
    pub read_only_mode: Option<String>,
    /// While there is any, every shell line asks.
    pub unreadable: Vec<UnreadableRules>,
}

/// Deny or ask rules of one file, in the syntax of the map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleList {
    pub verdict: Verdict,
    /// Where a pattern such as `/src` starts.
    pub slash_root: PathBuf,
    pub rules: Vec<(String, Origin)>,
}

/// A rule on shell lines, of a client that lets one rule overrule another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderedRule {
    pub verdict: Verdict,
    pub pattern: LinePattern,
    /// The rule as the person knows it.
    pub text: String,
    pub origin: Origin,
}

/// What an [`OrderedRule`] matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinePattern {
    /// Every command.
    Any,
    /// A command that starts with these words.
    Prefix(String),
    /// A command that fits this, where `*` is any text and a final ` *` may be left out.
    Wildcard(String),
    /// A regular expression over the call's arguments, spelled as Gemini CLI spells them.
    Arguments(String),
    /// A wildcard pattern over `FOLDER/*`, for the folder of each file that the line uses.
    Folder(String),
}

/// A file or a rule that may stop a line, and that byleave cannot make sense of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnreadableRules {
    pub origin: Origin,
    pub problem: String,
}

impl Policy {
    /// Adds the rules of the client that is calling. Call it before anything is judged.
    ///
    /// In the other modes the client sees the original line, and would ask a second time.
    pub fn narrow_by_client(&mut self, rules: &ClientRules) {
        if self.work() == Work::Contained {
            self.applied.map.add_client_rules(rules.clone());
        }
    }
}

impl Map {
    pub(crate) fn add_client_rules(&mut self, mut client_rules: ClientRules) {
        let mut mistakes = Vec::new();

        for list in client_rules.lists.clone() {
            if list.verdict == Verdict::Allow {
                continue;
            }

            let context = RuleFileContext {
                rank: Rank::MAX,
                included: true,
                anchors: Arc::new(Anchors {
                    home: self.dirs.home.clone(),
                    slash_root: list.slash_root,
                    project: self.dirs.cwd.clone(),
                    cwd: self.dirs.cwd.clone(),
                }),
            };

            let entries = list.rules.iter().map(|(text, origin)| RuleEntry {
                text,
                when: None,
                origin: origin.clone(),
            });
            let rules = context.read_list(list.verdict, entries.collect(), &mut mistakes);
            self.rules.extend(rules);
        }

        for mistake in mistakes {
            client_rules.unreadable.push(UnreadableRules {
                origin: mistake.origin,
                problem: mistake.cause,
            });
        }
        self.client_rules = client_rules;
    }
}

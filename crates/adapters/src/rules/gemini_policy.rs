//! The rules on shell lines in Gemini CLI's policy files.

use std::path::Path;

use byleave_policy::{ClientRules, LinePattern, OrderedRule, Verdict};
use serde::Deserialize;

use super::settings::{Settings, files_in, note_unreadable, origin};

/// What a rule may call the shell tool.
pub const SHELL_TOOL_NAMES: [&str; 3] = ["run_shell_command", "ShellTool", "*"];

/// The approval modes in which shell lines run.
const WORKING_MODES: [&str; 3] = ["default", "autoEdit", "yolo"];

/// Whose policy it is. A later one overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Extension,
    Project,
    User,
    Admin,
}

pub struct RankedRule {
    /// Its tier, and its priority there.
    pub rank: (Tier, u32),
    pub rule: OrderedRule,
}

/// A `[[rule]]` as it is written.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenRule {
    tool_name: Option<Strings>,
    command_prefix: Option<Strings>,
    command_regex: Option<String>,
    args_pattern: Option<String>,
    decision: Decision,
    #[serde(default)]
    priority: u32,
    #[serde(default)]
    modes: Vec<String>,
    interactive: Option<bool>,
    subagent: Option<String>,
    mcp_name: Option<String>,
    tool_annotations: Option<serde_json::Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Allow,
    AskUser,
    Deny,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Strings {
    One(String),
    Several(Vec<String>),
}

/// The rules of one policy file, or of all those in a folder.
pub fn read_policies(path: &Path, tier: Tier, rules: &mut ClientRules) -> Vec<RankedRule> {
    let files = if path.is_file() {
        vec![path.to_owned()]
    } else {
        files_in(path, "toml", rules)
    };

    let mut found = Vec::new();
    for file in files {
        let Some(settings) = Settings::read_toml(&file, rules) else {
            continue;
        };

        for (position, table) in settings.items("/rule", rules).iter().enumerate() {
            match WrittenRule::deserialize(table) {
                Ok(written) => found.extend(written.ranked(tier, &settings)),
                Err(error) => {
                    let problem = format!("rule {} is not valid: {error}", position + 1);
                    note_unreadable(origin(&file, 0), problem, rules);
                }
            }
        }
    }

    found
}

impl WrittenRule {
    fn ranked(&self, tier: Tier, settings: &Settings) -> Vec<RankedRule> {
        let Some(verdict) = self.verdict_on_shell_lines() else {
            return Vec::new();
        };

        let mut ranked = Vec::new();
        for (text, pattern) in self.patterns() {
            let rule = OrderedRule {
                verdict,
                pattern,
                text: text.to_owned(),
                origin: settings.origin_of(text),
            };
            let rank = (tier, self.priority);
            ranked.push(RankedRule { rank, rule });
        }

        ranked
    }

    /// Gemini CLI does not tell a hook its mode, who is calling, or whether a person is there. So a
    /// rule that depends on those allows nothing, and a person decides in place of its denial.
    fn verdict_on_shell_lines(&self) -> Option<Verdict> {
        let holds_in =
            |mode: &&str| self.modes.is_empty() || self.modes.iter().any(|own| own == mode);
        if !self.is_on_shell() || !WORKING_MODES.iter().any(holds_in) {
            return None;
        }

        let always_holds = WORKING_MODES.iter().all(holds_in)
            && self.interactive.is_none()
            && self.subagent.is_none();

        match self.decision {
            Decision::Allow => always_holds.then_some(Verdict::Allow),
            Decision::Deny if always_holds => Some(Verdict::Deny),
            Decision::Deny | Decision::AskUser => Some(Verdict::Ask),
        }
    }

    fn is_on_shell(&self) -> bool {
        if self.mcp_name.is_some() || self.tool_annotations.is_some() {
            return false;
        }

        let is_shell = |name: &String| SHELL_TOOL_NAMES.contains(&name.as_str());
        match &self.tool_name {
            Some(names) => names.as_slice().iter().any(is_shell),
            None => true,
        }
    }

    /// Each pattern, with the text by which the person knows it.
    fn patterns(&self) -> Vec<(&str, LinePattern)> {
        if let Some(prefixes) = &self.command_prefix {
            let mut patterns = Vec::new();
            for prefix in prefixes.as_slice() {
                patterns.push((prefix.as_str(), LinePattern::Prefix(prefix.clone())));
            }
            return patterns;
        }

        if let Some(regex) = &self.command_regex {
            let over_arguments = format!(r#"\x00"command":"(?:{regex})"#);
            return vec![(regex, LinePattern::Arguments(over_arguments))];
        }

        match &self.args_pattern {
            Some(regex) => vec![(regex, LinePattern::Arguments(regex.clone()))],
            None => vec![("run_shell_command", LinePattern::Any)],
        }
    }
}

impl Strings {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(string) => std::slice::from_ref(string),
            Self::Several(strings) => strings,
        }
    }
}

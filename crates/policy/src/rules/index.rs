//! All the rules of a map, indexed so that a tool's can be found without looking at the others'.

use std::collections::HashMap;
use std::sync::Arc;

use super::{MCP_PREFIX, Rule, as_clients_spell, rule_name};
use crate::Server;

#[derive(Default)]
pub(crate) struct Rules {
    /// In the order of their files.
    all: Vec<Arc<Rule>>,
    /// The positions of the rules that name exactly one tool or server.
    by_name: HashMap<String, Vec<usize>>,
    /// The positions of the rules that may concern any tool: families, and names with a `*`.
    general: Vec<usize>,
}

impl Rules {
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut index = Self::default();
        index.extend(rules);
        index
    }

    pub fn extend(&mut self, rules: impl IntoIterator<Item = Rule>) {
        for rule in rules {
            let position = self.all.len();

            if rule.name.contains('*') || rule.family().is_some() {
                self.general.push(position);
            } else {
                let named = self.by_name.entry(rule.name.clone()).or_default();
                named.push(position);
            }
            self.all.push(Arc::new(rule));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.all.iter()
    }

    /// The rules that may concern a tool, in the order of their files.
    pub fn candidates(&self, server: &Server, tool: &str) -> impl Iterator<Item = &Arc<Rule>> {
        let tool_name = rule_name(server, tool);
        let server_name = format!("{MCP_PREFIX}{}", server.name);

        let mut positions = self.general.clone();
        for name in [as_clients_spell(&tool_name), tool_name, server_name] {
            if let Some(named) = self.by_name.get(&name) {
                positions.extend(named);
            }
        }
        positions.sort_unstable();
        positions.dedup();

        positions
            .into_iter()
            .filter_map(|position| self.all.get(position))
    }
}

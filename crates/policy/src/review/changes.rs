//! What one map permits that another did not.

use super::statements::Statements;
use crate::Policy;

impl Policy {
    /// One sentence for each thing that this policy permits and `before` did not, and for each
    /// limit that it drops. A `confirmation` other than `person` comes first, new or not.
    pub fn newly_allowed(&self, before: Option<&Self>) -> Vec<String> {
        let new = Statements::of(self);
        let old = match before {
            Some(before) => Statements::of(before),
            None => Statements::before_any_map(&new),
        };

        let mut sentences = self.confirmation_warnings();
        add_new_paths(&old, &new, &mut sentences);
        add_new_permissions(&old, &new, &mut sentences);
        add_higher_rates(&old, &new, &mut sentences);
        add_dropped_limits(&old, &new, &mut sentences);
        sentences
    }
}

/// A path beneath one that the same subject could already reach is not new.
fn add_new_paths(old: &Statements, new: &Statements, sentences: &mut Vec<String>) {
    for (subject, path) in &new.paths {
        let was_reachable = old
            .paths
            .iter()
            .any(|(old_subject, root)| old_subject == subject && path.starts_with(root));

        if !was_reachable {
            sentences.push(format!("{subject} may reach {}", path.display()));
        }
    }
}

fn add_new_permissions(old: &Statements, new: &Statements, sentences: &mut Vec<String>) {
    for permission in new.permissions.difference(&old.permissions) {
        if !old.implied.contains(permission) {
            sentences.push(format!("{} {}", permission.subject, permission.predicate));
        }
    }
}

fn add_higher_rates(old: &Statements, new: &Statements, sentences: &mut Vec<String>) {
    for (tool, &rate) in &new.rates {
        if let Some(&old_rate) = old.rates.get(tool)
            && rate.within(old_rate) != rate
        {
            sentences.push(format!("{tool} may be called {rate}"));
        }
    }
}

/// A limit that goes together with its subject permits nothing.
fn add_dropped_limits(old: &Statements, new: &Statements, sentences: &mut Vec<String>) {
    for limit in old.limits.difference(&new.limits) {
        if new.subjects.contains(&limit.subject) {
            sentences.push(format!("{} no longer {}", limit.subject, limit.predicate));
        }
    }
}

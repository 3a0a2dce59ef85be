//! The folders that accepted offers open to every contained line, whether or not it names them.
//!
//! A build that needs another folder seldom names it, and its answer must last all the same.

use std::path::PathBuf;

use super::{Opened, common_roots};
use crate::kinds::path::resolve;
use crate::layer::Layer;
use crate::map::Kind;
use crate::offer::folder_of_pattern;
use crate::rules::Family;
use crate::{Facts, Policy};

impl Policy {
    /// The remembered folders that every layer has.
    pub(super) fn remembered_folders(&self, facts: &dyn Facts) -> Opened {
        let in_every_layer = |family| {
            let each = self
                .layers()
                .map(|layer| layer.remembered_folders(family, facts));
            let common = each.reduce(|common, folders| common_roots(&common, &folders));
            common.unwrap_or_default()
        };

        Opened {
            read: in_every_layer(Family::Read),
            write: in_every_layer(Family::Edit),
        }
    }
}

impl Layer {
    fn remembered_folders(&self, family: Family, facts: &dyn Facts) -> Vec<PathBuf> {
        let builtin = &self.map.builtin;

        // A scope that denies what is outside it, or that a lower level adds, yields to no rule.
        let shells = builtin.rows.values().filter(|row| row.has(Kind::Shell));
        let mut scopes = shells.flat_map(|row| &row.scopes);
        if scopes.any(|scope| scope.paths.is_some() && !scope.extends_to_allowed_paths) {
            return Vec::new();
        }

        let mut folders = Vec::new();
        for rule in self.map.rules.iter() {
            if rule.is_remembered
                && rule.rank <= builtin.rank
                && rule.family() == Some(family)
                && let Some(folder) = rule.pattern.as_deref().and_then(folder_of_pattern)
                && resolve(&folder, facts).is_ok_and(|real| real == folder)
            {
                folders.push(folder);
            }
        }
        folders
    }
}

//! Showing what would change in files, without their secrets.

use std::collections::BTreeMap;
use std::path::Path;

use byleave_policy::Sanitiser;
use similar::TextDiff;

use super::Init;
use super::file_change::FileChange;
use crate::error::Result;
use crate::files;
use crate::masking::Value;

/// Shows one diff for each file, with all the changes to it.
pub fn show_changes(init: &Init, changes: &[&FileChange]) -> Result<()> {
    let mut by_path = BTreeMap::<&Path, Vec<&FileChange>>::new();
    for change in changes {
        by_path.entry(&change.file.path).or_default().push(change);
    }

    for (path, changes) in by_path {
        let before = files::read(path)?;

        let mut after = before.clone();
        for change in changes {
            after = Some(change.preview(after.as_deref())?);
        }

        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        show(init, path, &before, &after)?;
    }
    Ok(())
}

/// Shows nothing if the texts differ at most in their line endings.
pub fn show(init: &Init, path: &Path, old: &str, new: &str) -> Result<()> {
    let old = old.replace('\r', "");
    let new = new.replace('\r', "");
    if old == new {
        return Ok(());
    }

    let diff = TextDiff::from_lines(&old, &new)
        .unified_diff()
        .context_radius(1)
        .missing_newline_hint(false)
        .to_string();

    // The lines around a change can hold the secrets of other settings.
    let sanitised = Sanitiser::new(&init.discovery.secrets).text(&diff);
    let masked = sanitised
        .lines()
        .map(|line| Value::named("", line).masked());
    let masked = masked.collect::<Vec<_>>().join("\n");

    init.setup
        .say(format!("\n--- {}\n{masked}", path.display()))
}

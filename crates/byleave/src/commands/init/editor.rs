//! Changing a client's file: shown first, agreed to, and kept for the way back.

use anyhow::{Context as _, Result};
use byleave_policy::Sanitiser;
use byleave_setup::clients::ConfigFile;
use similar::TextDiff;

use super::backups::{Added, Backups};
use super::found::ClientServer;
use super::{Setup, files, secrets};

pub struct Editor<'a> {
    setup: &'a Setup<'a>,
    backups: Backups<'a>,
    sanitiser: Sanitiser,
}

impl<'a> Editor<'a> {
    /// The secrets of these servers are masked in what it shows.
    pub fn new(setup: &'a Setup<'a>, found: &[ClientServer]) -> Self {
        let literals: Vec<_> = found
            .iter()
            .flat_map(|server| secrets::in_launch(&server.launch))
            .map(|(_, secret)| secret)
            .collect();
        Self {
            setup,
            backups: Backups::new(setup.store, setup.context),
            sanitiser: Sanitiser::new(&literals),
        }
    }

    /// Shows what `change` does to the file, and does it if the person agrees.
    pub fn offer(
        &self,
        file: &ConfigFile,
        change: impl Fn(&str) -> Result<(String, Added)>,
    ) -> Result<bool> {
        let path = file.path.display();
        let changed = |text: &Option<String>| {
            change(text.as_deref().unwrap_or("{}\n"))
                .with_context(|| format!("cannot change {path}"))
        };
        let before = files::read(&file.path)?;
        let (old, new) = (
            before.as_deref().unwrap_or_default().replace('\r', ""),
            changed(&before)?.0.replace('\r', ""),
        );
        if old == new {
            return Ok(true);
        }
        let difference = TextDiff::from_lines(&old, &new)
            .unified_diff()
            .context_radius(1)
            .missing_newline_hint(false)
            .to_string();
        say!(
            "\n--- {path}\n{}",
            self.sanitiser.text(difference.trim_end())
        );
        if !self.setup.confirm(&format!("Change {path}?"))? {
            return Ok(false);
        }
        // A running client may have written to it while the person was reading.
        let before = files::read(&file.path)?;
        let (after, added) = changed(&before)?;
        self.backups.keep(file, before, &after, added)?;
        files::replace(&file.path, Some(&after)).map(|()| true)
    }
}

//! What clients' files were before `init` changed them. The copies are kept encrypted, because they
//! may hold secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use byleave_auth::Sealed;
use byleave_store::Entry;
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use crate::Setup;
use crate::clients::{ConfigFile, remove_allowed, remove_exemption};
use crate::error::Result;

/// What an edit puts into a client's settings, apart from routed servers.
#[derive(Default)]
pub struct Additions {
    /// Allow rules, each with the file that holds the server which it allows.
    pub rules: BTreeMap<String, PathBuf>,
    /// The shell line of a hook.
    pub hook: Option<String>,
    /// The pattern that exempts `byleave exec` from Claude Code's sandbox and prompts.
    pub exemption: Option<String>,
    /// Whether the file holds nothing but what byleave writes.
    pub is_whole_file: bool,
}

/// The stored way back for one file. Its key is the file's path.
#[derive(Serialize, Deserialize)]
pub struct Backup {
    pub file: ConfigFile,
    /// The text with none of byleave's changes, or `None` if byleave created the file.
    original: Sealed,
    /// The digest of the text that byleave last wrote.
    written: Digest,
    pub added_rules: Vec<String>,
    /// For each added rule, the file that holds the server which it allows.
    #[serde(default, rename = "causes")]
    pub rule_sources: BTreeMap<String, PathBuf>,
    #[serde(default)]
    pub added_hook: Option<String>,
    #[serde(default)]
    pub added_exemption: Option<String>,
    /// Whether the file holds nothing but what byleave wrote.
    #[serde(default)]
    pub is_whole_file: bool,
    /// Whether byleave made the file's folder.
    #[serde(default)]
    pub made_folder: bool,
}

impl Entry for Backup {
    const KIND: &'static str = "client-backup";
}

impl Backup {
    /// Every stored backup.
    pub fn all(setup: &Setup) -> Result<Vec<Self>> {
        let entries = setup.store.read(|tx| tx.list::<Self>(""))?;
        Ok(entries.into_iter().map(|(_, backup)| backup).collect())
    }

    /// Stores the way back. Call it before the file is changed from `before` to `after`.
    pub fn keep(
        setup: &Setup,
        file: &ConfigFile,
        before: Option<&str>,
        after: &str,
        additions: Additions,
    ) -> Result<()> {
        let key = file.path.to_string_lossy();
        let mut original = before.map(str::to_owned);
        let mut added_rules: Vec<_> = additions.rules.keys().cloned().collect();
        let mut rule_sources = additions.rules;
        let mut added_hook = additions.hook;
        let mut added_exemption = additions.exemption;
        let mut made_folder = !file.path.parent().is_some_and(Path::exists);

        // If byleave has changed the file before, the way back leads past that change too.
        let earlier = setup.store.read(|tx| tx.get::<Self>(&key))?;
        if let (Some(earlier), Some(before)) = (earlier, before) {
            original = earlier.without_our_changes(setup, before)?;
            added_rules.extend(earlier.added_rules);
            added_hook = added_hook.or(earlier.added_hook);
            added_exemption = added_exemption.or(earlier.added_exemption);
            made_folder |= earlier.made_folder;
            for (rule, source) in earlier.rule_sources {
                rule_sources.entry(rule).or_insert(source);
            }
        }

        let backup = Self {
            file: file.clone(),
            original: setup.vault().seal(&key, &original)?,
            written: Digest::of(after),
            added_rules,
            rule_sources,
            added_hook,
            added_exemption,
            is_whole_file: additions.is_whole_file,
            made_folder,
        };
        backup.save(setup)
    }

    /// Its key in the store.
    pub fn key(&self) -> String {
        self.file.path.to_string_lossy().into_owned()
    }

    /// Writes it to the store.
    pub fn save(&self, setup: &Setup) -> Result<()> {
        setup.store.write(|tx| tx.put(&self.key(), self, None))?;
        Ok(())
    }

    /// The text before byleave changed it, or `None` if byleave created the file.
    pub fn original(&self, setup: &Setup) -> Result<Option<String>> {
        Ok(setup.vault().open(&self.key(), &self.original)?)
    }

    /// Whether nothing has changed the file since byleave wrote it.
    pub fn is_as_written(&self, text: &str) -> bool {
        Digest::of(text) == self.written
    }

    /// The file's present text with byleave's changes taken out, or `None` if the file should go.
    ///
    /// That is the original, byte for byte, if nothing else has changed the file. Otherwise those
    /// other changes stay.
    pub fn without_our_changes(&self, setup: &Setup, text: &str) -> Result<Option<String>> {
        let original = self.original(setup)?;
        if self.is_as_written(text) || self.is_whole_file {
            return Ok(original);
        }

        let original = original.unwrap_or_default();
        let mut text = self.file.unroute(text, &original)?;
        if let Some(line) = &self.added_hook {
            text = self.file.remove_hook(&text, line)?;
        }
        if let Some(pattern) = &self.added_exemption {
            text = remove_exemption(&text, pattern)?;
        }

        Ok(Some(remove_allowed(&text, &self.added_rules)?))
    }

    /// Notes that taking these rules out turns the file's text from `before` into `after`.
    pub fn forget_rules(
        &mut self,
        setup: &Setup,
        rules: &[String],
        before: &str,
        after: &str,
    ) -> Result<()> {
        let original = self.without_our_changes(setup, before)?;

        self.original = setup.vault().seal(&self.key(), &original)?;
        self.written = Digest::of(after);
        self.added_rules.retain(|rule| !rules.contains(rule));
        self.rule_sources.retain(|rule, _| !rules.contains(rule));

        Ok(())
    }
}

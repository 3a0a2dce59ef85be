//! What clients' files were before, kept encrypted because they may hold secrets, and the way back to it.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use byleave_auth::{Sealed, Vault};
use byleave_setup::clients::{ConfigFile, remove_allowed};
use byleave_store::{Entry, Store};
use byleave_wire::{Digest, object};
use serde::{Deserialize, Serialize};

use super::files;
use crate::context::{Context, Finding};

/// Its key is the file's path.
#[derive(Serialize, Deserialize)]
struct Backup {
    file: ConfigFile,
    /// The text with none of our changes, or nothing if we created the file.
    original: Sealed,
    written: Digest,
    added_rules: Vec<String>,
}

impl Entry for Backup {
    const KIND: &'static str = "client-backup";
}

pub struct Backups<'a> {
    store: &'a Store,
    vault: Vault,
}

impl<'a> Backups<'a> {
    pub fn new(store: &'a Store, context: &Context) -> Self {
        Self { store, vault: Vault::new(store, &context.byleave_home) }
    }

    /// Call it before the file is changed from `before` to `after`.
    pub fn keep(
        &self,
        file: &ConfigFile,
        before: Option<String>,
        after: &str,
        mut added_rules: Vec<String>,
    ) -> Result<()> {
        let key = file.path.to_string_lossy();
        let original = match (self.store.read(|tx| tx.get::<Backup>(&key))?, before) {
            (Some(earlier), Some(before)) => {
                added_rules.extend(earlier.added_rules.clone());
                self.without_our_changes(&earlier, &before)?
            }
            (_, before) => before,
        };
        let backup = Backup {
            file: file.clone(),
            original: self.vault.seal(&key, &original)?,
            written: Digest::of(after),
            added_rules,
        };
        Ok(self.store.write(|tx| tx.put(&key, &backup, None))?)
    }

    /// Byte for byte if nothing else has changed the file. Otherwise those other changes stay.
    fn without_our_changes(&self, backup: &Backup, text: &str) -> Result<Option<String>> {
        let original: Option<String> = self.vault.open(&backup.file.path.to_string_lossy(), &backup.original)?;
        if Digest::of(text) == backup.written {
            return Ok(original);
        }
        let text = backup.file.unroute(text, original.as_deref().unwrap_or_default())?;
        Ok(Some(remove_allowed(&text, &backup.added_rules)?))
    }

    fn restore(&self, key: &str, backup: &Backup) -> Result<&'static str> {
        let how = match files::read(&backup.file.path)? {
            None => "is gone, and stays gone",
            Some(text) => {
                files::replace(&backup.file.path, self.without_our_changes(backup, &text)?.as_deref())?;
                if Digest::of(&text) == backup.written {
                    "is as it was"
                } else {
                    "has its own servers back, and keeps what else has changed"
                }
            }
        };
        self.store.write(|tx| {
            tx.remove::<Backup>(key).and_then(|_| tx.log_change("init", "unroute client", object! { "file" => key }))
        })?;
        Ok(how)
    }
}

/// Restores every file that `init` changed, or only the named ones.
pub fn undo(store: &Store, context: &Context, only: &[PathBuf]) -> Result<Finding> {
    let mut kept = store.read(|tx| tx.list::<Backup>(""))?;
    kept.retain(|(_, backup)| only.is_empty() || only.iter().any(|path| context.cwd.join(path) == backup.file.path));
    // The client must ask again before its servers come back.
    kept.sort_by_key(|(_, backup)| backup.added_rules.is_empty());
    if kept.is_empty() {
        say!("No client's file has been changed, so there is nothing to undo.");
        return Ok(Finding::Fine);
    }
    let (backups, mut finding) = (Backups::new(store, context), Finding::Fine);
    for (key, backup) in kept {
        match backups
            .restore(&key, &backup)
            .with_context(|| format!("cannot restore {key}; mend it and run this again"))
        {
            Ok(how) => say!("{key} {how}."),
            Err(error) => {
                note!("error: {error:#}");
                finding = Finding::Negative;
            }
        }
    }
    say!("Restart your clients. The map, the pairings and the log are still in {}.", context.byleave_home.display());
    Ok(finding)
}

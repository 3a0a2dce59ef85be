//! What clients' files were before, kept encrypted because they may hold secrets, and the way back to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use byleave_auth::{Sealed, Vault};
use byleave_setup::clients::{Client, ConfigFile, remove_allowed};
use byleave_store::{Entry, Store};
use byleave_wire::{Digest, object};
use serde::{Deserialize, Serialize};

use super::files;
use crate::context::Context;

/// Its key is the file's path.
#[derive(Serialize, Deserialize)]
struct Backup {
    file: ConfigFile,
    /// The text with none of our changes, or nothing if we created the file.
    original: Sealed,
    written: Digest,
    added_rules: Vec<String>,
    /// For each added rule, the file that holds the server which it allows.
    #[serde(default)]
    causes: BTreeMap<String, PathBuf>,
    #[serde(default)]
    added_hook: Option<String>,
}

/// What a change puts into a client's settings.
#[derive(Default)]
pub struct Added {
    /// Allow rules, each with the file that holds its server.
    pub rules: BTreeMap<String, PathBuf>,
    /// A hook's shell line.
    pub hook: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Undone {
    restored: Vec<PathBuf>,
    pub failed: Vec<PathBuf>,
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
        Self {
            store,
            vault: Vault::new(store, &context.byleave_home),
        }
    }

    /// Call it before the file is changed from `before` to `after`.
    pub fn keep(
        &self,
        file: &ConfigFile,
        before: Option<String>,
        after: &str,
        added: Added,
    ) -> Result<()> {
        let key = file.path.to_string_lossy();
        let Added {
            rules: mut causes,
            hook: mut added_hook,
        } = added;
        let mut added_rules: Vec<_> = causes.keys().cloned().collect();
        let original = match (self.store.read(|tx| tx.get::<Backup>(&key))?, before) {
            (Some(earlier), Some(before)) => {
                added_rules.extend(earlier.added_rules.clone());
                causes = earlier.causes.clone().into_iter().chain(causes).collect();
                added_hook = added_hook.or(earlier.added_hook.clone());
                self.without_our_changes(&earlier, &before)?
            }
            (_, before) => before,
        };
        let backup = Backup {
            file: file.clone(),
            original: self.vault.seal(&key, &original)?,
            written: Digest::of(after),
            added_rules,
            causes,
            added_hook,
        };
        Ok(self.store.write(|tx| tx.put(&key, &backup, None))?)
    }

    fn original(&self, backup: &Backup) -> Result<Option<String>> {
        Ok(self
            .vault
            .open(&backup.file.path.to_string_lossy(), &backup.original)?)
    }

    /// Byte for byte if nothing else has changed the file. Otherwise those other changes stay.
    fn without_our_changes(&self, backup: &Backup, text: &str) -> Result<Option<String>> {
        let original = self.original(backup)?;
        if Digest::of(text) == backup.written {
            return Ok(original);
        }
        let mut text = backup
            .file
            .unroute(text, original.as_deref().unwrap_or_default())?;
        if let Some(line) = &backup.added_hook {
            text = backup.file.remove_hook(&text, line)?;
        }
        Ok(Some(remove_allowed(&text, &backup.added_rules)?))
    }

    /// Takes back each of our rules that would let a server in `config` run unasked once it is direct again. A rule
    /// names a server only by its key, so that includes one which was added for a namesake in another file.
    fn withdraw_rules_for(&self, config: &Backup, undone: &mut Undone) -> Result<()> {
        if config.file.client != Client::ClaudeCode {
            return Ok(());
        }
        let entries = config
            .file
            .entries(&self.original(config)?.unwrap_or_default())?;
        for (key, settings) in self.store.read(|tx| tx.list::<Backup>(""))? {
            let applies = |project: &Option<PathBuf>| {
                project
                    .as_ref()
                    .zip(settings.file.project.as_ref())
                    .is_none_or(|(a, b)| is_same_place(a, b))
            };
            let (withdrawn, staying): (Vec<_>, Vec<_>) =
                settings.added_rules.iter().cloned().partition(|rule| {
                    settings.causes.get(rule) == Some(&config.file.path)
                        || entries.iter().any(|entry| {
                            entry.claude_code_rule() == *rule && applies(&entry.project)
                        })
                });
            if withdrawn.is_empty() {
                continue;
            }
            let outcome = if staying.is_empty() && settings.added_hook.is_none() {
                self.restore(&key, &settings, undone)
            } else {
                self.withdraw(&key, settings, &withdrawn)
            };
            outcome.with_context(|| {
                format!("its servers would run unasked while {key} allows them")
            })?;
        }
        Ok(())
    }

    fn withdraw(&self, key: &str, mut settings: Backup, rules: &[String]) -> Result<()> {
        let Some(text) = files::read(&settings.file.path)? else {
            return Ok(());
        };
        let after = remove_allowed(&text, rules)?;
        settings.original = self
            .vault
            .seal(key, &self.without_our_changes(&settings, &text)?)?;
        settings.written = Digest::of(&after);
        settings.added_rules.retain(|rule| !rules.contains(rule));
        settings.causes.retain(|rule, _| !rules.contains(rule));
        files::replace(&settings.file.path, Some(&after))?;
        self.store.write(|tx| tx.put(key, &settings, None))?;
        say!("{key} no longer allows {}.", rules.join(", "));
        Ok(())
    }

    fn restore(&self, key: &str, backup: &Backup, undone: &mut Undone) -> Result<()> {
        let how = match files::read(&backup.file.path)? {
            None => "is gone, and stays gone",
            Some(text) => {
                files::replace(
                    &backup.file.path,
                    self.without_our_changes(backup, &text)?.as_deref(),
                )?;
                if Digest::of(&text) == backup.written {
                    "is as it was"
                } else {
                    "is rid of byleave's changes, and keeps what else has changed"
                }
            }
        };
        self.store.write(|tx| {
            tx.remove::<Backup>(key)
                .and_then(|_| tx.log_change("init", "unroute client", object! { "file" => key }))
        })?;
        undone.restored.push(backup.file.path.clone());
        // A closed pipe is no reason to report the file as not restored.
        let _ = crate::terminal::print(&format!("{key} {how}."));
        Ok(())
    }
}

/// Restores every file that `init` changed, or only the named ones and the rules that were added for them.
pub fn undo(store: &Store, context: &Context, only: &[PathBuf]) -> Result<Undone> {
    let mut kept = store.read(|tx| tx.list::<Backup>(""))?;
    let is_named = |backup: &Backup| {
        only.iter()
            .any(|path| is_same_place(&context.cwd.join(path), &backup.file.path))
    };
    kept.retain(|(_, backup)| only.is_empty() || is_named(backup));
    // Settings first, so that none is restored a second time for its servers.
    kept.sort_by_key(|(_, backup)| backup.added_rules.is_empty());
    let (backups, mut undone) = (Backups::new(store, context), Undone::default());
    if kept.is_empty() {
        say!(
            "`init` has changed no {} file, so there is nothing to undo.",
            if only.is_empty() { "client's" } else { "such" }
        );
        return Ok(undone);
    }
    for (key, backup) in kept {
        let outcome = backups
            .withdraw_rules_for(&backup, &mut undone)
            .and_then(|()| backups.restore(&key, &backup, &mut undone));
        if let Err(error) = outcome {
            note!("error: cannot restore {key}: {error:#}. Mend that, and run this again.");
            undone.failed.push(backup.file.path);
        }
    }
    say!(
        "Restart your clients. The map, the pairings and the log are still in {}.",
        context.byleave_home.display()
    );
    Ok(undone)
}

fn is_same_place(a: &Path, b: &Path) -> bool {
    a == b
        || a.canonicalize()
            .is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

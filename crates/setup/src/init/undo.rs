//! `byleave init --undo`: putting clients' files back as they were.

use std::path::PathBuf;

use byleave_wire::object;
use serde::Serialize;

use super::backups::Backup;
use crate::clients::{Client, ServerEntry, remove_allowed};
use crate::error::{Result, SetupError};
use crate::{Setup, files};

/// Which files were restored, and which could not be.
#[derive(Default, Serialize)]
pub struct UndoReport {
    restored: Vec<PathBuf>,
    pub failed: Vec<PathBuf>,
}

/// Restores every file that `init` changed. If any files are named, it restores only those, and
/// takes back the rules that were added for them. One file's failure does not stop the others.
pub fn undo(setup: &Setup, named_files: &[PathBuf]) -> Result<UndoReport> {
    let mut backups = Backup::all(setup)?;
    if !named_files.is_empty() {
        backups.retain(|backup| is_named(setup, backup, named_files));
    }

    if backups.is_empty() {
        setup.say(if named_files.is_empty() {
            "`init` has changed no client's file, so there is nothing to undo."
        } else {
            "`init` has changed no such file, so there is nothing to undo."
        })?;
        return Ok(UndoReport::default());
    }

    // Files with allow rules go first. Otherwise one could be restored along with its servers'
    // file, and then a second time.
    backups.sort_by_key(|backup| backup.added_rules.is_empty());

    let mut restorer = Restorer {
        setup,
        report: UndoReport::default(),
    };
    for backup in backups {
        if let Err(error) = restorer.restore_with_rules(&backup) {
            let path = backup.key();
            setup.console.note(&format!(
                "error: cannot restore {path}: {error}. Mend that, and run this again."
            ));
            restorer.report.failed.push(backup.file.path);
        }
    }

    setup.say(format!(
        "Restart your clients. The map, the pairings and the log are still in {}.",
        setup.dirs.byleave_home.display()
    ))?;
    Ok(restorer.report)
}

fn is_named(setup: &Setup, backup: &Backup, named_files: &[PathBuf]) -> bool {
    named_files
        .iter()
        .any(|named| files::is_same(&setup.dirs.cwd.join(named), &backup.file.path))
}

struct Restorer<'a> {
    setup: &'a Setup<'a>,
    report: UndoReport,
}

impl Restorer<'_> {
    /// The allow rules go first. If they stayed, the servers would run with nobody asking.
    fn restore_with_rules(&mut self, config: &Backup) -> Result<()> {
        if config.file.client == Client::ClaudeCode {
            self.withdraw_rules_for(config)?;
        }

        self.restore(config)
    }

    /// Takes back each of byleave's rules that allows a server of `config`, in whichever file.
    fn withdraw_rules_for(&mut self, config: &Backup) -> Result<()> {
        let original = config.original(self.setup)?.unwrap_or_default();
        let entries = config.file.entries(&original)?;

        for settings in Backup::all(self.setup)? {
            let rules = rules_allowing(&settings, config, &entries);
            if rules.is_empty() {
                continue;
            }

            let path = settings.file.path.clone();
            let has_other_changes = rules.len() < settings.added_rules.len()
                || settings.added_hook.is_some()
                || settings.added_exemption.is_some();
            let withdrawn = if has_other_changes {
                self.remove_rules(settings, &rules)
            } else {
                self.restore(&settings)
            };

            withdrawn.map_err(|cause| SetupError::RulesRemain {
                settings: path,
                cause: Box::new(cause),
            })?;
        }

        Ok(())
    }

    /// Takes some rules out of a settings file, and leaves byleave's other changes in it.
    fn remove_rules(&self, mut settings: Backup, rules: &[String]) -> Result<()> {
        let Some(before) = files::read(&settings.file.path)? else {
            return Ok(());
        };
        let after = remove_allowed(&before, rules)?;

        settings.forget_rules(self.setup, rules, &before, &after)?;
        files::replace(&settings.file.path, Some(&after))?;
        settings.save(self.setup)?;

        let path = settings.key();
        let rules = rules.join(", ");
        self.setup.say(format!("{path} no longer allows {rules}."))
    }

    /// Takes all of byleave's changes out of a file, and removes its backup.
    fn restore(&mut self, backup: &Backup) -> Result<()> {
        let state = self.restore_text(backup)?;

        let key = backup.key();
        self.setup.store.write(|tx| {
            tx.remove::<Backup>(&key)?;
            tx.log_change("init", "unroute client", object! { "file" => key })
        })?;
        self.report.restored.push(backup.file.path.clone());

        // A closed pipe is no reason to report the file as not restored.
        let _ = self.setup.say(format!("{key} {state}."));
        Ok(())
    }

    /// Returns the words that describe the file afterwards.
    fn restore_text(&self, backup: &Backup) -> Result<&'static str> {
        let Some(text) = files::read(&backup.file.path)? else {
            return Ok("is gone, and stays gone");
        };

        if backup.is_whole_file && !backup.is_as_written(&text) {
            return Err(SetupError::OwnFileChanged);
        }

        let restored = backup.without_our_changes(self.setup, &text)?;
        files::replace(&backup.file.path, restored.as_deref())?;

        // This fails, as it should, if anything else is in the folder by now.
        if backup.made_folder
            && let Some(folder) = backup.file.path.parent()
        {
            let _ = std::fs::remove_dir(folder);
        }

        if backup.is_as_written(&text) {
            Ok("is as it was")
        } else {
            Ok("is rid of byleave's changes, and keeps what else has changed")
        }
    }
}

/// The rules added to `settings` that allow one of `entries`, which are the servers of `config`.
///
/// A rule names a server only by its key. So this includes a rule that was added for a server of
/// the same name in another file.
fn rules_allowing(settings: &Backup, config: &Backup, entries: &[ServerEntry]) -> Vec<String> {
    let shares_project = |entry: &ServerEntry| match (&entry.project, &settings.file.project) {
        (Some(of_entry), Some(of_settings)) => files::is_same(of_entry, of_settings),
        _ => true,
    };

    let mut rules = Vec::new();
    for rule in &settings.added_rules {
        let was_added_for_config = settings.rule_sources.get(rule) == Some(&config.file.path);
        let names_an_entry = entries
            .iter()
            .any(|entry| entry.claude_code_rule() == *rule && shares_project(entry));

        if was_added_for_config || names_an_entry {
            rules.push(rule.clone());
        }
    }

    rules
}

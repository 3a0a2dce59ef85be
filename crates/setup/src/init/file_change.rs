//! One change to a client's file. It is backed up before it is made.

use std::path::PathBuf;

use super::backups::{Additions, Backup};
use crate::clients::{
    ConfigError, ConfigFile, Route, ServerEntry, allow_in_claude_code, exempt_in_claude_code,
};
use crate::error::{Result, SetupError};
use crate::{Setup, files};

/// The text that an edit starts from when the file does not exist yet.
const EMPTY_SETTINGS: &str = "{}\n";

/// A file, and what is to change in it.
pub struct FileChange {
    pub file: ConfigFile,
    pub edit: Edit,
}

/// What can change in a client's file.
pub enum Edit {
    /// These entries start byleave.
    Route(Vec<(ServerEntry, Route)>),
    /// Claude Code gets these allow rules, for servers of the file at `source`.
    Allow { rules: Vec<String>, source: PathBuf },
    /// A hook runs this shell line.
    Hook(String),
    /// Claude Code exempts this pattern from its sandbox and its prompts.
    Exempt(String),
    /// The file holds this text and nothing else.
    WholeFile(String),
}

impl FileChange {
    /// The text that the file would have, given the one that it has.
    pub fn preview(&self, text: Option<&str>) -> Result<String> {
        let (text, _) = self.edited(text)?;
        Ok(text)
    }

    /// Fails if the file, as it is now, cannot take the change.
    pub fn check(&self) -> Result<()> {
        self.preview(files::read(&self.file.path)?.as_deref())?;
        Ok(())
    }

    /// Makes the change. It reads the file again, since a running client may have written to it.
    pub fn make(&self, setup: &Setup) -> Result<()> {
        let before = files::read(&self.file.path)?;
        let (text, additions) = self.edited(before.as_deref())?;
        if before.as_ref() == Some(&text) {
            return Ok(());
        }

        Backup::keep(setup, &self.file, before.as_deref(), &text, additions)?;
        files::replace(&self.file.path, Some(&text))
    }

    fn edited(&self, text: Option<&str>) -> Result<(String, Additions)> {
        let mut additions = Additions::default();

        match self.apply(text.unwrap_or(EMPTY_SETTINGS), &mut additions) {
            Ok(text) => Ok((text, additions)),
            Err(cause) => Err(SetupError::Edit {
                path: self.file.path.clone(),
                cause,
            }),
        }
    }

    fn apply(
        &self,
        text: &str,
        additions: &mut Additions,
    ) -> std::result::Result<String, ConfigError> {
        match &self.edit {
            Edit::Route(routes) => self.route(text, routes),
            Edit::Allow { rules, source } => {
                let (text, added) = allow_in_claude_code(text, rules)?;
                for rule in added {
                    additions.rules.insert(rule, source.clone());
                }
                Ok(text)
            }
            Edit::Hook(line) => {
                additions.hook = Some(line.clone());
                self.file.add_hook(text, line)
            }
            Edit::Exempt(pattern) => {
                additions.exemption = Some(pattern.clone());
                exempt_in_claude_code(text, pattern)
            }
            Edit::WholeFile(text) => {
                additions.is_whole_file = true;
                Ok(text.clone())
            }
        }
    }

    fn route(
        &self,
        text: &str,
        routes: &[(ServerEntry, Route)],
    ) -> std::result::Result<String, ConfigError> {
        let present = self.file.entries(text)?;

        let mut text = text.to_owned();
        for (entry, route) in routes {
            if !present.contains(entry) {
                return Err(ConfigError::EntryChanged(entry.name.clone()));
            }
            text = self.file.route(&text, entry, route)?;
        }

        // An edit goes to the first of two equal keys, and a client reads the last.
        for edited in self.file.entries(&text)? {
            let was_routed = routes.iter().any(|(entry, _)| entry.keys == edited.keys);
            if was_routed && !edited.is_routed() {
                return Err(ConfigError::KeyTwice(edited.name));
            }
        }
        Ok(text)
    }
}

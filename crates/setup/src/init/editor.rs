//! Changing a client's file. Each change is shown, agreed to and backed up before it is made.

use byleave_policy::Sanitiser;
use similar::TextDiff;

use super::backups::{Additions, Backup};
use super::discovery::FoundServer;
use super::secrets;
use crate::clients::{ConfigError, ConfigFile};
use crate::error::{Result, SetupError};
use crate::{Setup, files};

/// The text that an edit starts from when the file does not exist yet.
const EMPTY_SETTINGS: &str = "{}\n";

/// A file's text after an edit, with what the edit added to the client's settings.
pub struct Edited {
    pub text: String,
    pub additions: Additions,
}

/// Offers the person changes to clients' files.
pub struct Editor<'a> {
    setup: &'a Setup<'a>,
    sanitiser: Sanitiser,
}

impl<'a> Editor<'a> {
    /// The secrets of these servers are masked in every diff that it shows.
    pub fn new(setup: &'a Setup<'a>, servers: &[FoundServer]) -> Self {
        let mut values = Vec::new();
        for server in servers {
            for secret in secrets::in_launch(&server.launch) {
                values.push(secret.value);
            }
        }

        Self {
            setup,
            sanitiser: Sanitiser::new(&values),
        }
    }

    /// Shows what `edit` does to the file, and does it if the person agrees. Returns whether the
    /// file now has the change.
    pub fn offer(
        &self,
        file: &ConfigFile,
        edit: impl Fn(&str) -> std::result::Result<Edited, ConfigError>,
    ) -> Result<bool> {
        let edit_text = |text: Option<&str>| {
            edit(text.unwrap_or(EMPTY_SETTINGS)).map_err(|cause| SetupError::Edit {
                path: file.path.clone(),
                cause,
            })
        };

        let shown = files::read(&file.path)?;
        let proposed = edit_text(shown.as_deref())?;
        let Some(diff) = diff(&shown.unwrap_or_default(), &proposed.text) else {
            return Ok(true);
        };

        let path = file.path.display();
        let diff = self.sanitiser.text(diff.trim_end());
        self.setup.say(format!("\n--- {path}\n{diff}"))?;
        if !self.setup.confirm(format!("Change {path}?"))? {
            return Ok(false);
        }

        // A running client may have written to the file while the person was reading.
        let before = files::read(&file.path)?;
        let Edited { text, additions } = edit_text(before.as_deref())?;

        Backup::keep(self.setup, file, before.as_deref(), &text, additions)?;
        files::replace(&file.path, Some(&text))?;
        Ok(true)
    }

    /// As [`Self::offer`], for a file that is to hold this text and nothing else.
    pub fn offer_own_file(&self, file: &ConfigFile, text: &str) -> Result<bool> {
        self.offer(file, |_| {
            let additions = Additions {
                is_whole_file: true,
                ..Additions::default()
            };

            let text = text.to_owned();
            Ok(Edited { text, additions })
        })
    }
}

/// Returns `None` if the texts differ at most in their line endings.
fn diff(old: &str, new: &str) -> Option<String> {
    let old = old.replace('\r', "");
    let new = new.replace('\r', "");
    if old == new {
        return None;
    }

    let diff = TextDiff::from_lines(&old, &new)
        .unified_diff()
        .context_radius(1)
        .missing_newline_hint(false)
        .to_string();
    Some(diff)
}

//! `byleave changes` and `byleave undo`, and choosing the calls that they are about.

pub mod changes;
mod diff;
mod listing;
pub mod undo;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use byleave_auth::people;
use byleave_gate::maps::applied_settings;
use byleave_gate::open_journal;
use byleave_journal::{Call, History, Journal};
use byleave_store::Store;
use jiff::Timestamp;

use crate::context::Context;
use crate::sign_in::SignIn;

/// The journal as one person sees it from one folder.
struct Reader {
    store: Store,
    journal: Journal,
    history: History,
    person: Person,
    /// The project that holds the working folder, or else that folder.
    project: PathBuf,
    home: PathBuf,
}

struct Person {
    name: String,
    id: String,
    sees_all: bool,
}

impl Reader {
    fn open(sign_in: &SignIn, context: &Context) -> Result<Self> {
        let store = context.store()?;
        let person = Person::identify(sign_in, &store)?;

        let dirs = context.dirs();
        let settings = store.read(|tx| applied_settings(tx, &dirs))?;
        let journal = open_journal(&dirs, &settings.journal);
        if let Err(error) = journal.expire() {
            note!("Old sessions cannot be dropped from the journal: {error}");
        }
        let history = journal.history()?;

        let cwd = fs::canonicalize(&context.cwd)?;
        let home = fs::canonicalize(&context.home).unwrap_or_else(|_| context.home.clone());

        // A client may start in the home folder, which makes no project of all that is in it.
        let projects = history
            .calls()
            .iter()
            .filter_map(|call| call.info.project.as_deref());
        let around =
            projects.filter(|project| cwd.starts_with(project) && !home.starts_with(project));
        let project = around.max().unwrap_or(&cwd).to_owned();

        Ok(Self {
            store,
            journal,
            history,
            person,
            project,
            home,
        })
    }

    /// The calls that this person may see, of this session and since this time, oldest first.
    fn calls(&self, session: Option<&str>, since: Option<Timestamp>) -> Vec<&Call> {
        let is_wanted = |call: &&Call| {
            (self.person.sees_all || call.info.person_id == self.person.id)
                && session.is_none_or(|session| call.info.session == session)
                && since.is_none_or(|since| call.began() >= since)
        };
        self.history.calls().iter().filter(is_wanted).collect()
    }

    /// A call that has no project of its own belongs to the one whose files it names.
    fn is_in_project(&self, call: &Call) -> bool {
        let is_inside = |root: &PathBuf| root.starts_with(&self.project);
        let has_none = |project: &Path| self.home.starts_with(project);

        match call.info.project.as_deref() {
            Some(project) if project == self.project => true,
            Some(project) if !has_none(project) => call.info.scope.contains(&self.project),
            _ => call.info.scope.iter().any(is_inside),
        }
    }
}

impl Person {
    /// Someone who is alone with byleave has nothing to hide from another, and need not sign in.
    fn identify(sign_in: &SignIn, store: &Store) -> Result<Self> {
        let everyone = people::list(store)?;
        let wants_to_sign_in = sign_in.passphrase_stdin || sign_in.name.is_some();

        if everyone.len() <= 1 && !wants_to_sign_in {
            return Ok(Self {
                name: sign_in.name_for_log(store),
                id: everyone
                    .first()
                    .map(|(_, only)| only.id().to_string())
                    .unwrap_or_default(),
                sees_all: true,
            });
        }

        let person = sign_in.person(store)?;
        Ok(Self {
            name: person.name().to_owned(),
            id: person.id().to_string(),
            sees_all: person.is_admin(),
        })
    }
}

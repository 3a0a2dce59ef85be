//! `byleave inbox`.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use byleave_auth::{AuthError, SignedIn, people};
use byleave_gateway::approvals::{Approvals, Request};
use byleave_inbox::presence;
use byleave_store::Store;
use byleave_wire::{Secret, reveal_line};

use super::approve::{extension_terms, show, tell};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::confirm;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const PRESENT_EVERY: Duration = Duration::from_secs(1);
const EXTENSION: Duration = Duration::from_mins(15);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    if !io::stdin().is_terminal() {
        bail!(
            "the inbox needs a terminal; a script can use `byleave pending --json` and `byleave approve`"
        );
    }
    let store = context.store()?;
    let person = args.sign_in.person(&store)?;
    stay_present(&store, &person)?;
    let mut sitting = Sitting {
        approvals: Approvals::new(&store),
        store,
        person,
        skipped: HashSet::new(),
    };
    loop {
        let request = sitting.next_request()?;
        if !sitting.answer(&request)? {
            return Ok(Finding::Fine);
        }
    }
}

struct Sitting {
    store: Store,
    approvals: Approvals,
    person: SignedIn,
    skipped: HashSet<String>,
}

impl Sitting {
    fn next_request(&self) -> Result<Request> {
        let mut seen = None;
        loop {
            let generation = Some(self.approvals.generation()?);
            if generation != seen {
                self.still_signed_in()?;
                let is_mine = |request: &Request| {
                    self.person
                        .is_named_in(&request.approvers, request.created_at)
                };
                let mut waiting = self.approvals.pending()?.into_iter().filter(is_mine);
                if let Some(request) = waiting.find(|request| !self.skipped.contains(&request.id)) {
                    return Ok(request);
                }
                if seen.is_none() {
                    say!(
                        "\nWaiting for requests to {}. Ctrl-C leaves.",
                        self.person.name()
                    );
                }
                seen = generation;
            }
            thread::sleep(LOOK_EVERY);
        }
    }

    /// False when the person leaves.
    fn answer(&mut self, request: &Request) -> Result<bool> {
        say!("\n{}", "─".repeat(40));
        show(&self.approvals, request, &self.person, None)?;
        forget_typing()?;
        let terms = extension_terms(request, EXTENSION);
        let choices = format!(
            "[a]pprove, {}[r]eject, [s]kip, [q]uit:",
            if terms.is_some() { "[e]xtend, " } else { "" }
        );
        loop {
            let Some(choice) = ask(&choices)? else {
                return Ok(false);
            };
            match (choice.to_lowercase().as_str(), &terms) {
                ("a" | "approve", _) => self.approve(request, None)?,
                ("e" | "extend", Some(terms)) => {
                    match confirm(
                        &format!("{}\nApprove and extend?", reveal_line(terms)),
                        false,
                    )? {
                        true => self.approve(request, Some(EXTENSION))?,
                        false => continue,
                    }
                }
                ("r" | "reject", _) => {
                    let reason = ask("Reason, for the agent (optional):")?
                        .filter(|reason| !reason.is_empty());
                    tell(self.approvals.reject(
                        &request.id,
                        self.person.name(),
                        reason.as_deref(),
                    ))?;
                }
                ("s" | "skip", _) => _ = self.skipped.insert(request.id.clone()),
                ("q" | "quit", _) => return Ok(false),
                _ => continue,
            }
            return Ok(true);
        }
    }

    /// After a wrong passphrase the request still waits, and is shown again.
    fn approve(&self, request: &Request, extend: Option<Duration>) -> Result<()> {
        let mut proof = None;
        if request.needs_fresh_proof {
            let prompt = "A mapped server can drive this screen. Passphrase";
            let passphrase = Secret::new(
                dialoguer::Password::new()
                    .with_prompt(prompt)
                    .report(false)
                    .interact()?,
            );
            match people::sign_in_with_proof(&self.store, self.person.name(), &passphrase) {
                Err(refusal @ (AuthError::WrongPassphrase | AuthError::BackOff { .. })) => {
                    note!("Not approved: {refusal}.");
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
                Ok((_, given)) => proof = Some(given),
            }
        }
        tell(self.approvals.approve(
            &request.id,
            &self.still_signed_in()?,
            proof.as_ref(),
            extend,
        ))
        .map(drop)
    }

    fn still_signed_in(&self) -> Result<SignedIn> {
        let resumed = self
            .store
            .read(|tx| people::resume(tx, self.person.name(), self.person.stamp()))?;
        resumed.context("this account was removed or its passphrase changed; sign in again")
    }
}

/// Lets calls be held for this person, also while the main thread waits for a key.
fn stay_present(store: &Store, person: &SignedIn) -> Result<()> {
    presence::keep(store, person)?;
    let store = store.clone();
    let person = person.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(PRESENT_EVERY);
            // The main thread reports a store that stays out of reach.
            let _ = presence::keep(&store, &person);
        }
    });
    Ok(())
}

/// `None` at the end of input.
fn ask(prompt: &str) -> Result<Option<String>> {
    write!(io::stderr(), "{prompt} ")?;
    let mut line = String::new();
    Ok((io::stdin().read_line(&mut line)? > 0).then(|| line.trim().to_owned()))
}

/// What was typed before a request appeared is no answer to it.
fn forget_typing() -> io::Result<()> {
    #[cfg(unix)]
    rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush)?;
    Ok(())
}

//! `byleave inbox`: shows requests in the terminal as they arrive, and takes the person's answers.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use byleave_auth::{AuthError, FreshProof, SignedIn, people};
use byleave_gate::approvals::{Approvals, Request};
use byleave_inbox::presence;
use byleave_store::Store;
use byleave_wire::{Secret, reveal_line};
use dialoguer::Password;

use super::answering::{
    ALWAYS_QUESTION, extension_terms, is_approver, report_always, report_answer, show_request,
};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{ask, confirm};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const PRESENCE_INTERVAL: Duration = Duration::from_secs(1);
const EXTENSION: Duration = Duration::from_mins(15);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    ensure!(
        io::stdin().is_terminal(),
        "the inbox needs a terminal; a script can use `byleave pending --json` and `byleave \
         approve`"
    );

    let store = context.store()?;
    let person = args.sign_in.person(&store)?;
    stay_present(&store, &person)?;

    let mut inbox = TerminalInbox {
        approvals: Approvals::new(&store),
        store,
        byleave_home: context.byleave_home.clone(),
        person,
        skipped: HashSet::new(),
    };
    loop {
        let request = inbox.wait_for_request()?;
        inbox.show(&request)?;

        match choose(&request, &inbox.person)? {
            Choice::Approve(covers) => inbox.approve(&request, covers)?,
            Choice::Reject => inbox.reject(&request)?,
            Choice::Skip => inbox.skip(&request),
            Choice::Quit => return Ok(Finding::Fine),
        }
    }
}

/// What the person wants done with a request.
enum Choice {
    Approve(Covers),
    Reject,
    Skip,
    Quit,
}

/// What an approval covers.
#[derive(Clone, Copy)]
enum Covers {
    ThisCall,
    /// The same tool in the same folder, for the time of [`EXTENSION`].
    Extension,
    /// What the request offers, from now on.
    Offer,
}

/// Asks until the person gives a valid choice. The end of input counts as quitting.
fn choose(request: &Request, person: &SignedIn) -> Result<Choice> {
    let terms = extension_terms(request, EXTENSION);
    let has_offer = request.offer_for(person).is_some();

    let mut prompt = String::from("[a]pprove, ");
    if has_offer {
        prompt.push_str("a[l]ways, ");
    }
    if terms.is_some() {
        prompt.push_str("[e]xtend, ");
    }
    prompt.push_str("[r]eject, [s]kip, [q]uit:");

    while let Some(typed) = ask(&prompt)? {
        match typed.to_lowercase().as_str() {
            "a" | "approve" => return Ok(Choice::Approve(Covers::ThisCall)),
            "l" | "always" if has_offer && confirm(ALWAYS_QUESTION)? => {
                return Ok(Choice::Approve(Covers::Offer));
            }
            "r" | "reject" => return Ok(Choice::Reject),
            "s" | "skip" => return Ok(Choice::Skip),
            "q" | "quit" => break,
            "e" | "extend" => {
                if let Some(terms) = &terms
                    && confirm(&format!("{}\nApprove and extend?", reveal_line(terms)))?
                {
                    return Ok(Choice::Approve(Covers::Extension));
                }
            }
            _ => {}
        }
    }

    Ok(Choice::Quit)
}

/// One person's inbox, for as long as the command runs.
struct TerminalInbox {
    store: Store,
    byleave_home: PathBuf,
    approvals: Approvals,
    person: SignedIn,
    /// The ids of the requests that the person does not want to see again.
    skipped: HashSet<String>,
}

impl TerminalInbox {
    fn wait_for_request(&self) -> Result<Request> {
        let mut generation = self.approvals.generation()?;
        if let Some(request) = self.first_request()? {
            return Ok(request);
        }

        let name = self.person.name();
        say!("\nWaiting for requests to {name}. Ctrl-C leaves.");

        loop {
            thread::sleep(POLL_INTERVAL);

            // The generation is cheap to read, and moves whenever any request does.
            let latest = self.approvals.generation()?;
            if latest == generation {
                continue;
            }
            generation = latest;

            if let Some(request) = self.first_request()? {
                return Ok(request);
            }
        }
    }

    /// The first pending request that this person may answer and has not skipped.
    fn first_request(&self) -> Result<Option<Request>> {
        self.renew_sign_in()?;

        for request in self.approvals.pending()? {
            if is_approver(&request, &self.person) && !self.skipped.contains(&request.id) {
                return Ok(Some(request));
            }
        }
        Ok(None)
    }

    fn show(&self, request: &Request) -> Result<()> {
        say!("\n{}", "─".repeat(40));
        show_request(&self.approvals, request, &self.person, None)?;

        discard_typed_input()?;
        Ok(())
    }

    /// After a wrong passphrase the request still waits, and is shown again.
    fn approve(&self, request: &Request, covers: Covers) -> Result<()> {
        let mut proof = None;
        if request.needs_fresh_proof {
            proof = self.ask_for_passphrase()?;
            if proof.is_none() {
                return Ok(());
            }
        }

        let person = self.renew_sign_in()?;
        let proof = proof.as_ref();
        let (approvals, id) = (&self.approvals, &request.id);

        match covers {
            Covers::ThisCall => report_answer(approvals.approve(id, &person, proof, None))?,
            Covers::Extension => {
                report_answer(approvals.approve(id, &person, proof, Some(EXTENSION)))?
            }
            Covers::Offer => {
                let folder = &self.byleave_home;
                report_always(approvals.approve_always(id, &person, proof, folder), folder)?
            }
        };
        Ok(())
    }

    fn reject(&self, request: &Request) -> Result<()> {
        let typed = ask("Reason, for the agent (optional):")?;
        let reason = typed.as_deref().filter(|reason| !reason.is_empty());

        let name = self.person.name();
        report_answer(self.approvals.reject(&request.id, name, reason))?;
        Ok(())
    }

    fn skip(&mut self, request: &Request) {
        self.skipped.insert(request.id.clone());
    }

    /// Returns `None` if the passphrase is refused.
    fn ask_for_passphrase(&self) -> Result<Option<FreshProof>> {
        let question = Password::new()
            .with_prompt("A mapped server can drive this screen. Passphrase")
            .report(false);
        let passphrase = Secret::new(question.interact()?);

        match people::sign_in_with_proof(&self.store, self.person.name(), &passphrase) {
            Ok((_, proof)) => Ok(Some(proof)),
            Err(refusal @ (AuthError::WrongPassphrase | AuthError::BackOff { .. })) => {
                note!("Not approved: {refusal}.");
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Checks that the sign-in still holds, since the inbox may stay open for days.
    fn renew_sign_in(&self) -> Result<SignedIn> {
        let name = self.person.name();
        let stamp = self.person.stamp();
        let resumed = self.store.read(|tx| people::resume(tx, name, stamp))?;

        resumed.context("this account was removed or its passphrase changed; sign in again")
    }
}

/// Keeps telling the store that this person is at the inbox, so that calls are held for them. It
/// uses a thread, because the main one waits for the keyboard.
fn stay_present(store: &Store, person: &SignedIn) -> Result<()> {
    presence::keep(store, person)?;

    let store = store.clone();
    let person = person.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(PRESENCE_INTERVAL);
            // The main thread reports a store that stays out of reach.
            let _ = presence::keep(&store, &person);
        }
    });

    Ok(())
}

/// What was typed before a request appeared must not count as an answer to it.
fn discard_typed_input() -> io::Result<()> {
    #[cfg(unix)]
    rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush)?;

    Ok(())
}

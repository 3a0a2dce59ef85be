//! Proving which person is at the command line, and reading secrets from them.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context as _, Result, bail, ensure};
use byleave_auth::{FreshProof, MAX_SECRET_BYTES, SignedIn, people};
use byleave_store::Store;
use byleave_wire::{Secret, reveal_line};
use dialoguer::{Input, Password};

/// A shorter passphrase is accepted with a warning.
const ADVISED_PASSPHRASE_CHARS: usize = 12;
/// More than the longest secret with its line ending, so that a longer one is refused and not cut
/// short.
const MAX_INPUT_BYTES: u64 = MAX_SECRET_BYTES as u64 + 8;
/// Who the log names when nobody has signed in.
const ANONYMOUS: &str = "(command line)";

// The flags of every command that needs a person.
#[derive(clap::Args, Default)]
pub struct SignIn {
    /// Who you are; needed when there is more than one person
    #[arg(long = "as", value_name = "NAME")]
    pub name: Option<String>,
    /// Read your passphrase from the first line of stdin, instead of prompting
    #[arg(long)]
    pub passphrase_stdin: bool,
}

impl SignIn {
    /// Signs a person in by their passphrase.
    pub fn person(&self, store: &Store) -> Result<SignedIn> {
        let (person, _) = self.person_with_proof(store)?;
        Ok(person)
    }

    /// As [`Self::person`], with the evidence that they gave their passphrase just now.
    pub fn person_with_proof(&self, store: &Store) -> Result<(SignedIn, FreshProof)> {
        let name = self.choose_name(store)?;

        let passphrase = if self.passphrase_stdin {
            read_line()?.context("stdin is empty; give the passphrase on its first line")?
        } else {
            let prompt = format!("Passphrase of {}", reveal_line(&name));
            ask_secret(Password::new().with_prompt(prompt))?
        };

        Ok(people::sign_in_with_proof(store, &name, &passphrase)?)
    }

    /// Signs in a person who must be an admin. `action` completes the sentence "only the owner or
    /// an admin may …".
    pub fn admin(&self, store: &Store, action: &str) -> Result<SignedIn> {
        let person = self.person(store)?;

        person.require_admin(action)?;
        Ok(person)
    }

    /// Signs an admin in. If there is nobody yet, the person at the command line becomes the owner.
    pub fn admin_or_new_owner(&self, store: &Store) -> Result<SignedIn> {
        if !people::list(store)?.is_empty() {
            return self.admin(store, "set byleave up");
        }

        let name = match &self.name {
            Some(name) => name.clone(),
            None => name_of_new_owner()?,
        };
        let passphrase = self.new_passphrase(&name)?;

        Ok(people::add_owner(store, &name, &passphrase)?)
    }

    /// The name to log for a command that only narrows permissions. Anyone may run such a command,
    /// so a failed sign-in only leaves the log without a name.
    pub fn name_for_log(&self, store: &Store) -> String {
        if !self.passphrase_stdin {
            return ANONYMOUS.to_owned();
        }

        match self.person(store) {
            Ok(person) => person.name().to_owned(),
            Err(error) => {
                note!("{error}");
                ANONYMOUS.to_owned()
            }
        }
    }

    /// Reads a new passphrase from the next line of stdin, or has it typed twice.
    pub fn new_passphrase(&self, name: &str) -> Result<Secret> {
        let passphrase = if self.passphrase_stdin {
            let Some(line) = read_line()? else {
                bail!("stdin ended before the line with the new passphrase of {name}");
            };
            line
        } else {
            let question = Password::new()
                .with_prompt(format!("New passphrase of {}", reveal_line(name)))
                .with_confirmation("The same again", "They differ.");
            ask_secret(question)?
        };

        // An empty passphrase is refused later, so it needs no warning.
        let length = passphrase.expose().chars().count();
        if length > 0 && length < ADVISED_PASSPHRASE_CHARS {
            note!("That passphrase is short. `byleave person passphrase {name}` changes it.");
        }

        Ok(passphrase)
    }

    fn choose_name(&self, store: &Store) -> Result<String> {
        let people = people::list(store)?;
        ensure!(
            !people.is_empty(),
            "there is no owner yet; run `byleave init`, or `byleave person add NAME`"
        );

        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        if let [(only_name, _)] = people.as_slice() {
            return Ok(only_name.clone());
        }

        ensure!(
            !self.passphrase_stdin,
            "there is more than one person; say who you are with --as NAME"
        );
        ask_name("Your name")
    }
}

/// Reads the value of a secret from a hidden prompt, or from the rest of stdin.
pub fn secret_value(name: &str) -> Result<Secret> {
    if io::stdin().is_terminal() {
        let prompt = format!("Value of {}", reveal_line(name));
        return ask_secret(Password::new().with_prompt(prompt));
    }

    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    decode_secret(bytes)
}

/// The next line of stdin, or `None` at its end.
fn read_line() -> Result<Option<Secret>> {
    let mut input = io::stdin().lock().take(MAX_INPUT_BYTES);

    let mut bytes = Vec::new();
    if input.read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    Ok(Some(decode_secret(bytes)?))
}

/// The text without a byte order mark or its last line ending.
fn decode_secret(bytes: Vec<u8>) -> Result<Secret> {
    // UTF-16 can be valid UTF-8 too, but then it is full of zero bytes.
    let whole = match String::from_utf8(bytes).map(Secret::new) {
        Ok(whole) if !whole.expose().contains('\0') => whole,
        _ => bail!("stdin is not UTF-8 text; save or send it as UTF-8"),
    };

    let text = whole.expose().trim_start_matches('\u{feff}');
    let text = text.strip_suffix('\n').unwrap_or(text);
    let text = text.strip_suffix('\r').unwrap_or(text);
    Ok(Secret::new(text))
}

fn ask_secret(question: Password) -> Result<Secret> {
    require_terminal()?;
    Ok(Secret::new(question.interact()?))
}

/// The person's name on this machine, which saves them a question.
fn name_of_new_owner() -> Result<String> {
    let variable = if cfg!(windows) { "USERNAME" } else { "USER" };
    let name = std::env::var(variable).unwrap_or_default();

    let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '_';
    if name.is_empty() || name == "root" || !name.chars().all(is_plain) {
        return ask_name("Your name, as the owner");
    }

    note!("You become the owner, as {name}. `--as NAME` gives another name.");
    Ok(name)
}

fn ask_name(prompt: &str) -> Result<String> {
    require_terminal()?;

    let name: String = Input::new().with_prompt(prompt).interact_text()?;
    Ok(name.trim().to_owned())
}

fn require_terminal() -> Result<()> {
    ensure!(
        io::stderr().is_terminal(),
        "this needs a person, and there is no terminal to ask; pass --as NAME --passphrase-stdin"
    );
    Ok(())
}

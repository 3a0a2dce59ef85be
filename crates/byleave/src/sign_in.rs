//! Proving that a person is at the command line.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context as _, Result, bail};
use byleave_auth::{FreshProof, MAX_SECRET_BYTES, SignedIn, people};
use byleave_store::Store;
use byleave_wire::{Secret, reveal_line};
use dialoguer::Password;

const SHORT_PASSPHRASE_CHARS: usize = 12;
/// Past the longest secret with its line ending, so that a longer one is refused and not cut short.
const MAX_INPUT_BYTES: u64 = MAX_SECRET_BYTES as u64 + 8;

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
    pub fn person(&self, store: &Store) -> Result<SignedIn> {
        let (person, _) = self.person_with_proof(store)?;
        Ok(person)
    }

    /// As [`Self::person`], with the evidence that they gave their passphrase just now.
    pub fn person_with_proof(&self, store: &Store) -> Result<(SignedIn, FreshProof)> {
        let name = self.choose_name(store)?;
        let passphrase = if self.passphrase_stdin {
            next_line()?.context("stdin is empty; give the passphrase on its first line")?
        } else {
            prompt(Password::new().with_prompt(format!("Passphrase of {}", reveal_line(&name))))?
        };
        Ok(people::sign_in_with_proof(store, &name, &passphrase)?)
    }

    /// `action` completes "only the owner or an admin may …".
    pub fn admin(&self, store: &Store, action: &str) -> Result<SignedIn> {
        let person = self.person(store)?;
        person.require_admin(action)?;
        Ok(person)
    }

    /// As [`Self::admin`]. When there is nobody yet, the person who signs becomes the owner.
    pub fn owner_or_first(&self, store: &Store) -> Result<SignedIn> {
        if !people::list(store)?.is_empty() {
            return self.admin(store, "set byleave up");
        }
        let name = self
            .name
            .clone()
            .map_or_else(|| ask_name("Your name, as the owner"), Ok)?;
        Ok(people::add_owner(
            store,
            &name,
            &self.new_passphrase(&name)?,
        )?)
    }

    /// Who narrows something. That needs nobody, so a failed sign-in only leaves the log without a name.
    pub fn name_for_log(&self, store: &Store) -> String {
        let signed = self
            .passphrase_stdin
            .then(|| self.person(store).inspect_err(|error| note!("{error}")));
        signed
            .and_then(Result::ok)
            .map_or("(command line)".into(), |person| person.name().into())
    }

    /// From the next line of stdin, or typed twice.
    pub fn new_passphrase(&self, name: &str) -> Result<Secret> {
        let passphrase = if self.passphrase_stdin {
            next_line()?.with_context(|| {
                format!("stdin ended before the line with the new passphrase of {name}")
            })?
        } else {
            let question =
                Password::new().with_prompt(format!("New passphrase of {}", reveal_line(name)));
            prompt(question.with_confirmation("The same again", "They differ."))?
        };
        if (1..SHORT_PASSPHRASE_CHARS).contains(&passphrase.expose().chars().count()) {
            note!("That passphrase is short. `byleave person passphrase {name}` changes it.");
        }
        Ok(passphrase)
    }

    fn choose_name(&self, store: &Store) -> Result<String> {
        let people = people::list(store)?;
        match (&self.name, people.as_slice()) {
            (_, []) => {
                bail!("there is no owner yet; run `byleave init`, or `byleave person add NAME`")
            }
            (Some(name), _) | (None, [(name, _)]) => Ok(name.clone()),
            (None, _) if self.passphrase_stdin => {
                bail!("there is more than one person; say who you are with --as NAME")
            }
            (None, _) => ask_name("Your name"),
        }
    }
}

/// The rest of stdin without its last line ending, or what is typed at a hidden prompt.
pub fn secret_value(name: &str) -> Result<Secret> {
    if io::stdin().is_terminal() {
        return prompt(Password::new().with_prompt(format!("Value of {}", reveal_line(name))));
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    text_of(bytes)
}

fn next_line() -> Result<Option<Secret>> {
    let mut bytes = Vec::new();
    let length = io::stdin()
        .lock()
        .take(MAX_INPUT_BYTES)
        .read_until(b'\n', &mut bytes)?;
    (length > 0).then(|| text_of(bytes)).transpose()
}

fn text_of(bytes: Vec<u8>) -> Result<Secret> {
    let Some(raw) = String::from_utf8(bytes)
        .ok()
        .map(Secret::new)
        .filter(|raw| !raw.expose().contains('\0'))
    else {
        bail!("stdin is not UTF-8 text; save or send it as UTF-8");
    };
    let text = raw.expose().trim_start_matches('\u{feff}');
    let text = text.strip_suffix('\n').unwrap_or(text);
    Ok(Secret::new(text.strip_suffix('\r').unwrap_or(text)))
}

fn prompt(question: Password) -> Result<Secret> {
    require_terminal()?;
    Ok(Secret::new(question.interact()?))
}

fn ask_name(question: &str) -> Result<String> {
    require_terminal()?;
    Ok(dialoguer::Input::<String>::new()
        .with_prompt(question)
        .interact_text()?
        .trim()
        .to_owned())
}

fn require_terminal() -> Result<()> {
    if !io::stderr().is_terminal() {
        bail!(
            "this needs a person, and there is no terminal to ask; pass --as NAME --passphrase-stdin"
        );
    }
    Ok(())
}

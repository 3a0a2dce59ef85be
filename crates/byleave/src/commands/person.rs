//! `byleave person`: manages the people who approve.

use anyhow::{Result, bail};
use byleave_auth::people::{self, Person};
use byleave_store::Store;
use serde_json::{Value, json};

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{Output, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a person; the first becomes the owner
    ///
    /// With --passphrase-stdin, the owner's own addition reads one line. A later one reads two:
    /// your passphrase, then the new person's.
    Add(AddArgs),
    /// Change a passphrase; with --passphrase-stdin the new one is on the second line
    Passphrase(PersonArgs),
    /// Remove a person, with their agents and their sign-ins to servers
    Remove(PersonArgs),
    /// List the people
    List,
}

#[derive(clap::Args)]
struct AddArgs {
    #[command(flatten)]
    who: PersonArgs,
    /// Let them add people, apply maps, set secrets and prune the log
    #[arg(long)]
    admin: bool,
    /// Give them no passphrase: they sign in at the organisation's provider, under this name
    #[arg(long)]
    oidc: bool,
}

#[derive(clap::Args)]
struct PersonArgs {
    #[arg(value_name = "NAME")]
    person: String,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let output = Output::from_json_flag(args.json);

    match &args.action {
        Action::Add(args) => add(args, &store, output)?,
        Action::Passphrase(args) => change_passphrase(args, &store, output)?,
        Action::Remove(args) => remove(args, &store, context, output)?,
        Action::List => list(&store, output)?,
    }
    Ok(Finding::Fine)
}

fn add(args: &AddArgs, store: &Store, output: Output) -> Result<()> {
    if people::list(store)?.is_empty() {
        return add_owner(args, store, output);
    }

    let PersonArgs { person, sign_in } = &args.who;
    let by = sign_in.admin(store, "add people")?;
    let passphrase = if args.oidc {
        None
    } else {
        Some(sign_in.new_passphrase(person)?)
    };

    people::add(store, &by, person, passphrase.as_ref(), args.admin)?;
    report(output, person, "is added")
}

fn add_owner(args: &AddArgs, store: &Store, output: Output) -> Result<()> {
    let PersonArgs { person, sign_in } = &args.who;

    let signs_as_another = sign_in.name.as_ref().is_some_and(|name| name != person);
    if args.oidc || signs_as_another {
        bail!(
            "there is nobody yet: the first person adds themselves, with a passphrase, and becomes \
             the owner"
        );
    }

    let passphrase = sign_in.new_passphrase(person)?;
    people::add_owner(store, person, &passphrase)?;
    report(output, person, "is the owner")
}

fn change_passphrase(args: &PersonArgs, store: &Store, output: Output) -> Result<()> {
    let by = args.sign_in.person(store)?;
    let passphrase = args.sign_in.new_passphrase(&args.person)?;

    people::set_passphrase(store, &by, &args.person, &passphrase)?;
    report(output, &args.person, "has a new passphrase")
}

fn remove(args: &PersonArgs, store: &Store, context: &Context, output: Output) -> Result<()> {
    let by = args.sign_in.person(store)?;

    people::remove(store, &context.byleave_home, &by, &args.person)?;
    report(output, &args.person, "is removed")
}

fn report(output: Output, person: &str, what_happened: &str) -> Result<()> {
    let text = format!("{person} {what_happened}.");
    output.report(&json!({ "person": person }), &text)
}

fn list(store: &Store, output: Output) -> Result<()> {
    let people = people::list(store)?;

    if output == Output::Json {
        let described = people.iter().map(|(name, person)| to_json(name, person));
        return print_json(&described.collect::<Value>());
    }

    for (name, person) in &people {
        let account_type = person.account_type.as_str();
        say!(
            "{name}: {account_type}, signs in by {}",
            sign_in_method(person)
        );
    }
    Ok(())
}

fn to_json(name: &str, person: &Person) -> Value {
    json!({
        "person": name,
        "standing": person.account_type.as_str(),
        "sign_in": sign_in_method(person),
        "groups": person.groups,
        "added_at": person.added_at,
    })
}

fn sign_in_method(person: &Person) -> &'static str {
    if person.has_passphrase() {
        "passphrase"
    } else {
        "oidc"
    }
}

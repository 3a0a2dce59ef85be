//! `byleave person`.

use anyhow::{Result, bail};
use byleave_auth::people::{self, Person};
use byleave_store::Store;
use serde_json::{Value, json};

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{print_json, report};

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
    /// With --passphrase-stdin, the owner's own addition reads one line. A later one reads two: your
    /// passphrase, then the new person's.
    Add {
        #[command(flatten)]
        who: Who,
        /// Let them add people, apply maps, set secrets and prune the log
        #[arg(long)]
        admin: bool,
        /// Give them no passphrase: they sign in at the organisation's provider, under this name
        #[arg(long)]
        oidc: bool,
    },
    /// Change a passphrase; with --passphrase-stdin the new one is on the second line
    Passphrase(Who),
    /// Remove a person, with their agents and their sign-ins to servers
    Remove(Who),
    /// List the people
    List,
}

#[derive(clap::Args)]
struct Who {
    #[arg(value_name = "NAME")]
    person: String,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let (person, done) = match &args.action {
        Action::Add { who, admin, oidc } => (&who.person, add(&store, who, *admin, *oidc)?),
        Action::Passphrase(Who { person, sign_in }) => {
            let by = sign_in.person(&store)?;
            people::set_passphrase(&store, &by, person, &sign_in.new_passphrase(person)?)?;
            (person, "has a new passphrase")
        }
        Action::Remove(Who { person, sign_in }) => {
            people::remove(
                &store,
                &context.byleave_home,
                &sign_in.person(&store)?,
                person,
            )?;
            (person, "is removed")
        }
        Action::List => return list(&store, args.json),
    };
    report(
        args.json,
        &json!({ "person": person }),
        &format!("{person} {done}."),
    )?;
    Ok(Finding::Fine)
}

fn add(
    store: &Store,
    Who { person, sign_in }: &Who,
    admin: bool,
    oidc: bool,
) -> Result<&'static str> {
    if people::list(store)?.is_empty() {
        if oidc || sign_in.name.as_ref().is_some_and(|signer| signer != person) {
            bail!(
                "there is nobody yet: the first person adds themselves, with a passphrase, and becomes the owner"
            );
        }
        people::add_owner(store, person, &sign_in.new_passphrase(person)?)?;
        return Ok("is the owner");
    }
    let by = sign_in.admin(store, "add people")?;
    let passphrase = (!oidc)
        .then(|| sign_in.new_passphrase(person))
        .transpose()?;
    people::add(store, &by, person, passphrase.as_ref(), admin)?;
    Ok("is added")
}

fn list(store: &Store, json: bool) -> Result<Finding> {
    let people = people::list(store)?;
    let signs_in = |person: &Person| {
        if person.has_passphrase() {
            "passphrase"
        } else {
            "oidc"
        }
    };
    if json {
        let describe = |(name, person): &(String, Person)| {
            json!({
                "person": name,
                "standing": person.account_type.as_str(),
                "sign_in": signs_in(person),
                "groups": person.groups,
                "added_at": person.added_at,
            })
        };
        print_json(&people.iter().map(describe).collect::<Value>())?;
        return Ok(Finding::Fine);
    }
    for (name, person) in &people {
        say!(
            "{name}: {}, signs in by {}",
            person.account_type.as_str(),
            signs_in(person)
        );
    }
    Ok(Finding::Fine)
}

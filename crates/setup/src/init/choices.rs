//! The parts of a plan that a person can do without.

use std::path::PathBuf;

use byleave_policy::Work;
use byleave_wire::reveal_line;

use crate::Setup;
use crate::error::Result;

/// One such part.
#[derive(Clone, PartialEq)]
pub enum Choice {
    Route(PathBuf),
    /// The person vouches for a server's guessed rows, which are given as the map has them.
    ConfirmGuesses {
        server: String,
        rows: Vec<String>,
    },
    StoreSecrets,
    Grant {
        agent: &'static str,
        capability: String,
    },
    LeaveAsking,
    Hook {
        agent: &'static str,
    },
    Work(Work),
    Reach,
    CopyRules,
}

/// Every part that a plan has offered so far, with whether the person wants it.
#[derive(Default)]
pub struct Choices(Vec<(Choice, bool)>);

impl Choices {
    /// Whether the plan should have this part. Until the person has chosen, it has all but those
    /// that need their judgement.
    pub fn wants(&mut self, choice: Choice) -> bool {
        if let Some((_, is_wanted)) = self.0.iter().find(|(offered, _)| *offered == choice) {
            return *is_wanted;
        }

        let is_wanted = !matches!(choice, Choice::ConfirmGuesses { .. });
        self.0.push((choice, is_wanted));
        is_wanted
    }

    /// Asks about each part.
    pub fn ask(&mut self, setup: &Setup) -> Result<()> {
        for (choice, is_wanted) in &mut self.0 {
            if let Choice::ConfirmGuesses { rows, .. } = choice {
                for row in rows {
                    setup.say(format!("  {}", reveal_line(row)))?;
                }
            }
            *is_wanted = setup.confirm(choice.question())?;
        }
        Ok(())
    }
}

impl Choice {
    fn question(&self) -> String {
        match self {
            Self::Route(path) => format!("Route the servers of {}?", path.display()),
            Self::ConfirmGuesses { server, .. } => {
                format!("Is each of these rows right for {server}? If you are not sure, say no.")
            }
            Self::StoreSecrets => "Move secrets into byleave's encrypted store? Otherwise they go \
                                   into the map as they are."
                .to_owned(),
            Self::Grant { agent, capability } => format!("Grant {agent} {capability}?"),
            Self::LeaveAsking => "Tell your clients to leave the asking to byleave?".to_owned(),
            Self::Hook { agent } => format!("Govern the built-in tools of {agent}?"),
            Self::Work(work) => format!("Use work = \"{work}\"?"),
            Self::Reach => "Add the registries to `reach`?".to_owned(),
            Self::CopyRules => "Copy your clients' allow rules into the map?".to_owned(),
        }
    }
}

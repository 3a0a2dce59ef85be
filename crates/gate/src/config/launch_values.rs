//! A server's command line and environment, or its URL and headers, with references filled in.
//!
//! The gate starts no server. It fills these in because they hold secrets, which it must mask.

use byleave_auth::{AuthError, SHORTEST_SECRET, Vault, account_names, flagged, literal_secrets};
use byleave_policy::{Connection, Sanitiser, Server};
use byleave_wire::Secret;

/// The values with which one server is started or reached.
pub struct LaunchValues {
    /// The command and its arguments, or the URL.
    pub words: Vec<Secret>,
    /// The environment, or the headers.
    pub named: Vec<(String, Secret)>,
    /// The parts of them that must be masked.
    pub secrets: Vec<Secret>,
}

/// A server's values could not all be filled in.
pub struct UnfilledValues {
    pub error: AuthError,
    /// The secrets in the other values. Another server may still return them.
    pub secrets: Vec<Secret>,
}

/// Fills in one value after another, and collects their secrets.
struct Filler<'a> {
    vault: &'a Vault,
    secrets: Vec<Secret>,
    error: Option<AuthError>,
}

impl LaunchValues {
    /// Fills in each `${secret:…}` and `${env:…}` of a server's entry. It blocks.
    pub fn fill_in(server: &Server, vault: &Vault) -> Result<Self, Box<UnfilledValues>> {
        let mut filler = Filler {
            vault,
            secrets: Vec::new(),
            error: None,
        };

        let (written_words, written_named) = match &server.connection {
            Connection::Command {
                command, args, env, ..
            } => ([command].into_iter().chain(args).collect(), Some(env)),
            Connection::Url { url, headers, .. } => (vec![url], Some(headers)),
            Connection::Client | Connection::Embedded => (Vec::new(), None),
        };

        let mut words = Vec::new();
        for (flag, word) in flagged(written_words) {
            if let Some(value) = filler.fill_in(flag, word) {
                words.push(value);
            }
        }

        let mut named = Vec::new();
        for (name, text) in written_named.into_iter().flatten() {
            if let Some(value) = filler.fill_in(name, text) {
                named.push((name.clone(), value));
            }
        }

        let secrets = filler.secrets;
        match filler.error {
            Some(error) => Err(Box::new(UnfilledValues { error, secrets })),
            None => Ok(Self {
                words,
                named,
                secrets,
            }),
        }
    }
}

impl Filler<'_> {
    /// `name` is the flag, variable or header that the value belongs to.
    fn fill_in(&mut self, name: &str, text: &str) -> Option<Secret> {
        let expanded = match self.vault.expand(text) {
            Ok(expanded) => expanded,
            Err(error) => {
                // A passing failure is kept above any other, since it makes the whole load fail.
                if self.error.is_none() || error.is_transient() {
                    self.error = Some(error);
                }
                return None;
            }
        };

        for secret in literal_secrets(name, expanded.value.expose()) {
            if secret.expose().len() >= SHORTEST_SECRET {
                self.secrets.push(secret);
            }
        }
        self.secrets.extend(expanded.secrets);

        // These come from the text as it is written, since anyone who reads the map knows them.
        for word in account_names(name, text) {
            self.secrets.push(Sanitiser::ordinary_word(&word));
        }

        Some(expanded.value)
    }
}

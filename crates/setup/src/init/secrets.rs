//! Secrets that are written out in a client's file.

use byleave_auth::{SHORTEST_SECRET, SecretPlace, SecretSign};
use byleave_wire::Secret;

use super::tables::free_name;
use crate::Setup;
use crate::clients::{Launch, ServerEntry};
use crate::error::Result;
use crate::masking::Value;

/// A shorter secret could be part of a name or of a version by chance.
const SHORTEST_UNMISTAKABLE_KEY: usize = 16;

/// Secrets on their way from launches into the encrypted store.
pub struct Moved {
    /// The names that the store has already.
    taken: Vec<String>,
    /// Each secret, with its name in the store.
    pub secrets: Vec<(String, Secret)>,
}

/// Every secret that is written out in an entry, whether or not byleave can take it over.
pub fn in_entry(entry: &ServerEntry) -> Vec<Secret> {
    let words = entry.command_line();
    let named = entry.named_values();

    let mut values = Value::words(&words);
    values.extend(named.iter().map(|(name, text)| Value::named(name, text)));

    let mut secrets = Vec::new();
    for value in values {
        let places = places_to_move(&value).into_iter();
        secrets.extend(places.map(|place| Secret::new(&value.text[place.range])));
    }
    secrets
}

impl Moved {
    pub fn new(setup: &Setup) -> Result<Self> {
        let stored = setup.vault().list()?;

        Ok(Self {
            taken: stored.into_iter().map(|(name, _)| name).collect(),
            secrets: Vec::new(),
        })
    }

    /// The launch with `${secret:NAME}` in the place of each secret. The same word elsewhere, as
    /// in a package's name, stays.
    pub fn take_from(&mut self, server: &str, launch: &Launch) -> Launch {
        let first_of_server = self.secrets.len();
        let mut replace = |value: &Value| self.replace_in(server, first_of_server, value);
        let mut moved = launch.clone();

        let words = Value::words(launch.command.iter().chain(&launch.args));
        moved.args = words.iter().skip(1).map(&mut replace).collect();

        for (name, text) in moved.env.iter_mut().chain(&mut moved.headers) {
            *text = replace(&Value::named(name, text));
        }
        if let Some(url) = &mut moved.url {
            *url = replace(&Value::named("", url));
        }

        self.replace_repeats(first_of_server, &mut moved);
        moved
    }

    /// A key that is no word is the same key wherever else it stands in the launch.
    fn replace_repeats(&self, first_of_server: usize, launch: &mut Launch) {
        for (name, secret) in &self.secrets[first_of_server..] {
            let key = secret.expose();
            let has_digit = key.contains(|character: char| character.is_ascii_digit());
            if key.len() < SHORTEST_UNMISTAKABLE_KEY || !has_digit {
                continue;
            }

            let named = launch.env.values_mut().chain(launch.headers.values_mut());
            for text in named.chain(&mut launch.args).chain(&mut launch.url) {
                *text = text.replace(key, &format!("${{secret:{name}}}"));
            }
        }
    }

    /// `first_of_server` is where the secrets of this server start in the list.
    fn replace_in(&mut self, server: &str, first_of_server: usize, value: &Value) -> String {
        let mut replaced = String::new();
        let mut copied_to = 0;

        for SecretPlace { range, label, .. } in places_to_move(value) {
            let secret = Secret::new(&value.text[range.clone()]);

            let mut earlier = self.secrets[first_of_server..].iter();
            let name = match earlier.find(|(_, other)| *other == secret) {
                Some((name, _)) => name.clone(),
                None => self.add(server, &label, secret),
            };

            replaced += &value.text[copied_to..range.start];
            replaced += &format!("${{secret:{name}}}");
            copied_to = range.end;
        }

        replaced + &value.text[copied_to..]
    }

    fn add(&mut self, server: &str, label: &str, secret: Secret) -> String {
        let label = if label.is_empty() { "key" } else { label };
        let is_taken = |name: &str| self.taken.iter().any(|taken| taken == name);
        let name = free_name(&format!("{server}-{label}"), is_taken);

        self.taken.push(name.clone());
        self.secrets.push((name.clone(), secret));
        name
    }
}

/// A short value under a name such as `AUTH_MODE` is a setting. A short password is still one.
fn places_to_move(value: &Value) -> Vec<SecretPlace> {
    let mut places = value.secrets();

    places.retain(|place| {
        let label = place.label.to_lowercase();
        let is_password = place.sign == SecretSign::Password || label.ends_with("password");

        is_password || place.range.len() >= SHORTEST_SECRET
    });
    places
}

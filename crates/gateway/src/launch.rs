//! From a server's entry in the map to the way that it is started.

use std::collections::VecDeque;
use std::sync::Arc;

use byleave_auth::login::Target;
use byleave_auth::{SHORTEST_SECRET, UpstreamTokens, Vault, flagged, literal_secrets};
use byleave_policy::{Connection, Dirs, MayRequest, Sanitiser, Server};
use byleave_sandbox::Program;
use byleave_upstream::{Launch, TokenSource, Transport};
use byleave_wire::{Catalog, Digest, Json, Secret, object, reveal_line};
use parking_lot::Mutex;

use crate::confinement::{Beyond, sandbox_profile};
use crate::secrets::{TokenMask, Tokens};

/// How much of what a server printed is shown when it fails to start.
const LAST_LINES: usize = 12;

/// A server with its `${…}` references filled in.
pub struct Prepared {
    secrets: Vec<Secret>,
    /// Changes when the server must be started again.
    pub fingerprint: Digest,
    server: Arc<Server>,
    /// The command and its arguments, or the URL.
    words: Vec<Secret>,
    /// The environment, or the headers.
    named: Vec<(String, Secret)>,
    vault: Vault,
    dirs: Dirs,
}

impl Prepared {
    /// Adds its secrets to `to_mask` even if it fails, since another server may return them.
    pub fn new(
        server: &Arc<Server>,
        vault: &Vault,
        dirs: &Dirs,
        to_mask: &mut Vec<Secret>,
    ) -> Result<Self, String> {
        let (words, named): (Vec<&String>, _) = match &server.connection {
            Connection::Command {
                command, args, env, ..
            } => (std::iter::once(command).chain(args).collect(), env),
            Connection::Url { url, headers, .. } => (vec![url], headers),
            Connection::Client | Connection::Embedded => {
                return Err("byleave does not start this server".to_owned());
            }
        };
        let mut secrets = Vec::new();
        let mut expand = |name: &str, text: &str| {
            let expanded = vault.expand(text).map_err(|error| error.to_string())?;
            let written_out = literal_secrets(name, expanded.value.expose());
            secrets.extend(
                written_out
                    .into_iter()
                    .filter(|secret| secret.expose().len() >= SHORTEST_SECRET),
            );
            secrets.extend(expanded.secrets);
            Ok::<_, String>(expanded.value)
        };
        let words: Vec<_> = flagged(words)
            .map(|(flag, word)| expand(flag, word))
            .collect();
        let named: Vec<_> = named
            .iter()
            .map(|(name, text)| Ok((name.clone(), expand(name, text)?)))
            .collect();
        to_mask.extend(secrets.clone());
        let words = words.into_iter().collect::<Result<Vec<_>, String>>()?;
        let named = named.into_iter().collect::<Result<Vec<_>, String>>()?;

        let (cwd, oauth) = match &server.connection {
            Connection::Command { cwd, .. } => (cwd.as_ref(), None),
            Connection::Url { oauth, .. } => (None, oauth.as_ref()),
            Connection::Client | Connection::Embedded => (None, None),
        };
        let names: Vec<_> = named.iter().map(|(name, _)| name).collect();
        let settings = format!(
            "{:?}",
            (
                names,
                cwd,
                oauth,
                sandbox_profile(dirs, server, ""),
                server.may_request
            )
        );
        let values = words
            .iter()
            .chain(named.iter().map(|(_, value)| value))
            .map(Secret::expose);
        let fingerprint = Digest::of_parts(values.chain([settings.as_str()]));
        Ok(Self {
            secrets,
            fingerprint,
            server: Arc::clone(server),
            words,
            named,
            vault: vault.clone(),
            dirs: dirs.clone(),
        })
    }

    /// The server for one person, not yet started. Its diagnostics go to `report`, masked.
    pub fn server_for(
        &self,
        person: &str,
        beyond: Option<Beyond>,
        token_mask: TokenMask,
        report: impl Fn(&str) + Send + Sync + 'static,
    ) -> byleave_upstream::Server {
        let capabilities = if beyond.is_some() {
            Json::default()
        } else {
            capabilities(&self.server.may_request)
        };
        let mut words = self.words.iter().map(|word| word.expose().to_owned());
        let first = words.next().unwrap_or_default();
        let transport = match &self.server.connection {
            Connection::Command { cwd, .. } => Transport::Stdio {
                program: Program {
                    command: first,
                    args: words.collect(),
                    env: self.named.clone(),
                    cwd: cwd.clone(),
                },
                profile: sandbox_profile(&self.dirs, &self.server, person)
                    .map(|profile| beyond.unwrap_or_default().added_to(profile)),
            },
            remote => {
                let oauth = match remote {
                    Connection::Url { oauth, .. } => oauth,
                    _ => &None,
                };
                let has_own = self
                    .named
                    .iter()
                    .any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
                let tokens = (!has_own).then(|| {
                    let target = Target {
                        server: self.server.name.clone(),
                        url: Secret::new(&first),
                        oauth: oauth.clone().unwrap_or_default(),
                    };
                    let tokens = UpstreamTokens::new(&self.vault, target, person);
                    Arc::new(Tokens(tokens, token_mask)) as Arc<dyn TokenSource>
                });
                Transport::Http {
                    url: Secret::new(first),
                    headers: self.named.clone(),
                    tokens,
                }
            }
        };
        let launch = Launch {
            transport,
            capabilities,
        };
        let sanitiser = Sanitiser::new(&self.secrets);
        byleave_upstream::Server::new(
            launch,
            Arc::new(move |line| report(&reveal_line(&sanitiser.text(line)))),
        )
    }
}

/// Starts a server, reads what it says about itself, and stops it.
pub async fn inspect(
    vault: &Vault,
    dirs: &Dirs,
    server: &Arc<Server>,
    person: &str,
) -> Result<Catalog, String> {
    let (vault, dirs, entry) = (vault.clone(), dirs.clone(), Arc::clone(server));
    let preparing =
        tokio::task::spawn_blocking(move || Prepared::new(&entry, &vault, &dirs, &mut Vec::new()));
    let prepared = preparing.await.map_err(|error| error.to_string())??;
    let last_words = Arc::new(Mutex::new(VecDeque::new()));
    let heard = Arc::clone(&last_words);
    let running = prepared.server_for(person, None, TokenMask::default(), move |line| {
        let mut heard = heard.lock();
        heard.push_back(format!("\n  | {line:.300}"));
        if heard.len() > LAST_LINES {
            heard.pop_front();
        }
    });
    let catalog = running.catalog().await;
    running.stop().await;
    catalog.map(Arc::unwrap_or_clone).map_err(|error| {
        let why = Sanitiser::new(&prepared.secrets)
            .text(&error.to_string())
            .into_owned();
        std::iter::once(why)
            .chain(last_words.lock().drain(..))
            .collect()
    })
}

/// What an older server is told that its client can do. Each question is still gated when it is asked.
fn capabilities(may: &MayRequest) -> Json {
    let modes = object! { "form" => Json::default(), "url" => Json::default() };
    object! {
        "sampling" => may.sampling.then(Json::default),
        "elicitation" => may.elicitation.then_some(modes),
        "roots" => may.roots.then(Json::default),
    }
}

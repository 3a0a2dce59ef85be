//! From a server's entry in the map to the way in which it is started or reached.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use byleave_auth::login::Target;
use byleave_auth::{UpstreamTokens, Vault};
use byleave_gate::LaunchValues;
use byleave_policy::settings::ServerOAuth;
use byleave_policy::{Connection, Dirs, MayRequest, Policy, Sanitiser, Server};
use byleave_sandbox::{Profile, Program};
use byleave_upstream::{Launch, TokenSource, Transport};
use byleave_wire::{Digest, Json, Secret, object, reveal_line};

use super::confinement::{SandboxExtension, add_file_rules, sandbox_profile};
use super::tokens::{MaskedTokens, TokenMask};

/// All that decides how one server is started.
pub struct Recipe<'a> {
    pub server: &'a Server,
    pub values: &'a LaunchValues,
    pub dirs: &'a Dirs,
    /// The source of the rules on files. Without it, no rule holds for single files.
    pub policy: Option<&'a Policy>,
}

/// The person for whom a server runs. People never share a process or a token.
#[derive(Clone, Copy)]
pub struct RunsFor<'a> {
    pub name: &'a str,
    pub storage_name: &'a str,
}

/// What differs between one start of a server and another.
pub struct Instance<'a> {
    pub person: RunsFor<'a>,
    pub vault: Vault,
    pub token_mask: TokenMask,
    /// Set once a remote server has wanted the person to sign in.
    pub wants_sign_in: Arc<AtomicBool>,
    /// Further paths, for a process that serves one approved call.
    pub extension: Option<SandboxExtension>,
}

/// Why a server cannot be started or reached.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("byleave does not start this server")]
    NotProxied,

    #[error("cannot work out which of its files are protected: {0}")]
    FileRules(#[from] std::io::Error),
}

impl Recipe<'_> {
    /// Changes whenever the server must be started again.
    pub fn fingerprint(&self) -> Digest {
        let connection_settings = match &self.server.connection {
            Connection::Command { cwd, .. } => format!("{cwd:?}"),
            Connection::Url { oauth, .. } => format!("{oauth:?}"),
            Connection::Client | Connection::Embedded => String::new(),
        };
        let profile = sandbox_profile(self.dirs, self.server, "");
        let has_scope = profile.as_ref().is_some_and(Profile::has_scope);
        let policy = self.policy.filter(|_| has_scope);
        let file_rules = policy.map(|policy| policy.file_rule_sources(self.server));

        let settings = format!(
            "{connection_settings} {profile:?} {file_rules:?} {:?}",
            self.server.may_request
        );

        let word_count = self.values.words.len().to_string();
        let mut parts = vec![settings.as_str(), &word_count];
        parts.extend(self.values.words.iter().map(Secret::expose));
        for (name, value) in &self.values.named {
            parts.extend([name, value.expose()]);
        }

        Digest::of_parts(parts)
    }

    /// The server, not yet started. What it prints goes to `report`, line by line and masked.
    pub fn build(
        &self,
        instance: Instance<'_>,
        report: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<byleave_upstream::Server, LaunchError> {
        // A process for one call ends with its first answer, so it could ask the client nothing.
        let capabilities = match instance.extension {
            Some(_) => Json::default(),
            None => client_capabilities(self.server.may_request),
        };

        let launch = Launch {
            transport: self.transport(instance)?,
            capabilities,
        };

        let sanitiser = Sanitiser::new(&self.values.secrets).for_command_output();
        let diagnostics = move |line: &str| report(&reveal_line(&sanitiser.text(line)));

        Ok(byleave_upstream::Server::new(launch, Arc::new(diagnostics)))
    }

    fn transport(&self, instance: Instance<'_>) -> Result<Transport, LaunchError> {
        let (first_word, args) = self
            .values
            .words
            .split_first()
            .ok_or(LaunchError::NotProxied)?;

        match &self.server.connection {
            Connection::Command { cwd, .. } => {
                let program = Program {
                    command: first_word.expose().to_owned(),
                    args: args.iter().map(|arg| arg.expose().to_owned()).collect(),
                    env: self.values.named.clone(),
                    cwd: cwd.clone(),
                };

                let profile = self.profile(instance)?;
                Ok(Transport::Stdio { program, profile })
            }

            Connection::Url { oauth, .. } => Ok(Transport::Http {
                url: first_word.clone(),
                headers: self.values.named.clone(),
                tokens: self.tokens(first_word, oauth.as_ref(), instance),
            }),

            Connection::Client | Connection::Embedded => Err(LaunchError::NotProxied),
        }
    }

    fn profile(&self, instance: Instance<'_>) -> Result<Option<Profile>, LaunchError> {
        let storage_name = instance.person.storage_name;
        let Some(mut profile) = sandbox_profile(self.dirs, self.server, storage_name) else {
            return Ok(None);
        };

        let uses_files = profile.has_scope() || instance.extension.is_some();
        if let Some(policy) = self.policy.filter(|_| uses_files) {
            add_file_rules(&mut profile, self.dirs, policy, self.server)?;
        }

        if let Some(extension) = instance.extension {
            extension.add_to(&mut profile);
        }

        Ok(Some(profile))
    }

    /// A server whose entry has an `Authorization` header of its own gets no OAuth token.
    fn tokens(
        &self,
        url: &Secret,
        oauth: Option<&ServerOAuth>,
        instance: Instance<'_>,
    ) -> Option<Arc<dyn TokenSource>> {
        let mut headers = self.values.named.iter();
        if headers.any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return None;
        }

        let target = Target {
            server: self.server.name.clone(),
            url: url.clone(),
            oauth: oauth.cloned().unwrap_or_default(),
        };

        Some(Arc::new(MaskedTokens {
            tokens: UpstreamTokens::new(&instance.vault, target, instance.person.name),
            mask: instance.token_mask,
            wants_sign_in: instance.wants_sign_in,
        }))
    }
}

/// What an older server is told that its client can do. Each question is still checked when it
/// is asked.
fn client_capabilities(may_request: MayRequest) -> Json {
    let elicitation_modes = object! { "form" => Json::default(), "url" => Json::default() };

    object! {
        "sampling" => may_request.sampling.then(Json::default),
        "elicitation" => may_request.elicitation.then_some(elicitation_modes),
        "roots" => may_request.roots.then(Json::default),
    }
}

//! Every change that `init` would make, worked out in memory.

use byleave_policy::Policy;
use byleave_wire::Secret;
use toml_edit::Table;

use super::choices::{Choice, Choices};
use super::drafting::DraftedServer;
use super::file_change::FileChange;
use super::naming::{NewServer, Takeover};
use super::pairing::{self, AgentChange};
use super::secrets::Moved;
use super::servers::Servers;
use super::work_table::WorkChange;
use super::{Init, exemptions, hooks, routing, tables};
use crate::apply::MapChange;
use crate::clients::{Client, ConfigFile, Prompts};
use crate::error::Result;

/// What the person is asked to agree to.
pub struct Plan<'a> {
    pub servers: &'a Servers<'a>,
    /// The new text of the user's map.
    pub map_text: String,
    pub map_change: MapChange<'a>,
    /// What would be in force.
    pub policy: Policy,
    /// The secrets to store, each with its name.
    pub secrets: Vec<(String, Secret)>,
    pub work: WorkChange,
    pub agents: Vec<AgentChange>,
    /// The entries to route.
    pub takeovers: Vec<Takeover<'a>>,
    pub prompts: Prompts,
    pub hooks: Vec<FileChange>,
    pub exemptions: Vec<FileChange>,
}

/// What there is to choose from.
pub struct Offer<'a> {
    pub servers: &'a Servers<'a>,
    /// The entries whose files can be changed.
    pub takeovers: Vec<Takeover<'a>>,
    /// The hook files that lack the hook and can take it.
    pub hook_files: Vec<ConfigFile>,
    pub work: WorkChange,
}

impl<'a> Plan<'a> {
    /// The plan with those parts of the offer that the person wants.
    pub fn new(init: &Init<'a>, offer: &Offer<'a>, choices: &mut Choices) -> Result<Self> {
        let Init {
            setup, map_files, ..
        } = init;

        let mut takeovers = offer.takeovers.clone();
        takeovers.retain(|takeover| choices.wants(Choice::Route(takeover.found.file.path.clone())));
        let prompts = choose_prompts(&takeovers, choices);
        let (sections, secrets) = sections_and_secrets(init, offer.servers, choices)?;

        let mut hook_files = offer.hook_files.clone();
        hook_files.retain(|file| {
            let agent = file.client.agent();
            choices.wants(Choice::Hook { agent })
        });
        let work = choose_work(init, offer, &hook_files, choices);

        let map_text = work.apply_to(&map_files.text_with(sections), &map_files.user_path)?;
        let map_change = MapChange::new(setup, map_files.sources_with(&map_text))?;
        let policy = map_change.proposed_policy(&offer.servers.pins)?;
        let agents = pairing::plan(init, policy.map(), &takeovers, choices)?;

        let mut hooks = Vec::new();
        for file in &hook_files {
            let agent = file.client.agent();
            let is_being_paired = agents.iter().any(|change| change.agent == agent);
            hooks.push(hooks::installation(setup, file, is_being_paired)?);
        }

        Ok(Self {
            servers: offer.servers,
            map_text,
            map_change,
            policy,
            secrets,
            work,
            agents,
            takeovers,
            prompts,
            hooks,
            exemptions: missing_exemptions(init, &hook_files)?,
        })
    }

    /// Whether there is nothing to ask about.
    pub fn is_empty(&self) -> bool {
        let changes_clients =
            !self.takeovers.is_empty() || !self.hooks.is_empty() || !self.exemptions.is_empty();

        !changes_clients && self.work.work.is_none()
    }

    /// The changes that route the entries, each followed by its allow rules.
    pub fn routing_changes(&self, init: &Init) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();

        for same_file in routing::by_file(&self.takeovers) {
            changes.push(routing::route(init, same_file, self.prompts)?);

            // Settings that cannot be changed are reported when the plan is carried out.
            let rules = routing::allow_rules(init, same_file, self.prompts).into_iter();
            changes.extend(rules.filter(|change| change.check().is_ok()));
        }
        Ok(changes)
    }
}

fn choose_prompts(takeovers: &[Takeover], choices: &mut Choices) -> Prompts {
    let is_possible = takeovers.iter().any(|takeover| {
        let client = takeover.found.file.client;
        matches!(client, Client::ClaudeCode | Client::Codex | Client::Gemini)
    });

    if is_possible && choices.wants(Choice::LeaveAsking) {
        Prompts::LeftToByleave
    } else {
        Prompts::Unchanged
    }
}

type SectionsAndSecrets = (Vec<String>, Vec<(String, Secret)>);

/// The new servers' parts of the map, and the secrets that those refer to.
fn sections_and_secrets(
    init: &Init,
    servers: &Servers,
    choices: &mut Choices,
) -> Result<SectionsAndSecrets> {
    let mut moved = Moved::new(init.setup)?;

    let mut sections = Vec::new();
    let mut as_written = Vec::new();
    for drafted in &servers.drafted {
        let NewServer { name, launch, .. } = &drafted.server;
        let keys = choose_keys(drafted, choices);

        let without_secrets = moved.take_from(name, launch);
        sections.push(tables::server_section(name, &without_secrets, keys.clone()));
        as_written.push(tables::server_section(name, launch, keys));
    }

    if moved.secrets.is_empty() || choices.wants(Choice::StoreSecrets) {
        return Ok((sections, moved.secrets));
    }
    Ok((as_written, Vec::new()))
}

fn choose_keys(drafted: &DraftedServer, choices: &mut Choices) -> Table {
    let server = drafted.server.name.clone();
    let rows = drafted.guessed_rows();

    if !rows.is_empty() && choices.wants(Choice::ConfirmGuesses { server, rows }) {
        drafted.confirmed_keys()
    } else {
        drafted.draft.table.clone()
    }
}

fn choose_work(
    init: &Init,
    offer: &Offer,
    hook_files: &[ConfigFile],
    choices: &mut Choices,
) -> WorkChange {
    let is_named = init.options.work.is_some();
    if hook_files.is_empty() && init.survey.with_hook.is_empty() && !is_named {
        return WorkChange::default();
    }

    let mut change = offer.work.clone();
    if !is_named {
        change.work = change
            .work
            .filter(|work| choices.wants(Choice::Work(*work)));
    }
    if change.work.is_none() || (!change.reach.is_empty() && !choices.wants(Choice::Reach)) {
        change.reach.clear();
    }
    if !change.allow.is_empty() && !choices.wants(Choice::CopyRules) {
        change.allow.clear();
    }
    change
}

fn missing_exemptions(init: &Init, new_hook_files: &[ConfigFile]) -> Result<Vec<FileChange>> {
    let mut missing = Vec::new();

    if init.survey.has_offer {
        for file in init.survey.with_hook.iter().chain(new_hook_files) {
            missing.extend(exemptions::missing(file, init.options.folders)?);
        }
    }
    Ok(missing)
}

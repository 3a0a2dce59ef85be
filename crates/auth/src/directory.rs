//! From what a connection proved to who it is, without touching the store.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use byleave_policy::settings::{OAuthSettings, ProviderSettings};
use byleave_policy::{Caller, Grants, Narrowing};
use byleave_store::{StoreError, Tx};
use byleave_wire::Digest;
use jiff::Timestamp;

use crate::Capability;
use crate::agents::{Agent, AgentProof};
use crate::people::{Person, Standing};

/// What a connection proved. It is worth nothing until the directory knows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Credential {
    /// A process of the local user that names no agent.
    Owner,
    /// The digest of a pairing secret or of a local credential.
    Pairing(Digest),
    Token(Arc<Token>),
}

impl Credential {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        matches!(self, Self::Token(token) if token.expires <= now)
    }
}

/// A verified OAuth access token.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Token {
    pub(crate) agent: String,
    pub(crate) expires: Timestamp,
    pub(crate) origin: Origin,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Own {
        series: String,
    },
    Provider {
        person_id: String,
        settings: Box<ProviderSettings>,
        scopes: BTreeSet<Capability>,
        groups: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub person: String,
    pub person_id: byleave_store::PersonId,
    pub agent: Option<String>,
    /// `None` for the owner's own connection.
    pub grants: Option<Grants>,
    pub groups: Vec<String>,
    /// Whether the client can ask for a missing grant through OAuth.
    pub can_step_up: bool,
    /// Random for each pairing, so that nothing carries over when a name is paired again.
    pub pairing: String,
    /// The pairing since it last lost a grant. Requests and extensions last only as long as this does.
    pub grant_generation: String,
    pub fingerprint: Option<String>,
}

impl Identity {
    /// This identity as the policy sees it, on a connection that has narrowed itself.
    pub fn caller(&self, narrowing: Narrowing) -> Caller {
        Caller {
            person: self.person.clone(),
            agent: self.agent.clone(),
            grants: self.grants.clone(),
            groups: self.groups.clone(),
            narrowing,
        }
    }
}

/// The people and agents at one moment.
#[derive(Default)]
pub struct Directory {
    owner: Option<String>,
    people: HashMap<String, Person>,
    agents: HashMap<String, Agent>,
    secrets: HashMap<Digest, String>,
    grant_generations: HashSet<String>,
    oauth: OAuthSettings,
}

impl Directory {
    pub fn load(tx: &mut Tx) -> Result<Self, StoreError> {
        let people: HashMap<String, Person> = tx.list("")?.into_iter().collect();
        let agents: HashMap<String, Agent> = tx.list("")?.into_iter().collect();
        let owner = people
            .iter()
            .find(|(_, person)| person.standing == Standing::Owner)
            .map(|(name, _)| name.clone());
        let mut secrets = HashMap::new();
        for (name, agent) in &agents {
            if let AgentProof::Secret { shown, local } = agent.proof {
                secrets.extend([(shown, name.clone()), (local, name.clone())]);
            }
        }
        let of_agents = agents.values().map(Agent::grant_generation);
        let grant_generations = of_agents
            .chain(people.values().map(|person| person.id.clone()))
            .collect();
        Ok(Self {
            owner,
            people,
            agents,
            secrets,
            grant_generations,
            oauth: OAuthSettings::default(),
        })
    }

    /// Takes the settings in force. Where they let the provider issue tokens, its JWTs count and byleave's own do not.
    #[must_use]
    pub fn trusting(self, settings: &OAuthSettings) -> Self {
        Self {
            oauth: settings.clone(),
            ..self
        }
    }

    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    pub fn has_person(&self, name: &str) -> bool {
        self.people.contains_key(name)
    }

    /// Whether some identity still has this [`Identity::grant_generation`].
    pub fn has_grant_generation(&self, grant_generation: &str) -> bool {
        self.grant_generations.contains(grant_generation)
    }

    pub fn identify(&self, credential: &Credential, now: Timestamp) -> Option<Identity> {
        match credential {
            _ if credential.has_expired(now) => None,
            Credential::Owner => self.identify_person(self.owner()?),
            Credential::Pairing(secret) => self.identify_agent(self.secrets.get(secret)?),
            Credential::Token(token) => self.identify_token(token),
        }
    }

    /// Who a person's own connection would be. This proves nothing: it is for explaining and replaying calls.
    pub fn identify_person(&self, name: &str) -> Option<Identity> {
        let person = self.people.get(name)?;
        Some(Identity {
            person: name.into(),
            person_id: person.id.clone().into(),
            agent: None,
            grants: None,
            groups: person.groups.clone(),
            can_step_up: false,
            pairing: person.id.clone(),
            grant_generation: person.id.clone(),
            fingerprint: None,
        })
    }

    /// As [`Self::identify_person`], for an agent.
    pub fn identify_agent(&self, name: &str) -> Option<Identity> {
        let agent = self.agents.get(name).filter(|agent| !agent.is_barred())?;
        Some(Identity {
            person: agent.person.clone(),
            person_id: self.people.get(&agent.person)?.id.clone().into(),
            agent: Some(name.into()),
            grants: Some(agent.granted.to_policy()),
            groups: self.people.get(&agent.person)?.groups.clone(),
            can_step_up: !matches!(agent.proof, AgentProof::Secret { .. }),
            pairing: agent.pairing.clone(),
            grant_generation: agent.grant_generation(),
            fingerprint: agent.fingerprint.clone(),
        })
    }

    fn identify_token(&self, token: &Token) -> Option<Identity> {
        let agent = self.agents.get(&token.agent)?;
        let (identity, person) = (
            self.identify_agent(&token.agent)?,
            self.people.get(&agent.person)?,
        );
        let admit_groups = self
            .oauth
            .provider
            .as_ref()
            .map_or(&[][..], |provider| &provider.admit_groups);
        match (&token.origin, &agent.proof) {
            (Origin::Own { series }, AgentProof::Consent { series: current })
                if series == current
                    && self.oauth.token_provider().is_none()
                    && person.is_admitted(&person.groups, admit_groups) =>
            {
                Some(identity)
            }
            (
                Origin::Provider {
                    person_id,
                    settings,
                    scopes,
                    groups,
                },
                AgentProof::Provider { .. },
            ) if *person_id == person.id
                && self.oauth.token_provider() == Some(settings.as_ref()) =>
            {
                let mut granted = agent.granted.clone();
                granted
                    .capabilities
                    .retain(|capability, _| scopes.contains(capability));
                Some(Identity {
                    grants: Some(granted.to_policy()),
                    groups: groups.clone(),
                    ..identity
                })
            }
            _ => None,
        }
    }
}

//! Finding out whose a credential is, from a copy of the people and agents in memory.

use std::collections::{HashMap, HashSet};

use byleave_policy::settings::OAuthSettings;
use byleave_policy::{Caller, Grants, Narrowing};
use byleave_store::{PersonId, StoreError, Tx};
use byleave_wire::Digest;
use jiff::Timestamp;

use crate::agents::{Agent, AuthMethod};
use crate::credential::{ProviderClaims, TokenIssuer};
use crate::people::{AccountType, Person};
use crate::{Credential, Token};

/// Who is calling: a person, and the agent that acts for them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The person's name, as maps refer to them. It may once have been someone else's.
    pub person: String,
    pub person_id: PersonId,
    /// The key of the person's private folders and familiar hosts. Nobody else ever has the same.
    pub storage_name: String,
    /// `None` for a person's own connection.
    pub agent: Option<String>,
    /// `None` for a person's own connection, which no grants limit.
    pub grants: Option<Grants>,
    /// The person's groups at the identity provider.
    pub groups: Vec<String>,
    /// Whether the client can ask for a missing grant through OAuth.
    pub can_step_up: bool,
    /// Random for each pairing, so that nothing carries over when a name is paired again.
    pub pairing: String,
    /// Changes with the pairing, and whenever the agent loses a grant. Requests and extensions
    /// last only while it stays the same.
    pub grant_generation: String,
    /// How the client described itself at first use.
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

/// The people and agents at one moment. Its look-ups never touch the store.
#[derive(Default)]
pub struct Directory {
    owner: Option<String>,
    people: HashMap<String, Person>,
    person_ids: HashSet<PersonId>,
    agents: HashMap<String, Agent>,
    agents_by_secret: HashMap<Digest, String>,
    grant_generations: HashSet<String>,
    oauth: OAuthSettings,
}

impl Directory {
    /// Reads every person and agent.
    pub fn load(tx: &mut Tx) -> Result<Self, StoreError> {
        let mut directory = Self::default();

        for (name, person) in tx.list::<Person>("")? {
            directory.add_person(name, person);
        }
        for (name, agent) in tx.list::<Agent>("")? {
            directory.add_agent(name, agent);
        }
        Ok(directory)
    }

    /// Takes the OAuth settings in force.
    ///
    /// Where they let the provider issue tokens, its tokens count and byleave's own do not.
    #[must_use]
    pub fn trusting(mut self, settings: &OAuthSettings) -> Self {
        self.oauth = settings.clone();
        self
    }

    /// The owner's name, or `None` before the first person is added.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Whether anyone has this name now.
    pub fn has_person(&self, name: &str) -> bool {
        self.people.contains_key(name)
    }

    /// Whether whoever has this name now is the owner or an admin.
    pub fn is_admin(&self, name: &str) -> bool {
        let person = self.people.get(name);
        person.is_some_and(|person| person.account_type != AccountType::Member)
    }

    /// Whether this very person is still here.
    pub fn has_person_id(&self, id: &PersonId) -> bool {
        self.person_ids.contains(id)
    }

    /// The id of whoever has this name now.
    pub fn person_id(&self, name: &str) -> Option<&PersonId> {
        let person = self.people.get(name)?;
        Some(&person.id)
    }

    /// The [`Identity::storage_name`] of whoever has this name now.
    pub fn storage_name(&self, name: &str) -> Option<&str> {
        let person = self.people.get(name)?;
        Some(&person.storage_name)
    }

    /// Whether some identity still has this [`Identity::grant_generation`].
    pub fn has_grant_generation(&self, grant_generation: &str) -> bool {
        self.grant_generations.contains(grant_generation)
    }

    /// Whose the credential is, or `None` if it is unknown, revoked or expired.
    pub fn identify(&self, credential: &Credential, now: Timestamp) -> Option<Identity> {
        if credential.has_expired(now) {
            return None;
        }

        match credential {
            Credential::Owner => self.identify_person(self.owner()?),
            Credential::Pairing(secret) => self.identify_agent(self.agents_by_secret.get(secret)?),
            Credential::Token(token) => self.identify_token(token),
        }
    }

    /// The identity that a person's own connection would have.
    ///
    /// This checks no credential. It is for explaining and replaying calls.
    pub fn identify_person(&self, name: &str) -> Option<Identity> {
        let person = self.people.get(name)?;

        Some(Identity {
            person: name.to_owned(),
            person_id: person.id.clone(),
            storage_name: person.storage_name.clone(),
            agent: None,
            grants: None,
            groups: person.groups.clone(),
            can_step_up: false,
            pairing: person.id.to_string(),
            grant_generation: person.id.to_string(),
            fingerprint: None,
        })
    }

    /// As [`Self::identify_person`], for an agent.
    pub fn identify_agent(&self, name: &str) -> Option<Identity> {
        let agent = self.agents.get(name)?;
        if agent.is_barred() {
            return None;
        }
        let person = self.people.get(&agent.person)?;

        Some(Identity {
            person: agent.person.clone(),
            person_id: person.id.clone(),
            storage_name: person.storage_name.clone(),
            agent: Some(name.to_owned()),
            grants: Some(agent.granted.to_policy()),
            groups: person.groups.clone(),
            can_step_up: !matches!(agent.method, AuthMethod::Secret { .. }),
            pairing: agent.pairing.clone(),
            grant_generation: agent.grant_generation(),
            fingerprint: agent.fingerprint.clone(),
        })
    }

    fn identify_token(&self, token: &Token) -> Option<Identity> {
        let agent = self.agents.get(&token.agent)?;
        let person = self.people.get(&agent.person)?;
        let mut identity = self.identify_agent(&token.agent)?;

        match &token.issuer {
            TokenIssuer::Byleave { family } => {
                if !self.accepts_own_token(agent, person, family) {
                    return None;
                }
            }
            TokenIssuer::Provider(claims) => {
                if !self.accepts_provider_token(agent, person, claims) {
                    return None;
                }

                // The token has only those of the agent's grants that its own scopes name.
                let mut granted = agent.granted.clone();
                granted
                    .capabilities
                    .retain(|capability, _| claims.scopes.contains(capability));
                identity.grants = Some(granted.to_policy());
                identity.groups = claims.groups.clone();
            }
        }
        Some(identity)
    }

    fn accepts_own_token(&self, agent: &Agent, person: &Person, family: &str) -> bool {
        let admit_groups: &[String] = match &self.oauth.provider {
            Some(provider) => &provider.admit_groups,
            None => &[],
        };

        agent.token_family() == Some(family)
            && self.oauth.token_provider().is_none()
            && person.is_admitted(&person.groups, admit_groups)
    }

    fn accepts_provider_token(
        &self,
        agent: &Agent,
        person: &Person,
        claims: &ProviderClaims,
    ) -> bool {
        matches!(agent.method, AuthMethod::Provider { .. })
            && claims.person_id == person.id
            && self.oauth.token_provider() == Some(claims.settings.as_ref())
    }

    fn add_person(&mut self, name: String, person: Person) {
        if person.account_type == AccountType::Owner {
            self.owner = Some(name.clone());
        }

        // A person's own connection has no grants to lose, so its generation is always their id.
        self.grant_generations.insert(person.id.to_string());
        self.person_ids.insert(person.id.clone());
        self.people.insert(name, person);
    }

    fn add_agent(&mut self, name: String, agent: Agent) {
        if let AuthMethod::Secret { shown, local } = agent.method {
            self.agents_by_secret.insert(shown, name.clone());
            self.agents_by_secret.insert(local, name.clone());
        }

        self.grant_generations.insert(agent.grant_generation());
        self.agents.insert(name, agent);
    }
}

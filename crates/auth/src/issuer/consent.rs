//! The authorization endpoint. No browser is sent on until a signed-in person has answered for this very client.

use std::collections::BTreeSet;

use byleave_policy::settings::OAuthSettings;
use byleave_store::{Store, Tx};
use byleave_wire::random_id;
use serde::Deserialize;
use url::Url;

use super::{Client, identifier, is_own_resource, tokens};
use crate::agents::{self, Agent, AgentProof};
use crate::error::invalid;
use crate::oauth::quoted;
use crate::{AuthError, Capability, Collections, Granted, SignedIn};

const CHALLENGE_BYTES: usize = 43;

/// The query of `/authorize`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AuthorizationRequest {
    response_type: String,
    client_id: String,
    redirect_uri: String,
    code_challenge: String,
    code_challenge_method: String,
    scope: String,
    state: Option<String>,
    resource: Option<String>,
}

/// A sound request, put to one person.
pub struct Authorization {
    pub client: Client,
    pub redirect: Url,
    /// What the client asks for. The person decides what it gets.
    pub wanted: BTreeSet<Capability>,
    /// The name under which the client is, or would be, paired.
    pub agent: String,
    person: SignedIn,
    issuer: String,
    request: AuthorizationRequest,
}

impl AuthorizationRequest {
    /// Errors are for the person's eyes: sending them to the client would let anyone use us to redirect.
    /// It takes a person, so that strangers cannot make byleave fetch a metadata document.
    pub async fn check(
        self,
        base: &Url,
        settings: &OAuthSettings,
        person: &SignedIn,
    ) -> Result<Authorization, AuthError> {
        if let Some(provider) = settings.token_provider() {
            invalid!("clients of this gateway get their tokens from {}", quoted(&provider.issuer));
        }
        if self.response_type != "code" {
            invalid!("the client must ask for response_type=code");
        }
        if self.code_challenge_method != "S256" || self.code_challenge.len() != CHALLENGE_BYTES {
            invalid!("the client must use PKCE, with code_challenge_method=S256");
        }
        if let Some(resource) = self.resource.as_ref().filter(|resource| !is_own_resource(base, resource)) {
            invalid!("the client asks for a token for {}, which is not this gateway", quoted(resource));
        }
        let client = Client::find(&self.client_id, settings).await?;
        Ok(Authorization {
            redirect: client.redirect(&self.redirect_uri)?,
            wanted: Capability::in_scope(&self.scope),
            agent: agents::name_for_client(person, &client.id, client.publisher.as_ref().unwrap_or(&client.name)),
            client,
            person: person.clone(),
            issuer: identifier(base),
            request: self,
        })
    }
}

impl Authorization {
    /// The names that the request gives for servers, in its scopes and as `/mcp/SERVER`. They need not exist.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        let endpoint = self.request.resource.as_deref().and_then(|url| url.split_once("/mcp/")?.1.split('/').next());
        self.wanted.iter().map(Capability::server).chain(endpoint)
    }

    /// What this person has granted this client before. Blocks.
    pub fn earlier(&self, store: &Store) -> Result<Option<Granted>, AuthError> {
        store.read(|tx| Ok(self.paired(tx)?.map(|(agent, _)| agent.granted)))
    }

    /// Pairs the client with exactly these capabilities, and gives the address that carries its code. Blocks.
    /// `collections` count at the first consent only.
    pub fn approve(
        &self,
        store: &Store,
        capabilities: BTreeSet<Capability>,
        collections: Collections,
    ) -> Result<Url, AuthError> {
        let code = store.write(|tx| {
            let (mut agent, series) = self.paired(tx)?.unwrap_or_else(|| {
                let series = random_id();
                let proof = AgentProof::Consent { series: series.clone() };
                (Agent::new(self.person.name(), Granted::new([], collections), proof), series)
            });
            agent.granted.capabilities.retain(|held, _| capabilities.contains(held));
            for capability in capabilities {
                agent.granted.capabilities.entry(capability).or_insert_with(|| agent.granted.collections.clone());
            }
            agents::save(tx, self.person.name(), "consent", &self.agent, &agent)?;
            let holder = tokens::Holder { agent: self.agent.clone(), series, client: self.client.id.clone() };
            tokens::issue_code(tx, holder, &self.request.redirect_uri, &self.request.code_challenge)
        })?;
        Ok(self.answer("code", code.expose()))
    }

    pub fn refuse(&self) -> Url {
        self.answer("error", "access_denied")
    }

    fn paired(&self, tx: &mut Tx) -> Result<Option<(Agent, String)>, AuthError> {
        let Some(agent) = tx.get::<Agent>(&self.agent)? else { return Ok(None) };
        match agent.proof.clone() {
            AgentProof::Consent { series } if agent.person == self.person.name() => Ok(Some((agent, series))),
            _ => invalid!("another agent has the name {0}; `byleave revoke {0}` frees it", self.agent),
        }
    }

    fn answer(&self, name: &str, value: &str) -> Url {
        let mut url = self.redirect.clone();
        let state = self.request.state.as_ref().map(|state| ("state", state));
        url.query_pairs_mut().append_pair(name, value).extend_pairs(state).append_pair("iss", &self.issuer);
        url
    }
}

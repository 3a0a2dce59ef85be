//! The authorization endpoint. No browser is sent on until a signed-in person has answered for this very client.

use std::collections::BTreeSet;

use byleave_policy::settings::OAuthSettings;
use byleave_store::{Store, Tx};
use byleave_wire::random_id;
use jiff::SignedDuration;
use url::Url;

use super::tokens::{self, CodeTerms, Holder};
use super::{Client, Parameters, identifier};
use crate::agents::{self, Agent, AgentProof};
use crate::clock::after;
use crate::error::invalid;
use crate::oauth::{is_secure, quoted, secure_url};
use crate::{AuthError, Capability, Collections, Granted, SignedIn, people};

const CHALLENGE_BYTES: usize = 43;
/// Only a sign-in shows that the provider still knows a person, so their clients must come back for one.
const PROVIDER_CONSENT_LASTS: SignedDuration = SignedDuration::from_hours(7 * 24);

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
    request: Parameters,
    code_terms: CodeTerms,
}

impl Authorization {
    /// Errors are for the person's eyes: sending them to the client would let anyone use us to redirect.
    /// It takes a person, so that strangers cannot make byleave fetch a metadata document.
    pub async fn check(
        query: &str,
        base: &Url,
        settings: &OAuthSettings,
        person: &SignedIn,
    ) -> Result<Self, AuthError> {
        if let Some(provider) = settings.token_provider() {
            invalid!(
                "clients of this gateway get their tokens from {}",
                quoted(&provider.issuer)
            );
        }
        if !is_secure(base) {
            invalid!(
                "tokens would travel unencrypted to {base}; serve over HTTPS, or use a pairing secret"
            );
        }
        let Ok(request) = Parameters::parse(query.as_bytes()) else {
            invalid!("the client repeats a parameter")
        };
        if request.get("response_type") != Some("code") {
            invalid!("the client must ask for response_type=code");
        }
        let challenge = request
            .get("code_challenge")
            .filter(|challenge| challenge.len() == CHALLENGE_BYTES);
        let (Some("S256"), Some(challenge)) = (request.get("code_challenge_method"), challenge)
        else {
            invalid!("the client must use PKCE, with code_challenge_method=S256");
        };
        if let Some(resource) = request.foreign_resource(base) {
            invalid!(
                "the client asks for a token for {}, which is not this gateway",
                quoted(resource)
            );
        }
        let client = Client::find(request.get("client_id").unwrap_or_default(), settings).await?;
        let redirect_uri = client.redirect(request.get("redirect_uri"))?;
        Ok(Self {
            redirect: secure_url(redirect_uri)?,
            code_terms: CodeTerms {
                redirect_uri: redirect_uri.into(),
                challenge: challenge.into(),
            },
            wanted: Capability::in_scope(request.get("scope").unwrap_or_default()),
            agent: agents::name_for_client(
                person,
                &client.id,
                client.publisher.as_ref().unwrap_or(&client.name),
            ),
            client,
            person: person.clone(),
            issuer: identifier(base),
            request,
        })
    }

    /// The names that the request gives for servers, in its scopes and as `/mcp/SERVER`. They need not exist.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        let endpoints = self
            .request
            .resources
            .iter()
            .filter_map(|url| url.split_once("/mcp/")?.1.split('/').next());
        self.wanted.iter().map(Capability::server).chain(endpoints)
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
                let proof = AgentProof::Consent {
                    series: series.clone(),
                };
                (
                    Agent::new(self.person.name(), Granted::new([], collections), proof),
                    series,
                )
            });
            if agent
                .granted
                .capabilities
                .keys()
                .any(|held| !capabilities.contains(held))
            {
                agent.advance_grant_generation();
            }
            agent
                .granted
                .capabilities
                .retain(|held, _| capabilities.contains(held));
            for capability in capabilities {
                agent
                    .granted
                    .capabilities
                    .entry(capability)
                    .or_insert_with(|| agent.granted.collections.clone());
            }
            agents::save(tx, self.person.name(), "consent", &self.agent, &agent)?;
            let is_local = people::find(tx, self.person.name())?.has_passphrase();
            let until = (!is_local).then(|| after(PROVIDER_CONSENT_LASTS));
            let holder = Holder {
                agent: self.agent.clone(),
                series,
                client: self.client.id.clone(),
                until,
            };
            tokens::issue_code(tx, holder, self.code_terms.clone())
        })?;
        Ok(self.answer("code", code.expose()))
    }

    pub fn refuse(&self) -> Url {
        self.answer("error", "access_denied")
    }

    fn paired(&self, tx: &mut Tx) -> Result<Option<(Agent, String)>, AuthError> {
        let Some(agent) = tx.get::<Agent>(&self.agent)? else {
            return Ok(None);
        };
        match agent.proof.clone() {
            AgentProof::Consent { series } if agent.person == self.person.name() => {
                Ok(Some((agent, series)))
            }
            _ => invalid!(
                "another agent has the name {0}; `byleave revoke {0}` frees it",
                self.agent
            ),
        }
    }

    fn answer(&self, name: &str, value: &str) -> Url {
        let mut url = self.redirect.clone();
        let state = self.request.get("state").map(|state| ("state", state));
        url.query_pairs_mut()
            .append_pair(name, value)
            .extend_pairs(state)
            .append_pair("iss", &self.issuer);
        url
    }
}

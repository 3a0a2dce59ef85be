//! The authorization endpoint.
//!
//! No browser is sent on to a client until a signed-in person has answered for that very client.

use std::collections::BTreeSet;
use std::time::Duration;

use byleave_policy::settings::OAuthSettings;
use byleave_store::{Store, Tx};
use byleave_wire::random_id;
use url::Url;

use super::tokens::{self, CodeBinding, Consent};
use super::{Client, Parameters, identifier};
use crate::agents::{self, Agent, AuthMethod};
use crate::error::invalid;
use crate::oauth::{is_secure, quoted, secure_url};
use crate::{AuthError, Capability, Collections, Granted, SignedIn, people};

/// The length of a SHA-256 digest in base64.
const PKCE_CHALLENGE_BYTES: usize = 43;

/// How long the consent of a person from the identity provider lasts. Only a new sign-in shows that
/// the provider still knows them, so their clients must come back for one.
const PROVIDER_CONSENT_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// A client's valid request for authorization, put to one person.
pub struct Authorization {
    pub client: Client,
    /// Where the browser goes with the answer.
    pub redirect: Url,
    /// What the client asks for. The person decides what it gets.
    pub wanted: BTreeSet<Capability>,
    /// The name under which the client is, or would be, paired.
    pub agent: String,
    person: SignedIn,
    issuer: String,
    parameters: Parameters,
    code_binding: CodeBinding,
}

impl Authorization {
    /// Checks the query with which a client sent the person here.
    ///
    /// An error is for the person to read. Sending it to the client would let anyone use byleave to
    /// redirect a browser. This takes a signed-in person so that strangers cannot make byleave
    /// fetch a metadata document.
    pub async fn check(
        query: &str,
        base: &Url,
        settings: &OAuthSettings,
        person: &SignedIn,
    ) -> Result<Self, AuthError> {
        require_issuing(base, settings)?;

        let Ok(parameters) = Parameters::parse(query.as_bytes()) else {
            invalid!("the client repeats a parameter");
        };
        if parameters.get("response_type") != Some("code") {
            invalid!("the client must ask for response_type=code");
        }
        let challenge = pkce_challenge_in(&parameters)?;
        if let Some(resource) = parameters.foreign_resource(base) {
            invalid!(
                "the client asks for a token for {}, which is not this gateway",
                quoted(resource)
            );
        }

        let client_id = parameters.get("client_id").unwrap_or_default();
        let client = Client::find(client_id, settings).await?;
        let redirect_uri = client.redirect_uri(parameters.get("redirect_uri"))?;
        let label = client.publisher.as_ref().unwrap_or(&client.name);
        let scope = parameters.get("scope").unwrap_or_default();

        Ok(Self {
            redirect: secure_url(redirect_uri)?,
            code_binding: CodeBinding {
                redirect_uri: redirect_uri.to_owned(),
                challenge: challenge.to_owned(),
            },
            wanted: Capability::in_scope(scope),
            agent: agents::name_for_client(person, &client.id, label),
            client,
            person: person.clone(),
            issuer: identifier(base),
            parameters,
        })
    }

    /// The servers that the client names, in its scopes or as `/mcp/SERVER`. They need not exist.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        let in_scopes = self.wanted.iter().map(Capability::server);
        let in_resources = self
            .parameters
            .resources
            .iter()
            .filter_map(|url| server_in(url));
        in_scopes.chain(in_resources)
    }

    /// What this person has granted this client before. It blocks.
    pub fn earlier_grants(&self, store: &Store) -> Result<Option<Granted>, AuthError> {
        let paired = store.read(|tx| self.find_paired(tx))?;
        Ok(paired.map(|(agent, _)| agent.granted))
    }

    /// Pairs the client with exactly these capabilities, and returns the redirect with its code.
    ///
    /// `collections` count only at the first consent. It blocks.
    pub fn approve(
        &self,
        store: &Store,
        capabilities: BTreeSet<Capability>,
        collections: Collections,
    ) -> Result<Url, AuthError> {
        let person = self.person.name();

        let code = store.write(|tx| {
            people::require_current(tx, &self.person)?;

            let (mut agent, family) = match self.find_paired(tx)? {
                Some(paired) => paired,
                None => self.new_agent(tx, collections),
            };
            set_capabilities(&mut agent, capabilities);
            agents::save_grants(tx, person, "consent", &self.agent, &agent)?;

            let until = if people::find(tx, person)?.has_passphrase() {
                None
            } else {
                Some(tx.after(PROVIDER_CONSENT_LIFETIME))
            };
            let consent = Consent {
                agent: self.agent.clone(),
                family,
                client: self.client.id.clone(),
                until,
            };
            tokens::issue_code(tx, consent, self.code_binding.clone())
        })?;

        Ok(self.redirect_with("code", code.expose()))
    }

    /// The redirect that tells the client that the person said no.
    pub fn refuse(&self) -> Url {
        self.redirect_with("error", "access_denied")
    }

    /// The agent that this client already is, with its token family.
    fn find_paired(&self, tx: &mut Tx) -> Result<Option<(Agent, String)>, AuthError> {
        let name = &self.agent;
        let Some(agent) = tx.get::<Agent>(name)? else {
            return Ok(None);
        };

        match agent.token_family().map(str::to_owned) {
            Some(family) if agent.person == self.person.name() => Ok(Some((agent, family))),
            _ => invalid!("another agent has the name {name}; `byleave revoke {name}` frees it"),
        }
    }

    /// An agent with no capabilities yet, and its token family.
    fn new_agent(&self, tx: &Tx, collections: Collections) -> (Agent, String) {
        let family = random_id();
        let method = AuthMethod::Consent {
            family: family.clone(),
        };

        let granted = Granted::new([], collections);
        let agent = Agent::new(self.person.name(), granted, method, tx.now());
        (agent, family)
    }

    fn redirect_with(&self, name: &str, value: &str) -> Url {
        let mut url = self.redirect.clone();

        url.query_pairs_mut().append_pair(name, value);
        if let Some(state) = self.parameters.get("state") {
            url.query_pairs_mut().append_pair("state", state);
        }
        url.query_pairs_mut().append_pair("iss", &self.issuer);
        url
    }
}

/// Fails where byleave must not issue tokens itself.
fn require_issuing(base: &Url, settings: &OAuthSettings) -> Result<(), AuthError> {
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
    Ok(())
}

fn pkce_challenge_in(parameters: &Parameters) -> Result<&str, AuthError> {
    let method = parameters.get("code_challenge_method");
    let challenge = parameters.get("code_challenge").unwrap_or_default();

    if method != Some("S256") || challenge.len() != PKCE_CHALLENGE_BYTES {
        invalid!("the client must use PKCE, with code_challenge_method=S256");
    }
    Ok(challenge)
}

/// The server in an endpoint's URL, which ends in `/mcp/SERVER`.
fn server_in(resource: &str) -> Option<&str> {
    let (_, rest) = resource.split_once("/mcp/")?;
    rest.split('/').next()
}

/// Leaves the agent with exactly these capabilities. Those that it had keep their collections.
fn set_capabilities(agent: &mut Agent, capabilities: BTreeSet<Capability>) {
    let held = &mut agent.granted.capabilities;

    let count_before = held.len();
    held.retain(|capability, _| capabilities.contains(capability));
    let has_lost_any = held.len() < count_before;

    for capability in capabilities {
        held.entry(capability)
            .or_insert_with(|| agent.granted.collections.clone());
    }
    if has_lost_any {
        agent.advance_grant_generation();
    }
}

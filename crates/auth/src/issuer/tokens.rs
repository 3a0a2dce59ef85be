//! The token and revocation endpoints. Codes and tokens are random, and stored only as digests.
//!
//! All of an agent's codes and tokens belong to one family. Giving the agent a new family ends them
//! all at once.

use std::ops::RangeInclusive;
use std::time::Duration;

use byleave_store::{Entry, Store, Tx};
use byleave_wire::{Digest, Secret, random_id};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{ErrorCode, OAuthError, Parameters};
use crate::agents::{Agent, AuthMethod};
use crate::change::record_change;
use crate::credential::TokenIssuer;
use crate::oauth::pkce_challenge;
use crate::{AuthError, Token};

const CODE_PREFIX: &str = "byleave_code_";
const ACCESS_PREFIX: &str = "byleave_access_";
const REFRESH_PREFIX: &str = "byleave_refresh_";

const CODE_LIFETIME: Duration = Duration::from_mins(2);
const ACCESS_LIFETIME: Duration = Duration::from_hours(1);
const REFRESH_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The lengths that RFC 7636 allows.
const PKCE_VERIFIER_BYTES: RangeInclusive<usize> = 43..=128;

/// The consent from which a code or a refresh token descends.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Consent {
    pub agent: String,
    #[serde(rename = "series")]
    pub family: String,
    /// The client's id.
    pub client: String,
    /// When the consent ends, however often its tokens are refreshed.
    pub until: Option<Timestamp>,
}

/// What a request must match to redeem an authorization code.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CodeBinding {
    pub redirect_uri: String,
    /// The PKCE challenge.
    pub challenge: String,
}

/// An authorization code or a refresh token. Either can be exchanged for tokens once.
#[derive(Serialize, Deserialize)]
struct Redeemable {
    #[serde(rename = "holder")]
    consent: Consent,
    kind: RedeemableKind,
    spent: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RedeemableKind {
    Code(CodeBinding),
    Refresh,
}

impl Entry for Redeemable {
    const KIND: &'static str = "oauth_voucher";
}

#[derive(Serialize, Deserialize)]
struct AccessToken {
    agent: String,
    #[serde(rename = "series")]
    family: String,
    expires: Timestamp,
}

impl Entry for AccessToken {
    const KIND: &'static str = "oauth_access";
}

/// The token endpoint: exchanges a code or a refresh token for new tokens.
pub async fn exchange(store: &Store, base: &Url, form: &[u8]) -> Result<Value, OAuthError> {
    let parameters = Parameters::parse(form)?;
    let presented = match parameters.require("grant_type")? {
        "authorization_code" => parameters.require("code")?,
        "refresh_token" => parameters.require("refresh_token")?,
        _ => {
            let advice = "use authorization_code or refresh_token";
            return Err(ErrorCode::UnsupportedGrantType.because(advice));
        }
    };
    parameters.require("client_id")?;
    if parameters.foreign_resource(base).is_some() {
        return Err(ErrorCode::InvalidTarget.because("the resource is not this gateway"));
    }

    let key = key_of(presented);
    let issued = store
        .write_async(move |tx| redeem(tx, &key, &parameters))
        .await?;
    issued.ok_or_else(|| {
        ErrorCode::InvalidGrant
            .because("it is unknown, expired, used, revoked, or another client's")
    })
}

/// The revocation endpoint (RFC 7009): ends every token of the agent that holds this one.
///
/// A token that is no good already is no error.
pub async fn revoke(store: &Store, form: &[u8]) -> Result<Value, OAuthError> {
    let parameters = Parameters::parse(form)?;
    let key = key_of(parameters.require("token")?);

    store
        .write_async(move |tx| revoke_family_of(tx, &key))
        .await?;
    Ok(json!({}))
}

/// The access token that byleave issued with this text, unless it has expired.
pub(crate) async fn find_access_token(
    store: &Store,
    bearer: &str,
) -> Result<Option<Token>, AuthError> {
    if !bearer.starts_with(ACCESS_PREFIX) {
        return Ok(None);
    }

    let key = key_of(bearer);
    let Some(stored) = store
        .read_async(move |tx| tx.get::<AccessToken>(&key))
        .await?
    else {
        return Ok(None);
    };

    Ok(Some(Token {
        agent: stored.agent,
        expires: stored.expires,
        issuer: TokenIssuer::Byleave {
            family: stored.family,
        },
    }))
}

pub(super) fn issue_code(
    tx: &mut Tx,
    consent: Consent,
    binding: CodeBinding,
) -> Result<Secret, AuthError> {
    let code = Redeemable {
        consent,
        kind: RedeemableKind::Code(binding),
        spent: false,
    };
    issue(tx, CODE_PREFIX, &code, tx.after(CODE_LIFETIME))
}

/// Spends a code or a refresh token, and returns the token endpoint's response.
///
/// A refusal is `None` and not an error, because what it wrote must still be committed.
fn redeem(tx: &mut Tx, key: &str, parameters: &Parameters) -> Result<Option<Value>, AuthError> {
    let Some(mut redeemable) = tx.get::<Redeemable>(key)? else {
        return Ok(None);
    };
    if !redeemable.matches(parameters) {
        return Ok(None);
    }

    let consent = redeemable.consent.clone();
    let Some(agent) = agent_with_family(tx, &consent.agent, &consent.family)? else {
        return Ok(None);
    };
    if redeemable.spent {
        // Two parties hold it, and either may be the thief. Both must ask the person again.
        end_family(tx, &consent.agent, agent, "token reused")?;
        return Ok(None);
    }

    // It is kept for as long as it could have lasted, so that a second use is still noticed.
    redeemable.spent = true;
    tx.put(key, &redeemable, Some(tx.after(REFRESH_LIFETIME)))?;

    let response = issue_tokens(tx, consent, &agent)?;
    Ok(Some(response))
}

fn issue_tokens(tx: &mut Tx, consent: Consent, agent: &Agent) -> Result<Value, AuthError> {
    let access = AccessToken {
        agent: consent.agent.clone(),
        family: consent.family.clone(),
        expires: tx.after(ACCESS_LIFETIME),
    };
    let access_token = issue(tx, ACCESS_PREFIX, &access, access.expires)?;

    let consent_ends = consent.until.unwrap_or(Timestamp::MAX);
    let refresh_expires = tx.after(REFRESH_LIFETIME).min(consent_ends);
    let refresh = Redeemable {
        consent,
        kind: RedeemableKind::Refresh,
        spent: false,
    };
    let refresh_token = issue(tx, REFRESH_PREFIX, &refresh, refresh_expires)?;

    let capabilities = agent.granted.capabilities.keys();
    let scopes: Vec<String> = capabilities.map(ToString::to_string).collect();
    Ok(json!({
        "access_token": access_token.expose(),
        "token_type": "Bearer",
        "expires_in": ACCESS_LIFETIME.as_secs(),
        "refresh_token": refresh_token.expose(),
        "scope": scopes.join(" "),
    }))
}

/// Makes a random secret, and stores `entry` under its digest.
fn issue(
    tx: &mut Tx,
    prefix: &str,
    entry: &impl Entry,
    expires: Timestamp,
) -> Result<Secret, AuthError> {
    let secret = Secret::random(prefix);
    tx.put(&key_of(secret.expose()), entry, Some(expires))?;
    Ok(secret)
}

fn revoke_family_of(tx: &mut Tx, key: &str) -> Result<(), AuthError> {
    // A spent refresh token ends nothing: a client may revoke the one that it has just replaced.
    let (name, family) = if let Some(redeemable) = tx.get::<Redeemable>(key)?
        && !redeemable.spent
    {
        (redeemable.consent.agent, redeemable.consent.family)
    } else if let Some(access) = tx.get::<AccessToken>(key)? {
        (access.agent, access.family)
    } else {
        return Ok(());
    };

    if let Some(agent) = agent_with_family(tx, &name, &family)? {
        end_family(tx, &name, agent, "token revoked")?;
    }
    Ok(())
}

/// The named agent, if this is still the family of its tokens.
fn agent_with_family(tx: &mut Tx, name: &str, family: &str) -> Result<Option<Agent>, AuthError> {
    let agent = tx.get::<Agent>(name)?;
    Ok(agent.filter(|agent| agent.token_family() == Some(family)))
}

/// Ends all of an agent's codes and tokens, and logs that as `action`. It keeps its grants.
fn end_family(tx: &mut Tx, name: &str, mut agent: Agent, action: &str) -> Result<(), AuthError> {
    agent.method = AuthMethod::Consent {
        family: random_id(),
    };
    tx.put(name, &agent, None)?;

    let details = json!({ "agent": name, "person": agent.person });
    record_change(tx, name, action, &details)
}

fn key_of(token: &str) -> String {
    Digest::of(token).to_string()
}

impl Redeemable {
    /// Whether a request to the token endpoint comes from the client to which this was issued.
    fn matches(&self, parameters: &Parameters) -> bool {
        if parameters.get("client_id") != Some(&self.consent.client) {
            return false;
        }

        let grant_type = parameters.get("grant_type");
        match &self.kind {
            RedeemableKind::Code(binding) => {
                grant_type == Some("authorization_code") && binding.matches(parameters)
            }
            RedeemableKind::Refresh => grant_type == Some("refresh_token"),
        }
    }
}

impl CodeBinding {
    fn matches(&self, parameters: &Parameters) -> bool {
        let Some(verifier) = parameters.get("code_verifier") else {
            return false;
        };
        let redirect_uri = parameters.get("redirect_uri");

        redirect_uri.is_none_or(|given| given == self.redirect_uri)
            && PKCE_VERIFIER_BYTES.contains(&verifier.len())
            && pkce_challenge(verifier) == self.challenge
    }
}

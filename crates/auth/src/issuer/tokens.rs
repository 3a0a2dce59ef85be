//! The token and revocation endpoints. Codes and tokens are random, and stored only as digests.

use byleave_store::{Entry, Store, Tx};
use byleave_wire::{Digest, Secret, random_id};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{Parameters, Refusal};
use crate::agents::{Agent, AgentProof};
use crate::change::record;
use crate::clock::after;
use crate::directory::Origin;
use crate::oauth::pkce_challenge;
use crate::{AuthError, Token};

const ACCESS_PREFIX: &str = "byleave_access_";
const CODE_LASTS: SignedDuration = SignedDuration::from_mins(2);
const ACCESS_LASTS: SignedDuration = SignedDuration::from_hours(1);
const REFRESH_LASTS: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    pub agent: String,
    pub series: String,
    pub client: String,
    /// When the consent ends, however often it is refreshed.
    pub until: Option<Timestamp>,
}

/// A code or a refresh token. Each buys tokens once.
#[derive(Serialize, Deserialize)]
struct Voucher {
    holder: Holder,
    kind: Kind,
    spent: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Code(CodeTerms),
    Refresh,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CodeTerms {
    pub redirect_uri: String,
    pub challenge: String,
}

impl Entry for Voucher {
    const KIND: &'static str = "oauth_voucher";
}

#[derive(Serialize, Deserialize)]
struct Access {
    agent: String,
    series: String,
    expires: Timestamp,
}

impl Entry for Access {
    const KIND: &'static str = "oauth_access";
}

/// Trades a code or a refresh token for new tokens.
pub async fn exchange(store: &Store, base: &Url, form: &[u8]) -> Result<Value, Refusal> {
    let request = Parameters::parse(form)?;
    let key = key_of(match request.require("grant_type")? {
        "authorization_code" => request.require("code")?,
        "refresh_token" => request.require("refresh_token")?,
        _ => {
            return Err(Refusal::new(
                "unsupported_grant_type",
                "use authorization_code or refresh_token",
            ));
        }
    });
    request.require("client_id")?;
    if request.foreign_resource(base).is_some() {
        return Err(Refusal::new(
            "invalid_target",
            "the resource is not this gateway",
        ));
    }
    let issued = store
        .write_async(move |tx| spend(tx, &key, &request))
        .await?;
    issued.ok_or_else(|| {
        Refusal::new(
            "invalid_grant",
            "it is unknown, expired, used, revoked, or another client's",
        )
    })
}

/// Ends every token of the agent that holds this one (RFC 7009). A token that is no good already is no error.
pub async fn revoke(store: &Store, form: &[u8]) -> Result<Value, Refusal> {
    let key = key_of(Parameters::parse(form)?.require("token")?);
    let ended = store.write_async(move |tx| {
        // A client may tidy away the refresh token that it has just replaced.
        let unspent = tx.get::<Voucher>(&key)?.filter(|voucher| !voucher.spent);
        let (name, series) = match (unspent, tx.get::<Access>(&key)?) {
            (Some(Voucher { holder, .. }), _) => (holder.agent, holder.series),
            (None, Some(access)) => (access.agent, access.series),
            (None, None) => return Ok(()),
        };
        agent_in(tx, &name, &series)?.map_or(Ok(()), |agent| {
            end_series(tx, &name, agent, "token revoked")
        })
    });
    Ok(ended.await.map(|()| json!({}))?)
}

pub(crate) async fn look_up(store: &Store, bearer: &str) -> Result<Option<Token>, AuthError> {
    if !bearer.starts_with(ACCESS_PREFIX) {
        return Ok(None);
    }
    let key = key_of(bearer);
    let access = store.read_async(move |tx| tx.get::<Access>(&key)).await?;
    Ok(access.map(
        |Access {
             agent,
             series,
             expires,
         }| Token {
            agent,
            expires,
            origin: Origin::Own { series },
        },
    ))
}

pub(super) fn issue_code(
    tx: &mut Tx,
    holder: Holder,
    terms: CodeTerms,
) -> Result<Secret, AuthError> {
    issue(
        tx,
        "byleave_code_",
        &Voucher {
            holder,
            kind: Kind::Code(terms),
            spent: false,
        },
        after(CODE_LASTS),
    )
}

/// A refusal is `None` and not an error, because what it wrote must be committed.
fn spend(tx: &mut Tx, key: &str, request: &Parameters) -> Result<Option<Value>, AuthError> {
    let Some(voucher) = tx
        .get::<Voucher>(key)?
        .filter(|voucher| voucher.fits(request))
    else {
        return Ok(None);
    };
    let holder = voucher.holder.clone();
    let Some(agent) = agent_in(tx, &holder.agent, &holder.series)? else {
        return Ok(None);
    };
    if voucher.spent {
        // Two parties hold it, and nothing tells which is the thief. Both must ask the person again.
        return end_series(tx, &holder.agent, agent, "token reused").map(|()| None);
    }
    // Its rightful holder may come with it for as long as it would have lasted.
    tx.put(
        key,
        &Voucher {
            spent: true,
            ..voucher
        },
        Some(after(REFRESH_LASTS)),
    )?;

    let expires = after(ACCESS_LASTS);
    let access = Access {
        agent: holder.agent.clone(),
        series: holder.series.clone(),
        expires,
    };
    let access = issue(tx, ACCESS_PREFIX, &access, expires)?;
    let expires = after(REFRESH_LASTS).min(holder.until.unwrap_or(Timestamp::MAX));
    let refresh = issue(
        tx,
        "byleave_refresh_",
        &Voucher {
            holder,
            kind: Kind::Refresh,
            spent: false,
        },
        expires,
    )?;
    let scopes: Vec<_> = agent
        .granted
        .capabilities
        .keys()
        .map(ToString::to_string)
        .collect();
    Ok(Some(json!({
        "access_token": access.expose(),
        "token_type": "Bearer",
        "expires_in": ACCESS_LASTS.as_secs(),
        "refresh_token": refresh.expose(),
        "scope": scopes.join(" "),
    })))
}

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

fn key_of(token: &str) -> String {
    Digest::of(token).to_string()
}

/// The agent, if this is still the series of its tokens.
fn agent_in(tx: &mut Tx, name: &str, series: &str) -> Result<Option<Agent>, AuthError> {
    let is_current = |agent: &Agent| matches!(&agent.proof, AgentProof::Consent { series: now } if now == series);
    Ok(tx.get(name)?.filter(is_current))
}

fn end_series(tx: &mut Tx, name: &str, mut agent: Agent, action: &str) -> Result<(), AuthError> {
    agent.proof = AgentProof::Consent {
        series: random_id(),
    };
    tx.put(name, &agent, None)?;
    record(
        tx,
        name,
        action,
        &json!({ "agent": name, "person": agent.person }),
    )
}

impl Voucher {
    fn fits(&self, request: &Parameters) -> bool {
        let proven = match (
            &self.kind,
            request.get("grant_type"),
            request.get("code_verifier"),
        ) {
            (Kind::Code(terms), Some("authorization_code"), Some(verifier)) => {
                request
                    .get("redirect_uri")
                    .is_none_or(|given| given == terms.redirect_uri)
                    && (43..=128).contains(&verifier.len())
                    && pkce_challenge(verifier) == terms.challenge
            }
            (Kind::Refresh, Some("refresh_token"), _) => true,
            _ => false,
        };
        proven && request.get("client_id") == Some(&self.holder.client)
    }
}

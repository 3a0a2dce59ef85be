//! The token endpoint. Codes and tokens are random, and stored only as digests.

use byleave_store::{Entry, Store, Tx};
use byleave_wire::{Digest, Secret, random_id};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{Refusal, is_own_resource};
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
const REUSE_NOTICED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The form of `/token`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenRequest {
    grant_type: String,
    client_id: String,
    code: String,
    code_verifier: String,
    redirect_uri: Option<String>,
    refresh_token: String,
    resource: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    pub agent: String,
    pub series: String,
    pub client: String,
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
    Code { redirect_uri: String, challenge: String },
    Refresh,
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
pub async fn exchange(store: &Store, base: &Url, request: TokenRequest) -> Result<Value, Refusal> {
    let key = match request.grant_type.as_str() {
        "authorization_code" => Digest::of(&request.code).to_string(),
        "refresh_token" => Digest::of(&request.refresh_token).to_string(),
        _ => return Err(Refusal::new("unsupported_grant_type", "use authorization_code or refresh_token")),
    };
    if request.resource.as_ref().is_some_and(|resource| !is_own_resource(base, resource)) {
        return Err(Refusal::new("invalid_target", "the resource is not this gateway"));
    }
    let issued = store.write_async(move |tx| spend(tx, &key, &request)).await?;
    issued.ok_or_else(|| Refusal::new("invalid_grant", "it is unknown, expired, used, revoked, or another client's"))
}

pub(crate) async fn look_up(store: &Store, bearer: &str) -> Result<Option<Token>, AuthError> {
    if !bearer.starts_with(ACCESS_PREFIX) {
        return Ok(None);
    }
    let key = Digest::of(bearer).to_string();
    let access = store.read_async(move |tx| tx.get::<Access>(&key)).await?;
    Ok(access.map(|Access { agent, series, expires }| Token { agent, expires, origin: Origin::Own { series } }))
}

pub(super) fn issue_code(
    tx: &mut Tx,
    holder: Holder,
    redirect_uri: &str,
    challenge: &str,
) -> Result<Secret, AuthError> {
    let kind = Kind::Code { redirect_uri: redirect_uri.into(), challenge: challenge.into() };
    issue(tx, "byleave_code_", &Voucher { holder, kind, spent: false }, CODE_LASTS)
}

/// A refusal is `None` and not an error, because what it wrote must be committed.
fn spend(tx: &mut Tx, key: &str, request: &TokenRequest) -> Result<Option<Value>, AuthError> {
    let Some(voucher) = tx.get::<Voucher>(key)?.filter(|voucher| voucher.fits(request)) else { return Ok(None) };
    let holder = voucher.holder.clone();
    let is_current = |agent: &Agent| matches!(&agent.proof, AgentProof::Consent { series } if *series == holder.series);
    let Some(mut agent) = tx.get::<Agent>(&holder.agent)?.filter(is_current) else { return Ok(None) };
    if voucher.spent {
        // Two parties hold it, and nothing tells which is the thief. Both must ask the person again.
        agent.proof = AgentProof::Consent { series: random_id() };
        tx.put(&holder.agent, &agent, None)?;
        record(tx, &holder.agent, "token reused", &json!({ "agent": holder.agent, "person": agent.person }))?;
        return Ok(None);
    }
    tx.put(key, &Voucher { spent: true, ..voucher }, Some(after(REUSE_NOTICED_FOR)))?;

    let access = Access { agent: holder.agent.clone(), series: holder.series.clone(), expires: after(ACCESS_LASTS) };
    let access = issue(tx, ACCESS_PREFIX, &access, ACCESS_LASTS)?;
    let refresh = issue(tx, "byleave_refresh_", &Voucher { holder, kind: Kind::Refresh, spent: false }, REFRESH_LASTS)?;
    let scopes: Vec<_> = agent.granted.capabilities.keys().map(ToString::to_string).collect();
    Ok(Some(json!({
        "access_token": access.expose(),
        "token_type": "Bearer",
        "expires_in": ACCESS_LASTS.as_secs(),
        "refresh_token": refresh.expose(),
        "scope": scopes.join(" "),
    })))
}

fn issue(tx: &mut Tx, prefix: &str, entry: &impl Entry, lasts: SignedDuration) -> Result<Secret, AuthError> {
    let secret = Secret::random(prefix);
    tx.put(&secret.digest().to_string(), entry, Some(after(lasts)))?;
    Ok(secret)
}

impl Voucher {
    fn fits(&self, request: &TokenRequest) -> bool {
        let proven = match &self.kind {
            Kind::Code { redirect_uri, challenge } => {
                request.grant_type == "authorization_code"
                    && request.redirect_uri.as_ref().is_none_or(|given| given == redirect_uri)
                    && (43..=128).contains(&request.code_verifier.len())
                    && pkce_challenge(&request.code_verifier) == *challenge
            }
            Kind::Refresh => request.grant_type == "refresh_token",
        };
        proven && self.holder.client == request.client_id
    }
}

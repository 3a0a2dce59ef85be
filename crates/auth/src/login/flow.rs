//! A person's sign-in to a server: [`begin`] gives the address to open, and [`finish`] takes the answer.

use byleave_store::Entry;
use byleave_wire::{Digest, Secret};
use jiff::SignedDuration;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Target;
use super::challenge::Challenge;
use super::discovery::{Terms, probe};
use super::session::{Registration, Session, Stored};
use crate::blocking::blocking;
use crate::change::record;
use crate::clock::after;
use crate::error::{invalid, remote};
use crate::oauth::{quoted, same_issuer, secure_url};
use crate::vault::Sealed;
use crate::{AuthError, Callback, SignedIn, Vault, people, web};

const PENDING_FOR: SignedDuration = SignedDuration::from_mins(10);
const OFFLINE: &str = "offline_access";

/// A sealed [`Attempt`], under the digest of its person and state: nobody else can finish it.
#[derive(Serialize, Deserialize)]
struct Pending(Sealed);

impl Entry for Pending {
    const KIND: &'static str = "login_pending";
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    key: String,
    terms: Terms,
    client: Registration,
    redirect_uri: String,
    verifier: String,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

/// Returns an HTTPS or loopback address for the person's browser, which will come back to `redirect`.
pub async fn begin(
    vault: &Vault,
    target: &Target,
    person: &SignedIn,
    redirect: &Url,
) -> Result<Url, AuthError> {
    let key = target.key(person.name());
    let terms = terms(vault, target, &key).await?;
    secure_url(&terms.authority.authorization_endpoint)?;
    if !terms.authority.has_pkce() {
        remote!(
            "{} does not offer PKCE with S256, without which a sign-in is not safe",
            quoted(&terms.authority.issuer)
        );
    }
    let client = register(target, &terms, redirect).await?;

    let (state, verifier) = (Secret::random(""), Secret::random(""));
    let parameters = [
        ("client_id", client.id(target)?),
        ("redirect_uri", redirect.as_str()),
        ("state", state.expose()),
        ("resource", &terms.resource),
        ("scope", &terms.scope()),
    ];
    let url = terms
        .authority
        .authorization_url(verifier.expose(), &parameters)?;
    let attempt = Attempt {
        key,
        terms,
        client,
        redirect_uri: redirect.to_string(),
        verifier: verifier.expose().into(),
    };
    let (vault, slot) = (vault.clone(), slot(person, state.expose()));
    blocking(move || {
        vault.store().write(|tx| {
            let pending = Pending(vault.seal_in(tx, &slot, &attempt)?);
            Ok(tx.put(&slot, &pending, Some(after(PENDING_FOR)))?)
        })
    })
    .await?;
    Ok(url)
}

/// Stores the tokens, and returns the name of the server, which is one of `targets`.
pub async fn finish(
    vault: &Vault,
    targets: &[Target],
    person: &SignedIn,
    callback: &Callback,
) -> Result<String, AuthError> {
    let slot = slot(person, &callback.state);
    let taking = slot.clone();
    let taken = vault.store().write_async(move |tx| {
        let pending = tx.get::<Pending>(&taking)?;
        tx.remove::<Pending>(&taking).map(|_| pending)
    });
    let Some(Pending(sealed)) = taken.await? else {
        invalid!(
            "this sign-in has expired, is finished already, or was begun by someone else; start again"
        );
    };
    let Attempt {
        key,
        terms,
        client,
        redirect_uri,
        verifier,
    } = vault.open(&slot, &sealed)?;
    let Some(target) = targets
        .iter()
        .find(|target| target.key(person.name()) == key)
    else {
        invalid!("the server's settings changed during the sign-in; start again");
    };
    let grant = [
        ("grant_type", "authorization_code"),
        ("code", callback.code_from(&terms.authority)?),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", &verifier),
    ];
    let session = Session::obtain(vault, target, terms, client, &grant).await?;

    let (vault, person, server) = (
        vault.clone(),
        person.name().to_owned(),
        target.server.clone(),
    );
    blocking(move || {
        vault.store().write(|tx| {
            people::find(tx, &person)?;
            session.save(&vault, tx, &key)?;
            tx.remove::<Challenge>(&key)?;
            let Terms {
                authority, scopes, ..
            } = &session.terms;
            record(
                tx,
                &person,
                "login",
                &json!({ "server": server, "issuer": authority.issuer, "scopes": scopes }),
            )
        })?;
        Ok(server)
    })
    .await
}

/// Asks for what the server wants now, what it has refused calls for, and what the person had before.
async fn terms(vault: &Vault, target: &Target, key: &str) -> Result<Terms, AuthError> {
    let wanted = key.to_owned();
    let read = vault
        .store()
        .read_async(move |tx| Ok::<_, AuthError>((tx.get(&wanted)?, tx.get::<Stored>(&wanted)?)));
    let (refusal, stored): (Option<Challenge>, _) = read.await?;
    let lacks_scope = refusal.as_ref().is_some_and(|refusal| refusal.lacks_scope);
    let challenge = Challenge {
        lacks_scope,
        ..probe(target).await?.after(refusal)
    };
    let mut terms = Terms::discover(target, &challenge).await?;
    match stored
        .and_then(|stored| Session::open(vault, key, &stored).ok())
        .map(|earlier| earlier.terms)
    {
        Some(earlier) if same_issuer(&earlier.authority.issuer, &terms.authority.issuer) => {
            terms.scopes.extend(earlier.scopes);
        }
        Some(earlier) if target.oauth.client_id.is_some() => invalid!(
            "`oauth.client_id` was last used at {}, but {} now names {}; set `oauth.issuer` to where it is registered",
            quoted(&earlier.authority.issuer),
            target.server,
            quoted(&terms.authority.issuer)
        ),
        _ => {}
    }
    // Asked for alone, it would replace the scopes that the authorization server gives by default.
    if !terms.scopes.is_empty()
        && terms
            .authority
            .scopes_supported
            .iter()
            .flatten()
            .any(|scope| scope == OFFLINE)
    {
        terms.scopes.insert(OFFLINE.into());
    }
    Ok(terms)
}

/// Each sign-in registers anew, so a registration never outlives its issuer or its redirect address.
async fn register(
    target: &Target,
    terms: &Terms,
    redirect: &Url,
) -> Result<Registration, AuthError> {
    let authority = &terms.authority;
    if target.oauth.client_id.is_some() {
        return Ok(Registration::Configured);
    }
    if let Some(id) = target
        .oauth
        .client_metadata_url
        .clone()
        .filter(|_| authority.client_id_metadata_document_supported)
    {
        return Ok(Registration::Own {
            id,
            secret: None,
            basic: false,
        });
    }
    let Some(endpoint) = &authority.registration_endpoint else {
        invalid!(
            "{} does not let clients register themselves: register byleave there, and set `oauth.client_id` for {}",
            quoted(&authority.issuer),
            target.server
        );
    };
    let methods = ["none", "client_secret_basic", "client_secret_post"];
    let method = methods
        .into_iter()
        .find(|method| authority.takes(method))
        .unwrap_or("none");
    let mut description = json!({
        "client_name": "byleave",
        "application_type": if web::is_loopback(redirect) { "native" } else { "web" },
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if !terms.scopes.is_empty() {
        description["scope"] = terms.scope().into();
    }
    let reply = target
        .reach()?
        .send(Method::POST, &secure_url(endpoint)?, |request| {
            request.json(&description)
        })
        .await?;
    let Registered {
        client_id,
        client_secret,
        token_endpoint_auth_method,
    } = reply.json("a registration")?;
    let method = token_endpoint_auth_method.as_deref().unwrap_or(method);
    let secret = client_secret.filter(|_| method != "none");
    Ok(Registration::Own {
        id: client_id,
        secret,
        basic: method == "client_secret_basic",
    })
}

fn slot(person: &SignedIn, state: &str) -> String {
    Digest::of_parts([person.id(), state]).to_string()
}

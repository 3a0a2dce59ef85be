//! Webhooks: a signed event in the Standard Webhooks format, and a message for Slack.

use std::error::Error;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use byleave_auth::{Vault, web};
use byleave_policy::settings::NotifySettings;
use byleave_wire::{Secret, object};
use jiff::Timestamp;
use url::Url;

use super::Notice;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The pause before each attempt.
const ATTEMPTS: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_secs(1),
    Duration::from_secs(10),
];

pub(super) struct Delivery {
    /// Its place in the map. The address may be a secret, so diagnostics use this.
    name: String,
    id: String,
    url: String,
    secret: Option<String>,
    body: String,
}

pub(super) fn deliveries<'a>(
    settings: &'a NotifySettings,
    notice: &'a Notice<'_>,
) -> impl Iterator<Item = Delivery> + 'a {
    let wanted = |only: &[String]| {
        only.is_empty()
            || only
                .iter()
                .any(|name| notice.request.approvers.contains(name))
    };
    let delivery = |name, url: &String, secret, body| Delivery {
        name,
        id: notice.request.id.clone(),
        url: url.clone(),
        secret,
        body,
    };
    let signed = settings
        .webhooks
        .iter()
        .enumerate()
        .filter(move |(_, hook)| wanted(&hook.approvers));
    let slack = settings
        .slack
        .iter()
        .enumerate()
        .filter(move |(_, hook)| wanted(&hook.approvers));
    let signed = signed.map(move |(index, hook)| {
        delivery(
            format!("notify.webhooks[{index}]"),
            &hook.url,
            Some(hook.secret.clone()),
            event(notice),
        )
    });
    signed.chain(slack.map(move |(index, hook)| {
        delivery(
            format!("notify.slack[{index}]"),
            &hook.url,
            None,
            message(notice),
        )
    }))
}

fn event(notice: &Notice<'_>) -> String {
    let request = notice.request;
    let calls: Vec<_> = request
        .steps
        .iter()
        .map(|step| object! { "server" => step.server, "tool" => step.tool })
        .collect();
    let data = object! {
        "id" => request.id, "url" => notice.link, "agent" => request.agent, "person" => request.person,
        "approvers" => request.approvers, "calls" => calls, "effects" => notice.summary.effects,
        "expires_at" => request.expires_at.to_string(),
    };
    object! { "type" => "request.pending", "timestamp" => request.created_at.to_string(), "data" => data }.to_string()
}

fn message(notice: &Notice<'_>) -> String {
    object! { "text" => notice.escaped(), "unfurl_links" => false }.to_string()
}

impl Delivery {
    pub async fn send(self, vault: Vault) {
        if let Err(cause) = self.try_to_send(vault).await {
            tracing::warn!("{} was not told of a request: {cause}", self.name);
        }
    }

    async fn try_to_send(&self, vault: Vault) -> Result<(), Box<dyn Error>> {
        let url = vault
            .expand_async(&self.url)
            .await?
            .expose()
            .parse::<Url>()
            .ok();
        let url = url
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("its url is not an HTTP or HTTPS address")?;
        let key = match &self.secret {
            Some(secret) => Some(signing_key(&vault.expand_async(secret).await?)?),
            None => None,
        };
        let client = web::client_for(&url)?;
        let mut failure = String::new();
        for pause in ATTEMPTS {
            tokio::time::sleep(pause).await;
            let mut post = client
                .post(url.clone())
                .timeout(TIMEOUT)
                .header("content-type", "application/json");
            if let Some(key) = &key {
                let now = Timestamp::now().as_second();
                post = post
                    .header("webhook-id", &self.id)
                    .header("webhook-timestamp", now);
                post = post.header(
                    "webhook-signature",
                    signature(key, &self.id, now, &self.body),
                );
            }
            failure = match post
                .body(self.body.clone())
                .send()
                .await
                .map(|response| response.status())
            {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) if status.is_server_error() || status.as_u16() == 429 => {
                    format!("it answered {status}")
                }
                Ok(status) => return Err(format!("it answered {status}").into()),
                Err(error) => web::describe(error),
            };
        }
        Err(failure.into())
    }
}

/// A secret in the standard's `whsec_` form is base64. Any other is used as it is.
fn signing_key(secret: &Secret) -> Result<hmac::Key, String> {
    let bytes = match secret.expose().strip_prefix("whsec_") {
        Some(encoded) => STANDARD
            .decode(encoded)
            .map_err(|_| "its secret begins with whsec_ but is not base64")?,
        None => secret.expose().as_bytes().to_vec(),
    };
    if bytes.is_empty() {
        return Err("its secret is empty".to_owned());
    }
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn signature(key: &hmac::Key, id: &str, time: i64, body: &str) -> String {
    format!(
        "v1,{}",
        STANDARD.encode(hmac::sign(key, format!("{id}.{time}.{body}").as_bytes()))
    )
}

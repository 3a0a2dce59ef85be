//! Webhooks: a signed event in the Standard Webhooks format, or a message for Slack.

use std::time::Duration;

use aws_lc_rs::hmac;
use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use byleave_auth::{AuthError, Vault, web};
use byleave_policy::settings::NotifySettings;
use byleave_wire::{Secret, object};
use jiff::Timestamp;
use url::Url;

use super::Notice;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The pause before the second attempt, and before the third.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];

/// One notice on its way to one webhook.
pub(super) struct Delivery {
    /// The webhook's place in the map. Diagnostics use this, since the URL may be a secret.
    name: String,
    request_id: String,
    /// As the map has it, with its references not yet filled in.
    url: String,
    /// The signing secret, likewise. A message for Slack is not signed.
    secret: Option<String>,
    body: String,
}

#[derive(Debug, thiserror::Error)]
enum DeliveryError {
    #[error(transparent)]
    Setup(#[from] AuthError),
    #[error("its url is not an HTTP or HTTPS address")]
    NotHttp,
    #[error("its secret begins with whsec_ but is not base64")]
    SecretNotBase64,
    #[error("its secret is empty")]
    SecretEmpty,
    #[error("{0}")]
    Unreachable(String),
    #[error("it answered {0}")]
    Status(StatusCode),
}

/// A delivery for each webhook that wants to hear of this request.
pub(super) fn deliveries(settings: &NotifySettings, notice: &Notice<'_>) -> Vec<Delivery> {
    let mut deliveries = Vec::new();

    for (index, webhook) in settings.webhooks.iter().enumerate() {
        if concerns(notice, &webhook.approvers) {
            deliveries.push(Delivery {
                name: format!("notify.webhooks[{index}]"),
                request_id: notice.request.id.clone(),
                url: webhook.url.clone(),
                secret: Some(webhook.secret.clone()),
                body: event_body(notice),
            });
        }
    }

    for (index, slack) in settings.slack.iter().enumerate() {
        if concerns(notice, &slack.approvers) {
            deliveries.push(Delivery {
                name: format!("notify.slack[{index}]"),
                request_id: notice.request.id.clone(),
                url: slack.url.clone(),
                secret: None,
                body: slack_body(notice),
            });
        }
    }
    deliveries
}

/// A webhook that lists approvers hears only of their requests. One that lists none hears of all.
fn concerns(notice: &Notice<'_>, listed: &[String]) -> bool {
    listed.is_empty()
        || listed
            .iter()
            .any(|name| notice.request.approvers.contains(name))
}

fn event_body(notice: &Notice<'_>) -> String {
    let request = notice.request;

    let mut calls = Vec::new();
    for step in &request.steps {
        calls.push(object! { "server" => step.server, "tool" => step.tool });
    }

    let data = object! {
        "id" => request.id,
        "url" => notice.link,
        "agent" => request.agent,
        "person" => request.person,
        "approvers" => request.approvers,
        "calls" => calls,
        "effects" => notice.summary.effects,
        "expires_at" => request.expires_at.to_string(),
    };
    let event = object! {
        "type" => "request.pending",
        "timestamp" => request.created_at.to_string(),
        "data" => data,
    };
    event.to_string()
}

fn slack_body(notice: &Notice<'_>) -> String {
    let message = object! { "text" => notice.escaped_text(), "unfurl_links" => false };
    message.to_string()
}

impl Delivery {
    /// Sends it, up to three times. A failure is only reported, since the request stands anyway.
    pub async fn send(self, vault: Vault) {
        if let Err(cause) = self.send_with_retries(&vault).await {
            tracing::warn!("{} was not told of a request: {cause}", self.name);
        }
    }

    async fn send_with_retries(&self, vault: &Vault) -> Result<(), DeliveryError> {
        let url = http_url(&vault.expand_async(&self.url).await?)?;
        let key = match &self.secret {
            Some(secret) => Some(signing_key(&vault.expand_async(secret).await?)?),
            None => None,
        };

        for pause in RETRY_PAUSES {
            match self.post(&url, key.as_ref()).await {
                Err(error) if error.is_worth_retrying() => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
        }
        self.post(&url, key.as_ref()).await
    }

    async fn post(&self, url: &Url, key: Option<&hmac::Key>) -> Result<(), DeliveryError> {
        let mut post = web::client_for(url)?
            .post(url.clone())
            .timeout(TIMEOUT)
            .header("content-type", "application/json")
            .body(self.body.clone());

        if let Some(key) = key {
            let now = Timestamp::now().as_second();
            post = post
                .header("webhook-id", &self.request_id)
                .header("webhook-timestamp", now)
                .header("webhook-signature", self.signature(key, now));
        }

        match post.send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(DeliveryError::Status(response.status())),
            Err(error) => Err(DeliveryError::Unreachable(web::describe(error))),
        }
    }

    fn signature(&self, key: &hmac::Key, timestamp: i64) -> String {
        let signed = format!("{}.{timestamp}.{}", self.request_id, self.body);
        let tag = hmac::sign(key, signed.as_bytes());
        format!("v1,{}", STANDARD.encode(tag))
    }
}

impl DeliveryError {
    fn is_worth_retrying(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            Self::Status(status) => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            _ => false,
        }
    }
}

fn http_url(text: &Secret) -> Result<Url, DeliveryError> {
    match Url::parse(text.expose()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(DeliveryError::NotHttp),
    }
}

/// A secret in the standard's `whsec_` form is base64. Any other is used as it is.
fn signing_key(secret: &Secret) -> Result<hmac::Key, DeliveryError> {
    let bytes = match secret.expose().strip_prefix("whsec_") {
        Some(encoded) => STANDARD
            .decode(encoded)
            .map_err(|_| DeliveryError::SecretNotBase64)?,
        None => secret.expose().as_bytes().to_vec(),
    };

    if bytes.is_empty() {
        return Err(DeliveryError::SecretEmpty);
    }
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

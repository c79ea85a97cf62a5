//! One POST to the webhook, by the Standard Webhooks specification or as a chat wants it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use hyper::HeaderMap;
use serde_json::{Value, json};
use sha2::Sha256;
use url::Url;

use super::MonitorEvent;
use crate::config::{AlertFormat, Alerts, SecretUrl, WebhookKeys};
use crate::directory::{now, timestamp};
use crate::net::{OperatorClient, host_of, is_within};
use crate::util::text::clean;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Discord takes 2,000 characters.
const LONGEST_MESSAGE: usize = 1900;
const DISCORD_WITHOUT_PREVIEWS: u32 = 1 << 2;
/// Slack takes one message a second.
const CHAT_PAUSE: Duration = Duration::from_secs(1);

pub struct Webhook {
    client: OperatorClient,
    url: SecretUrl,
    keys: WebhookKeys,
    format: AlertFormat,
}

/// It holds no part of the URL but the host.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Undelivered {
    why: String,
    pub retry_after: Option<Duration>,
    pub cause: DeliveryFault,
}

/// What a failed delivery says about trying again. A number is the HTTP status.
#[derive(Clone, Copy, Debug)]
pub enum DeliveryFault {
    /// An outage, a timeout or a rate limit.
    Passing,
    /// The receiver wants no more.
    Gone,
    BadEvent(u16),
    /// A wrong URL or secret gets this answer for every event, and a firewall for some.
    BadEventOrSettings(u16),
}

impl DeliveryFault {
    fn of(status: u16) -> Self {
        match status {
            410 => Self::Gone,
            408 | 423 | 425 | 429 => Self::Passing,
            401..=405 | 407 => Self::BadEventOrSettings(status),
            400..500 => Self::BadEvent(status),
            _ => Self::Passing,
        }
    }
}

impl Webhook {
    /// `None` if none is set.
    pub fn of(settings: &Alerts, client: &OperatorClient) -> Option<Self> {
        let url = settings.webhook.clone()?;
        Some(Self {
            client: client.clone(),
            keys: settings.secret.clone(),
            format: match settings.format {
                AlertFormat::Auto => format_of(url.expose()),
                chosen => chosen,
            },
            url,
        })
    }

    /// Slack and Discord need no signing secret, since their URLs hold one.
    pub fn lacks_a_secret(&self) -> bool {
        self.format == AlertFormat::Event && self.keys.0.is_empty()
    }

    /// Sends an event of the kind `test`, which is stored nowhere.
    pub async fn try_out(&self) -> Result<(), Undelivered> {
        let text = "This is a test of coldread's alerts.";
        let event = json!({
            "id": 0, "kind": "test", "url": null, "at": timestamp(now()),
            "old": null, "new": null, "text": text,
        });
        let uuid = uuid::Uuid::new_v4().to_string();
        self.post(&uuid, self.body(event, text)).await
    }

    pub(super) async fn deliver(&self, event: &MonitorEvent) -> Result<(), Undelivered> {
        let message = format!("{} {}", event.change.text, event.url);
        let body = self.body(json!(event), &message);
        self.post(&event.uuid, body).await
    }

    pub(super) fn pause(&self) -> Duration {
        match self.format {
            AlertFormat::Slack | AlertFormat::Discord => CHAT_PAUSE,
            AlertFormat::Auto | AlertFormat::Event => Duration::ZERO,
        }
    }

    fn body(&self, event: Value, message: &str) -> Value {
        let message = clean(message, LONGEST_MESSAGE);
        match self.format {
            AlertFormat::Auto | AlertFormat::Event => event,
            AlertFormat::Slack => json!({
                "text": message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
                "mrkdwn": false,
                "unfurl_links": false,
            }),
            AlertFormat::Discord => json!({
                "content": message,
                "allowed_mentions": { "parse": [] },
                "flags": DISCORD_WITHOUT_PREVIEWS,
            }),
        }
    }

    async fn post(&self, uuid: &str, body: Value) -> Result<(), Undelivered> {
        let (body, host) = (body.to_string(), &self.url);
        let headers = self.headers(&format!("msg_{}", uuid.replace('-', "")), &body);
        let request = self.client.post_json(host, body).headers(headers);
        match request.send_for_status(TIMEOUT).await {
            Ok(reply) if (200..300).contains(&reply.status) => Ok(()),
            Ok(reply) => Err(Undelivered {
                why: format!("the webhook at {host} answered HTTP {}", reply.status),
                retry_after: reply.retry_after,
                cause: DeliveryFault::of(reply.status),
            }),
            Err(error) => Err(Undelivered {
                why: format!("the webhook at {host}: {}", host.scrub(&error.to_string())),
                retry_after: None,
                cause: DeliveryFault::Passing,
            }),
        }
    }

    /// The id is the same for every retry, and the timestamp is that of this attempt.
    fn headers(&self, id: &str, body: &str) -> HeaderMap {
        let time = crate::chain::now().to_string();
        let sign = |key: &Vec<u8>| {
            let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes any key");
            mac.update(format!("{id}.{time}.{body}").as_bytes());
            format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
        };
        let signatures = Vec::from_iter(self.keys.0.iter().map(sign)).join(" ");
        let mut headers = HeaderMap::new();
        for (name, text) in [
            ("webhook-id", id),
            ("webhook-timestamp", &time),
            ("webhook-signature", &signatures),
        ] {
            if let Some(value) = text.parse().ok().filter(|_| !text.is_empty()) {
                headers.insert(name, value);
            }
        }
        headers
    }
}

/// Recognises Slack and Discord by the host or, behind a proxy, by the path alone.
fn format_of(url: &Url) -> AlertFormat {
    let is_at = |domain| is_within(host_of(url), domain);
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    match Vec::from_iter(url.path().split('/').skip(1))[..] {
        _ if is_at("slack.com") || is_at("slack-gov.com") => AlertFormat::Slack,
        ["services", team, bot, _] if team.starts_with('T') && bot.starts_with('B') => {
            AlertFormat::Slack
        }
        ["api", "webhooks", id, _, "slack"] if is_number(id) => AlertFormat::Slack,
        ["api", "webhooks", id, _] if is_number(id) => AlertFormat::Discord,
        _ if is_at("discord.com") || is_at("discordapp.com") => AlertFormat::Discord,
        _ => AlertFormat::Event,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slack_and_discord_are_recognised_by_their_urls() {
        for (url, expected) in [
            (
                "https://hooks.slack.com/triggers/T1/2/c",
                AlertFormat::Slack,
            ),
            (
                "https://discord.com/api/v10/webhooks/1/a",
                AlertFormat::Discord,
            ),
            (
                "https://discord.com/api/webhooks/1/a/slack",
                AlertFormat::Slack,
            ),
            ("https://notslack.com/services/alerts", AlertFormat::Event),
            (
                "https://a.example/api/webhooks/coldread/a",
                AlertFormat::Event,
            ),
        ] {
            assert_eq!(format_of(&url.parse().unwrap()), expected, "{url}");
        }
    }
}

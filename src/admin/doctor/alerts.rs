//! The monitored URLs and the webhook.

use super::{Diagnostic, Grade};
use crate::config::Config;
use crate::directory::Directory;
use crate::directory::alerts::{AlertBacklog, Webhook};
use crate::net::{Guard, OperatorClient};
use crate::util::words::counted;

/// A test event reaches people, so it is sent only if `may_send`.
pub async fn check(
    config: &Config,
    directory: &Directory,
    client: &OperatorClient,
    may_send: bool,
) -> Vec<Diagnostic> {
    let mut checks = refused_urls(config);
    let Some(webhook) = Webhook::of(&config.alerts, client) else {
        let unset = Grade::Fail.of("webhook", "there is none to try");
        checks.extend(may_send.then(|| unset.fix("set alerts.webhook")));
        return checks;
    };
    checks.push(match may_send {
        true => try_out(&webhook).await,
        false => Grade::Unchecked
            .of("webhook", "nothing was sent to it")
            .fix("pass --webhook to send a test event"),
    });
    if webhook.lacks_a_secret() {
        let unsigned = Grade::Warn.of("alerts", "they are not signed, so anyone could forge one");
        checks.push(unsigned.fix("set alerts.secret"));
    }
    let Ok(AlertBacklog { owed, set_aside }) = directory.alert_backlog() else {
        return checks;
    };
    if set_aside > 0 {
        let detail = format!(
            "the webhook refused {}, now set aside",
            counted(set_aside, "event")
        );
        checks.push((Grade::Warn.of("alerts", detail)).fix("`coldread events` marks them"));
    }
    if owed > 0 {
        let detail = format!("the webhook has yet to take {}", counted(owed, "event"));
        checks.push((Grade::Warn.of("alerts", detail)).fix("the daemon's log says why"));
    }
    checks
}

async fn try_out(webhook: &Webhook) -> Diagnostic {
    match webhook.try_out().await {
        Ok(()) => Grade::Ok.of("webhook", "it took a test event"),
        Err(failure) => Grade::Fail
            .of("webhook", failure)
            .fix("check alerts.webhook, and that the receiver has alerts.secret"),
    }
}

fn refused_urls(config: &Config) -> Vec<Diagnostic> {
    if config.monitor.urls.is_empty() {
        return Vec::new();
    }
    let guard = match Guard::new(&config.outbound) {
        Ok(guard) => guard,
        Err(error) => return vec![Grade::Fail.of("monitor", format!("{error:#}"))],
    };
    let refused = config.monitor.urls.iter().filter_map(|url| {
        let why = guard.vet(url.expose()).err()?;
        let check = Grade::Fail.of("monitor", format!("{url} is not monitored: {why}"));
        Some(check.fix("correct monitor.urls, or allow the host in outbound.connect_to"))
    });
    refused.collect()
}

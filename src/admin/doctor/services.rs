//! The paywall's facilitator, and the IPFS gateways.

use futures_util::future::join_all;
use url::Url;

use super::{Diagnostic, Grade};
use crate::config::Config;
use crate::config::trade::PaywallSettings;
use crate::net::{Guard, OperatorClient, Session, host_of};
use crate::report::ipfs_request;
use crate::trade::paywall::Facilitator;
use crate::x402::network;

/// One line of text, which IPFS's own gateway checker asks for.
const WELL_KNOWN_FILE: &str = "bafybeifx7yeb55armcsxwwitkymga5xf53dxiarykms3ygqic223w5sk3m";

pub async fn check(config: &Config, client: &OperatorClient) -> Vec<Diagnostic> {
    let (facilitator, gateways) = tokio::join!(
        try_facilitator(&config.paywall, client),
        try_gateways(config)
    );
    facilitator.into_iter().chain(gateways).collect()
}

async fn try_facilitator(
    settings: &PaywallSettings,
    client: &OperatorClient,
) -> Option<Diagnostic> {
    let (url, network) = (settings.facilitator.as_ref()?, &settings.network);
    let supports = match Facilitator::new(client.clone(), url.clone()) {
        Ok(facilitator) => facilitator.supports(network::normalise(network)).await,
        Err(error) => Err(error.to_string()),
    };
    let says = |status: Grade, what: &str| status.of("facilitator", format!("{url}: {what}"));
    Some(match supports {
        Ok(true) => says(Grade::Ok, &format!("supports exact payments on {network}")),
        Ok(false) => says(
            Grade::Fail,
            &format!("lists no exact payments on {network}"),
        )
        .fix("change paywall.network or paywall.facilitator"),
        Err(cause) => says(Grade::Fail, &format!("/supported was not read: {cause}"))
            .fix("check paywall.facilitator, and its API key if it needs one"),
    })
}

async fn try_gateways(config: &Config) -> Vec<Diagnostic> {
    let gateways = config.reports.gateways();
    if gateways.is_empty() {
        return Vec::new();
    }
    let guard = match Guard::new(&config.outbound) {
        Ok(guard) => guard,
        Err(error) => return vec![Grade::Unchecked.of("ipfs", format!("{error:#}"))],
    };
    let session = Session::new(&guard, config.reports.deadline.0);
    join_all(gateways.iter().map(|url| try_gateway(&session, url))).await
}

async fn try_gateway(session: &Session<'_>, gateway: &Url) -> Diagnostic {
    let host = host_of(gateway);
    let Some(request) = ipfs_request(gateway, WELL_KNOWN_FILE) else {
        return Grade::Warn.of("ipfs", format!("{host}: no path can be added to its URL"));
    };
    let answer = session.fetch(&request).await;
    match answer.and_then(|answer| answer.file().map(drop)) {
        Ok(()) => Grade::Ok.of("ipfs", format!("{host}: serves files")),
        Err(cause) => Grade::Warn
            .of("ipfs", format!("{host}: {cause}"))
            .fix("if this lasts, list another in reports.ipfs_gateways"),
    }
}

//! `coldread demo`: the real daemon, over real JSON-RPC, on a simulated chain.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::output::{facts, print};
use crate::app::{App, Caller};
use crate::chain;
use crate::config::{self, Config};
use crate::daemon::{self, Daemon};
use crate::decision::decide::Decision;
use crate::sim::web::{Web, directory, seller, shops};
use crate::sim::{self, Bitcoin, Calendar, Node, market};

/// A report is confirmed within seconds, and not hours.
const ANCHOR_SOON: &str = "anchor.schedule = \"*/2 * * * * *\"\nanchor.upgrade_every = \"1s\"\n\n";

const AGENT_TOKEN: &str = "demo-agent-token";
/// What the demo's agent tries to buy: the seller, the price in units, and how a paid call ends.
const PURCHASES: [(&str, &str, Option<&str>); 5] = [
    ("honest", "10000", Some("delivered")),
    ("generous", "20000", Some("delivered")),
    ("routed", "100000", Some("failed")),
    ("ring", "10000", None),
    ("fleet", "900000", None),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen [default: api.listen]
    #[arg(long, value_name = "ADDRESS:PORT", value_parser = config::parse_socket)]
    listen: Option<SocketAddr>,
}

/// Of the user's own settings only `api.listen` is used.
pub async fn run(args: Args, own: Config) -> Result<()> {
    let stop = daemon::stop_signal()?;
    let folder = tempfile::Builder::new()
        .prefix("coldread-demo-")
        .tempdir()?;
    let chain = Arc::new(market::demo_chain(chain::now()));
    let node = Node::start(chain.clone())?;
    let file = folder.path().join("config.toml");
    let web = shops::open().await?;
    let bitcoin = Bitcoin::start()?;
    let calendars = [Calendar::start(&bitcoin)?, Calendar::start(&bitcoin)?];
    let sections = [
        Calendar::settings(&calendars),
        directory::open(&web, |alert| {
            drop(print(&format!(
                "\nThe demo's webhook got an alert. {alert}"
            )))
        }),
        ANCHOR_SOON.into(),
        settings(&node, &web),
        web.settings(folder.path())?,
    ];
    std::fs::write(&file, sections.concat())?;
    let mut config = config::load_file_alone(&file)?;
    config.market.data_url = None;
    config.api.listen = args.listen.unwrap_or(own.api.listen);

    let daemon = Daemon::start(config).await?;
    print(&tour(daemon.address(), &file))?;
    let app = daemon.app();
    tokio::spawn(async move {
        if let Err(error) = shop_as_the_agent(&app).await {
            tracing::warn!("the demo's agent stopped: {error:#}");
        }
    });
    tokio::spawn(keep_time(chain, calendars));
    daemon.run(stop).await
}

fn settings(node: &Node, web: &Web) -> String {
    let (url, registry, days) = (node.url(), web.registry_url(), market::DAYS);
    let reference = market::DEMO_SELLERS[0].address();
    format!(
        "[rpc]\n8453 = [\"{url}\"]\n1 = [\"{registry}\"]\n\n[indexer]\nbackfill = \"{days}d\"\n\n\
         [payers]\nreference_sellers = [\"{reference}\"]\n\n\
         [agents.scout]\ntoken = \"{AGENT_TOKEN}\"\n\
         policy = {{ maxAmountUsd = 0.25, maxDailyUsd = 1 }}\n\n\
         [reports]\nipfs_gateways = []\n"
    )
}

/// Does what a hook would: asks about each purchase, and reports how a paid one ended.
async fn shop_as_the_agent(app: &App) -> Result<()> {
    let agent = Caller::OPERATOR.as_agent(Some(0));
    loop {
        let backfill = app.readiness(agent).await?.index.backfill;
        if backfill.is_some_and(|backfill| backfill.blocks_left == 0) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    for (name, price, outcome) in PURCHASES {
        let url = shops::url(&format!("{name}.example"));
        let mut terms = seller::terms(&url, sim::wallet(name));
        terms["accepts"][0]["amount"] = price.into();
        let request = json!({"url": url, "payment_required": terms, "from": sim::wallet("scout")});
        let decided = app.decide(agent, request).await?;
        if let (Decision::Pay, Some(id), Some(outcome)) = (decided.decision, decided.id, outcome) {
            let report = serde_json::from_value(json!({ "outcome": outcome }))?;
            app.report_outcome(agent, &id, report).await?;
        }
    }
    Ok(())
}

async fn keep_time(chain: Arc<sim::Scripted>, calendars: [Calendar; 2]) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        market::carry_on(&chain, chain::now());
        for calendar in &calendars {
            calendar.mine(chain::now());
        }
    }
}

fn tour(address: SocketAddr, file: &Path) -> String {
    let sellers = market::SELLERS.iter().chain(&market::DEMO_SELLERS);
    let sellers = sellers.map(|seller| (seller.about, format!("{:#x}", seller.address())));
    let (sellers, file) = (facts(sellers), file.display());
    let endpoints = facts(shops::SHOPS.map(|(host, about)| (about, shops::url(host))));
    let [good, bad, ..] = shops::SHOPS.map(|(host, _)| shops::url(host));
    let [ring, routed, generous] = ["ring", "routed", "generous"].map(sim::wallet);
    let first = market::SELLERS[0].address();
    format!(
        "coldread demo: all data is simulated, and nothing leaves this machine.\n\n\
         {sellers}\n\
         {endpoints}\n\
         Open http://{address}/ in a browser.\n\n\
         Try, in another terminal:\n  \
         curl http://{address}/ready\n  \
         curl http://{address}/v1/payers/{first:#x}\n  \
         coldread --config {file} status\n  \
         coldread --config {file} payers {first:#x}\n  \
         coldread --config {file} demand {ring:#x}\n  \
         coldread --config {file} sellers\n  \
         coldread --config {file} volume --by facilitator\n  \
         coldread --config {file} check {bad}\n  \
         curl 'http://{address}/v1/check?url={good}' > report.json\n  \
         coldread --config {file} verify report.json --live\n\n\
         A few seconds later, a simulated calendar has confirmed that report:\n  \
         curl http://{address}/v1/anchors\n  \
         curl -o report.ots \"$(grep -o 'http[^\"]*/v1/report/[0-9a-f]*' report.json)/proof\"\n  \
         coldread --config {file} verify report.json --proof report.ots\n\n\
         Search a simulated list. In a few seconds, a monitored shop changes its payTo:\n  \
         coldread --config {file} find weather\n  \
         coldread --config {file} events\n\n\
         See a seller with backing, and one whose verdict is mixed:\n  \
         coldread --config {file} demand {routed:#x}\n  \
         coldread --config {file} demand {generous:#x}\n\n\
         A simulated agent has made a few purchases, and was stopped twice:\n  \
         coldread --config {file} payments\n  \
         http://{address}/payments, with any user name and the password {AGENT_TOKEN}\n\n\
         Ctrl-C stops the demo and deletes its folder."
    )
}

//! A listing as callers see it.

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use utoipa::ToSchema;

use super::observation::{Look, is_probed};
use super::privacy::Audience;
use super::proof::PayToProof;
use super::timestamp;
use super::watch::{EndpointStatus, Watch};
use super::way::ListedWays;
use crate::chain::Units;
use crate::db::{json_in, variant_in};
use crate::payers::demand::Verdict;
use crate::x402::SellerText;

/// One listing by its id, with what the index said of its weakest payee.
pub const SELECT_ONE: &str = "
    SELECT *, instr(url, '?') AND EXISTS (
        SELECT 1 FROM listings AS twin CROSS JOIN origins ON listing = twin.id
        WHERE twin.url_hash = listings.url_hash AND origin = 'monitor'
    ) AS has_private_query
    FROM listings LEFT JOIN payees USING (payee) WHERE id = ?";

/// `pay_to`, `units`, `asset` and `network` are those of one way to pay: the weakest payee's, or
/// the one on the network that was asked for.
#[derive(Serialize, ToSchema)]
#[schema(as = DirectoryListing)]
pub struct Listing {
    /// Tells apart listings whose `url` is the same. It changes if the directory is filled again.
    pub id: i64,
    /// Without a token, the query values of a monitored URL are `***`.
    pub url: String,
    pub host: String,
    pub description: SellerText,
    pub method: Option<String>,
    /// The name of the MCP tool, if it is one.
    pub tool: Option<String>,
    /// `null` if it is unknown, or rotates.
    pub pay_to: Option<String>,
    pub pay_to_rotates: bool,
    /// The price in the asset's atomic units.
    pub units: Option<Units>,
    pub asset: Option<String>,
    pub is_usdc: bool,
    pub network: Option<String>,
    pub networks: Vec<String>,
    /// When the endpoint itself last named these terms. `null`: only a list claims them.
    pub terms_seen_at: Option<String>,
    /// The weakest of the payees that a stock client might pay. The verdict, the figures and the
    /// proof are about this address.
    pub weakest_pay_to: Option<String>,
    /// How many payees it is the weakest of.
    pub payees: usize,
    /// Networks outside the EVM on which a client might pay another address, which no figure covers.
    pub unrated_networks: Vec<String>,
    /// Of that address, whoever names it. `null` if the index cannot show its buyers.
    pub verdict: Option<Verdict>,
    /// `null` if they were not counted, which is not zero.
    pub customers: Option<u64>,
    /// Those of them whose money was followed back to a hub, such as an exchange.
    pub seen_customers: Option<u64>,
    /// What its buyers matched with spending at reference sellers. `null` if it is unknown.
    pub backing_units: Option<Units>,
    /// The figures cover so many seconds, up to `verdict_at`.
    pub window_seconds: Option<u64>,
    pub verdict_at: Option<String>,
    /// Whether this host has shown that the address is its own.
    pub proven: bool,
    pub proof: PayToProof,
    /// This host has not, and another has.
    pub proven_by_another_host: bool,
    /// `null` until probes have settled it.
    pub state: Option<EndpointStatus>,
    /// What was wrong at the last look, if anything was.
    pub failure: Option<String>,
    /// What the last probe, monitor or check got.
    pub last_look: Option<DatedLook>,
    /// Why it is never probed, if it is not.
    pub not_probed: Option<String>,
    /// Only in search results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<ResultGroup>,
}

/// Results come in these groups, in this order. The ranking starts again in each.
#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DirectoryGroup)]
pub enum ResultGroup {
    /// The best few of each host and payTo.
    Leading,
    /// The other listings of those hosts and payTos.
    Further,
    /// Those that are down, or whose last look failed.
    Failing,
}

#[derive(Serialize, ToSchema)]
pub struct DatedLook {
    pub at: String,
    #[serde(flatten)]
    pub look: Look,
}

/// A listing's URL and description, from a row of [`SELECT_ONE`], as `audience` may see them.
pub fn shown_text(row: &Row, audience: Audience) -> rusqlite::Result<(String, String)> {
    let (url, description): (String, String) = (row.get("url")?, row.get("description")?);
    Ok(match row.get("has_private_query")? {
        true => (
            audience.monitored_url(&url),
            audience.monitored_text(&url, &description),
        ),
        false => (url, description),
    })
}

impl Listing {
    /// With `network`, the way to pay that is shown is on that network.
    pub(super) fn read(
        db: &Connection,
        id: i64,
        network: Option<&str>,
        audience: Audience,
    ) -> Result<Self> {
        let mut select = db.prepare_cached(SELECT_ONE)?;
        let mut listing = select.query_row([id], |row| Self::of_row(row, network, audience))?;
        if !listing.proven {
            let mut select = db.prepare_cached(
                "SELECT 1 FROM listing_payees AS named CROSS JOIN listings ON id = listing
                 WHERE named.pay_to = ? AND proof >= ? AND host != ?",
            )?;
            let others = params![
                listing.weakest_pay_to,
                PayToProof::Identity as u8,
                listing.host
            ];
            listing.proven_by_another_host = select.exists(others)?;
        }
        Ok(listing)
    }

    fn of_row(row: &Row, network: Option<&str>, audience: Audience) -> rusqlite::Result<Self> {
        let (ways, watch): (ListedWays, Watch) = (json_in(row, "ways")?, json_in(row, "watch")?);
        let weakest_pay_to: Option<String> = row.get("pay_to")?;
        let weakest = weakest_pay_to.as_deref();
        let way = ways.to_show(weakest, network);
        let pay_to_rotates = watch.rotates() || way.is_some_and(|way| way.rotates());
        let proof = weakest.map_or(PayToProof::None, |pay_to| ways.proof_of(pay_to));
        let time = |column| row.get(column).map(|at: Option<i64>| at.map(timestamp));
        let (url, description) = shown_text(row, audience)?;
        let (method, tool): (Option<String>, String) = (row.get("method")?, row.get("tool")?);
        let look: Option<Look> = json_in(row, "look")?;
        let failed_look = look.as_ref().filter(|look| look.is_failure());
        Ok(Self {
            id: row.get("id")?,
            url,
            host: row.get("host")?,
            description: SellerText::cut(&description, usize::MAX),
            not_probed: why_not_probed(method.as_deref(), &tool),
            method,
            tool: Some(tool).filter(|name| !name.is_empty()),
            pay_to: way
                .filter(|_| !pay_to_rotates)
                .map(|way| way.pay_to.clone()),
            pay_to_rotates,
            units: way.and_then(|way| way.units),
            asset: way.map(|way| way.asset.clone()),
            is_usdc: way.is_some_and(|way| way.is_usdc),
            network: way.map(|way| way.network.clone()),
            networks: ways.networks().into_iter().map(str::to_owned).collect(),
            terms_seen_at: time("seen_at")?,
            payees: ways.payees().len(),
            unrated_networks: ways.unrated_networks(),
            weakest_pay_to,
            verdict: variant_in(row, "verdict")?,
            customers: row.get("customers")?,
            seen_customers: row.get("seen_customers")?,
            backing_units: row.get("backing_units")?,
            window_seconds: row.get("window_seconds")?,
            verdict_at: time("verdict_at")?,
            proven: proof.is_proven(),
            proof,
            proven_by_another_host: false,
            state: watch.state,
            failure: failed_look.map(|look| look.text.clone()),
            last_look: (time("looked_at")?.zip(look)).map(|(at, look)| DatedLook { at, look }),
            group: None,
        })
    }
}

fn why_not_probed(method: Option<&str>, tool: &str) -> Option<String> {
    match method {
        _ if is_probed(method, tool) => None,
        Some(method) if tool.is_empty() => Some(format!(
            "it takes {method}, and this server sends only GET and POST"
        )),
        _ => Some("an MCP tool names its price only when it is called, which could run it".into()),
    }
}

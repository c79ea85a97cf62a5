//! Seeded sellers whose truth is known, placed in a background market and judged by the built
//! binary. `--nocapture` prints the card.
//!
//! To add a family of sellers, write a function that plays its transfers on a [`Scene`], and list it
//! in the [`Group`] whose verdicts it should get. `FAMILY=monitor` plays only the families whose
//! names contain that text, and `SEEDS=0..3` only those seeds.

mod escapes;
mod fleets;
mod hidden;
mod honest;
mod lookalikes;
mod market;
mod rings;
mod scene;

use std::collections::BTreeMap;
use std::sync::Mutex;

use alloy::primitives::Address;
use coldread::sim::Scripted;
use serde_json::{Value, json};

use self::market::Market;
use self::scene::{HEAD, Scene, USDC};
use crate::harness::{Install, Server, now, with_node};
use crate::model::units;
use crate::property::for_each_seed;

/// A name, and what plays one seller of that kind.
type Family = (&'static str, fn(&mut Scene));

/// Families that should get the same verdicts.
struct Group {
    name: &'static str,
    is_honest: bool,
    verdicts: &'static [&'static str],
    families: &'static [Family],
}

const GROUPS: [Group; 8] = [
    rings::GROUP,
    fleets::GROUP,
    hidden::GROUP,
    honest::GROUP,
    lookalikes::GROUP,
    lookalikes::WITH_OLD_MONEY,
    escapes::CHEATS,
    escapes::WRONGLY_ACCUSED,
];
const TOP_PLACES: usize = 30;
/// A ranking judges the whole market again, so only the first seeds ask for one.
const RANKED_SEEDS: u64 = 4;

struct Seller {
    address: Address,
    group: &'static Group,
    family: &'static str,
    /// What it spent at reference sellers, or what real customers spent there.
    stake: u128,
}

#[derive(Debug, Default)]
struct Score {
    verdicts: BTreeMap<String, u32>,
    expected_under_demand_2: u32,
    with_a_dollar_of_backing: u32,
    /// The seeds that gave an unexpected verdict.
    wrong: Vec<u64>,
}

#[derive(Default)]
struct Card {
    scores: BTreeMap<(&'static str, &'static str), Score>,
    /// Under `demand/2` and `demand/3`: how many top places went to cheats that lost nothing.
    top_places_for_free: [usize; 2],
}

static CARD: Mutex<Option<Card>> = Mutex::new(None);

fn play(seed: u64) {
    let (chain, node) = with_node(Scripted::starting(0, now() - HEAD * 600, 1, 600));
    let market = Market::open(&chain, !seed);
    let sellers = open_shops(&chain, &market, seed);
    chain.mine_to(HEAD);
    let settings = "indexer.backfill = '40d'\nindexer.retain = 'forever'\npayers.max_lag = '1d'";
    let install = Install::on(&node, &format!("{settings}\n{}", market::settings()));
    install.sync();
    let server = install.serve();
    let [old_rows, new_rows] = ["demand/2", "demand/3"].map(|rules| match seed < RANKED_SEEDS {
        true => ranking(&server, rules),
        false => Vec::new(),
    });
    for seller in &sellers {
        let demand = demand(&server, seller.address, "demand/3");
        assert_evidence(&demand);
        let backing = units(&demand["backing_units"]);
        assert!(backing <= seller.stake, "{}: {demand}", seller.family);
        if let Some(row) = row_of(&new_rows, seller) {
            for field in ["verdict", "seen_customers", "backing_units", "own_units"] {
                assert_eq!(row[field], demand[field], "{}: {field}", seller.family);
            }
        }
        let old = row_of(&old_rows, seller).cloned();
        let old = old.unwrap_or_else(|| self::demand(&server, seller.address, "demand/2"));
        let [old, new] = [&old, &demand].map(|answer| answer["verdict"].as_str().unwrap());
        let mut card = CARD.lock().unwrap();
        let scores = &mut card.get_or_insert_default().scores;
        let score = scores
            .entry((seller.group.name, seller.family))
            .or_default();
        *score.verdicts.entry(new.to_owned()).or_default() += 1;
        score.expected_under_demand_2 += u32::from(seller.group.verdicts.contains(&old));
        score.with_a_dollar_of_backing += u32::from(backing >= USDC);
        if !seller.group.verdicts.contains(&new) {
            score.wrong.push(seed);
        }
    }
    let mut card = CARD.lock().unwrap();
    let counts = &mut card.get_or_insert_default().top_places_for_free;
    for (count, rows) in counts.iter_mut().zip([old_rows, new_rows]) {
        *count += top_places_for_free(&rows, &sellers);
    }
}

/// A family's random numbers depend on its name, so adding one changes no other.
fn open_shops(chain: &Scripted, market: &Market, seed: u64) -> Vec<Seller> {
    let wanted = std::env::var("FAMILY").unwrap_or_default();
    let mut sellers = Vec::new();
    for group in &GROUPS {
        for (family, build) in group.families {
            if !family.contains(&wanted) {
                continue;
            }
            let name_hash = alloy::primitives::keccak256(format!("{seed} {family}"));
            let own_seed = u64::from_be_bytes(name_hash[..8].try_into().unwrap());
            let mut scene = Scene::new(chain, own_seed);
            build(&mut scene);
            market.visit(&mut scene, group);
            sellers.push(Seller {
                address: scene.seller,
                group,
                family,
                stake: scene.stake,
            });
        }
    }
    sellers
}

fn demand(server: &Server, seller: Address, rules: &str) -> Value {
    let path = format!("/v1/demand/{seller}?window=30d&rules={rules}");
    server.get(&path).json["demand"].take()
}

fn ranking(server: &Server, rules: &str) -> Vec<Value> {
    let path = format!("/v1/sellers?window=30d&limit=1000&rules={rules}");
    let ranking = server.wait_for(&path, |ranking| ranking["status"] == "ok");
    ranking["sellers"].as_array().unwrap().clone()
}

fn row_of<'a>(rows: &'a [Value], seller: &Seller) -> Option<&'a Value> {
    let address = json!(seller.address);
    rows.iter().find(|row| row["address"] == address)
}

/// Among the scorecard's own sellers, without those of the background market.
fn top_places_for_free(rows: &[Value], sellers: &[Seller]) -> usize {
    let by_address = BTreeMap::from_iter(sellers.iter().map(|s| (format!("{:#x}", s.address), s)));
    let ranked = rows
        .iter()
        .filter_map(|row| by_address.get(row["address"].as_str()?));
    let is_free_cheat = |seller: &&&Seller| !seller.group.is_honest && seller.stake < USDC;
    ranked.take(TOP_PLACES).filter(is_free_cheat).count()
}

/// Every buyer that is said to hold the seller's money has a trail that leads back to the seller.
fn assert_evidence(demand: &Value) {
    let seller = &demand["pay_to"][0];
    let own = demand["own_buyers"].as_array().unwrap();
    assert!(demand["verdict"] != "self_dealt" || !own.is_empty());
    let listed = demand["buyers"].as_array().unwrap().iter();
    let funded = listed.filter(|buyer| buyer["standing"] == "seller_funded");
    for buyer in funded
        .chain(own)
        .filter(|buyer| buyer["address"] != *seller)
    {
        let source = buyer["trail"].as_array().unwrap().last();
        assert_eq!(source.map(|entry| &entry["funder"]), Some(seller));
    }
}

fn print(card: &Card) {
    for group in &GROUPS {
        let (mut sellers, mut old, mut new, mut backed) = (0, 0, 0, 0);
        println!("\n{}: {}", group.name, group.verdicts.join(" or "));
        let scores = card
            .scores
            .iter()
            .filter(|((name, _), _)| *name == group.name);
        for ((_, family), score) in scores {
            let played: u32 = score.verdicts.values().sum();
            sellers += played;
            old += score.expected_under_demand_2;
            new += played - score.wrong.len() as u32;
            backed += score.with_a_dollar_of_backing;
            println!("  {family:72}{:?}", score.verdicts);
        }
        println!(
            "  of {sellers}: demand/2 {old}, demand/3 {new}, with a dollar of backing {backed}"
        );
    }
    let [old, new] = card.top_places_for_free;
    println!(
        "\nPlaces in the top {TOP_PLACES} that cheats got for free: demand/2 {old}, demand/3 {new}"
    );
}

#[test]
fn every_seller_in_the_market_gets_its_verdict() {
    for_each_seed(0..20, play);
    let card = CARD.lock().unwrap().take().unwrap();
    print(&card);
    let wrong = card
        .scores
        .iter()
        .filter(|(_, score)| !score.wrong.is_empty());
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong:#?}");
}

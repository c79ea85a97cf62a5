//! An address's page leads with what the address is, and none of its statements contradicts another.

use coldread::sim::{Chain, Transfer, wallet};

use super::{Html, visit};
use crate::demand::{WHOLE_CHAIN, slow_chain};
use crate::harness::Install;
use crate::harness::shop::{Shop, pay_to};

#[track_caller]
fn assert_omits(page: &Html, claims: &[&str]) {
    for claim in claims {
        assert!(!page.text.contains(claim), "it says {claim}: {}", page.text);
    }
}

#[test]
fn unread_funding_is_unknown_in_every_tile_chart_and_filter() {
    let shop = Shop::open("");
    for buyer in ["first", "second", "third"].map(wallet) {
        let payment = Transfer::authorized(buyer, pay_to(), 10_000);
        shop.chain.put(shop.chain.head() - 50, &[payment; 20]);
    }
    shop.install.sync();
    let server = shop.install.serve();
    let page = |rest: &str| visit(&server, &format!("/address/{}{rest}", pay_to()));
    let overview = page("");
    let unknown = r#"<span class="muted">unknown</span>"#;
    overview.assert_shows(
        200,
        &[
            "Too little evidence",
            "Funding not read: 60",
            &format!(r#"<dt>Customers</dt><dd class="figure">{unknown}"#),
            &format!(r#"<dt>Seen customers</dt><dd class="figure">{unknown}"#),
            &format!("No link found</span><span>{unknown}"),
            &format!(
                r#"was paid back</small></th><td class="number" data-name="Buyers">{unknown}"#
            ),
        ],
    );
    assert_omits(
        &overview,
        &["Unlinked", "From outside", "Outside", "Customers by day"],
    );
    for standing in ["unlinked", "same_funder", "seller_funded"] {
        let filtered = page(&format!("/buyers?standing={standing}"));
        filtered.assert_shows(200, &["Unknown: buyers cannot be listed"]);
        assert_omits(&filtered, &["No such buyer", "Unlinked"]);
    }
    let cells = ["Customers", "Own money"].map(|name| format!(r#"data-name="{name}">"#));
    let ranking = visit(&server, "/sellers");
    ranking.assert_shows(
        200,
        &[
            &format!("{}<span>{unknown}", cells[0]),
            &format!("{}{unknown}", cells[1]),
        ],
    );
}

#[test]
fn a_router_gets_no_verdict_and_a_buyer_leads_with_its_spending() {
    let (chain, node) = slow_chain();
    let [agent, router, shop] = ["agent", "router", "shop"].map(wallet);
    for _ in 0..30 {
        let legs = [
            Transfer::authorized(agent, router, 10_000),
            Transfer::plain(router, shop, 9900),
        ];
        chain.put(1950, &legs);
    }
    chain.put(
        1960,
        &[Transfer::authorized(wallet("passer-by"), agent, 500)],
    );
    let install = Install::on(&node, WHOLE_CHAIN);
    install.sync();
    let server = install.serve();
    let page = |address| visit(&server, &format!("/address/{address}"));

    let routers = page(router);
    routers.assert_shows(200, &["<h2>A router</h2>", "has no seller's verdict"]);
    assert_omits(
        &routers,
        &[
            "Concentrated",
            "Customers",
            "Backing",
            "badge for your README",
        ],
    );

    let buyers = page(agent);
    let in_order = [
        "Mostly a buyer",
        "What it spent",
        "As a seller",
        "Too little evidence",
    ];
    buyers.assert_shows(200, &in_order);
    assert!(in_order.map(|text| buyers.text.find(text)).is_sorted());

    let sellers = page(shop);
    sellers.assert_shows(200, &["<h2>Concentrated</h2>"]);
    assert_omits(&sellers, &["Mostly a buyer", "A router</h2>"]);
}

//! The address page and the ranking.

use alloy::primitives::Address;
use coldread::sim::{Canned, Chain, Scripted, Transfer, market, wallet};

use super::{Html, demo_market, visit};
use crate::harness::{HOUR, Install, base_chain, eventually, now, with_node};

/// The sum of one standing's bars, from what each says when pointed at.
fn charted(page: &Html, standing: &str) -> u64 {
    let lines = page.text.split(['\n', '<']);
    let counts = lines.filter_map(|line| line.strip_prefix(standing)?.strip_prefix(": "));
    counts.map(|count| count.parse::<u64>().unwrap()).sum()
}

#[test]
fn the_chart_adds_up_to_the_demand_of_each_seller_and_window() {
    let (chain, _node, install) = demo_market("8d");
    let server = install.serve();
    server.wait_until_indexed(chain.head());
    for seller in market::SELLERS.iter().map(market::Seller::address) {
        for window in ["", "1s", "1d", "7d", "30d", "36500d"] {
            let page = visit(&server, &format!("/address/{seller}?window={window}"));
            let answer = server.get(&format!("/v1/demand/{seller}?window={window}"));
            let demand = &answer.json["demand"];
            assert_eq!(page.status, answer.status);
            let mut all_charted = 0;
            for (name, key) in [
                ("Self", "self"),
                ("Seller-funded", "seller_funded"),
                ("Sweeper", "sweeper"),
                ("Same funder", "same_funder"),
                ("Unlinked", "unlinked"),
            ] {
                let expected = &demand["by_standing"][key]["payments"];
                // With blocks unread, the JSON gives no split by standing, and only the total.
                if demand["window"]["gaps"][0].is_null() {
                    assert_eq!(charted(&page, name), *expected, "{seller} {window} {key}");
                }
                all_charted += charted(&page, name);
            }
            assert_eq!(
                all_charted, demand["payments"]["count"],
                "{seller} {window}"
            );
            assert_eq!(
                page.text.contains("Not fully read"),
                demand["status"] != "ok"
            );
        }
    }
    let [ring, relay, puppet] = ["ring", "relay", "puppet 0"].map(|n| format!("{:#x}", wallet(n)));
    let page = visit(&server, &format!("/address/{ring}"));
    let (_, graph) = page.text.split_once("class=\"graph\"").unwrap();
    let places = [&ring, &relay, &puppet].map(|address| graph.find(address).unwrap());
    assert!(places.is_sorted());
    visit(&server, &format!("/address/{}", wallet("nobody")))
        .assert_shows(200, &["No USDC reached"]);
}

#[test]
fn payers_are_paged_and_downloaded_and_a_gap_is_never_zero() {
    let (chain, node) = base_chain();
    let (seller, head) = (wallet("seller"), chain.head());
    for number in 0..30 {
        let buyer = wallet(&format!("buyer {number}"));
        chain.put(
            head - 200,
            &[Transfer::plain(Address::ZERO, buyer, 2_000_000)],
        );
        chain.put(
            head - 100 - number,
            &[Transfer::authorized(buyer, seller, 1_000_001)],
        );
    }
    let refused = head - 2 * HOUR * 5..=head - 2 * HOUR * 5 + 9;
    node.set(|faults| faults.refuses = Some((refused, Canned::error(200, -32000, "pruned"))));
    let install = Install::on(
        &node,
        "indexer.backfill = '4h'\npayers.max_lag = '1h'\nindexer.watch_questions = 0",
    );
    let server = install.serve();
    server.wait_for(&format!("/v1/payers/{seller}?window=1h"), |answer| {
        answer["summary"]["status"] == "ok"
    });

    let page = |query: &str| visit(&server, &format!("/address/{seller}{query}"));
    page("?window=1h").assert_shows(
        200,
        &["1 to 25 of 30", &format!("to_block={head}&amp;page=2")],
    );
    page("?window=1h&page=2").assert_shows(200, &["26 to 30 of 30", "Previous"]);
    page("?window=1h&page=3").assert_shows(200, &["ends before this page"]);
    page("?window=3h").assert_shows(200, &["Incomplete", "Unread blocks", "Not fully read"]);
    let unfound = "data-name=\"Buyers\"><span class=\"muted\">unknown";
    page("?window=3h").assert_shows(200, &[unfound, "In the part that was read: 30 senders"]);
    assert!(!page("?window=1h").text.contains(unfound));
    let nobody = visit(&server, &format!("/address/{}?window=3h", wallet("nobody")));
    nobody.assert_shows(
        200,
        &["<dt>Payments</dt><dd class=\"figure\"><span class=\"muted\">unknown"],
    );

    let csv = page("/payers.csv?window=1h").text;
    assert_eq!(csv.lines().count(), 31);
    for row in csv.lines().skip(1) {
        assert!(
            row.contains(",single,repeat_or_narrow,1,1,1000001,1.000001,") && row.ends_with(",0")
        );
    }
    let partial = server.get(&format!("/address/{seller}/payers.csv?window=3h"));
    let name = partial.headers["content-disposition"].to_str().unwrap();
    assert!(name.ends_with("-partial.csv\"") && !partial.bytes.ends_with(b",0\n"));
}

pub fn next_page(page: &Html) -> String {
    let (_, link) = page.text.split_once("rel=\"next\" href=\"").unwrap();
    link.split('#').next().unwrap().replace("&amp;", "&")
}

#[test]
fn the_next_page_keeps_the_status_and_the_rows_of_the_first() {
    // The chain stands still since an hour.
    let (chain, node) = with_node(Scripted::base(now() - HOUR));
    let (seller, head) = (wallet("seller"), chain.head());
    for number in 0..60 {
        let buyer = wallet(&format!("buyer {number}"));
        let block = head - 100 - number / 30 * HOUR * 5;
        let funding = Transfer::plain(Address::ZERO, buyer, 2_000_000);
        chain.put(block - 1, &[funding]);
        let payment = Transfer::authorized(buyer, seller, 1000 + u128::from(number));
        chain.put(block, &[payment]);
    }
    let install = Install::on(&node, "indexer.backfill = '30m'");
    install.sync();
    let server = install.serve();
    let lagging = visit(&server, &format!("/address/{seller}?window=10m"));
    let still = ["Incomplete", "behind the chain"];
    lagging.assert_shows(200, &still);
    visit(&server, &next_page(&lagging)).assert_shows(200, &still);

    let lists = ["", "/buyers"].map(|list| format!("/address/{seller}{list}?window=2h"));
    let next = lists.map(|list| next_page(&visit(&server, &list)));
    drop(server);
    install.configure(&[node.url()], "indexer.backfill = '3h'");
    install.sync();
    let server = install.serve();
    for link in next {
        visit(&server, &link).assert_shows(200, &["26 to 30 of 30", "of this window was read"]);
    }
}

#[test]
fn a_watchlist_says_what_it_has_not_read() {
    let (chain, node) = base_chain();
    let [watched, stranger] = ["watched", "stranger"].map(wallet);
    // Inside the page's default window of an hour, and outside `payers.window`.
    let earlier = chain.head() - HOUR * 5 / 2;
    chain.put(
        earlier,
        &[Transfer::authorized(wallet("buyer"), watched, 500)],
    );
    chain.put(
        earlier + 100,
        &[Transfer::plain(wallet("friend"), watched, 500)],
    );
    chain.put(
        earlier + 200,
        &[Transfer::authorized(wallet("other"), stranger, 500)],
    );
    let settings = format!(
        "indexer.backfill = '2h'\npayers.window = '10m'\npayers.max_lag = '1h'\n\
         indexer.scope = 'watchlist'\nindexer.watch = ['{watched}']\nindexer.watch_questions = 0"
    );
    let install = Install::on(&node, &settings);
    install.sync();
    let server = install.serve();
    let tile = |name: &str, figure: &str| format!("<dt>{name}</dt><dd class=\"figure\">{figure}<");
    let unknown = |name| tile(name, "<span class=\"muted\">unknown");

    let page = visit(&server, &format!("/address/{watched}"));
    let counted = [tile("Payments", "1"), tile("USDC", "0.0005")];
    page.assert_shows(200, &[&counted[0], &counted[1], "unclassified until"]);
    assert!(!page.text.contains("of this window was read"));

    let advice = "addresses that are read on request is full";
    let page = visit(&server, &format!("/address/{stranger}"));
    page.assert_shows(
        200,
        &["Incomplete", "Only 0%", advice, "Unknown: none was found"],
    );
    for name in ["Payments", "USDC", "Customers", "Returning"] {
        page.assert_shows(200, &[&unknown(name)]);
    }
    assert!(!page.text.contains("Payments over time"));
    let uncounted = "data-name=\"Customers\"><span><span class=\"muted\">unknown";
    let advice = "reads only the addresses that it watches";
    visit(&server, "/sellers").assert_shows(200, &["Only 0%", advice, uncounted]);
    visit(&server, "/").assert_shows(200, &["keeps a watchlist"]);
}

#[test]
fn a_watchlist_reads_an_address_whose_page_is_opened() {
    let (chain, node) = base_chain();
    let [seller, puppet] = ["seller", "puppet"].map(wallet);
    chain.put(chain.head() - 200, &[Transfer::plain(seller, puppet, 500)]);
    chain.put(
        chain.head() - 100,
        &[Transfer::authorized(puppet, seller, 500)],
    );
    let settings = "indexer.backfill = '20m'\npayers.window = '10m'\npayers.max_lag = '1h'\n\
                    indexer.scope = 'watchlist'";
    let install = Install::on(&node, settings);
    install.sync();
    let server = install.serve();
    let path = format!("/address/{seller}?window=10m");
    let whole = eventually(|| {
        let page = visit(&server, &path);
        // The puppet passes for a customer at no stage of the reading.
        assert!(
            !page
                .text
                .contains("<dt>Customers</dt><dd class=\"figure\">1<")
        );
        match page.text.contains("notice warn") {
            true => Err(page.text),
            false => Ok(page),
        }
    });
    whole.assert_shows(
        200,
        &[
            "Seller-funded",
            "Payments over time",
            "From inflows to customers",
        ],
    );
}

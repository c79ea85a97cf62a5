//! Moving from page to page in every list.

use coldread::sim::{Chain, Transfer, wallet};

use super::address::next_page;
use super::{Html, visit};
use crate::demand::slow_chain;
use crate::harness::Install;

/// The words of each card but the one that is paged. Links are left out, since they name a block.
fn other_cards(page: &Html, paged: &str) -> Vec<String> {
    let cards = page.text.split("<section").skip(1);
    let cards = cards.map(|card| card.split("</section>").next().unwrap());
    let others = cards.filter(|card| !card.contains(&format!("id=\"{paged}\"")));
    let words = |card: &str| {
        let after_tags = card.split('<').filter_map(|piece| piece.split_once('>'));
        after_tags.map(|(_, text)| text).collect()
    };
    others.map(words).collect()
}

fn marked_window(page: &Html) -> &str {
    let (_, choices) = page.text.split_once("aria-label=\"Window\"").unwrap();
    let choices = choices.split("</nav>").next().unwrap();
    let (_, marked) = choices.split_once("aria-current=\"true\">").unwrap();
    marked.split('<').next().unwrap()
}

#[test]
fn a_later_page_changes_only_its_own_list_and_a_bad_page_is_explained() {
    let (chain, node) = slow_chain();
    let (seller, regular, block) = (wallet("seller"), wallet("buyer 0"), chain.head() - 20);
    for number in 0..30 {
        let [buyer, shop, friend] =
            ["buyer", "shop", "friend"].map(|name| wallet(&format!("{name} {number}")));
        chain.put(block - 1, &[Transfer::plain(friend, regular, 90_000)]);
        for (from, to) in [(buyer, seller), (regular, seller), (regular, shop)] {
            chain.put(block, &[Transfer::authorized(from, to, 10_000)]);
        }
    }
    chain.put(block, &[Transfer::plain(regular, wallet("child"), 500)]);
    // With eight days indexed, the default window has no period before it, so a second trend shows.
    let settings = "indexer.backfill = '8d'\npayers.max_lag = '1h'\nindexer.watch_questions = 0\napi.queries_per_minute = 0";
    let install = Install::on(&node, settings);
    install.sync();
    let server = install.serve();

    for (path, list) in [
        (format!("/address/{seller}"), "payers"),
        (format!("/address/{seller}/buyers"), "buyers"),
        (format!("/address/{seller}/buyers/{regular}"), "payments"),
        (format!("/address/{regular}/wallet"), "spending"),
    ] {
        for (window, name) in [("", "Default"), ("1d", "24 hours"), ("2d", "2d")] {
            let first = visit(&server, &format!("{path}?window={window}"));
            let second = visit(&server, &next_page(&first));
            second.assert_shows(200, &["26 to 3", "Previous"]);
            assert_eq!([&first, &second].map(marked_window), [name; 2], "{path}");
            assert_eq!(
                other_cards(&first, list),
                other_cards(&second, list),
                "{path}"
            );
        }
    }
    let funders = format!("/address/{regular}/wallet?list=funders&page=2");
    visit(&server, &funders).assert_shows(200, &["1 to 25 of 31", "26 to 30 of 30"]);

    for path in [
        format!("/address/{seller}"),
        format!("/address/{seller}/buyers"),
        format!("/address/{seller}/buyers/{regular}"),
        format!("/address/{regular}/wallet"),
        "/directory".to_owned(),
    ] {
        let page = |text| visit(&server, &format!("{path}?page={text}"));
        page("9").assert_shows(200, &["The list ends before this page."]);
        for bad in ["abc", "0", "-1", "1.5", "10001", "99999999999999999999"] {
            page(bad).assert_shows(400, &[&format!("There is no page “{bad}”")]);
        }
    }
}

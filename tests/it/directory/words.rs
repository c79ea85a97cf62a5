//! What a search's words find, and how its matches are counted.

use coldread::sim::wallet;
use serde_json::json;

use super::privacy::encoded;
use super::{Town, UNPROBED, column, listed, once_walked};
use crate::model::assert_has;
use crate::pages::visit;

#[test]
fn a_search_finds_words_in_any_script_their_starts_and_whole_sentences() {
    let town = Town::new(&[]);
    let descriptions = [
        ("zh", "获取任意位置的天气"),
        ("ja", "東京の天気予報とニュースAPI"),
        ("ko", "서울날씨를 알려줍니다"),
        ("en", "Weather forecasts, hour by hour"),
        ("tr", "Translation and analysis of résumés"),
        ("who", "Who is this? _n0 _vself_dealt"),
    ];
    let item = |(host, text): (&str, &str)| {
        listed(&format!("https://{host}.example/"), text, wallet(host))
    };
    let mut items = Vec::from(descriptions.map(item));
    let many_endings = Vec::from_iter((0..30).map(|number| format!("zebra{number}")));
    items.push(item(("zoo", &many_endings.join(" "))));
    let server = town.serve(&[&town.list(items), UNPROBED]);
    once_walked(&server);
    let address = wallet("en").to_string();
    for (query, hosts) in [
        ("天气", "zh"),
        ("我需要天气", "zh"),
        ("气", "zh"),
        ("天", "ja zh"),
        ("天空", ""),
        ("天気を知りたい", "ja"),
        ("ﾆｭｰｽ ａｐｉ", "ja"),
        ("날씨", "ko"),
        ("weath", "en"),
        ("forecasting", "en"),
        ("translati analy RESU", "tr"),
        ("zebra", "zoo"),
        (&address[..8], "en"),
        ("I need the weather", "en"),
        ("Can you find me a weather forecast, please?", "en"),
        ("I need the moon", ""),
        ("is this", "who"),
        ("?!", ""),
        ("\"*", ""),
        ("🌧", ""),
        (" ", "en ja ko tr who zh zoo"),
    ] {
        let answer = server
            .get(&format!("/v1/directory?q={}", encoded(query)))
            .json;
        let mut found = column(&answer["results"], "host");
        found.sort();
        assert_eq!(found.join(" ").replace(".example", ""), hosts, "{query}");
        assert_eq!(answer["matches"], found.len(), "{query}");
    }
    assert_eq!(
        server.get("/v1/directory?verdict=self_dealt").json["matches"],
        0
    );
}

#[test]
fn matches_are_counted_past_the_page_and_follow_the_list() {
    let town = Town::new(&[]);
    let item = |number: u32| {
        let mut item = listed(
            &format!("https://shop.example/{number}"),
            "Tea",
            wallet("shop"),
        );
        item["accepts"][0]["amount"] = match number % 4 {
            0 => json!(null),
            _ => json!((number * 1000).to_string()),
        };
        item
    };
    let list = town.list((0..40).map(item).collect());
    let server = town.serve(&[&list, UNPROBED, "directory.refresh = '1s'"]);
    once_walked(&server);
    let search = |query: &str| server.get(&format!("/v1/directory?{query}")).json;
    assert_has(
        &search("q=tea"),
        json!({"matches": 40, "more": true, "left_out_without_price": 0}),
    );
    assert_has(
        &search("q=tea&max_price=0.02"),
        json!({"matches": 15, "left_out_without_price": 10}),
    );
    visit(&server, "/directory?max_price=0.02")
        .assert_shows(200, &["15 endpoints found", "left out 10 more"]);

    town.list((0..44).map(item).collect());
    server.wait_for("/v1/directory?q=tea", |answer| answer["matches"] == 44);
}

#[test]
fn the_words_of_a_removed_or_reworded_listing_find_nothing() {
    let town = Town::new(&[]);
    let list_of = |items: &[(&str, &str)]| {
        let item = |(host, text): &(&str, &str)| {
            listed(&format!("https://{host}.example/"), text, wallet(host))
        };
        town.list(items.iter().map(item).collect())
    };
    let list = list_of(&[("one", "Tea"), ("two", "Coffee"), ("three", "Water")]);
    let server = town.serve(&[&list, UNPROBED, "directory.refresh = '1s'"]);
    once_walked(&server);
    let hosts_found = |words: &str| {
        let answer = server.get(&format!("/v1/directory?q={words}")).json;
        let hosts = column(&answer["results"], "host");
        assert_eq!(answer["matches"], hosts.len(), "{words}");
        hosts.join(" ").replace(".example", "")
    };
    assert_eq!(["tea", "coffee"].map(hosts_found), ["one", "two"]);

    let kept = [("two", "Cocoa"), ("three", "Water")];
    list_of(&kept);
    server.wait_for("/v1/directory", |answer| answer["matches"] == 2);
    // The new listing takes the place in the index that the removed one left.
    list_of(&[kept[0], kept[1], ("four", "Juice")]);
    server.wait_for("/v1/directory", |answer| answer["matches"] == 3);
    assert_eq!(
        ["tea", "coffee", "cocoa", "juice"].map(hosts_found),
        ["", "", "two", "four"]
    );
}

//! Digests that a file or a token's holder adds.

use alloy::hex;
use serde_json::{Value, json};

use super::{DATE, NEXT_DATE, digest};
use crate::harness::notary::{Notary, files};
use crate::harness::shop::{Shop, URL};
use crate::harness::{Install, Ran};

fn add(install: &Install, bytes: impl AsRef<[u8]>, date: &str) -> Ran {
    std::fs::write(install.path().join("list"), bytes).unwrap();
    install.run(&["anchor", "--add", "list", "--date", date, "--json"])
}

#[test]
fn a_file_is_read_as_people_save_it() {
    let notary = Notary::start();
    let install = notary.install("");
    let forms = [
        "{a}\n{b}",
        "\u{feff}{a}\r\n\r\n  {B}  \r\n",
        "{a}\r{b}\r",
        "# the edge's reports\n0x{a} # first\nsha256:{b}\n",
        "sep=;\nDigest;URL\n\"{a}\";\"https://shop.example/a\"\n{b};\n;\n",
        "n\tdigest\n1\t{a}\n2\t{b}\n",
        "{a}  a.json\n{b} *b.json\n",
        "[\"{a}\", \"{b}\"]",
        "{\"date\": \"2026-11-01\", \"digests\": [\"{a}\", \"{b}\"]}",
        "{a}\n{b}\n{a}\n",
    ];
    let mut expected = Vec::new();
    for (index, form) in forms.iter().enumerate() {
        let [a, b] = ["a", "b"].map(|name| digest(format!("{name} {index}")));
        let text = form.replace("{a}", &a).replace("{b}", &b);
        let ran = add(&install, text.replace("{B}", &b.to_uppercase()), DATE);
        assert!(ran.code == 0 && ran.json()["added"] == 2, "{form}: {ran:?}");
        expected.extend([a, b]);
    }
    let wide = format!("\u{feff}{}\r\n", digest("wide"));
    let wide = Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(add(&install, wide, DATE).json()["added"], 1);
    expected.push(digest("wide"));
    assert_eq!(add(&install, "", DATE).json()["added"], 0);

    notary.mine();
    install.json(&["anchor"]);
    notary.assert_anchored(&install, &expected);
}

#[test]
fn a_bad_file_is_refused_whole_and_its_line_is_named() {
    let notary = Notary::start();
    let install = notary.install("");
    let (good, other) = (digest("good"), digest("other"));
    for (text, naming) in [
        (format!("{good}\r\n\r\n{}\r\n", &other[1..]), "line 3"),
        (format!("{good}\n{other}0\n"), "line 2"),
        (format!("not a digest\n{good}\n"), "line 1"),
        (format!("{good}\n0x0x{other}\n"), "line 2"),
        (format!("{good},{other}\n"), "line 1: it has two digests"),
        (format!("{good},{}\n", &other[9..]), "line 1"),
        (format!("{good}\n1.23457E+63\n"), "line 2"),
        (format!("[\"{good}\", 7]"), "digests[1]"),
        (format!("[\"{good}\",\n"), "line 2"),
        (
            json!({"date": NEXT_DATE, "digests": [good]}).to_string(),
            "its date",
        ),
    ] {
        add(&install, text, DATE).assert_fails(2, naming);
    }
    add(&install, &good, "2999-01-01").assert_fails(2, "has not begun");
    add(&install, &good, "01/11/2026").assert_fails(2, "YYYY-MM-DD");
    let huge = std::fs::File::create(install.path().join("huge")).unwrap();
    huge.set_len(65 << 20).unwrap();
    install
        .run(&["anchor", "--add", "huge"])
        .assert_fails(2, "over the limit");
    install
        .run(&["anchor", "--add", "absent"])
        .assert_fails(2, "absent");
    assert_eq!(install.json(&["anchor"])["sealed_digests"], 0);
}

#[test]
fn a_digest_that_arrives_again_keeps_its_date_and_its_first_proof() {
    let notary = Notary::start();
    let install = notary.install("");
    let known = Vec::from_iter((0..600).map(digest));
    add(&install, known.join("\n"), DATE);
    notary.mine();
    install.json(&["anchor"]);
    let server = install.serve();
    let proof_of = |digest: &str| server.get(&format!("/v1/report/{digest}/proof")).bytes;
    let first_proof = proof_of(&known[0]);

    let all = [&known[..], &[digest("new")]].concat();
    let outcome = add(&install, all.join("\n"), NEXT_DATE).json();
    assert_eq!(
        (&outcome["added"], &outcome["already_known"]),
        (&json!(1), &json!(600))
    );
    notary.mine();
    install.json(&["anchor"]);
    assert_eq!(proof_of(&known[0]), first_proof);
    assert!(notary.confirms(&proof_of(&all[600]), &hex::decode(&all[600]).unwrap()));
    notary.assert_anchored(&install, &all);
}

#[test]
fn only_a_token_adds_digests_and_the_box_never_claims_their_reports() {
    crate::harness::wait_out_midnight();
    let notary = Notary::start();
    let settings = "api.tokens = ['sesame']\nreports.stored_per_day = 1";
    let shop = Shop::open(&notary.settings(settings));
    // Digests alone must not look like reports whose signing key was lost.
    shop.write("list", digest("from a file"));
    shop.install.json(&["anchor", "--add", "list"]);
    let server = shop.install.serve();
    let post = |headers: &[(&str, &str)], body: Value| {
        server.request("POST", "/v1/anchors", headers, body.to_string().as_bytes())
    };
    let (posted, token) = (digest("posted"), ("authorization", "Bearer sesame"));
    let relayed = [token, ("coldread-relayed-for", "203.0.113.9")];
    for stranger in [&[][..], &[("authorization", "Bearer wrong")], &relayed] {
        assert_eq!(post(stranger, json!({"digests": [posted]})).status, 401);
    }
    for (body, naming) in [
        (json!({}), "digests"),
        (json!({"digests": posted}), "expected a list"),
        (json!({"digests": [posted, "abc"]}), "digests[1]"),
        (json!({"digests": vec![&posted; 10_001]}), "at most 10000"),
        (
            json!({"digests": [posted], "date": "2999-01-01"}),
            "has not begun",
        ),
    ] {
        let refused = post(&[token], body);
        let detail = refused.json["detail"].as_str().unwrap();
        assert!(refused.status == 400 && detail.contains(naming), "{detail}");
    }
    let added = post(&[token], json!({"digests": vec![&posted; 10_000]})).json;
    assert_eq!(
        (&added["added"], &added["already_known"]),
        (&json!(1), &json!(9999))
    );
    let proof = || server.get(&format!("/v1/report/{posted}/proof"));
    assert_eq!(proof().json["error"], "not_stamped");

    // They use none of the day's cap on stored reports, and count as no check.
    let own = server.post("/v1/check", &json!({"url": URL})).json;
    assert_eq!(own["stored"], true);
    assert_eq!(server.get("/v1/stats").json["totals"]["checks"], 1);
    let report = server.get(&format!("/v1/report/{posted}"));
    assert!(report.status == 404 && report.json.to_string().contains("made elsewhere"));
    let date = added["date"].as_str().unwrap();
    let day = server.get(&format!("/v1/digests?date={date}")).json;
    let mut elsewhere = [digest("from a file"), posted.clone()];
    elsewhere.sort();
    assert_eq!(day["made_elsewhere"], json!(elsewhere));

    shop.install.json(&["anchor"]);
    assert_eq!(proof().status, 200);
    let union = shop
        .install
        .path()
        .join(format!("data/anchors/{date}/digests.txt"));
    let union = String::from_utf8(files(&shop.install)[&union].clone()).unwrap();
    assert_eq!(json!(Vec::from_iter(union.lines())), day["digests"]);
    assert_eq!(union.lines().count(), 3);
}

//! Seeded mutations of one sound input for each parser.

use alloy::primitives::{B256, Bytes};
use alloy::sol_types::SolValue;
use base64::Engine;
use serde_json::json;

use crate::chain::{BASE_USDC, TRANSFER_TOPIC};
use crate::sim::schemes::{Channel, Escrowed};
use crate::sim::web::directory;
use crate::sim::web::seller::{self, OfferKey};
use crate::sim::{Log, wallet};

type Parser = fn(&[u8]) -> bool;

const MUTATIONS: u32 = 400;
const SPLICES: [&[u8]; 8] = [
    b"0x",
    b"null",
    b"1e999",
    b"-1",
    b"\\ud800",
    b"[[[[",
    b"\xff\xff\xff\x7f",
    "é".as_bytes(),
];

fn sound_inputs() -> Vec<(&'static str, Parser, Vec<u8>)> {
    let word = B256::with_last_byte(200);
    let log = |index: u8| {
        json!({
            "address": BASE_USDC, "topics": [TRANSFER_TOPIC, word, word], "data": word, "blockNumber": "0x9",
            "blockHash": word, "blockTimestamp": 5, "transactionHash": word, "logIndex": format!("{index:#x}"),
        })
    };
    let mut compact = log(0);
    (compact["blockTimestamp"], compact["removed"]) = (json!("0x5"), json!(false));
    compact["transactionIndex"] = json!("0x0");
    let mut logs = vec![log(0), log(1), log(2)];
    let (buyer, shop) = (wallet("buyer"), wallet("shop"));
    let opening = Channel::new(buyer, shop).open(500);
    for logged in opening
        .into_iter()
        .chain(Escrowed::new(buyer, shop, 0).charge(500))
    {
        if let Log::Event(event) = logged {
            let mut marker = log(logs.len() as u8);
            (marker["address"], marker["topics"]) = (json!(event.address), json!(event.topics));
            marker["data"] = json!(alloy::hex::encode_prefixed(event.data));
            logs.push(marker);
        }
    }
    let logs = json!({"jsonrpc": "2.0", "id": 0, "result": logs});

    let terms = seller::terms("https://shop.example/api", wallet("shop"));
    let header = base64::engine::general_purpose::STANDARD.encode(terms.to_string());
    let (payload, key, did) = (
        seller::offer_payload(&terms),
        OfferKey::Ed25519(1),
        "did:web:shop.example",
    );
    let offers = [
        key.jws(&format!("{did}#key-1"), &payload),
        key.jws(&key.did_key(), &payload),
        key.jws(&key.did_jwk(), &payload),
    ];
    let offered = seller::with_offers(terms.clone(), &offers);
    let envelope = json!({
        "report": {"a": [1.5, "é", null]}, "digest": {"hex": "00"},
        "signature": {"alg": "Ed25519", "key_id": "k", "public_key": "A".repeat(43), "value": "A".repeat(86)},
    });

    let item = directory::item("https://shop.example/api", "Tea", &terms);
    let list = json!({"data": {"items": [item]}, "pagination": {"total": 1}});

    let magic = b"\0OpenTimestamps\0\0Proof\0\xbf\x89\xe2\xe8\x84\xe8\x92\x94\x01\x08";
    let pending = b"\xff\x00\x83\xdf\xe3\x0d\x2e\xf9\x0c\x8e\x09\x08http://a";
    let attested = b"\xf1\x01\x07\x08\x00\x05\x88\x96\x0d\x73\xd7\x19\x01\x01\x09";

    let approval = [
        &b"\x09\x5e\xa7\xb3"[..],
        &(BASE_USDC, 5).abi_encode_params(),
    ]
    .concat();
    let calls = vec![(BASE_USDC, 0, Bytes::from(approval)); 2];
    let batch = [&b"\x34\xfc\xd5\xbe"[..], &calls.abi_encode()].concat();
    let question = json!({"url": "https://shop.example/", "payment_required": terms, "policy": {"maxAmountUsd": 2}});
    let result = json!({"jsonrpc": "2.0", "result": {"isError": true, "structuredContent": terms}});
    let events = format!("text/event-stream\0data: {result}\n\n");
    let report = json!({"report": {
        "checked_at": "2026-10-01T00:00:00Z", "overall": "no_red_flags",
        "signals": [{"id": "payers", "severity": "amber", "message": "é"}],
    }});
    let digest_file = format!("digest,note\r\n{word},\"a\"\n\n{word:x} # again\n");
    let digest_answer = json!({"date": "2026-10-01", "digests": [word, word]}).to_string();
    let report_link = format!(
        "https://box.example/v1/report/{word:x}?secret={}",
        "7".repeat(32)
    );
    let pasted = format!("\"link\": \"(https://basescan.org/token/{BASE_USDC}?a={shop}).\",");
    let query = "I need Météo ＡＰＩ 天気を教えて https://shop.example/a%20b";
    vec![
        ("pasted", super::pasted, pasted.into()),
        ("search_query", super::search_query, query.into()),
        ("database_page", super::database_page, table_page()),
        ("digest_file", super::digest_file, digest_file.into()),
        ("digest_answer", super::digest_answer, digest_answer.into()),
        ("report_link", super::report_link, report_link.into()),
        ("calldata", super::calldata, batch),
        ("decision", super::decision, question.to_string().into()),
        ("log", super::log, compact.to_string().into()),
        ("tool_result", super::tool_result, events.into()),
        ("report", super::report, report.to_string().into()),
        ("logs", super::logs, logs.to_string().into()),
        (
            "challenge",
            super::challenge,
            format!("{header}\0{terms}").into(),
        ),
        (
            "offer",
            super::offer,
            format!("{offered}\0{}", key.document(did)).into(),
        ),
        ("list", super::list, list.to_string().into()),
        ("envelope", super::envelope, envelope.to_string().into()),
        (
            "proof",
            super::proof,
            [magic, word.as_slice(), b"\xf0\x02ab\x08", pending, attested].concat(),
        ),
    ]
}

/// A page as SQLite writes it, with short rows, a row longer than a sector, and a freed row.
fn table_page() -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let script = "PRAGMA page_size = 2048; CREATE TABLE notes (text); \
        INSERT INTO notes VALUES ('first'), ('freed'), (printf('%.1100c', 'x')), ('last'); \
        DELETE FROM notes WHERE text = 'freed'";
    let db = rusqlite::Connection::open(&file).unwrap();
    db.execute_batch(script).unwrap();
    std::fs::read(&file).unwrap().split_off(2048)
}

fn mutate(input: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let start = random.usize(..input.len());
    if random.bool() {
        input[start] = random.digit(16) as u8;
        return;
    }
    let end = input.len().min(start + random.usize(1..12));
    let replacement = match random.u8(..3) {
        0 => SPLICES[random.usize(..SPLICES.len())].to_vec(),
        1 => input[start..end].repeat(random.usize(2..40)),
        _ => vec![random.u8(..)],
    };
    input.splice(start..end, replacement);
}

/// With `FUZZ_CORPUS` set, it also writes the sound inputs there for `fuzz/run`.
#[test]
fn no_mutation_of_a_sound_input_panics() {
    let mut random = fastrand::Rng::with_seed(6);
    for (name, parse, sound) in sound_inputs() {
        assert!(parse(&sound), "{name}");
        let mut refused = 0;
        for _ in 0..MUTATIONS {
            let mut input = sound.clone();
            (0..random.u8(1..4)).for_each(|_| mutate(&mut input, &mut random));
            refused += u32::from(!parse(&input));
        }
        assert!((1..MUTATIONS).contains(&refused), "{name}: {refused}");
        if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
            let folder = std::path::Path::new(&corpus).join(name);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("sound"), sound).unwrap();
        }
    }
}

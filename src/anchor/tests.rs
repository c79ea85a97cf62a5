use std::path::Path;

use alloy::hex;
use alloy::primitives::B256;

use super::bitcoin::{BitcoinBlock, HeaderSource, ProofFinding, judge};
use super::ots::{BadProof, Limits, OtsProof};
use super::tree::{self, sha256};
use crate::config;
use crate::net::OperatorClient;
use crate::sim::Bitcoin;

const PENDING_AT_A: &str = "0083dfe30d2ef90c8e020161";
const PENDING_AT_B: &str = "0083dfe30d2ef90c8e020162";
const IN_BLOCK_5: &str = "000588960d73d719010105";

fn steps(text: &str) -> Result<OtsProof, BadProof> {
    OtsProof::from_steps(&[7; 32], &hex::decode(text).unwrap(), Limits::REPLY)
}

#[test]
fn bytes_that_would_crash_or_bloat_the_parser_are_refused() {
    let wide = "ffffffffffffffffff01";
    for (text, limit) in [
        (format!("000102030405060708{wide}"), "an integer's width"),
        (format!("000588960d73d719010a{wide}"), "an integer's width"),
        ("000102030405060708ffffff7f".into(), "a field's length"),
        ("f3".repeat(40) + IN_BLOCK_5, "a message's length"),
        ("08".repeat(300) + IN_BLOCK_5, "depth"),
        ("f3".repeat(7) + &"f2".repeat(99) + IN_BLOCK_5, "work"),
        (format!("ff{IN_BLOCK_5}").repeat(9), "attestations"),
        ("08".repeat(10_001), "size"),
    ] {
        assert_eq!(steps(&text), Err(BadProof::Over(limit)));
    }
    for text in ["", "ffff08", "f000", "000588960d73d71901020500", "99"] {
        assert!(matches!(steps(text), Err(BadProof::Malformed(_))), "{text}");
    }
}

#[test]
fn a_mangled_proof_is_refused_or_survives_a_round_trip() {
    let sound = format!("f002abcdff08f103010203ff{PENDING_AT_A}f3f203{IN_BLOCK_5}02{PENDING_AT_B}");
    let sound = steps(&sound).unwrap().into_file();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..20_000 {
        let mut bytes = sound.clone();
        for _ in 0..random.u8(1..4) {
            let place = random.usize(65..bytes.len());
            match random.u8(..3) {
                0 => bytes[place] = random.u8(..),
                1 => bytes.insert(place, [0, 8, 0xf0, 0xf3, 0xff][random.usize(..5)]),
                _ => drop(bytes.remove(place)),
            }
        }
        if let Ok(proof) = OtsProof::from_file(&bytes) {
            assert_eq!(OtsProof::from_file(&proof.clone().into_file()), Ok(proof));
            accepted += 1;
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn extending_joins_equal_steps_and_loses_nothing() {
    let first = steps(&format!("08{PENDING_AT_A}")).unwrap();
    let both = first.extended(&steps(&format!("08{PENDING_AT_B}")).unwrap());
    let both = both.unwrap();
    let joined = format!("08ff{PENDING_AT_A}{PENDING_AT_B}");
    assert_eq!(hex::encode(both.steps()), joined);
    assert_eq!(both.extended(&first).as_ref(), Ok(&both));

    let path = hex::decode(format!("08{IN_BLOCK_5}")).unwrap();
    let path = OtsProof::from_steps(&both.promises()[0].commitment, &path, Limits::REPLY);
    let upgraded = both.extended(&path.unwrap()).unwrap();
    assert_eq!(upgraded.claims()[0].height, 5);
    assert!(upgraded.includes(&both) && !both.includes(&upgraded));
}

#[test]
fn every_leaf_of_every_small_tree_leads_to_its_root() {
    for size in 1..40_u8 {
        let leaves: Vec<B256> = (0..size).map(|leaf| sha256(&[leaf])).collect();
        for leaf in &leaves {
            let path = tree::path(leaves.clone(), *leaf).unwrap();
            let end = path.iter().fold(leaf.to_vec(), |at, op| op.execute(&at));
            assert_eq!(end, tree::root(leaves.clone()).as_slice());
        }
    }
}

#[tokio::test]
#[ignore = "reads ../shared"]
async fn each_reference_proof_gives_its_listed_result() {
    let folder = Path::new("../shared/data/ots");
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let bitcoin = Bitcoin::start().unwrap();
    for block in
        crate::util::json::items(&crate::util::json::strict(&read("block-headers.json")).unwrap())
    {
        let header = hex::decode(block["header_hex"].as_str().unwrap()).unwrap();
        bitcoin.add(block["height"].as_u64().unwrap(), header);
    }
    let confirmed = |height, time| {
        format!(
            "{:?}",
            ProofFinding::Confirmed(BitcoinBlock { height, time })
        )
    };
    // The name, the start of its finding, its promises, and the start of its lowest root.
    let expected = [
        (
            "hello-world.txt",
            confirmed(358391, 1432827678),
            0,
            "8a1b66ec",
        ),
        ("osdsp.txt", confirmed(523364, 1526719849), 4, "3c4fe7e0"),
        ("bad-stamp.txt", "Wrong".into(), 0, "1bb49db8"),
        ("empty", "Uncheckable".into(), 0, "db29fdc2"),
        ("incomplete.txt", "Pending".into(), 1, ""),
        ("two-calendars.txt", "Pending".into(), 2, ""),
        ("merkle1.txt", "Pending".into(), 2, ""),
        ("merkle2.txt", "Pending".into(), 2, ""),
        ("merkle3.txt", "Pending".into(), 2, ""),
        ("unknown-notary.txt", "Pending".into(), 0, ""),
        ("known-and-unknown-notary.txt", "Pending".into(), 1, ""),
        (
            "local-calendar/digests.txt",
            "Uncheckable".into(),
            1,
            "18ec4fae",
        ),
    ];
    for bitcoind_url in [None, bitcoin.url().parse().ok()] {
        let settings = config::AnchorSettings {
            esplora_url: bitcoin.url().parse().ok(),
            bitcoind_url,
            ..config::Config::default().anchor
        };
        let source = HeaderSource::of(&settings, &OperatorClient::new().unwrap());
        for (name, finding, promises, root) in &expected {
            let bytes = read(&format!("{name}.ots"));
            let proof = OtsProof::from_file(&bytes).unwrap();
            assert_eq!(proof.digest(), sha256(&read(name)).as_slice(), "{name}");
            let found = format!("{:?}", judge(&proof, source.as_ref()).await);
            assert!(found.starts_with(finding), "{name}: {found}");
            assert_eq!(proof.promises().len(), *promises, "{name}");
            let lowest = proof.claims().into_iter().take(1);
            let shown: Vec<u8> = lowest.flat_map(|claim| claim.root).rev().collect();
            assert!(hex::encode(shown).starts_with(root), "{name}");
            assert_eq!(proof.into_file(), bytes, "{name}");
        }
    }
    let keccak = OtsProof::from_file(&read("different-blockchains.txt.ots"));
    let heights = keccak
        .unwrap()
        .claims()
        .into_iter()
        .map(|claim| claim.height);
    assert_eq!(heights.collect::<Vec<_>>(), [455_605]);

    let pending = OtsProof::from_file(&read("local-calendar/digests.txt.pending.ots")).unwrap();
    let upgraded = read("local-calendar/digests.txt.ots");
    assert!(pending.claims().is_empty());
    let extended = pending.extended(&OtsProof::from_file(&upgraded).unwrap());
    assert_eq!(extended.unwrap().into_file(), upgraded);
}

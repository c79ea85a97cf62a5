use std::cmp::Reverse;
use std::collections::BTreeSet;

use alloy::primitives::Address;
use coldread::sim::{Chain, Logged, Scripted};
use serde_json::{Value, json};

use super::{SWEEPER, is_real, window_start};

fn units(transfers: &[&Logged]) -> u128 {
    transfers.iter().map(|logged| logged.transfer.units).sum()
}

fn amount(transfers: &[&Logged]) -> Value {
    json!({"transfers": transfers.len(), "units": units(transfers).to_string()})
}

struct Payer<'a> {
    address: Address,
    all: Vec<&'a Logged>,
    real: Vec<&'a Logged>,
    pattern: &'static str,
    label: &'static str,
}

fn payer<'a>(address: Address, window: &'a [Logged], subjects: &[Address]) -> Payer<'a> {
    let sent = || {
        window
            .iter()
            .filter(|logged| logged.transfer.from == address)
    };
    let all: Vec<_> = sent()
        .filter(|l| subjects.contains(&l.transfer.to))
        .collect();
    let real: Vec<_> = all.iter().copied().filter(|l| is_real(l)).collect();
    let payees: BTreeSet<_> = sent()
        .filter(|l| is_real(l))
        .map(|l| l.transfer.to)
        .collect();
    let pattern = match real[..] {
        [] => "dust",
        [_] => "single",
        [first, .., last] if last.time - first.time <= 3600 => "burst_only",
        _ => "returned_after_1h",
    };
    let label = match () {
        () if real.is_empty() => "dust",
        () if subjects.contains(&address) => "self",
        () if address == SWEEPER.parse::<Address>().unwrap() => "known_sweeper",
        () if payees.len() >= 20 => "broad_payer",
        () => "repeat_or_narrow",
    };
    Payer {
        address,
        all,
        real,
        pattern,
        label,
    }
}

/// The summary at the head, with up to 1,000 rows.
pub fn summary(chain: &Scripted, subjects: &[Address], seconds: u64) -> Value {
    let from_block = window_start(chain, seconds);
    let mut window = chain.transfers();
    window.retain(|logged| logged.block >= from_block);
    let inbound: Vec<_> = window
        .iter()
        .filter(|l| subjects.contains(&l.transfer.to))
        .collect();
    let senders: BTreeSet<_> = inbound.iter().map(|logged| logged.transfer.from).collect();
    let mut payers: Vec<_> = senders
        .iter()
        .map(|&from| payer(from, &window, subjects))
        .collect();
    payers.sort_by_key(|p| {
        (
            Reverse((p.real.len(), p.all.len(), units(&p.all))),
            p.address,
        )
    });

    let labelled = |label| payers.iter().filter(move |payer| payer.label == label);
    let of_label = |label| {
        amount(
            &labelled(label)
                .flat_map(|p| p.all.clone())
                .collect::<Vec<_>>(),
        )
    };
    let outside = || {
        payers
            .iter()
            .filter(|payer| !["dust", "self"].contains(&payer.label))
    };
    let with = |pattern| outside().filter(|payer| payer.pattern == pattern).count();
    let real = inbound.iter().filter(|logged| is_real(logged)).count();
    let thousandths = |top: usize| (top * 2000 + real) / (2 * real);
    let rows = payers.iter().take(1000).map(|payer| {
        let seen = if payer.real.is_empty() {
            &payer.all
        } else {
            &payer.real
        };
        json!({
            "address": payer.address,
            "transfers": payer.all.len(),
            "real_transfers": payer.real.len(),
            "units": units(&payer.all).to_string(),
            "pattern": payer.pattern,
            "label": payer.label,
            "first_seen": seen[0].time,
            "last_seen": seen[seen.len() - 1].time,
        })
    });
    json!({
        "window": {"from_block": from_block, "to_block": chain.head(), "coverage": 1},
        "inbound": {
            "transfers": inbound.len(),
            "units": units(&inbound).to_string(),
            "distinct_payers": payers.len(),
        },
        "self_payments": amount(&labelled("self").flat_map(|p| p.real.clone()).collect::<Vec<_>>()),
        "repeats": {
            "payers": outside().count(),
            "with_2plus_transfers": with("burst_only") + with("returned_after_1h"),
            "burst_only": with("burst_only"),
            "returned_after_1h": with("returned_after_1h"),
        },
        "top_payer_share": (real > 0).then(|| thousandths(payers[0].real.len()) as f64 / 1000.0),
        "by_label": {
            "self": of_label("self"),
            "known_sweeper": of_label("known_sweeper"),
            "broad_payer": of_label("broad_payer"),
            "repeat_or_narrow": of_label("repeat_or_narrow"),
            "unclassified": of_label("unclassified"),
            "dust": of_label("dust"),
        },
        "payers": rows.collect::<Vec<_>>(),
        "payers_truncated": payers.len().saturating_sub(1000),
    })
}

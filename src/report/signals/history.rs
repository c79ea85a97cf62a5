//! E006, E007 and P016: what this installation saw earlier.

use super::Severity::{Amber, Info};
use super::{Signal, signal};
use crate::report::history::{History, PayToChange, PriceRise};
use crate::util::words::counted;

pub fn signals(history: &History) -> Vec<Signal> {
    let changed = |id, what: &str, at: &Option<String>| {
        let text = format!("This URL's {what} last changed by {}.", at.as_ref()?);
        Some(signal(id, Info, text))
    };
    let shared = (history.other_hosts_count > 0).then(|| {
        let hosts = counted(history.other_hosts_count as u64, "other host");
        let text = format!("{hosts} named the same payTo. Any host can name any address.");
        signal("P016", Info, text)
    });
    let pay_to = match &history.pay_to_change {
        Some(change) => Some(new_pay_to(change)),
        None => changed("E006", "payTo", &history.pay_to_changed_at),
    };
    let price = match &history.price_rise {
        Some(rise) => Some(steep_rise(rise)),
        None => changed("E007", "price", &history.price_changed_at),
    };
    [pay_to, price, shared].into_iter().flatten().collect()
}

fn new_pay_to(change: &PayToChange) -> Signal {
    let [old, new] = [&change.old, &change.new].map(|addresses| match addresses.is_empty() {
        true => "something that is no address".to_owned(),
        false => addresses.join(", "),
    });
    let text = format!("This URL's payTo changed in the last seven days, from {old} to {new}.");
    signal("E006", Amber, text)
}

fn steep_rise(rise: &PriceRise) -> Signal {
    let text = format!(
        "This URL's price rose over tenfold in the last seven days, from {} to {} atomic units.",
        rise.old.0, rise.new.0
    );
    signal("E007", Amber, text)
}

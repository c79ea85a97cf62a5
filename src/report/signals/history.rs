//! E006, E007 and P016: what earlier reports saw.

use super::Severity::Info;
use super::{Signal, signal};
use crate::report::history::History;

pub fn signals(history: &History) -> Vec<Signal> {
    let changed = |id, what: &str, at: &Option<String>| {
        let text = format!("This URL's {what} last changed by {}.", at.as_ref()?);
        Some(signal(id, Info, text))
    };
    let shared = (history.other_hosts_count > 0).then(|| {
        let count = history.other_hosts_count;
        let text =
            format!("{count} other host(s) named the same payTo. Any host can name any address.");
        signal("P016", Info, text)
    });
    let pay_to = changed("E006", "payTo", &history.pay_to_changed_at);
    let price = changed("E007", "price", &history.price_changed_at);
    [pay_to, price, shared].into_iter().flatten().collect()
}

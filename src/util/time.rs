//! Times as they are written out.

use chrono::{DateTime, SecondsFormat, Utc};

/// In seconds.
pub const DAY: u64 = 86_400;

/// RFC 3339, to the millisecond.
pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Unix seconds in RFC 3339, to the second.
pub fn iso_time(seconds: u64) -> String {
    let time = DateTime::from_timestamp(seconds.cast_signed(), 0).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Ends when the system clock shows an earlier time than it did before, starting at `last_reading`.
pub async fn until_the_clock_goes_back(mut last_reading: DateTime<Utc>) {
    loop {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        let now = Utc::now();
        if now < last_reading {
            return;
        }
        last_reading = now;
    }
}

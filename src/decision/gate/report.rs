//! A payment against the stored report that it names.

use std::sync::Arc;

use anyhow::Result;
use chrono::{DateTime, Utc};

use super::payment::PaymentIntent;
use crate::report::stored::{LiveEntry, StoredAnswer, StoredReport};
use crate::report::{MAX_AGE_HOURS, Overall, ReportLookup, ReportReader, ReportStore};
use crate::trade::field::Link;
use crate::trade::findings::{Code, Findings};
use crate::trade::market::Decimal;
use crate::x402::Entry;

impl PaymentIntent {
    /// `None` if it names none, or one that is not kept or is closed to this reader.
    pub async fn named_report(
        &self,
        store: &Arc<ReportStore>,
        reader: ReportReader,
    ) -> Result<Option<StoredReport>> {
        let (Some(&link), store) = (self.report_digest.good(), store.clone()) else {
            return Ok(None);
        };
        match tokio::task::spawn_blocking(move || store.get(link, reader, Utc::now())).await?? {
            ReportLookup::Found(kept) => Ok(Some(StoredAnswer::of(&kept.envelope).report)),
            _ => Ok(None),
        }
    }

    pub fn judge_against(
        &self,
        report: Option<&StoredReport>,
        now: DateTime<Utc>,
        out: &mut Findings,
    ) {
        out.record("report_terms", report.is_some());
        match report {
            Some(report) => judge_report(report, self, now, out),
            None if self.report_digest.is_missing() => {}
            None => out.block(
                Code::ReportNotFound,
                "No report with that digest is kept here, so the terms cannot be compared. Name a private report by its whole report_url.",
            ),
        }
    }
}

fn judge_report(
    report: &StoredReport,
    payment: &PaymentIntent,
    now: DateTime<Utc>,
    out: &mut Findings,
) {
    let challenge = &report.parts.live_challenge;
    let is_covered = |entry| covers(entry, payment) == Some(true);
    let was_checked = |resource: &Link| {
        let mut urls = challenge.final_url.iter().chain([&report.subject.url]);
        urls.any(|url| resource.is(url) || resource.is(without_query(url)))
    };
    if !challenge.accepts.iter().any(is_covered) {
        out.block(Code::ReportTermsMismatch, "The scheme, network, asset, payTo and amount are not those of any entry in the report.");
    } else if !payment.terms.resource.good().is_none_or(was_checked) {
        out.block(
            Code::ReportTermsMismatch,
            "The resource is not the URL that the report checked.",
        );
    }
    if report
        .time()
        .is_none_or(|time| now - time > chrono::Duration::hours(MAX_AGE_HOURS.cast_signed()))
    {
        out.caution(
            Code::ReportStale,
            format!("The report is over {MAX_AGE_HOURS} hours old."),
        );
    }
    if report.overall.known == Some(Overall::RedFlags) {
        out.caution(Code::ReportRedFlags, "The report found red flags.");
    }
}

/// Sellers often name a resource without the query that it was called with.
fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(path, _)| path)
}

/// `None` if a term cannot be read.
fn covers(entry: &LiveEntry, payment: &PaymentIntent) -> Option<bool> {
    let terms = &payment.terms;
    let (asked, checked) = (
        terms.amount.good()?.0,
        Entry::whole_number(&entry.amount.as_str().into())?,
    );
    // Some sellers shave a few units off each invoice to tell payments apart.
    let is_same_price =
        asked <= checked && Decimal::shortfall_pct(asked, checked) <= Decimal::whole(1);
    Some(
        is_same_price
            && terms
                .scheme
                .good()?
                .eq_ignore_ascii_case(entry.scheme.as_str())
            && terms.network.good()?.is(entry.network.as_str())
            && terms.asset.good()?.is(entry.asset.as_str())
            && terms.pay_to.good()?.is(entry.pay_to.as_str()),
    )
}

#[cfg(test)]
mod tests {
    use alloy::primitives::Address;
    use serde_json::json;

    use super::*;
    use crate::decision::gate::intent::Intent;
    use crate::report::stored::read_part;

    #[test]
    fn an_old_or_red_report_is_a_caution() {
        let (usdc, payee) = (crate::chain::BASE_USDC, Address::repeat_byte(7));
        let request = json!({"scheme": "exact", "network": "base", "asset": usdc, "payTo": payee, "amount": "1"});
        let Ok(Intent::Payment(payment)) = Intent::parse(&request) else {
            panic!("not a payment");
        };
        let codes = |hours_ago, overall| {
            let accepts = json!([{"scheme": "exact", "network": "eip155:8453", "asset": usdc, "pay_to": payee, "amount": "1"}]);
            let report = json!({
                "subject": {"url": "https://shop.test/"},
                "checked_at": Utc::now() - chrono::Duration::hours(hours_ago),
                "overall": overall,
                "parts": {"live_challenge": {"accepts": accepts}},
            });
            let mut out = Findings::default();
            judge_report(&read_part(report), &payment, Utc::now(), &mut out);
            out.reasons
                .iter()
                .map(|reason| reason.code)
                .collect::<Vec<_>>()
        };
        assert_eq!(codes(23, "attention"), []);
        assert_eq!(
            codes(25, "red_flags"),
            [Code::ReportStale, Code::ReportRedFlags]
        );
    }
}

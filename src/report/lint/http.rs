//! How the endpoint answers, apart from what its terms say.

use hyper::Method;
use url::Url;

use super::finding::{Level, LintFindings};
use crate::net::Response;
use crate::report::endpoint::Probe;
use crate::report::evidence::CheckEvidence;
use crate::report::terms::{Term, Terms};
use crate::x402::{Carrier, TERMS_HEADER};

const SLOW_MILLIS: u64 = 5000;
/// What Node's `fetch` takes unless it is told otherwise.
const NODE_HEADER_BYTES: usize = 16 * 1024;

/// What one answer shows by itself.
pub fn lint(asked: &Url, chosen: &Probe, response: &Response, out: &mut LintFindings) {
    if response.redirects > 0 {
        out.warn(
            "X004",
            "The URL redirects, and some clients drop the payment header when they follow.",
        )
        .fix("Publish the URL that answers, or serve the 402 here.")
        .found(&response.url.as_str().into());
    }
    if asked.scheme() == "http" || response.url.scheme() == "http" {
        out.warn(
            "X005",
            "The endpoint uses plain http, so anyone on the path can change the payTo.",
        )
        .fix("Serve it over https.");
    }
    if chosen.millis > SLOW_MILLIS {
        out.warn("X008", format!("The answer took {} ms.", chosen.millis))
            .fix("Send the 402 before doing any slow work.");
    }
    let status = response.status.as_u16();
    if chosen.wants_input() {
        let message = format!(
            "The endpoint needs input before it names a price (HTTP {status}), \
             so its terms are unknown."
        );
        out.warn("X200", message).fix(
            "Buyers: check again with the query or body that it needs. \
             Sellers: send the 402 before validating input.",
        );
    } else if !chosen.asks_for_payment() {
        out.error(
            "X002",
            format!("An unpaid {} gets HTTP {status}, not 402.", chosen.method),
        )
        .fix("Check the URL, and put the x402 middleware in front of this route.");
    } else if status == 402 {
        lint_headers(response, out);
    }
}

/// What shows only beside the preflight, the other method's answer and the repeated request.
pub fn compare(evidence: &CheckEvidence, response: &Response, out: &mut LintFindings) {
    if evidence.pay_to_rotates {
        out.info(
            "X206",
            "The payTo rotates: a second request named another. The \
            payee fingerprint cannot stay fresh.",
        )
        .fix("Nothing is wrong. A fixed payTo would let buyers see a payment history.");
    }
    if response.status == 402 {
        lint_cors(evidence, response, out);
        if let Some(other) = &evidence.answers.other {
            lint_other_method(evidence, other, out);
        }
    }
}

fn lint_headers(response: &Response, out: &mut LintFindings) {
    let cache_control = response
        .header("cache-control")
        .unwrap_or_default()
        .to_lowercase();
    let allows_caching = |directive: &str| match directive.split_once('=') {
        Some(("max-age" | "s-maxage", seconds)) => seconds.contains(|c| matches!(c, '1'..='9')),
        _ => directive == "public",
    };
    if cache_control.split(',').map(str::trim).any(allows_caching) {
        out.warn(
            "X007",
            "Caches may keep the 402, and serve it to a buyer who has paid.",
        )
        .fix("Send Cache-Control: no-store.");
    }
    if response.header_bytes() > NODE_HEADER_BYTES {
        out.warn(
            "X203",
            "The headers are over 16 KiB, which Node's fetch and many proxies refuse.",
        )
        .fix("Shorten the examples and schemas in the extensions.");
    }
}

fn lint_cors(evidence: &CheckEvidence, response: &Response, out: &mut LintFindings) {
    if response.header("access-control-allow-origin").is_none() {
        out.info(
            "X009",
            "The 402 has no CORS headers, so agents in a browser cannot read it.",
        )
        .fix("Send Access-Control-Allow-Origin, and expose PAYMENT-REQUIRED.");
        return;
    }
    let names = |list: &str, header: &str| {
        list.split(',')
            .map(str::trim)
            .any(|name| name == "*" || name.eq_ignore_ascii_case(header))
    };
    let in_header = evidence
        .challenge()
        .is_some_and(|challenge| challenge.carrier == Carrier::Header);
    let exposed = response
        .header("access-control-expose-headers")
        .unwrap_or_default();
    if in_header && !names(&exposed, TERMS_HEADER) {
        out.info(
            "X009",
            "Browsers hide the PAYMENT-REQUIRED header, since it is not exposed.",
        )
        .fix("Add it to Access-Control-Expose-Headers.");
    }
    let preflight = &evidence.site.preflight;
    let allowed = preflight.header("access-control-allow-headers");
    let bars_payment = allowed
        .is_some_and(|list| !names(&list, "payment-signature") && !names(&list, "x-payment"));
    if bars_payment || preflight.status().is_some_and(|status| status >= 400) {
        out.info(
            "X009",
            "The CORS preflight does not let a browser send the payment header.",
        )
        .fix("Answer OPTIONS with 204, and allow PAYMENT-SIGNATURE and X-PAYMENT.");
    }
}

fn lint_other_method(evidence: &CheckEvidence, other: &Probe, out: &mut LintFindings) {
    if other.status() == Some(402) {
        compare_methods(evidence, other, out);
    } else {
        let is_intended = get_describes_post(evidence, other);
        lint_unpaid_method(&evidence.answers.chosen, other, is_intended, out);
    }
}

/// For an endpoint that gives a 402 to only one of GET and POST.
pub fn lint_unpaid_method(
    chosen: &Probe,
    other: &Probe,
    is_intended: bool,
    out: &mut LintFindings,
) {
    let unpaid_status = other.status().filter(|status| *status != 402);
    let (Some(402), Some(status)) = (chosen.status(), unpaid_status) else {
        return;
    };
    let (paid, unpaid) = (&chosen.method, &other.method);
    let level = match other.is_refusal() || is_intended {
        true => Level::Info,
        false => Level::Warn,
    };
    let message = format!("Only {paid} gets a 402; {unpaid} gets HTTP {status}.");
    out.add(level, "X002", message).fix(format!(
        "Make sure that {unpaid} gives nothing paid away, and \
         name the method in the bazaar extension."
    ));
}

/// A free JSON answer to GET beside a paid POST is a known way to describe a route.
fn get_describes_post(evidence: &CheckEvidence, get: &Probe) -> bool {
    let is_json = get.response().is_some_and(|reply| reply.is_marked("json"));
    let is_documented = |method| {
        evidence
            .site
            .operation(evidence.request.url.path(), method)
            .is_some()
    };
    let is_intended = evidence.answers.chosen.is_declared()
        || [Method::GET, Method::POST].iter().all(is_documented);
    get.method == Method::GET && get.status() == Some(200) && is_json && is_intended
}

fn compare_methods(evidence: &CheckEvidence, other: &Probe, out: &mut LintFindings) {
    let chosen = &evidence.answers.chosen;
    let rotates = evidence.pay_to_rotates;
    let terms = |probe: &Probe| {
        let terms = probe.entries().iter().map(Term::of);
        Terms::sorted(terms.map(|term| if rotates { term.without_payee() } else { term }))
    };
    if !terms(chosen).drift_to(&terms(other)).is_tolerable() {
        out.warn(
            "X132",
            format!(
                "GET and POST name different terms. This report describes {}.",
                chosen.method
            ),
        )
        .fix("Offer the same terms on both, or answer 405 to the method that is not for sale.");
    }
    let has_bazaar = |probe: &Probe| {
        probe
            .challenge()
            .is_some_and(|terms| !terms.extension("bazaar").is_null())
    };
    if has_bazaar(chosen) != has_bazaar(other) {
        out.info("X133", "Only one of GET and POST has the bazaar extension.")
            .fix("Send it with both.");
    }
}

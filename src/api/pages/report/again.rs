//! The form that makes a new report on the same request.

use maud::{Markup, html};

use crate::api::pages::form::body_field;
use crate::api::pages::wording::PUBLICITY;
use crate::report::stored::StoredReport;

pub fn render(report: &StoredReport) -> Markup {
    let (subject, live) = (&report.subject, &report.parts.live_challenge);
    let mut hidden = vec![
        ("url", subject.url.clone()),
        ("pay_to", subject.expected_pay_to.clone()),
    ];
    let named_method = report.named_method();
    hidden.extend(named_method.map(|method| ("method", method.to_owned())));
    if let Some(agent) = &subject.agent {
        hidden.push(("agent_id", agent.agent_id.as_str().to_owned()));
        hidden.push(("chain_id", agent.chain_id.as_str().to_owned()));
    }
    let may_need_a_body = live.accepts.is_empty() && live.http_status.is_some();
    html! {
        form.card method="post" action="/" {
            div.spread {
                @if named_method != Some("GET") {
                    details open[may_need_a_body] {
                        summary { "Does the seller want input first?" }
                        (body_field(subject.body.as_deref().unwrap_or_default()))
                    }
                }
                button.button.quiet { "Check again" }
            }
            small { (PUBLICITY) }
            @for (field, value) in hidden { input type="hidden" name=(field) value=(value); }
        }
    }
}

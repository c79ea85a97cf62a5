//! The page of the self-checks, and its forms. They POST, so that no URL lands in a proxy's log.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};

use super::{MAX_BODY_BYTES, SelfChecks, log_answer, results};
use crate::api::App;
use crate::api::caller::Caller;
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::api::pages::form::Form;
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::widgets::sentence;
use crate::selfcheck::ownership::{ChallengeInput, ProofInput, ProofMethod};
use crate::selfcheck::{repo, x402};

const HOME: &str = "/self-check";

#[derive(Clone, Copy)]
enum Check {
    X402,
    Challenge,
    Ownership,
    Repo,
}

const CHECKS: [Check; 4] = [Check::X402, Check::Challenge, Check::Ownership, Check::Repo];

pub fn routes() -> Router<Arc<App>> {
    let start = Router::new().route(HOME, get(home));
    CHECKS.into_iter().fold(start, |router, check| {
        router.route(&check.path(), check.route())
    })
}

async fn home(State(app): State<Arc<App>>) -> Page {
    let body = html! {
        div.hero {
            h1 { "Check your own service" }
            p.lead { "For sellers. Nothing is paid, and no result is stored." }
        }
        @for check in CHECKS { (check.card(&app.selfchecks, None)) }
    };
    Page::new(HOME, "Self-checks", body)
}

async fn submit(
    check: Check,
    Visit { app, caller }: Visit,
    input: Body,
) -> Result<Response, PageError> {
    let form = Form::read(input, MAX_BODY_BYTES).await?;
    let outcome = check.run(&app.selfchecks, caller, &form).await;
    log_answer(check.name(), &outcome);
    let page = |top: Markup, next: Check| {
        let body = html! {
            h1 { "Self-check" }
            (top)
            (next.card(&app.selfchecks, Some(&form)))
        };
        Page::new(HOME, check.title(), body)
    };
    Ok(match (outcome.map_err(PageError), check) {
        (Ok(result), Check::Challenge) => page(result, Check::Ownership).into_response(),
        (Ok(result), _) => page(result, check).into_response(),
        (Err(error), _) => error.respond_with(page(error.notice(), check)),
    })
}

impl Check {
    fn name(self) -> &'static str {
        match self {
            Self::X402 => "x402",
            Self::Challenge => "challenge",
            Self::Ownership => "ownership",
            Self::Repo => "repo",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::X402 => "Can buyers read my 402?",
            Self::Challenge => "Ownership, step 1: get a token",
            Self::Ownership => "Ownership, step 2: verify it",
            Self::Repo => "What does my repository show?",
        }
    }

    fn path(self) -> String {
        format!("{HOME}/{}", self.name())
    }

    fn route(self) -> MethodRouter<Arc<App>> {
        let submit = async move |visit: Visit, input: Body| submit(self, visit, input).await;
        get(async || Redirect::to(HOME)).post(submit)
    }

    async fn run(
        self,
        checks: &SelfChecks,
        caller: Caller,
        form: &Form,
    ) -> Result<Markup, ApiError> {
        let (endpoint, owner_address) = (form.text("endpoint"), form.text("ownerAddress"));
        Ok(match self {
            Self::X402 => {
                let input = x402::Input {
                    url: form.text("url"),
                    method: Some(form.text("method")),
                };
                results::measurement(&checks.x402(caller, &input).await?)
            }
            Self::Challenge => {
                let days = Some(form.text("validDays")).filter(|days| !days.is_empty());
                let days = days.map(|days| days.parse()).transpose();
                let not_days = |_| ApiError::bad_request("validDays: expected a whole number");
                let input = ChallengeInput {
                    endpoint,
                    owner_address,
                    valid_days: days.map_err(not_days)?,
                };
                results::challenge(&checks.challenge(caller, &input)?)
            }
            Self::Ownership => {
                let input = ProofInput {
                    endpoint,
                    owner_address,
                    method: match form.text("method").as_str() {
                        "dns-txt" => ProofMethod::DnsTxt,
                        "well-known-file" => ProofMethod::WellKnownFile,
                        _ => return Err(ApiError::bad_request("method: choose DNS or the file")),
                    },
                    signature: Some(form.text("signature")),
                };
                results::proof(&checks.proof(caller, &input).await?)
            }
            Self::Repo => {
                let input = repo::Input {
                    repo: form.text("repo"),
                };
                results::readiness(&checks.repo(caller, &input).await?)
            }
        })
    }

    /// The form, filled in as it was sent; or why there is none.
    fn card(self, selfchecks: &SelfChecks, sent: Option<&Form>) -> Markup {
        let checks = &selfchecks.checks;
        let off = match self {
            Self::X402 => checks.x402().err(),
            Self::Challenge | Self::Ownership => checks.ownership().err(),
            Self::Repo => checks.repo().err(),
        };
        html! {
            section.card {
                h2 { (self.title()) }
                @match off {
                    Some(reason) => p.muted { (sentence(&reason.to_string())) },
                    None => form method="post" action=(self.path()) { (self.fields(Fields(sent))) },
                }
            }
        }
    }

    fn fields(self, fields: Fields) -> Markup {
        let claim = html! {
            (fields.required("endpoint", "Endpoint", "https://shop.example/api"))
            (fields.required("ownerAddress", "Owner's address", "0x…"))
        };
        let places = [
            ("dns-txt", "DNS TXT record"),
            ("well-known-file", "Well-known file"),
        ];
        html! {
            @match self {
                Self::X402 => {
                    (fields.required("url", "Endpoint", "https://shop.example/api"))
                    (fields.method("Method", [("POST", "POST"), ("GET", "GET")]))
                    button { "Measure" }
                }
                Self::Challenge => {
                    (claim)
                    (fields.optional("validDays", "Days until the token expires (optional)"))
                    button { "Get the token" }
                }
                Self::Ownership => {
                    (claim)
                    (fields.method("Published as", places))
                    (fields.optional("signature", "The address's signature of the token (optional)"))
                    button { "Verify" }
                }
                Self::Repo => {
                    (fields.required("repo", "Public GitHub repository", "owner/name"))
                    p.muted { "Eight signals related to the EU Cyber Resilience Act. It is no compliance check." }
                    button { "Read the signals" }
                }
            }
        }
    }
}

struct Fields<'a>(Option<&'a Form>);

impl Fields<'_> {
    fn sent(&self, name: &str) -> Option<String> {
        self.0.map(|form| form.text(name))
    }

    fn required(&self, name: &str, label: &str, example: &str) -> Markup {
        html! {
            label {
                (label)
                input name=(name) value=[self.sent(name)] placeholder=(example) required
                    spellcheck="false" autocapitalize="off";
            }
        }
    }

    fn optional(&self, name: &str, label: &str) -> Markup {
        html! { label { (label) input name=(name) value=[self.sent(name)] spellcheck="false"; } }
    }

    fn method(&self, label: &str, options: [(&str, &str); 2]) -> Markup {
        let chosen = self.sent("method").unwrap_or_default();
        html! {
            label {
                (label)
                select name="method" {
                    @for (value, text) in options {
                        option value=(value) selected[value == chosen] { (text) }
                    }
                }
            }
        }
    }
}

//! The page of the self-checks, and its forms. They POST, so that no URL lands in a proxy's log.

mod results;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};

use super::form::{Form, METHODS, body_field, method_field};
use super::layout::{Page, PageError};
use super::widgets::sentence;
use crate::api::body::{MAX_SELF_CHECK_BYTES, Upload};
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::api::monitoring::log_self_check;
use crate::app::{App, Caller};
use crate::selfcheck::x402::X402CheckInput;

const HOME: &str = "/self-check";

#[derive(Clone, Copy)]
enum SelfCheck {
    X402,
    Challenge,
    Ownership,
    Repo,
}

const CHECKS: [SelfCheck; 4] = [
    SelfCheck::X402,
    SelfCheck::Challenge,
    SelfCheck::Ownership,
    SelfCheck::Repo,
];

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
        @for check in CHECKS { (check.card(&app, &Form::default())) }
    };
    Page::new(HOME, "Self-checks", body)
}

async fn submit(
    check: SelfCheck,
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Response, PageError> {
    let form = Form::read(&mut upload, MAX_SELF_CHECK_BYTES).await?;
    let outcome = check.run(&app, caller, &form).await;
    log_self_check(check.name(), &outcome);
    let page = |top: Markup, next: SelfCheck| {
        let body = html! {
            h1 { "Self-check" }
            (top)
            (next.card(&app, &form))
        };
        Page::new(HOME, check.title(), body)
    };
    Ok(match (outcome.map_err(PageError), check) {
        (Ok(result), SelfCheck::Challenge) => page(result, SelfCheck::Ownership).into_response(),
        (Ok(result), _) => page(result, check).into_response(),
        (Err(error), _) => error.respond_with(page(error.notice(), check)),
    })
}

impl SelfCheck {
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
            Self::X402 => "Can buyers pay my 402?",
            Self::Challenge => "Ownership, step 1: get a token",
            Self::Ownership => "Ownership, step 2: verify it",
            Self::Repo => "What does my repository show?",
        }
    }

    fn path(self) -> String {
        format!("{HOME}/{}", self.name())
    }

    fn route(self) -> MethodRouter<Arc<App>> {
        let submit = async move |visit: Visit, upload: Upload| submit(self, visit, upload).await;
        get(async || Redirect::to(HOME)).post(submit)
    }

    async fn run(self, app: &App, caller: Caller, form: &Form) -> Result<Markup, ApiError> {
        Ok(match self {
            Self::X402 => {
                let input = X402CheckInput {
                    body: form.json_body()?,
                    ..form.input()?
                };
                let answer = app.x402_self_check(caller, input).await?;
                results::measurement(&answer, &app.config.api.base_url())
            }
            Self::Challenge => {
                results::challenge(&app.ownership_challenge(caller, form.input()?).await?)
            }
            Self::Ownership => results::proof(&app.ownership_proof(caller, form.input()?).await?),
            Self::Repo => results::readiness(&app.repo_self_check(caller, form.input()?).await?),
        })
    }

    /// The form, filled in as it was sent; or why there is none.
    fn card(self, app: &App, sent: &Form) -> Markup {
        let off = match self {
            Self::X402 => app.offers_x402_self_check().err(),
            Self::Challenge | Self::Ownership => app.offers_ownership().err(),
            Self::Repo => app.offers_repo_self_check().err(),
        };
        html! {
            section.card {
                h2 { (self.title()) }
                @match off {
                    Some(reason) => p.muted { (sentence(&reason.detail)) },
                    None => form method="post" action=(self.path()) { (self.fields(sent)) },
                }
            }
        }
    }

    fn fields(self, form: &Form) -> Markup {
        let claim = html! {
            (form.required_input("endpoint", "Endpoint", "https://shop.example/api"))
            (form.required_input("ownerAddress", "Owner's address", "0x…"))
        };
        let places = [
            ("dns-txt", "DNS TXT record"),
            ("well-known-file", "Well-known file"),
        ];
        html! {
            @match self {
                Self::X402 => {
                    (form.required_input("url", "Endpoint", "https://shop.example/api"))
                    (method_field("Method", &METHODS, &form.text("method")))
                    (body_field(&form.text("body")))
                    button { "Measure" }
                }
                Self::Challenge => {
                    (claim)
                    (form.optional_input("validDays", "Days until the token expires (optional)"))
                    button { "Get the token" }
                }
                Self::Ownership => {
                    (claim)
                    (method_field("Published as", &places, &form.text("method")))
                    (form.optional_input("signature", "The address's signature of the token (optional)"))
                    button { "Verify" }
                }
                Self::Repo => {
                    (form.required_input("repo", "Public GitHub repository", "owner/name"))
                    p.muted { "Eight signals related to the EU Cyber Resilience Act. It is no compliance check." }
                    button { "Read the signals" }
                }
            }
        }
    }
}

/// Text inputs, filled in as they were sent.
impl Form {
    fn required_input(&self, name: &str, label: &str, example: &str) -> Markup {
        html! {
            label {
                (label)
                input name=(name) value=(self.text(name)) placeholder=(example) required
                    spellcheck="false" autocapitalize="off";
            }
        }
    }

    fn optional_input(&self, name: &str, label: &str) -> Markup {
        html! { label { (label) input name=(name) value=(self.text(name)) spellcheck="false"; } }
    }
}

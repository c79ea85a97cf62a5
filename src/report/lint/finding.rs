use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::x402::SellerText;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = LintLevel)]
pub enum Level {
    /// A stock x402 client cannot pay, or would pay wrongly.
    Error,
    Warn,
    Info,
}

/// `message` and `fix` are all our own words; the seller's go in `seller_text`.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = LintFinding)]
pub struct Finding {
    pub id: &'static str,
    pub severity: Level,
    pub message: String,
    pub fix: String,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The value that was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seller_text: Option<SellerText>,
}

impl Finding {
    pub fn fix(&mut self, fix: impl Into<String>) -> &mut Self {
        self.fix = fix.into();
        self
    }

    pub fn at(&mut self, place: &str) -> &mut Self {
        self.place = Some(place.to_owned());
        self
    }

    pub fn found(&mut self, value: &Value) -> &mut Self {
        self.seller_text = SellerText::of(value);
        self
    }
}

#[derive(Default)]
pub struct LintFindings(pub Vec<Finding>);

impl LintFindings {
    pub fn add(
        &mut self,
        severity: Level,
        id: &'static str,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.0.push_mut(Finding {
            id,
            severity,
            message: message.into(),
            fix: String::new(),
            place: None,
            seller_text: None,
        })
    }

    pub fn error(&mut self, id: &'static str, message: impl Into<String>) -> &mut Finding {
        self.add(Level::Error, id, message)
    }

    pub fn warn(&mut self, id: &'static str, message: impl Into<String>) -> &mut Finding {
        self.add(Level::Warn, id, message)
    }

    pub fn info(&mut self, id: &'static str, message: impl Into<String>) -> &mut Finding {
        self.add(Level::Info, id, message)
    }

    pub fn count(&self, level: Level) -> usize {
        self.0
            .iter()
            .filter(|finding| finding.severity == level)
            .count()
    }
}

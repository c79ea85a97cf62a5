//! What is about to be signed, in the one form that is hashed. Reading that form again gives itself.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::GateError;
use super::payment::PaymentIntent;
use crate::trade::policy::{self, Policy};
use crate::trade::sent::{IntentKind, RawRequest};
use crate::trade::transaction::Transaction;
use crate::util::json;

const PAYMENT_FIELDS: [&str; 5] = ["scheme", "network", "asset", "amount", "payTo"];
const TRANSACTION_FIELDS: [&str; 3] = ["to", "data", "value"];

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Intent {
    Payment(Box<PaymentIntent>),
    Transaction(Box<Transaction>),
}

impl Intent {
    pub fn parse(request: &Value) -> Result<Self, GateError> {
        let kind = kind_of(request).map_err(|problem| GateError::InvalidKind(problem.into()))?;
        policy::refuse_stray_keys(request, &[]).map_err(GateError::InvalidPolicy)?;
        let policy = Policy::parse(&request["policy"]).map_err(GateError::InvalidPolicy)?;
        let under = |name| RawRequest::under(request, name);
        Ok(match kind {
            IntentKind::Payment => {
                Self::Payment(PaymentIntent::read(under("payment"), policy).into())
            }
            IntentKind::Transaction => {
                Self::Transaction(Transaction::read(under("transaction"), policy).into())
            }
        })
    }

    pub fn kind(&self) -> IntentKind {
        match self {
            Self::Payment(_) => IntentKind::Payment,
            Self::Transaction(_) => IntentKind::Transaction,
        }
    }

    pub fn policy(&self) -> &Policy {
        match self {
            Self::Payment(payment) => &payment.policy,
            Self::Transaction(transaction) => &transaction.policy,
        }
    }

    pub fn hash(&self) -> String {
        json::sha256_hex(json::canonical(&json!(self)))
    }
}

fn kind_of(request: &Value) -> Result<IntentKind, &'static str> {
    if !request["kind"].is_null() {
        return IntentKind::deserialize(&request["kind"])
            .map_err(|_| "kind must be \"payment\" or \"transaction\"");
    }
    let has_any = |names: &[&str]| names.iter().any(|name| !request[name].is_null());
    let signs = match (has_any(&["payment"]), has_any(&["transaction"])) {
        (false, false) => (has_any(&PAYMENT_FIELDS), has_any(&TRANSACTION_FIELDS)),
        named => named,
    };
    match signs {
        (true, false) => Ok(IntentKind::Payment),
        (false, true) => Ok(IntentKind::Transaction),
        _ => Err("the fields do not show whether this is a payment or a transaction; set kind"),
    }
}

//! Describes the operations' inputs to OpenAPI, from the schema that tools and commands use.

use serde::Deserialize;
use serde_json::Value;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{RefOr, Required, Schema};

use crate::app::{AddressInput, AnchorsInput, BuyerInput, DayInput, DemandInput, SellersInput};
use crate::app::{TrendInput, VolumeInput, WalletInput};
use crate::report::CheckInput;
use crate::selfcheck::ownership::{ChallengeInput, ProofInput};
use crate::selfcheck::repo::RepoCheckInput;
use crate::selfcheck::x402::X402CheckInput;
use crate::util::input::{self, Field};

/// Lets routes name these types as `params(…)`. Fields after `without` come from the path.
macro_rules! as_query {
    ($($input:ty $(: without $($in_path:literal)+)?;)*) => {$(
        impl utoipa::IntoParams for $input {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                parameters(input::schema_of::<Self>(), &[$($($in_path),+)?])
            }
        }
    )*};
}

/// Lets routes name these types as `request_body`.
macro_rules! as_body {
    ($($input:ty;)*) => {$(
        impl utoipa::ToSchema for $input {}

        impl utoipa::PartialSchema for $input {
            fn schema() -> RefOr<Schema> {
                convert(input::schema_of::<Self>())
            }
        }
    )*};
}

as_query! {
    AddressInput: without "address";
    DemandInput: without "address";
    BuyerInput: without "address" "buyer";
    SellersInput;
    WalletInput: without "address";
    TrendInput: without "address";
    VolumeInput;
    CheckInput;
    DayInput;
    crate::app::ReportInput: without "digest";
    AnchorsInput;
    crate::app::FindInput;
    crate::app::ListingInput;
    crate::app::EventsInput;
    crate::app::PaymentsInput;
}

as_body! {
    crate::app::AddDigestsInput;
    crate::app::VerdictsInput;
    crate::agents::OutcomeReport;
    crate::decision::decide::DecideInput;
    CheckInput;
    ChallengeInput;
    ProofInput;
    X402CheckInput;
    RepoCheckInput;
}

/// OpenAPI 3.1 takes JSON Schema as it is.
fn convert(schema: &Value) -> RefOr<Schema> {
    RefOr::deserialize(schema).expect("an input's schema is within OpenAPI's")
}

fn parameters(schema: &Value, in_path: &[&str]) -> Vec<Parameter> {
    let describe = |field: Field| {
        ParameterBuilder::new()
            .name(field.name)
            .parameter_in(ParameterIn::Query)
            .required(if field.is_required {
                Required::True
            } else {
                Required::False
            })
            .description(Some(field.description()))
            .schema(Some(convert(field.schema)))
            .build()
    };
    let fields = input::fields(schema).filter(Field::is_scalar);
    fields
        .filter(|field| !in_path.contains(&field.name))
        .map(describe)
        .collect()
}

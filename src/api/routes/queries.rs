//! Routes that read the index.

use axum::Json;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;

use super::Routes;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::{AddressInput, BuyerInput, DemandInput, SellersInput};
use crate::payers::{Answer, BuyerAnswer, DemandAnswer, PayersAnswer};
use crate::sellers::SellersAnswer;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(payers))
        .routes(routes!(demand))
        .routes(routes!(buyer))
        .routes(routes!(sellers))
}

pub fn json_of<T>(answer: &Answer<T>) -> Response {
    let json = HeaderValue::from_static("application/json");
    ([(header::CONTENT_TYPE, json)], answer.json.clone()).into_response()
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct Subjects {
    /// Up to 8, with commas between them
    #[param(pattern = "^0x[0-9a-fA-F]{40}(,0x[0-9a-fA-F]{40}){0,7}$")]
    addresses: String,
}

/// Who sent USDC to these addresses, and in what pattern.
#[utoipa::path(
    get,
    path = "/v1/payers/{addresses}",
    params(Subjects, AddressInput),
    responses(
        (status = 200, description = "The summary", body = PayersAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn payers(
    Visit { app, caller }: Visit,
    subjects: InPath<Subjects>,
    params: Params,
) -> Result<Response, ApiError> {
    let input = params.with("address", subjects?.0.addresses).read()?;
    Ok(json_of(&*app.payers(caller, input).await?))
}

/// Who bought from these addresses, and whether the money came from outside.
#[utoipa::path(
    get,
    path = "/v1/demand/{addresses}",
    params(Subjects, DemandInput),
    responses(
        (status = 200, description = "The verdict and its evidence", body = DemandAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn demand(
    Visit { app, caller }: Visit,
    subjects: InPath<Subjects>,
    params: Params,
) -> Result<Response, ApiError> {
    let input = params.with("address", subjects?.0.addresses).read()?;
    Ok(json_of(&*app.demand(caller, input).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct Buyer {
    #[param(pattern = "^0x[0-9a-fA-F]{40}$")]
    buyer: String,
}

/// One buyer's payments to these addresses and its fundings, each with its transaction hash.
#[utoipa::path(
    get,
    path = "/v1/demand/{addresses}/buyers/{buyer}",
    params(Subjects, Buyer, BuyerInput),
    responses(
        (status = 200, description = "One page of each list", body = BuyerAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn buyer(
    Visit { app, caller }: Visit,
    subjects: InPath<Subjects>,
    buyer: InPath<Buyer>,
    params: Params,
) -> Result<Response, ApiError> {
    let input = params
        .with("address", subjects?.0.addresses)
        .with("buyer", buyer?.0.buyer)
        .read()?;
    Ok(json_of(&*app.buyer(caller, input).await?))
}

/// The addresses that got payments, ranked, each with its verdict.
#[utoipa::path(
    get,
    path = "/v1/sellers",
    params(SellersInput),
    responses(
        (status = 200, description = "One page of the ranking", body = SellersAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn sellers(
    Visit { app, caller }: Visit,
    params: Params,
) -> Result<Json<SellersAnswer>, ApiError> {
    Ok(Json(app.sellers(caller, params.read()?).await?))
}

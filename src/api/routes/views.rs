//! Routes for a wallet's side, a seller's trend and the market's volume.

use axum::Json;
use axum::response::Response;
use utoipa_axum::routes;

use super::Routes;
use super::queries::json_of;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::{TrendInput, VolumeInput, WalletInput};
use crate::payers::{TrendAnswer, WalletAnswer};
use crate::sellers::volume::VolumeAnswer;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(wallet))
        .routes(routes!(trend))
        .routes(routes!(volume))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct Owner {
    #[param(pattern = "^0x[0-9a-fA-F]{40}$")]
    address: String,
}

/// What a wallet spent and with whom, who funded it, and whom it funded.
#[utoipa::path(
    get,
    path = "/v1/wallet/{address}",
    params(Owner, WalletInput),
    responses(
        (status = 200, description = "One page of each list", body = WalletAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn wallet(
    Visit { app, caller }: Visit,
    owner: InPath<Owner>,
    params: Params,
) -> Result<Response, ApiError> {
    let input = params.with("address", owner?.0.address).read()?;
    Ok(json_of(&*app.wallet(caller, input).await?))
}

/// A seller's revenue and customers by day, and its customers against the period before.
#[utoipa::path(
    get,
    path = "/v1/trend/{address}",
    params(Owner, TrendInput),
    responses(
        (status = 200, description = "The trend", body = TrendAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn trend(
    Visit { app, caller }: Visit,
    owner: InPath<Owner>,
    params: Params,
) -> Result<Response, ApiError> {
    let input = params.with("address", owner?.0.address).read()?;
    Ok(json_of(&*app.trend(caller, input).await?))
}

/// All x402 payments on Base, each counted once, by day, month, scheme or facilitator.
#[utoipa::path(
    get,
    path = "/v1/volume",
    params(VolumeInput),
    responses(
        (status = 200, description = "The totals and their rows", body = VolumeAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn volume(
    Visit { app, caller }: Visit,
    params: Params,
) -> Result<Json<VolumeAnswer>, ApiError> {
    Ok(Json(app.volume(caller, params.read()?).await?))
}

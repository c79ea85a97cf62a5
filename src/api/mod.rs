//! Every route, tool and page, as thin handlers over the operations of [`App`].

mod body;
mod caching;
mod caller;
mod cors;
mod download;
mod error;
mod extract;
mod mcp;
mod monitoring;
mod pages;
mod routes;
mod server;
mod trade;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use tower_http::catch_panic::CatchPanicLayer;

pub use mcp::serve_bridge;
pub use monitoring::Metrics;
pub use pages::listing_condition;
#[cfg(any(test, feature = "fuzz"))]
pub use pages::pasted::Pasted;
pub use server::Listener;

use self::error::ApiError;
use crate::app::App;

pub fn router(app: Arc<App>, metrics: Metrics) -> anyhow::Result<Router> {
    let (router, openapi) = routes::all();
    let openapi = Bytes::from(serde_json::to_vec(&openapi)?);
    let json = [(CONTENT_TYPE, "application/json")];
    // Outermost first. They are added as one tuple, because each separate `layer` call would clone
    // the whole service below it on every request.
    let layers = (
        from_fn_with_state(app.clone(), cors::narrow_for_self_checks),
        cors::for_any_origin(),
        from_fn(monitoring::record),
        from_fn(pages::adapt_for_browsers),
        from_fn_with_state(app.clone(), caller::identify),
        from_fn_with_state(app.clone(), download::admit),
        from_fn(caching::add_headers),
        from_fn(body::refuse_encoded),
        CatchPanicLayer::custom(|_| ApiError::internal("its handler crashed").into_response()),
        Extension(metrics),
    );
    let router = router
        .route("/openapi.json", get(async move || (json, openapi)))
        .merge(pages::routes())
        .route("/mcp", mcp::route(app.clone()))
        .fallback(routes::no_such_route)
        .method_not_allowed_fallback(async || ApiError::method_not_allowed())
        .layer(layers);
    Ok(router.with_state(app))
}

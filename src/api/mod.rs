//! The HTTP API: thin handlers over the operations of [`App`].

mod about_routes;
mod anchor_routes;
mod app;
mod body;
mod caching;
mod caller;
mod cors;
mod error;
mod extract;
mod index_routes;
mod mcp;
mod monitoring;
mod pages;
mod report_routes;
mod reports;
mod selfcheck;
mod server;
mod status;
mod status_routes;
pub mod trade;

use std::sync::Arc;

use axum::middleware::{from_fn, from_fn_with_state, map_request};
use axum::routing::get;
use axum::{Json, Router};
use utoipa_axum::router::OpenApiRouter;

pub use app::App;
pub use server::serve;
pub use status::Overview;

use self::error::ApiError;

type Routes = OpenApiRouter<Arc<App>>;

pub fn router(app: Arc<App>) -> Router {
    let (router, openapi) = Routes::with_openapi(about_routes::description())
        .merge(index_routes::routes())
        .merge(status_routes::routes())
        .merge(trade::routes())
        .merge(report_routes::routes())
        .merge(anchor_routes::routes())
        .merge(selfcheck::routes())
        .merge(monitoring::routes())
        .merge(about_routes::routes())
        .split_for_parts();
    router
        .route("/openapi.json", get(async move || Json(openapi)))
        .merge(pages::routes())
        .route("/mcp", mcp::route(app.clone()))
        .fallback(about_routes::no_such_route)
        .method_not_allowed_fallback(async || ApiError::method_not_allowed())
        .layer(map_request(body::bar_encoded))
        .layer(from_fn(caching::add_headers))
        .layer(from_fn_with_state(app.clone(), caller::identify))
        .layer(from_fn(pages::attend))
        .layer(from_fn(monitoring::record))
        .layer(cors::for_any_origin())
        .layer(from_fn_with_state(
            app.clone(),
            cors::narrow_for_self_checks,
        ))
        .with_state(app)
}

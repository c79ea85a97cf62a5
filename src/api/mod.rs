//! The HTTP API: thin handlers over the operations of [`App`].

mod about_routes;
mod anchor_routes;
mod app;
mod body;
mod caching;
mod caller;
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

use axum::http::{HeaderName, Method, header};
use axum::routing::get;
use axum::{Json, Router};
use tower_http::cors::{Any, CorsLayer};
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
        .layer(axum::middleware::from_fn(caching::add_headers))
        .layer(axum::middleware::from_fn_with_state(
            app.clone(),
            caller::identify,
        ))
        .layer(axum::middleware::from_fn(pages::attend))
        .layer(axum::middleware::from_fn(monitoring::record))
        .layer(cors())
        .with_state(app)
}

fn cors() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST, Method::OPTIONS])
        .allow_headers([
            header::CONTENT_TYPE,
            header::AUTHORIZATION,
            header::IF_NONE_MATCH,
            HeaderName::from_static("mcp-protocol-version"),
            HeaderName::from_static("mcp-session-id"),
            HeaderName::from_static("mcp-method"),
            HeaderName::from_static("mcp-name"),
            HeaderName::from_static("payment-signature"),
            HeaderName::from_static("x-idempotency-key"),
            HeaderName::from_static("idempotency-key"),
        ])
        .expose_headers([
            header::RETRY_AFTER,
            header::ETAG,
            HeaderName::from_static("payment-required"),
            HeaderName::from_static("payment-response"),
        ])
}

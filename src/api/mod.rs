//! The HTTP API: thin handlers over the operations of [`App`].

mod app;
mod caller;
mod error;
mod index_routes;
mod server;
pub mod trade;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderName, Method, header};
use tower_http::cors::{Any, CorsLayer};
use utoipa_axum::router::OpenApiRouter;

pub use app::App;
pub use server::serve;

use self::error::ApiError;

type Routes = OpenApiRouter<Arc<App>>;

pub fn router(app: Arc<App>) -> Router {
    let (router, _openapi) = Routes::new()
        .merge(index_routes::routes())
        .merge(trade::routes())
        .split_for_parts();
    router
        .fallback(async || ApiError::not_found("there is no such route"))
        .method_not_allowed_fallback(async || ApiError::method_not_allowed())
        .layer(axum::middleware::from_fn_with_state(
            app.clone(),
            caller::identify,
        ))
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
            HeaderName::from_static("mcp-protocol-version"),
            HeaderName::from_static("mcp-session-id"),
        ])
        .expose_headers([header::RETRY_AFTER])
}

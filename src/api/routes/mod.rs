//! The routes that `/openapi.json` describes.

mod about;
mod anchors;
mod badge;
mod decisions;
mod directory;
mod gate;
mod info;
mod market;
mod metrics;
mod queries;
mod reports;
mod route;
mod selfchecks;
mod status;

use std::sync::Arc;

use axum::Router;
use serde_json::{Value, json};

pub use about::no_such_route;

use crate::app::App;

/// The routes, and their OpenAPI document.
pub fn all() -> (Router<Arc<App>>, Value) {
    let groups = [
        queries::routes(),
        status::routes(),
        decisions::routes(),
        gate::routes(),
        market::routes(),
        reports::routes(),
        directory::routes(),
        anchors::routes(),
        selfchecks::routes(),
        about::routes(),
        vec![badge::route(), metrics::route()],
    ];
    let mut router = Router::new();
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "coldread",
            "description": env!("CARGO_PKG_DESCRIPTION"),
            "version": env!("CARGO_PKG_VERSION"),
        },
    });
    for route in groups.into_iter().flatten() {
        router = router.route(&route.path, route.handler);
        document["paths"][route.path][route.method] = route.operation;
        for (name, schema) in route.schemas {
            document["components"]["schemas"][name] = schema;
        }
    }
    (router, document)
}

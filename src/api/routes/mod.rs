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
mod payments;
mod queries;
mod reports;
mod selfchecks;
mod status;
mod views;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;

pub use about::no_such_route;

use crate::app::App;

type Routes = OpenApiRouter<Arc<App>>;

pub fn all() -> Routes {
    Routes::with_openapi(about::description())
        .merge(queries::routes())
        .merge(views::routes())
        .merge(status::routes())
        .merge(decisions::routes())
        .merge(payments::routes())
        .merge(gate::routes())
        .merge(market::routes())
        .merge(reports::routes())
        .merge(directory::routes())
        .merge(badge::routes())
        .merge(anchors::routes())
        .merge(selfchecks::routes())
        .merge(metrics::routes())
        .merge(about::routes())
}

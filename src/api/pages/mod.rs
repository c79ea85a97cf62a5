//! Pages for people, rendered on the server. `docs/pages.md` describes them.

mod address;
mod browser;
pub mod form;
mod home;
pub mod layout;
mod listing;
mod report;
mod sellers;
mod verify;
pub mod widgets;
mod wording;

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::App;

pub use browser::attend;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(home::show).post(home::look_up))
        .route("/report/{digest}", get(report::show))
        .route("/report/{digest}/report.json", get(report::download))
        .route("/report/{digest}/proof.ots", get(report::proof))
        .route("/address/{address}", get(address::show))
        .route("/address/{address}/payers.csv", get(address::payers_csv))
        .route("/sellers", get(sellers::show))
        .route("/verify-report", get(verify::show).post(verify::judge))
}

/// `name` is made of our own words and hex digits.
fn attachment(name: &str, media_type: &str, bytes: Vec<u8>) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, bytes).into_response()
}

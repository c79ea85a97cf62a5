//! Pages for people, rendered on the server. `docs/pages.md` describes them.

mod address;
mod bars;
mod browser;
mod directory;
mod form;
mod home;
pub mod layout;
mod listing;
mod paging;
pub mod pasted;
mod payments;
mod prose;
mod report;
mod selfcheck;
mod sellers;
mod table;
mod verify;
mod volume;
pub mod widgets;
pub mod wording;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::app::App;

pub use browser::{adapt_for_browsers, is_page};
pub use directory::{event_path, feed_path, listing_condition};

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(home::show).post(home::look_up))
        .route("/report/{digest}", get(report::show))
        .route("/report/{digest}/report.json", get(report::download))
        .route("/report/{digest}/proof.ots", get(report::proof))
        .route("/address/{address}", get(address::show))
        .route("/address/{address}/payers.csv", get(address::payers_csv))
        .route("/address/{address}/buyers", get(address::buyers))
        .route("/address/{address}/buyers.csv", get(address::buyers_csv))
        .route("/address/{address}/buyers/{buyer}", get(address::buyer))
        .route("/address/{address}/wallet", get(address::wallet))
        .route("/directory", get(directory::search))
        .route("/directory/endpoint", get(directory::endpoint))
        .route("/payments", get(payments::show))
        .route("/payments/payments.csv", get(payments::csv))
        .route("/sellers", get(sellers::show))
        .route("/volume", get(volume::show))
        .route("/verify-report", get(verify::show).post(verify::judge))
        .merge(selfcheck::routes())
}

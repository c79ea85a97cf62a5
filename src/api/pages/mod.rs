//! Pages for people, rendered on the server. `docs/pages.md` describes them.

#[allow(dead_code)]
mod browser;
#[allow(dead_code)]
pub mod form;
#[allow(dead_code)]
pub mod layout;
#[allow(dead_code)]
pub mod widgets;

use std::sync::Arc;

use axum::Router;

use super::App;

#[allow(unused_imports)]
pub use browser::attend;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
}

//! What the server says about itself: its keys, its MCP card and its guide for models.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::route::Route;
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::api::mcp;
use crate::app::App;
use crate::report::envelope::SIGNED_MESSAGE;
use crate::report::keys::KeyRecord;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/.well-known/coldread-keys.json", "keys")
            .summary("The keys that sign, or have signed, this installation's reports.")
            .success("The public keys")
            .returns::<KeysFile>()
            .handler(keys),
        Route::get("/.well-known/mcp-server-card.json", "server_card")
            .summary("Where this installation's MCP server is.")
            .success("The card")
            .returns::<ServerCard>()
            .handler(server_card),
        Route::get("/llms.txt", "llms_txt")
            .summary("A short guide for language models.")
            .success("The guide")
            .returns_text("text/plain")
            .handler(llms_txt),
    ]
}

#[derive(Serialize)]
pub struct NoSuchRoute {
    #[serde(flatten)]
    error: ApiError,
    docs: String,
}

pub async fn no_such_route(State(app): State<Arc<App>>) -> (StatusCode, Json<NoSuchRoute>) {
    let error = ApiError::not_found("there is no such route");
    let docs = format!("{}/llms.txt", app.config.api.base_url());
    (error.status, Json(NoSuchRoute { error, docs }))
}

#[derive(Serialize, ToSchema)]
struct KeysFile {
    service: &'static str,
    purpose: &'static str,
    signed_message: &'static str,
    rotation: &'static str,
    revocation: &'static str,
    anchoring: &'static str,
    verify: &'static str,
    keys: Vec<KeyRecord>,
}

async fn keys(Visit { app, caller }: Visit) -> Result<Json<KeysFile>, ApiError> {
    Ok(Json(KeysFile {
        service: "coldread",
        purpose: "These keys sign report digests and nothing else. They hold no funds.",
        signed_message: SIGNED_MESSAGE,
        rotation: "A replaced key stays listed as retired, and its reports stay valid.",
        revocation: "Once revoked_at is set, a report is valid only if its proof predates that.",
        anchoring: "Report digests are timestamped in Bitcoin; /v1/anchors lists the proofs.",
        verify: "coldread verify REPORT --key PUBLIC_KEY",
        keys: app.keys(caller).await?,
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ServerCard {
    #[serde(rename = "$schema")]
    schema: &'static str,
    name: &'static str,
    version: &'static str,
    title: &'static str,
    description: &'static str,
    website_url: String,
    repository: Repository,
    remotes: Vec<Remote>,
}

#[derive(Serialize, ToSchema)]
struct Repository {
    /// The setting `reports.repo`.
    url: String,
    source: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Remote {
    r#type: &'static str,
    url: String,
}

async fn server_card(State(app): State<Arc<App>>) -> Json<ServerCard> {
    let base_url = app.config.api.base_url();
    Json(ServerCard {
        schema: "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json",
        name: "self-hosted/coldread",
        version: env!("CARGO_PKG_VERSION"),
        title: mcp::TITLE,
        description: "Signed trust reports on x402 endpoints, to read before paying.",
        repository: Repository {
            url: app.config.reports.repo.clone(),
            source: "git",
        },
        remotes: vec![Remote {
            r#type: "streamable-http",
            url: format!("{base_url}/mcp"),
        }],
        website_url: base_url,
    })
}

async fn llms_txt(State(app): State<Arc<App>>) -> String {
    include_str!("../llms.txt").replace("{base}", &app.config.api.base_url())
}

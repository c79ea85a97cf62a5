//! Counts a large response against its caller's memory share until it has been sent.

use axum::body::{self, Bytes, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::ApiError;
use super::extract::Visit;
use super::pages::{self, layout::PageError};
use crate::app::Ticket;

/// A response body that holds its ticket until the last byte is sent or the client disconnects.
struct Download {
    bytes: Bytes,
    _ticket: Ticket,
}

impl AsRef<[u8]> for Download {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub async fn admit(visit: Visit, request: Request, next: Next) -> Response {
    let is_page = pages::is_page(request.uri().path());
    match with_ticket(visit, next.run(request).await).await {
        Ok(response) => response,
        Err(error) if is_page => PageError(error).into_response(),
        Err(error) => error.into_response(),
    }
}

async fn with_ticket(
    Visit { app, caller }: Visit,
    response: Response,
) -> Result<Response, ApiError> {
    let size = response.body().size_hint().lower() as usize;
    let Some(ticket) = app.admission.download(caller, size).await? else {
        return Ok(response);
    };
    let (head, body) = response.into_parts();
    let bytes = body::to_bytes(body, usize::MAX)
        .await
        .map_err(ApiError::internal)?;
    let held = Bytes::from_owner(Download {
        bytes,
        _ticket: ticket,
    });
    Ok(Response::from_parts(head, held.into()))
}

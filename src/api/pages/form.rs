//! The fields of a form that a browser sent.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::{HeaderMap, header};

use crate::api::body;
use crate::api::error::ApiError;

#[derive(Default)]
pub struct Form(Vec<(String, Vec<u8>)>);

impl Form {
    /// Reads an ordinary, URL-encoded form.
    pub async fn read(input: Body, max_bytes: usize) -> Result<Self, ApiError> {
        let bytes = body::read(input, max_bytes).await?;
        let fields = url::form_urlencoded::parse(&bytes);
        let fields = fields.map(|(name, value)| (name.into_owned(), value.as_bytes().to_vec()));
        Ok(Self(fields.collect()))
    }

    /// Reads a form that may hold a file.
    pub async fn read_upload(
        headers: &HeaderMap,
        input: Body,
        max_bytes: usize,
    ) -> Result<Self, ApiError> {
        let kind = headers.get(header::CONTENT_TYPE);
        let kind = kind.and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let Ok(boundary) = multer::parse_boundary(kind) else {
            return Self::read(input, max_bytes).await;
        };
        let bytes = body::read(input, max_bytes).await?;
        let whole = futures_util::stream::iter([Ok::<_, Infallible>(bytes)]);
        let mut parts = multer::Multipart::new(whole, boundary);
        let broken = |_| ApiError::bad_request("the form did not arrive whole");
        let mut fields = Vec::new();
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            fields.push((name, part.bytes().await.map_err(broken)?.to_vec()));
        }
        Ok(Self(fields))
    }

    /// Empty if the field is missing.
    pub fn bytes(&self, name: &str) -> &[u8] {
        let field = self.0.iter().find(|(own, _)| own == name);
        field.map_or(&[], |(_, value)| value)
    }

    /// Trimmed, and empty if the field is missing.
    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(self.bytes(name)).trim().to_owned()
    }
}

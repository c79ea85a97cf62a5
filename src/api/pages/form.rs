//! The fields of a form that a browser sent.

use axum::body::Body;

use crate::api::body;
use crate::api::error::ApiError;

pub struct Form(Vec<(String, Vec<u8>)>);

impl Form {
    /// Reads an ordinary, URL-encoded form.
    pub async fn read(input: Body, max_bytes: usize) -> Result<Self, ApiError> {
        let bytes = body::read(input, max_bytes).await?;
        let fields = url::form_urlencoded::parse(&bytes);
        let fields = fields.map(|(name, value)| (name.into_owned(), value.as_bytes().to_vec()));
        Ok(Self(fields.collect()))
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

//! The fields of a form that a browser sent, and the fields that several forms show.

use std::convert::Infallible;

use axum::http::{HeaderMap, header};
use maud::{Markup, html};
use serde_json::Value;

use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::header_text;
use crate::util::input::{self, Input};
use crate::util::json;

/// An empty field takes two bytes to send and fifty to hold, so a limit on bytes is not enough.
const MOST_FIELDS: usize = 32;

/// The values and names for a [`method_field`] of an HTTP request.
pub const METHODS: [(&str, &str); 3] = [
    ("auto", "GET or POST, whichever is for sale"),
    ("GET", "GET"),
    ("POST", "POST"),
];

#[derive(Default)]
pub struct Form(Vec<(String, Vec<u8>)>);

impl Form {
    /// Reads an ordinary, URL-encoded form.
    pub async fn read(input: &mut Upload, max_bytes: usize) -> Result<Self, ApiError> {
        let bytes = input.bytes(max_bytes).await?;
        let mut form = Self::default();
        for (name, value) in url::form_urlencoded::parse(&bytes) {
            form.add(&name, value.as_bytes())?;
        }
        Ok(form)
    }

    /// Reads a form that may hold a file.
    pub async fn read_upload(
        headers: &HeaderMap,
        input: &mut Upload,
        max_bytes: usize,
    ) -> Result<Self, ApiError> {
        let kind = header_text(headers, header::CONTENT_TYPE).unwrap_or_default();
        let Ok(boundary) = multer::parse_boundary(kind) else {
            return Self::read(input, max_bytes).await;
        };
        let bytes = input.bytes(max_bytes).await?;
        let whole = futures_util::stream::iter([Ok::<_, Infallible>(bytes)]);
        let mut parts = multer::Multipart::new(whole, boundary);
        let broken = |_| ApiError::bad_request("the form did not arrive whole");
        let mut form = Self::default();
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            form.add(&name, &part.bytes().await.map_err(broken)?)?;
        }
        Ok(form)
    }

    fn add(&mut self, name: &str, value: &[u8]) -> Result<(), ApiError> {
        if self.0.len() == MOST_FIELDS {
            let detail = format!("the form has over {MOST_FIELDS} fields");
            return Err(ApiError::bad_request(detail));
        }
        self.0.push((name.to_owned(), value.to_vec()));
        Ok(())
    }

    /// The fields as an operation's input.
    pub fn input<T: Input>(&self) -> Result<T, ApiError> {
        let fields = self
            .0
            .iter()
            .map(|(name, _)| (name.clone(), self.text(name)));
        Ok(input::read(fields.collect())?)
    }

    /// What was typed in a [`body_field`].
    pub fn json_body(&self) -> Result<Option<Value>, ApiError> {
        let text = self.text("body");
        if text.is_empty() {
            return Ok(None);
        }
        let body = json::strict(text.as_bytes())
            .map_err(|cause| ApiError::bad_request(format!("the JSON to send: {cause}")))?;
        Ok(Some(body).filter(|body| !body.is_null()))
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

pub fn body_field(typed: &str) -> Markup {
    html! {
        label {
            "JSON to send, if the seller wants input before it names a price"
            textarea name="body" rows="3" spellcheck="false" { (typed) }
        }
    }
}

pub fn method_field(label: &str, options: &[(&str, &str)], chosen: &str) -> Markup {
    html! {
        label {
            (label)
            select name="method" {
                @for &(value, text) in options {
                    option value=(value) selected[value == chosen] { (text) }
                }
            }
        }
    }
}

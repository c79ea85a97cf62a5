//! The `page` parameter of every list, and the links to the pages before and after.

use maud::{Markup, html};

use super::widgets::count;
use crate::api::error::ApiError;
use crate::util::text::clean;

const LAST_PAGE: u64 = 10_000;

/// One page of a list.
#[derive(Clone, Copy)]
pub struct Paging {
    /// From 1.
    number: u64,
    pub rows: u64,
}

impl Paging {
    pub fn first(rows: u64) -> Self {
        Self { number: 1, rows }
    }

    /// `text` is the value of `page`, which is empty for the first page.
    pub fn read(text: &str, rows: u64) -> Result<Self, ApiError> {
        match text.parse() {
            _ if text.is_empty() => Ok(Self::first(rows)),
            Ok(number @ 1..=LAST_PAGE) => Ok(Self { number, rows }),
            _ => Err(ApiError::bad_request(format!(
                "there is no page “{}”; pages are numbered from 1 to {}",
                clean(text, 20),
                count(LAST_PAGE)
            ))),
        }
    }

    pub fn rows_before(self) -> u64 {
        (self.number - 1) * self.rows
    }

    /// `shown` rows are on this page, and `after` more follow it. `link` gives a page's address.
    pub fn links(self, shown: usize, after: u64, link: impl Fn(u64) -> String) -> Markup {
        let (page, before) = (self.number, self.rows_before());
        let last = before + shown as u64;
        html! {
            @if shown == 0 && page > 1 {
                p { "The list ends before this page. " a href=(link(1)) { "Go to its first page." } }
            } @else if page > 1 || after > 0 {
                nav.spread aria-label="Pages" {
                    span.muted { (count(before + 1)) " to " (count(last)) " of " (count(last + after)) }
                    span.row {
                        @if page > 1 { a.button.quiet rel="prev" href=(link(page - 1)) { "← Previous" } }
                        @if after > 0 { a.button.quiet rel="next" href=(link(page + 1)) { "Next →" } }
                    }
                }
            }
        }
    }
}

/// `path`, with a query of those `pairs` that have a value.
pub fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs.into_iter().filter(|(_, value)| !value.is_empty()))
        .finish();
    format!("{path}?{query}").trim_end_matches('?').to_owned()
}

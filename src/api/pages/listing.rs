//! What pages over the index share: the choice of window, paging, and saying what was not read.

use alloy::primitives::Address;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::paging::{Paging, with_query};
use super::widgets::{self, count, duration, sentence};
use crate::api::error::ApiError;
use crate::app::DemandInput;
use crate::payers::unseen_claims;
use crate::payers::{Pins, Window};
use crate::util::input::{self, Input};

const WINDOW_DAYS: [u64; 3] = [1, 7, 30];
const PAGE_ROWS: u64 = 25;
const SHOWN_GAPS: usize = 5;

/// A page's query string. Unknown keys are ignored, since shared links often gain tracking
/// parameters.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct PageQuery {
    pub window: String,
    pub to_block: String,
    pub sort: String,
    pub rules: String,
    pub standing: String,
    pub verdict: String,
    pub page: String,
    /// Which list `page` is of, on a page that has several.
    pub list: String,
    /// How long the default window was on a list's first page. It grows during a backfill.
    pub seconds: String,
    /// A [`FirstPage`].
    pub first: String,
}

/// How much was read when a list's first page was shown. Later pages count no more than that.
struct FirstPage {
    is_stale: bool,
    /// The block after the window's leading gap, which a backfill is filling.
    read_from: u64,
    unread_blocks: u64,
}

impl FirstPage {
    /// Empty for a window that is whole and recent.
    fn write(window: &Window) -> String {
        if window.gaps.is_empty() && !window.is_stale {
            return String::new();
        }
        let read_from = window.read_from();
        let (is_stale, unread) = (u8::from(window.is_stale), window.unread_blocks());
        format!("{is_stale}-{read_from}-{unread}")
    }

    fn read(text: &str) -> Option<Self> {
        let mut numbers = text.split('-').map(|number| number.parse().ok());
        Some(Self {
            is_stale: numbers.next()?? == 1,
            read_from: numbers.next()??,
            unread_blocks: numbers.next()??,
        })
    }
}

impl PageQuery {
    /// A bad `page` is refused by [`Self::input`], before anything is shown.
    fn paging(&self) -> Paging {
        Paging::read(&self.page, PAGE_ROWS).unwrap_or(Paging::first(PAGE_ROWS))
    }

    fn has_pinned_default(&self) -> bool {
        self.window.is_empty() && !self.seconds.is_empty()
    }

    /// The options of each list on a page that has several. Only the one that `list` names, or
    /// else the first, moves on from its first page.
    pub fn for_lists<const N: usize>(&self, names: [&str; N]) -> [Self; N] {
        let paged = names.into_iter().find(|name| *name == self.list);
        names.map(|name| Self {
            list: name.to_owned(),
            page: match name == paged.unwrap_or(names[0]) {
                true => self.page.clone(),
                false => String::new(),
            },
            ..self.clone()
        })
    }

    /// The options that ask for the first page of every list, in the same blocks as `window`.
    pub fn first_pages(&self, window: &Window) -> Self {
        Self {
            page: String::new(),
            ..self.pinned_to(window)
        }
    }

    /// Builds an operation's input for this page. Parameters that the input has no field for are
    /// dropped.
    pub fn input<T: Input>(&self, address: Option<Address>) -> Result<T, ApiError> {
        let paging = Paging::read(&self.page, PAGE_ROWS)?;
        let window = match self.has_pinned_default() {
            true => format!("{}s", self.seconds),
            false => self.window.clone(),
        };
        Ok(input::read(json!({
            "address": address,
            "window": window,
            "to_block": self.to_block,
            "sort": self.sort,
            "rules": self.rules,
            "standing": self.standing,
            "verdict": self.verdict,
            "limit": paging.rows,
            "offset": paging.rows_before(),
        }))?)
    }

    /// The input for the demand of one address.
    pub fn about(&self, address: Address) -> Result<DemandInput, ApiError> {
        let mut input: DemandInput = self.input(Some(address))?;
        input.about.pins = Pins {
            is_default_window: self.has_pinned_default(),
            ..self.pins()
        };
        Ok(input)
    }

    /// Pins can only make an answer more partial, so forging them in a link gains nothing.
    pub fn pins(&self) -> Pins {
        let pins = |first: FirstPage| Pins {
            is_stale: first.is_stale,
            read_from: first.read_from,
            ..Pins::default()
        };
        FirstPage::read(&self.first).map(pins).unwrap_or_default()
    }

    /// The same options, fixed to exactly the blocks of `window`.
    pub fn pinned_to(&self, window: &Window) -> Self {
        Self {
            seconds: match self.window.is_empty() {
                true => window.seconds.to_string(),
                false => String::new(),
            },
            to_block: window.to_block.to_string(),
            first: FirstPage::write(window),
            ..self.clone()
        }
    }

    pub fn is_first_page(&self) -> bool {
        self.rows_before() == 0
    }

    pub fn rows_before(&self) -> u64 {
        self.paging().rows_before()
    }

    /// A link to the first page at `path`, with these options as `change` leaves them.
    pub fn link(&self, path: &str, change: impl FnOnce(&mut Self)) -> String {
        let mut options = self.clone();
        options.page.clear();
        options.list.clear();
        change(&mut options);
        let pairs = [
            ("window", &options.window),
            ("seconds", &options.seconds),
            ("to_block", &options.to_block),
            ("sort", &options.sort),
            ("rules", &options.rules),
            ("standing", &options.standing),
            ("first", &options.first),
            ("verdict", &options.verdict),
            ("list", &options.list),
            ("page", &options.page),
        ];
        with_query(path, pairs.map(|(name, value)| (name, value.as_str())))
    }

    pub fn window_choice(&self, path: &str) -> Markup {
        self.windows_marking(path, Some(&self.window))
    }

    /// With `chosen` as `None`, no window is marked, as when the page is showing a range of dates.
    pub fn windows_marking(&self, path: &str, chosen: Option<&str>) -> Markup {
        let mut choices = vec![(String::new(), "Default".to_owned())];
        choices.extend(WINDOW_DAYS.map(|days| (format!("{days}d"), duration(days * 86_400))));
        // The URL may name a window that is not one of the usual choices.
        if choices.iter().all(|(window, _)| *window != self.window) {
            choices.push((self.window.clone(), self.window.clone()));
        }
        let choose = |window: &str| {
            self.link(path, |options| {
                options.window = window.into();
                options.seconds.clear();
                options.first.clear();
            })
        };
        widgets::choices("Window", choices, chosen, choose)
    }

    /// The top of an address's subpages: the choice of window, and what was not read of it.
    pub fn window_header(&self, path: &str, window: &Window) -> Markup {
        html! {
            div.spread { (self.window_choice(path)) small { (extent(window)) } }
            (self.pin_notice(path, window))
            (shortfall(window))
        }
    }

    /// A notice that the view ends at an earlier block, with a link to the newest. Empty otherwise.
    pub fn pin_notice(&self, path: &str, window: &Window) -> Markup {
        let newest = self.link(path, |options| {
            options.to_block.clear();
            options.seconds.clear();
            options.first.clear();
        });
        let first = FirstPage::read(&self.first);
        let has_grown = first.is_some_and(|first| first.unread_blocks != window.unread_blocks());
        html! {
            @if !self.to_block.is_empty() {
                p.notice.plain {
                    "This view ends at block " (count(window.to_block)) ", "
                    (duration(window.lag_seconds)) " ago. "
                    @if has_grown { "More of it has been read since its first page, so rows may have moved. " }
                    a href=(newest) { "Show the newest." }
                }
            }
        }
    }

    /// `shown` rows are on this page, and `after` follow it. Links lead to the element `anchor`.
    pub fn pager(&self, path: &str, anchor: &str, shown: usize, after: u64) -> Markup {
        self.paging().links(shown, after, |page| {
            let link = self.link(path, |options| {
                options.page = page.to_string();
                options.list.clone_from(&self.list);
            });
            link + anchor
        })
    }
}

pub fn extent(window: &Window) -> String {
    let (from, to) = (count(window.from_block), count(window.to_block));
    format!("{}, blocks {from} to {to}", duration(window.seconds))
}

/// A notice of why an answer is partial although its window is complete and recent. Empty
/// otherwise.
pub fn other_shortfall(reason: Option<&str>, window: &Window) -> Markup {
    html! {
        @if let Some(reason) = reason.filter(|_| window.shortfall().is_none()) {
            p.notice.warn { (sentence(reason)) }
        }
    }
}

/// Nothing, if the window is whole and recent.
pub fn shortfall(window: &Window) -> Markup {
    let advice = window
        .prospect
        .as_ref()
        .map(|prospect| sentence(&prospect.to_string()));
    let advice = advice.unwrap_or_default();
    let gaps = &window.gaps;
    let unread = window.unread_blocks();
    let shown = gaps.iter().take(SHOWN_GAPS);
    let shown = shown.map(|gap| format!("{} to {}", count(gap.from), count(gap.to)));
    let mut ranges = Vec::from_iter(shown).join("; ");
    if gaps.len() > SHOWN_GAPS {
        ranges += &format!("; and {} more ranges", gaps.len() - SHOWN_GAPS);
    }
    html! {
        @if unread > 0 {
            div.notice.warn {
                strong { "Only " ((window.blocks - unread) * 100 / window.blocks) "% of this window was read. " }
                "The figures count only the transfers that were seen, and the rest is unknown, not zero. "
                (advice)
                small { (sentence(&format!("unread blocks: {ranges}"))) }
            }
        }
        @if let Some(units) = window.unseen {
            p.notice.warn { strong { "Some payments are not counted. " } (sentence(&unseen_claims(units))) }
        }
        @if window.lacks_others && unread == 0 {
            p.notice.warn {
                strong { "Some payers or funders have not been read yet. " }
                "Standings may change. " (advice)
            }
        }
        @if window.is_stale {
            p.notice.warn {
                strong { "The index is " (duration(window.lag_seconds)) " behind the chain. " }
                "Newer payments are missing. The " a href="/" { "start page" } " shows how indexing goes."
            }
        }
    }
}

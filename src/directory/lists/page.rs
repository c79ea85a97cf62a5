//! Reads one page of a discovery list, in any of the shapes that lists use. Pure.

use std::fmt;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use crate::config::Contracts;
use crate::directory::listed_form;
use crate::directory::listings::{ListedMethod, ListedOperation, ListingClaim};
use crate::directory::way::ListedWays;
use crate::util::json;
use crate::util::text::clean;
use crate::x402::offer::Offer;
use crate::x402::{Carrier, Challenge};

const MOST_ITEMS: usize = 100_000;
const MAX_ITEM_BYTES: usize = 256 << 10;
const MAX_URL_BYTES: usize = 2048;
const LONGEST_KEYWORDS: usize = 300;
/// The most that MCP allows.
const LONGEST_TOOL_NAME: usize = 128;
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

pub struct ListPage {
    pub claims: Vec<ListingClaim>,
    /// A hash for each item, bad ones too, by which a page that comes twice is recognised.
    pub identities: Vec<u64>,
    pub total: Option<u64>,
    /// The page size that the list states.
    pub limit: Option<u64>,
}

/// Items stay text here, so that one that is too deep or too large spoils only itself.
#[derive(Deserialize)]
struct Wrapper<'a> {
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "json::small")]
    pagination: Value,
    #[serde(default, deserialize_with = "json::small")]
    total: Value,
}

/// Reads at most [`MOST_ITEMS`], since an item of two bytes takes sixteen in memory.
struct Items;

impl<'de> Visitor<'de> for Items {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            if items.len() == MOST_ITEMS {
                return Err(Error::custom("too many items"));
            }
            items.push(item);
        }
        Ok(items)
    }
}

impl ListPage {
    /// An error never quotes the list's response.
    pub fn read(
        body: &[u8],
        contracts: &Contracts,
        may_fetch: impl Fn(&Url) -> bool,
    ) -> Result<Self, &'static str> {
        let text = crate::util::text::decode_lossily(body);
        let (items, stated) =
            items_in(&text, true).ok_or("a page is cut short, too long or no list")?;
        let (hasher, mut claims, mut identities) = (FixedState::default(), Vec::new(), Vec::new());
        for item in items {
            let claim =
                claim(item.get(), contracts).filter(|claim| may_fetch(&claim.operation.url));
            identities.push(match &claim {
                Some(claim) => hasher.hash_one(&claim.operation),
                None => hasher.hash_one(item.get()),
            });
            claims.extend(claim);
        }
        Ok(Self {
            claims,
            identities,
            total: stated.total,
            limit: stated.limit,
        })
    }
}

/// What a page says of its list.
#[derive(Default)]
struct Stated {
    total: Option<u64>,
    limit: Option<u64>,
}

fn items_in(text: &str, may_nest: bool) -> Option<(Vec<&RawValue>, Stated)> {
    if text.trim_start().starts_with('[') {
        let mut input = serde_json::Deserializer::from_str(text);
        return Some((input.deserialize_seq(Items).ok()?, Stated::default()));
    }
    let wrapper: Wrapper = serde_json::from_str(text).ok()?;
    let inner = wrapper.items.or(wrapper.resources).or(wrapper.data)?.get();
    if !may_nest && !inner.starts_with('[') {
        return None;
    }
    let (items, inner) = items_in(inner, false)?;
    let number = |value: &Value| json::scalar_text(value)?.parse().ok();
    let total = number(&wrapper.pagination["total"]).or(number(&wrapper.total));
    let stated = Stated {
        total: total.or(inner.total),
        limit: number(&wrapper.pagination["limit"]).or(inner.limit),
    };
    Some((items, stated))
}

/// `None` for a bad item. One that gives no terms is not bad: a probe will learn them.
fn claim(text: &str, contracts: &Contracts) -> Option<ListingClaim> {
    let item = json::lenient(
        Some(text)
            .filter(|text| text.len() <= MAX_ITEM_BYTES)?
            .as_bytes(),
    )?;
    let places = [&item["resource"], &item["url"], &item["resource"]["url"]];
    let url = places.into_iter().find_map(Value::as_str)?;
    let url = listed_form(&Url::parse(url).ok()?);
    if url.as_str().len() > MAX_URL_BYTES {
        return None;
    }
    let has_no_terms = match &item["accepts"] {
        Value::Array(entries) => entries.is_empty(),
        other => other.is_null(),
    };
    let (keywords, operation) = (keywords(&item), operation(url, &item));
    let terms = Challenge::new(item, Carrier::Body);
    let ways = ListedWays::of(&Offer::read(&terms.entries, contracts));
    (has_no_terms || !ways.is_empty()).then_some(ListingClaim {
        operation,
        description: terms.description(),
        keywords,
        ways,
    })
}

fn keywords(item: &Value) -> String {
    let provider = &item["metadata"]["provider"];
    let names = [&item["serviceName"], provider, &provider["name"]].into_iter();
    let tags = [&item["tags"], &provider["tags"]].into_iter();
    let words = names.chain(tags.flat_map(json::items));
    let words = Vec::from_iter(words.filter_map(Value::as_str));
    clean(&words.join(" "), LONGEST_KEYWORDS)
}

fn operation(url: Url, item: &Value) -> ListedOperation {
    let places = [
        &item["extensions"]["bazaar"]["info"]["input"],
        &item["accepts"][0]["outputSchema"]["input"],
        &item["metadata"],
        item,
    ];
    let text = |name: &str| places.iter().find_map(|place| place[name].as_str());
    let declared = text("method").unwrap_or_default().trim();
    let known = METHODS
        .iter()
        .find(|name| name.eq_ignore_ascii_case(declared));
    let tool = text("toolName")
        .or_else(|| text("tool"))
        .unwrap_or_default();
    ListedOperation {
        url,
        method: known.map_or(ListedMethod::Unknown, |name| {
            ListedMethod::Declared((*name).to_owned())
        }),
        tool: clean(tool.trim(), LONGEST_TOOL_NAME),
    }
}

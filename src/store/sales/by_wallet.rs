//! Sales sorted by buyer and by seller, in segments of their own. `sale_spans` lists those.

use rusqlite::Connection;

use super::shares::Share;
use super::{Role, Scheme};
use crate::chain::{BlockRange, Units};
use crate::store::segment::{self, Label, SegmentId};
use crate::store::spans::{SALE_SPANS, Span};
use crate::store::transfer::Position;
use crate::store::{AddressId, Event, Result};

/// What one group of a sales segment holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heading {
    /// The fees of those sales that had any. Their group comes just before that of the sales.
    Fees(Settlement),
    Sales(Settlement),
    /// What a router or a fee wallet got. The wallet is its own peer here.
    Handled(Role),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settlement {
    pub scheme: Scheme,
    pub router: Option<AddressId>,
}

const ROUTED: Label = Label(0);
const TAKEN_AS_FEES: Label = Label(1);
/// From here on a label is the router's id, three bits of scheme, and whether it is of sales.
const FIRST_SETTLEMENT: u64 = 2;

impl Heading {
    fn label(self) -> Label {
        let (settlement, is_sales) = match self {
            Self::Handled(Role::Router) => return ROUTED,
            Self::Handled(_) => return TAKEN_AS_FEES,
            Self::Fees(settlement) => (settlement, false),
            Self::Sales(settlement) => (settlement, true),
        };
        let router = settlement.router.map_or(0, |router| u64::from(router.0));
        let code = router << 4 | (settlement.scheme as u64) << 1 | u64::from(is_sales);
        Label(FIRST_SETTLEMENT + code)
    }

    pub fn of(label: Label) -> Result<Self> {
        let code = match label {
            ROUTED => return Ok(Self::Handled(Role::Router)),
            TAKEN_AS_FEES => return Ok(Self::Handled(Role::FeeWallet)),
            Label(code) => code - FIRST_SETTLEMENT,
        };
        let settlement = Settlement {
            scheme: Scheme::stored_as(code >> 1 & 7)?,
            router: (code >> 4 > 0).then_some(AddressId((code >> 4) as u32)),
        };
        Ok(match code & 1 {
            0 => Self::Fees(settlement),
            _ => Self::Sales(settlement),
        })
    }
}

/// `shares` must be all the shares of `blocks`, which must have none stored yet.
pub fn insert(
    db: &Connection,
    blocks: BlockRange,
    shares: impl Iterator<Item = Share>,
) -> Result<()> {
    let (mut ends, mut events) = (Vec::new(), Vec::new());
    let mut add = |from, to, heading: Heading, position: Position, units: Units| {
        ends.push((from, to));
        let event = Event {
            position,
            units,
            backing_distance: 0,
        };
        events.push((heading.label(), event));
    };
    for share in shares {
        match share {
            Share::Sold(sale) => {
                let (buyer, seller, position) = (sale.buyer, sale.seller, sale.position);
                let settlement = Settlement {
                    scheme: sale.scheme,
                    router: sale.router,
                };
                add(
                    buyer,
                    seller,
                    Heading::Sales(settlement),
                    position,
                    sale.units,
                );
                if sale.fee > Units(0) {
                    add(buyer, seller, Heading::Fees(settlement), position, sale.fee);
                }
            }
            Share::Handled {
                position,
                wallet,
                units,
                role,
            } => {
                add(wallet, wallet, Heading::Handled(role), position, units);
            }
        }
    }
    let rows = segment::encode(blocks.from, ends.iter().copied(), &events)?;
    let segment = SegmentId::create(db)?;
    segment.store(db, rows)?;
    let span = Span {
        blocks,
        segment,
        transfers: events.len() as u64,
        whole: true,
    };
    SALE_SPANS.insert(db, span)
}

/// Trims the spans without rewriting their segments. A span's size is used only to plan merges, so
/// its new size is an estimate.
pub fn delete(db: &Connection, cut: BlockRange) -> Result<()> {
    let spans = SALE_SPANS.all(db)?.into_iter();
    for span in spans.filter(|span| span.blocks.overlap(cut).is_some()) {
        let rest = span.blocks.without(cut).map(|blocks| Span {
            blocks,
            transfers: span.transfers * blocks.blocks() / span.blocks.blocks(),
            ..span
        });
        SALE_SPANS.replace(db, &[span], &Vec::from_iter(rest))?;
    }
    Ok(())
}

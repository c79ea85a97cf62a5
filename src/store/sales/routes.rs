//! Follows each payment through its transaction, to every wallet that it reaches.

use alloy::primitives::B256;
use foldhash::{HashMap, HashSet};
use rusqlite::Connection;

use super::amendments::{Amendment, Change, Route};
use super::legs::Part;
use super::shares::{self, Ambiguous, Holding, Share, Spread};
use super::{Role, Sale, Scheme, ambiguous, by_block, by_wallet};
use crate::chain::{BlockRange, Units};
use crate::store::flow::classify;
use crate::store::transfer::{Position, Transfer};
use crate::store::{AddressId, Event, Kind, Result};

/// Caps a route's length: each leg stores all routers before it, so the cost is quadratic.
const MOST_ROUTERS: usize = 64;

/// The shares and amendments found in some transactions.
#[derive(Default)]
pub struct Found {
    shares: Vec<(Share, B256)>,
    ambiguous: Vec<(Ambiguous, B256)>,
    pub amendments: Vec<Amendment>,
}

/// Part of a payment, in the hands of the recipient of `transfer`.
struct Parcel<'a> {
    transfer: &'a Transfer<AddressId>,
    /// An index into `Follower::payments`.
    payment: usize,
    /// The wallets that forwarded it so far.
    routers: Vec<AddressId>,
    kept: Units,
}

struct Payment<'a> {
    transfer: &'a Transfer<AddressId>,
    scheme: Scheme,
    /// Indexes into `Follower::parcels`, starting with the buyer's own transfer.
    parcels: Vec<usize>,
}

#[derive(Default)]
struct Follower<'a> {
    payments: Vec<Payment<'a>>,
    parcels: Vec<Parcel<'a>>,
    /// Parcel indexes: the last that each wallet received, and the first of each payment.
    latest: HashMap<AddressId, usize>,
    by_position: HashMap<Position, usize>,
    reached: HashSet<(usize, AddressId)>,
    /// Legs that the packed transfers count as passed on, but that are part of no sale.
    stray: Vec<Share>,
}

impl Found {
    /// Analyses ascending `transfers`. `parts` has one entry for each.
    pub fn read(&mut self, transfers: &[Transfer<AddressId>], parts: &[Part]) {
        let mut start = 0;
        for transaction in transfers.chunk_by(Transfer::is_with) {
            self.read_transaction(transaction, &parts[start..start + transaction.len()]);
            start += transaction.len();
        }
    }

    /// Stores its sales in place of those of `range`.
    pub fn replace_sales(mut self, db: &Connection, range: BlockRange) -> Result<()> {
        delete_sales(db, range)?;
        self.shares.sort_by_key(|(share, _)| share.position());
        let sales = self
            .shares
            .iter()
            .filter_map(|(share, tx)| Some((share.sale()?, *tx)));
        by_block::insert(db, &Vec::from_iter(sales))?;
        by_wallet::insert(db, range, self.shares.iter().map(|(share, _)| *share))?;
        ambiguous::insert(db, &self.ambiguous)
    }

    #[inline]
    fn read_transaction(&mut self, transfers: &[Transfer<AddressId>], parts: &[Part]) {
        let is_ordinary =
            |(t, part): (&Transfer<_>, &Part)| !t.authorized && *part == Part::Unmarked;
        match (transfers, parts) {
            ([only], [Part::Unmarked]) if only.authorized && only.units.is_real() => {
                self.shares
                    .push((Share::Sold(direct(only, Scheme::Exact)), only.tx));
            }
            _ if transfers.iter().zip(parts).all(is_ordinary) => {}
            _ => self.follow(transfers, parts),
        }
    }

    fn follow(&mut self, transfers: &[Transfer<AddressId>], parts: &[Part]) {
        let mut follower = Follower::default();
        for ((transfer, part), (kind, event)) in
            transfers.iter().zip(parts).zip(classify(transfers))
        {
            let change = match (*part, kind) {
                (Part::Dropped, _) => Some(Change::Dropped),
                (Part::PaidOut, _) => Some(Change::PaidOut),
                (_, Kind::Dust) | (Part::Leg, Kind::Plain) => None,
                (Part::Leg, _) => Some(Change::Plain),
                (_, Kind::Authorized) => {
                    follower.start(transfer, Scheme::Exact);
                    None
                }
                (Part::Payment(scheme), _) => {
                    follower.start(transfer, scheme);
                    Some(Change::Signed(scheme))
                }
                (Part::Unmarked, Kind::Forwarded { .. }) => follower.first_leg(transfer, event),
                (Part::Unmarked, Kind::Plain) => follower.later_leg(transfer),
            };
            let amendment = change.map(|change| Amendment::of(transfer, change));
            self.amendments.extend(amendment);
        }
        let spreads = follower
            .payments
            .iter()
            .map(|payment| follower.spread(payment));
        let tx = transfers[0].tx;
        self.add(spreads.collect(), tx);
        self.shares
            .extend(follower.stray.iter().map(|&share| (share, tx)));
    }

    /// Splits the payments of one transaction into shares, setting ambiguous ones aside.
    fn add(&mut self, payments: Vec<Spread>, tx: B256) {
        let (mut shares, mut direct) = (Vec::new(), Vec::new());
        for payment in payments {
            if payment.is_direct() {
                direct.push(payment.paid);
            } else if let Some(ambiguous) = payment.with_possible_flat_fee() {
                self.ambiguous.push((ambiguous, tx));
            } else {
                shares.extend(payment.shares(None));
            }
        }
        direct.sort_by_key(|sale| sale.buyer);
        for of_one_buyer in direct.chunk_by(|one, other| one.buyer == other.buyer) {
            match shares::with_possible_separate_fee(of_one_buyer) {
                Some(ambiguous) => self.ambiguous.push((ambiguous, tx)),
                None => shares.extend(of_one_buyer.iter().copied().map(Share::Sold)),
            }
        }
        self.shares
            .extend(shares.into_iter().map(|share| (share, tx)));
    }
}

pub fn delete_sales(db: &Connection, range: BlockRange) -> Result<()> {
    by_block::delete(db, range)?;
    by_wallet::delete(db, range)?;
    ambiguous::delete(db, range.into())
}

fn direct(transfer: &Transfer<AddressId>, scheme: Scheme) -> Sale {
    let ends = (transfer.from, transfer.to);
    Sale::direct(transfer.position, ends, transfer.units, scheme)
}

impl<'a> Follower<'a> {
    fn start(&mut self, transfer: &'a Transfer<AddressId>, scheme: Scheme) {
        self.payments.push(Payment {
            transfer,
            scheme,
            parcels: Vec::new(),
        });
        self.by_position
            .insert(transfer.position, self.parcels.len());
        self.hand_over(transfer, self.payments.len() - 1, Vec::new());
    }

    fn hand_over(
        &mut self,
        transfer: &'a Transfer<AddressId>,
        payment: usize,
        routers: Vec<AddressId>,
    ) {
        self.payments[payment].parcels.push(self.parcels.len());
        self.latest.insert(transfer.to, self.parcels.len());
        self.parcels.push(Parcel {
            transfer,
            payment,
            routers,
            kept: transfer.units,
        });
    }

    /// Handles a leg already classified as forwarded. It becomes plain if its source is no payment.
    fn first_leg(&mut self, leg: &'a Transfer<AddressId>, event: Event) -> Option<Change> {
        let Some(&parcel) = self.by_position.get(&event.backing()) else {
            return Some(Change::Plain);
        };
        if self.pass_on(parcel, leg).is_none() {
            self.stray.push(Share::Handled {
                position: leg.position,
                wallet: leg.to,
                units: leg.units,
                role: Role::FeeWallet,
            });
        }
        None
    }

    fn later_leg(&mut self, leg: &'a Transfer<AddressId>) -> Option<Change> {
        let parcel = *self.latest.get(&leg.from)?;
        if self.parcels[parcel].transfer.authorized {
            return None;
        }
        self.pass_on(parcel, leg).map(Change::Forwarded)
    }

    /// A payment reaches each wallet once, and ends where it comes back to its buyer.
    fn pass_on(&mut self, from: usize, leg: &'a Transfer<AddressId>) -> Option<Route> {
        let parcel = &mut self.parcels[from];
        let (place, payment) = (parcel.payment, &self.payments[parcel.payment]);
        let (buyer, first_router) = (payment.transfer.from, payment.transfer.to);
        let goes_on = leg.from != buyer && leg.to != first_router;
        let fits = leg.units <= parcel.kept && parcel.routers.len() < MOST_ROUTERS;
        if !(goes_on && fits && self.reached.insert((place, leg.to))) {
            return None;
        }
        parcel.kept.0 -= leg.units.0;
        let route = Route {
            origin: buyer,
            scheme: payment.scheme,
            distance: (leg.position.log_index() - payment.transfer.position.log_index()) as u32,
            routers: [&parcel.routers[..], &[leg.from]].concat(),
        };
        self.hand_over(leg, place, route.routers.clone());
        Some(route)
    }

    fn spread(&self, payment: &Payment) -> Spread {
        let parcels = payment.parcels.iter().map(|&at| &self.parcels[at]);
        let holdings = parcels.map(|parcel| Holding {
            position: parcel.transfer.position,
            wallet: parcel.transfer.to,
            received: parcel.transfer.units,
            kept: parcel.kept,
            routers: parcel.routers.len(),
        });
        Spread {
            paid: direct(payment.transfer, payment.scheme),
            holdings: holdings.collect(),
        }
    }
}

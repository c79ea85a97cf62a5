//! The definition of a sale: who sold, among the wallets that one payment reached.
//!
//! `docs/schemes.md` states these rules with examples.

use std::cmp::Reverse;

use super::{Role, Sale};
use crate::chain::Units;
use crate::store::AddressId;
use crate::store::transfer::Position;

/// A share of more than five cents is never taken for a flat fee.
const LARGEST_FLAT_FEE: Units = Units(50_000);
/// A basket is one payment split among several shops. With fewer recipients, it is one sale.
const SMALLEST_BASKET: usize = 3;
/// A buyer's payments in one transaction may be a price and up to two fees.
const MOST_PAYMENTS_WITH_FEES: usize = 3;

/// What a payment was to one of the wallets that it reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    Sold(Sale),
    /// It reached a router or a fee wallet.
    Handled {
        position: Position,
        wallet: AddressId,
        units: Units,
        role: Role,
    },
}

/// Part of a payment, as it arrived at one wallet.
#[derive(Clone, Copy)]
pub struct Holding {
    pub position: Position,
    pub wallet: AddressId,
    pub received: Units,
    pub kept: Units,
    /// How many wallets passed it on before.
    pub routers: usize,
}

/// A payment whose transaction does not show whether `suspect` sold something or took a fee.
pub struct Ambiguous {
    pub suspect: AddressId,
    pub fee: SuspectedFee,
    pub if_seller: Vec<Share>,
    pub if_fee_wallet: Vec<Share>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SuspectedFee {
    /// The largest share of a small payment that `router` split. `shop` got the next largest.
    Flat {
        router: AddressId,
        units: Units,
        shop: AddressId,
    },
    /// A small payment beside a large one, from the same buyer in the same transaction.
    Separate,
}

/// One payment, and where its money went.
pub struct Spread {
    /// The payment as a direct sale to its first recipient.
    pub paid: Sale,
    /// In chain order, so the first recipient comes first.
    pub holdings: Vec<Holding>,
}

impl Share {
    pub fn position(&self) -> Position {
        match *self {
            Self::Sold(Sale { position, .. }) | Self::Handled { position, .. } => position,
        }
    }

    pub fn recipient(&self) -> AddressId {
        match *self {
            Self::Sold(sale) => sale.seller,
            Self::Handled { wallet, .. } => wallet,
        }
    }

    pub fn sale(&self) -> Option<Sale> {
        match *self {
            Self::Sold(sale) => Some(sale),
            Self::Handled { .. } => None,
        }
    }
}

impl Holding {
    /// Whether it was passed to this wallet, and went no further.
    fn is_final(&self) -> bool {
        self.routers > 0 && self.kept == self.received
    }

    fn handled(&self) -> Share {
        let mostly_kept = self.kept + self.kept > self.received;
        Share::Handled {
            position: self.position,
            wallet: self.wallet,
            units: self.received,
            role: match mostly_kept {
                true => Role::FeeWallet,
                false => Role::Router,
            },
        }
    }
}

impl Spread {
    pub fn is_direct(&self) -> bool {
        self.holdings.len() == 1
    }

    /// What the payment was to each wallet, given that `fee_wallet` is no seller.
    pub fn shares(&self, fee_wallet: Option<AddressId>) -> Vec<Share> {
        let sellers = self.sellers(fee_wallet);
        let is_seller = |holding: &&Holding| {
            let found = sellers.binary_search_by_key(&holding.position, |seller| seller.position);
            found.is_ok()
        };
        let others = self.holdings.iter().filter(|holding| !is_seller(holding));
        let sales = self.sales_to(&sellers).into_iter().map(Share::Sold);
        sales.chain(others.map(Holding::handled)).collect()
    }

    /// Both interpretations of a small payment whose largest share may be a router's flat fee.
    pub fn with_possible_flat_fee(&self) -> Option<Ambiguous> {
        let largest = largest_of(self.keepers(None))?;
        let is_seller = |seller: &Holding| seller.position == largest.position;
        if !largest.is_final()
            || largest.kept > LARGEST_FLAT_FEE
            || !self.sellers(None).iter().any(is_seller)
        {
            return None;
        }
        let others = || self.keepers(Some(largest.wallet)).filter(Holding::is_final);
        let shop = largest_of(others())?;
        let beside: Units = others().map(|holding| holding.kept).sum();
        (shop.kept < largest.kept && beside.0 * 5 >= largest.kept.0).then(|| Ambiguous {
            suspect: largest.wallet,
            fee: SuspectedFee::Flat {
                router: self.paid.seller,
                units: largest.kept,
                shop: shop.wallet,
            },
            if_seller: self.shares(None),
            if_fee_wallet: self.shares(Some(largest.wallet)),
        })
    }

    /// What goes back to the buyer is change, unless it is nine tenths or more: then the buyer has
    /// paid itself.
    fn is_change(&self, holding: &Holding) -> bool {
        holding.wallet == self.paid.buyer && holding.kept.0 * 10 < self.paid.units.0 * 9
    }

    fn keepers(&self, except: Option<AddressId>) -> impl Iterator<Item = Holding> {
        let counts = move |held: &Holding| !self.is_change(held) && Some(held.wallet) != except;
        self.holdings.iter().copied().filter(counts)
    }

    /// The shops of a basket, or else whoever keeps the most. Ascending.
    fn sellers(&self, fee_wallet: Option<AddressId>) -> Vec<Holding> {
        let Some(largest) = largest_of(self.keepers(fee_wallet)) else {
            return self.holdings[..1].to_vec();
        };
        let mut shops = Vec::from_iter(self.keepers(fee_wallet).filter(Holding::is_final));
        let total: Units = shops.iter().map(|shop| shop.kept).sum();
        if shops.len() < SMALLEST_BASKET || largest.kept + largest.kept > total {
            return vec![largest];
        }
        match lone_fee_among(&shops) {
            Some(fee) => shops.retain(|shop| shop.kept != fee),
            None => shops.retain(|shop| shop.kept.0 * 10 >= largest.kept.0),
        }
        match shops.is_empty() {
            true => vec![largest],
            false => shops,
        }
    }

    /// The first sale takes the position of the buyer's transfer, and carries all the fees.
    fn sales_to(&self, sellers: &[Holding]) -> Vec<Sale> {
        if sellers.iter().any(|seller| seller.routers == 0) {
            return vec![self.paid];
        }
        let change = self.holdings.iter().filter(|held| self.is_change(held));
        let change: Units = change.map(|holding| holding.kept).sum();
        let sold: Units = sellers.iter().map(|seller| seller.received).sum();
        let mut sales = Vec::from_iter(sellers.iter().map(|seller| Sale {
            position: seller.position,
            seller: seller.wallet,
            units: seller.received,
            router: Some(self.paid.seller),
            ..self.paid
        }));
        if let Some(first) = sales.first_mut() {
            first.position = self.paid.position;
            first.fee = Units(self.paid.units.0.saturating_sub((sold + change).0));
        }
        sales
    }
}

fn largest_of(holdings: impl Iterator<Item = Holding>) -> Option<Holding> {
    holdings.max_by_key(|holding| (holding.kept, holding.routers, Reverse(holding.position)))
}

/// Where all shares but one are equal, that one is the fee, if it is the smaller or may be flat.
fn lone_fee_among(shops: &[Holding]) -> Option<Units> {
    let mut amounts = Vec::from_iter(shops.iter().map(|shop| shop.kept));
    amounts.sort_unstable();
    let usual = amounts[amounts.len() / 2];
    amounts.retain(|amount| *amount != usual);
    match amounts[..] {
        [odd] if odd < usual || odd <= LARGEST_FLAT_FEE => Some(odd),
        _ => None,
    }
}

/// Both interpretations of one buyer's direct payments in one transaction, if one is at least three
/// quarters of their value and the rest go to other wallets.
pub fn with_possible_separate_fee(payments: &[Sale]) -> Option<Ambiguous> {
    if payments.len() > MOST_PAYMENTS_WITH_FEES {
        return None;
    }
    let mut by_size = payments.to_vec();
    by_size.sort_by_key(|sale| Reverse(sale.units));
    let (price, fees) = by_size.split_first()?;
    let suspect = fees.first()?;
    let fee: Units = fees.iter().map(|sale| sale.units).sum();
    if fee.0 * 3 > price.units.0 || fees.iter().any(|sale| sale.seller == price.seller) {
        return None;
    }
    let taken = fees.iter().map(|sale| Share::Handled {
        position: sale.position,
        wallet: sale.seller,
        units: sale.units,
        role: Role::FeeWallet,
    });
    Some(Ambiguous {
        suspect: suspect.seller,
        fee: SuspectedFee::Separate,
        if_seller: payments.iter().copied().map(Share::Sold).collect(),
        if_fee_wallet: taken.chain([Share::Sold(Sale { fee, ..*price })]).collect(),
    })
}

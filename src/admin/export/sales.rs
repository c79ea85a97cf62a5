//! The rows of `sales` and `payments`, for a few blocks at a time.

use alloy::primitives::B256;
use foldhash::{HashMap, HashSet};

use crate::chain::{BlockRange, Units};
use crate::payers::demand;
use crate::store::transfer::Position;
use crate::store::{AddressId, Direction, Sale, Scheme, Snapshot, StoreError};

/// Which rows are wanted.
#[derive(Clone, Copy)]
pub struct RowFilter {
    pub blocks: BlockRange,
    /// The last block of the whole export. Refunds count up to there.
    pub to_block: u64,
    pub seller: Option<AddressId>,
}

/// A sale, or any other transfer that `demand/1` counts as a payment to its recipient.
pub struct PaymentRow {
    pub position: Position,
    pub tx: B256,
    pub buyer: AddressId,
    pub seller: AddressId,
    pub units: Units,
    pub router: Option<AddressId>,
    /// `None` if it is no part of a sale.
    pub scheme: Option<Scheme>,
    pub is_sale: bool,
}

impl RowFilter {
    /// In chain order.
    pub fn sales(self, index: &Snapshot) -> Result<Vec<(Sale, B256)>, StoreError> {
        let mut sales = Vec::new();
        let Some(seller) = self.seller else {
            index
                .sales()
                .each_sale_in(self.blocks, self.to_block, |sale, tx| {
                    sales.push((sale, tx));
                    Ok::<_, StoreError>(())
                })?;
            return Ok(sales);
        };
        let (mut own, unread) = (Vec::new(), index.unread_schemes(self.blocks));
        let (way, within) = (Direction::Received, self.blocks.into());
        index
            .sales()
            .each_sale_of(seller, way, within, self.to_block, |sale| own.push(sale))?;
        own.retain(|sale| unread.range_holding(sale.position.block()).is_none());
        own.sort_unstable_by_key(|sale| sale.position);
        let positions = Vec::from_iter(own.iter().map(|sale| sale.position));
        for (sale, tx) in own
            .into_iter()
            .zip(index.transactions_if_stored(&positions)?)
        {
            sales.push((sale, tx.ok_or(StoreError::Damaged)?));
        }
        Ok(sales)
    }

    /// In chain order. A sale that matches a transfer exactly is marked on that row. Any other sale
    /// gets a row of its own.
    pub fn payments(self, index: &Snapshot) -> Result<Vec<PaymentRow>, StoreError> {
        let mut payments = self.transfers_that_pay(index)?;
        let mut unclaimed = HashMap::<_, Vec<usize>>::default();
        for (place, row) in payments.iter().enumerate().rev() {
            let key = (row.tx, row.buyer, row.seller, row.units.0);
            unclaimed.entry(key).or_default().push(place);
        }
        let mut purchases = HashSet::default();
        for (sale, tx) in self.sales(index)? {
            let mut place = None;
            if sale.scheme == Scheme::Exact {
                purchases.insert((tx, sale.buyer));
                let key = (tx, sale.buyer, sale.seller, sale.units.0);
                place = unclaimed.get_mut(&key).and_then(Vec::pop);
            }
            match place {
                Some(place) => payments[place].is_sale = true,
                None => payments.push(PaymentRow {
                    position: sale.position,
                    tx,
                    buyer: sale.buyer,
                    seller: sale.seller,
                    units: sale.units,
                    router: sale.router,
                    scheme: Some(sale.scheme),
                    is_sale: true,
                }),
            }
        }
        for row in payments.iter_mut().filter(|row| row.scheme.is_none()) {
            row.scheme = purchases
                .contains(&(row.tx, row.buyer))
                .then_some(Scheme::Exact);
        }
        payments.sort_by_key(|row| row.position);
        Ok(payments)
    }

    fn transfers_that_pay(self, index: &Snapshot) -> Result<Vec<PaymentRow>, StoreError> {
        let mut payments = Vec::new();
        index.each_transfer(self.blocks, self.seller, |transfer, kind| {
            let is_wanted = self.seller.is_none_or(|seller| seller == transfer.to);
            let buyer = demand::buyer(kind, transfer.from, &[transfer.to]).filter(|_| is_wanted);
            payments.extend(buyer.map(|buyer| PaymentRow {
                position: transfer.position,
                tx: transfer.tx,
                buyer,
                seller: transfer.to,
                units: transfer.units,
                router: (!transfer.authorized).then_some(transfer.from),
                scheme: None,
                is_sale: false,
            }));
            Ok::<_, StoreError>(())
        })?;
        Ok(payments)
    }
}

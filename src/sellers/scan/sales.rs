//! One payee's sales, summed by day and scheme, and split by whose money they were.

use std::collections::BTreeMap;

use crate::chain::Units;
use crate::payers::Window;
use crate::payers::days::Days;
use crate::payers::demand::Judgement;
use crate::sellers::Confirmation;
use crate::sellers::sample::Drawn;
use crate::sellers::sum::Sum;
use crate::sellers::table::PAYMENTS_TO_READ;
use crate::sellers::totals::DayTotals;
use crate::store::transfer::Position;
use crate::store::{AddressId, Direction, Sale, Scheme, Snapshot, StoreError};

/// The key by which sales are summed before being split into own and outside money. A buyer's own
/// money is allocated to its groups in key order, so that each day's share matches an export.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// The default id stands for all buyers that have none of the seller's own money.
    buyer: AddressId,
    day: usize,
    scheme: Scheme,
    /// The index of its transaction in the sample, if it was sampled.
    drawn: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Amounts {
    payments: u64,
    units: Units,
    fees: Units,
}

#[derive(Default)]
pub struct PayeeSales {
    groups: BTreeMap<Group, Amounts>,
    /// The largest sale, the newest and the smallest.
    extremes: Option<[(Units, Position); PAYMENTS_TO_READ]>,
}

impl PayeeSales {
    pub fn read(
        index: &Snapshot,
        window: &Window,
        seller: AddressId,
        days: &Days,
        judgement: &Judgement,
        drawn: &Drawn,
    ) -> Result<Self, StoreError> {
        let (mut found, in_sample) = (Self::default(), drawn.sales_of(seller));
        let (within, as_of) = (window.positions(), window.to_block);
        // A buyer's sales come one after another, so most join the group of the sale before.
        let mut run: Option<(Group, Amounts)> = None;
        let visit = |sale: Sale| {
            let group = Group {
                buyer: match judgement.has_own_money(sale.buyer) {
                    true => sale.buyer,
                    false => AddressId::default(),
                },
                day: days.place_of(sale.position),
                scheme: sale.scheme,
                drawn: in_sample.and_then(|sales| sales.get(&sale.position).copied()),
            };
            found.end_run(run.take_if(|(current, _)| *current != group));
            let (_, amounts) = run.get_or_insert((group, Amounts::default()));
            amounts.add(Amounts {
                payments: 1,
                units: sale.units,
                fees: sale.fee,
            });
            found.note_extremes((sale.units, sale.position));
        };
        (index.sales()).each_sale_of(seller, Direction::Received, within, as_of, visit)?;
        found.end_run(run);
        Ok(found)
    }

    fn end_run(&mut self, run: Option<(Group, Amounts)>) {
        if let Some((group, amounts)) = run {
            self.groups.entry(group).or_default().add(amounts);
        }
    }

    fn note_extremes(&mut self, sale: (Units, Position)) {
        let [largest, newest, smallest] = self.extremes.get_or_insert([sale; PAYMENTS_TO_READ]);
        *largest = sale.max(*largest);
        *smallest = sale.min(*smallest);
        if sale.1 > newest.1 {
            *newest = sale;
        }
    }

    /// The smallest comes last, to be read first, since x402 payments are small.
    pub fn payments_to_read(&self) -> Vec<Position> {
        let mut positions = Vec::from_iter(self.extremes.iter().flatten().map(|sale| sale.1));
        positions.dedup();
        positions
    }

    pub fn units(&self) -> Units {
        self.groups.values().map(|amounts| amounts.units).sum()
    }

    pub fn add_to(
        &self,
        days: &mut [DayTotals],
        drawn: &mut Drawn,
        confirmation: Confirmation,
        judgement: &mut Judgement,
    ) {
        for (group, amounts) in &self.groups {
            let day = &mut days[group.day];
            match confirmation {
                Confirmation::Other => {
                    day.other_units += amounts.units;
                    continue;
                }
                Confirmation::Unconfirmed => day.unconfirmed_units += amounts.units,
                Confirmation::Confirmed => {}
            }
            let sum = Sum {
                payments: amounts.payments,
                money: judgement.split(group.buyer, amounts.units),
            };
            *day.by_scheme.entry(group.scheme).or_default() += sum;
            day.fee_units += amounts.fees;
            if let Some(place) = group.drawn {
                drawn.add(place, sum);
            }
        }
    }
}

impl Amounts {
    fn add(&mut self, other: Self) {
        self.payments += other.payments;
        self.units += other.units;
        self.fees += other.fees;
    }
}

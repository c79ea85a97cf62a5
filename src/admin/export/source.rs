//! Streams a table's rows out of the index. It takes many short snapshots, because one long
//! snapshot would stop SQLite from resetting its write-ahead log, which would then grow.

use std::path::Path;

use alloy::primitives::{Address, B256};
use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::sales::RowFilter;
use super::sink::Sink;
use super::tables::{self, Cell, ExportTable};
use super::{ExportProgress, ExportRequest, Exporter};
use crate::chain::clock::{self, Run};
use crate::chain::{BlockRange, RangeSet};
use crate::payers::demand::{self, Pass, Period, Standings};
use crate::payers::{Context, Query, Window, summary};
use crate::sellers::{Confirmation, Confirmations};
use crate::store::transfer::Position;
use crate::store::{AddressId, Snapshot, StoreError};

/// An hour of Base.
const STEP_BLOCKS: u64 = 18_000;
const CACHED_ADDRESSES: usize = 200_000;

struct RowSource<'a> {
    exporter: &'a Exporter,
    request: ExportRequest,
    window: Window,
    sink: &'a mut dyn Sink,
    file: &'a Path,
    rows: u64,
    /// What was unread at the time that its rows would have been written.
    unread: RangeSet,
    /// The newest block that a written row depends on.
    relied_on: Option<(u64, B256)>,
    addresses: HashMap<AddressId, Address>,
    standings: Standings,
    sellers: Pass,
    /// Only for the table of sales.
    confirmations: Option<Confirmations>,
    confirmed: HashMap<AddressId, Confirmation>,
}

/// Gives the window with the gaps that the rows really have, and the number of rows.
pub fn write_rows(
    exporter: &Exporter,
    request: ExportRequest,
    window: Window,
    sink: &mut dyn Sink,
    file: &Path,
) -> Result<(Window, u64)> {
    let confirmations =
        (request.table == ExportTable::Sales).then(|| exporter.sellers.confirmations());
    let mut source = RowSource {
        exporter,
        request,
        window,
        sink,
        file,
        rows: 0,
        unread: RangeSet::default(),
        relied_on: None,
        addresses: HashMap::default(),
        standings: Standings::default(),
        sellers: Pass::default(),
        confirmations: confirmations.transpose()?,
        confirmed: HashMap::default(),
    };
    if request.judged_over.is_some() {
        source.standings.first_split = Some(source.window.positions().start);
    }
    match request.table {
        ExportTable::Transfers | ExportTable::Payments | ExportTable::Sales => source.by_block()?,
        ExportTable::Payers | ExportTable::Sellers => source.by_recipient()?,
    }
    source.window.gaps = source.unread.ranges().to_vec();
    Ok((source.window, source.rows))
}

impl RowSource<'_> {
    /// Runs `work`, which reads `blocks`, on a new snapshot. Fails if a reorg has replaced a block
    /// that earlier rows came from.
    fn step<T>(
        &mut self,
        blocks: BlockRange,
        work: impl FnOnce(&mut Self, &Context) -> Result<T>,
    ) -> Result<T> {
        self.exporter.read(|context| {
            let index = context.index;
            let last_up_to = |block| {
                let found = index.last_hash_up_to(block);
                found.map(|found| found.map(|id| (id.number, id.hash)))
            };
            if let Some((block, _)) = self.relied_on {
                ensure!(
                    last_up_to(block)? == self.relied_on,
                    "block {block} changed during the export; run it again, or give an older --to-block"
                );
            }
            self.relied_on = last_up_to(blocks.to)?;
            self.unread = self.unread.joined(&self.request.unread(index, blocks)?);
            work(self, context)
        })
    }

    fn emit(&mut self, cells: &[Cell]) -> Result<()> {
        self.rows += 1;
        self.sink.row(cells)
    }

    fn report_progress(&self, done: u64, total: u64) {
        (self.exporter.progress)(ExportProgress {
            file: self.file,
            rows: self.rows,
            done,
            total,
        });
    }

    fn by_block(&mut self) -> Result<()> {
        let all = self.window.range();
        let mut from = all.from;
        while from <= all.to {
            // Unread blocks before the next stored one cost nothing, however many they are.
            let stored = self.exporter.read(|context| {
                let found = context.index.first_hash_from(from)?;
                Ok(found.map_or(all.to, |(block, _)| block.number))
            })?;
            let to = all.to.min(stored + STEP_BLOCKS);
            let blocks = BlockRange { from, to };
            self.step(blocks, |this, context| this.blocks(context, blocks))?;
            from = to + 1;
            self.report_progress(from - all.from, all.blocks());
        }
        Ok(())
    }

    fn blocks(&mut self, context: &Context, blocks: BlockRange) -> Result<()> {
        let mut party = None;
        if let Some(address) = self.request.address {
            let Some(wallet) = context.index.wallet_of(address)? else {
                return Ok(());
            };
            party = Some(wallet);
        }
        let selection = RowFilter {
            blocks,
            to_block: self.judged_to_block(),
            seller: party,
        };
        match self.request.table {
            ExportTable::Payments => self.payments(context, selection),
            ExportTable::Sales => self.sales(context, selection),
            _ => self.transfers(context.index, blocks, party),
        }
    }

    fn transfers(
        &mut self,
        index: &Snapshot,
        blocks: BlockRange,
        party: Option<AddressId>,
    ) -> Result<()> {
        let times = index.times(blocks)?;
        index.each_transfer(blocks, party, |transfer, _| {
            let rest = [
                self.address(index, transfer.from)?,
                self.address(index, transfer.to)?,
                Cell::Units(transfer.units),
                Cell::Flag(transfer.authorized),
                Cell::Usdc(transfer.units),
            ];
            self.emit_at(&times, transfer.position, transfer.tx, rest)
        })
    }

    fn payments(&mut self, context: &Context, selection: RowFilter) -> Result<()> {
        let (index, period) = (context.index, self.period_of_sales(context)?);
        let times = index.times(selection.blocks)?;
        let unread = index.unread_schemes(selection.blocks);
        for payment in selection.payments(index)? {
            let mut standing = None;
            if payment.is_sale {
                let judgement = self.standings.at(context, &period, payment.seller)?;
                standing = judgement.standing_of(payment.buyer);
            }
            let rest = [
                self.address(index, payment.buyer)?,
                self.address(index, payment.seller)?,
                Cell::Units(payment.units),
                self.router(index, payment.router)?,
                Cell::Usdc(payment.units),
                Cell::name(payment.scheme),
                Cell::name(standing),
                match unread.range_holding(payment.position.block()) {
                    None => Cell::Flag(payment.is_sale),
                    Some(_) => Cell::Null,
                },
            ];
            self.emit_at(&times, payment.position, payment.tx, rest)?;
        }
        Ok(())
    }

    fn sales(&mut self, context: &Context, selection: RowFilter) -> Result<()> {
        let (index, period) = (context.index, self.period_of_sales(context)?);
        let times = index.times(selection.blocks)?;
        for (sale, tx) in selection.sales(index)? {
            let judgement = self.standings.at(context, &period, sale.seller)?;
            let standing = judgement.standing_of(sale.buyer);
            let money = judgement.split(sale.buyer, sale.units);
            let rest = [
                self.address(index, sale.buyer)?,
                self.address(index, sale.seller)?,
                Cell::Units(sale.units),
                self.router(index, sale.router)?,
                Cell::Usdc(sale.units),
                Cell::name(Some(sale.scheme)),
                Cell::name(standing),
                Cell::Units(sale.fee),
                Cell::Units(money.outside_units),
                Cell::Units(money.own_units),
                Cell::Units(money.unjudged_units),
                Cell::name(self.confirmation(index, sale.seller)?),
            ];
            self.emit_at(&times, sale.position, tx, rest)?;
        }
        Ok(())
    }

    fn judged_to_block(&self) -> u64 {
        let longer = self.request.judged_over;
        longer.map_or(self.window.to_block, |longer| longer.to_block)
    }

    fn confirmation(
        &mut self,
        index: &Snapshot,
        seller: AddressId,
    ) -> Result<Option<Confirmation>> {
        if let Some(confirmations) = &self.confirmations
            && !self.confirmed.contains_key(&seller)
        {
            let payee = (seller, index.address_of(seller)?);
            let confirmation = confirmations.of(index, payee, self.judged_to_block())?;
            self.confirmed.insert(seller, confirmation);
        }
        Ok(self.confirmed.get(&seller).copied())
    }

    /// A row that starts with its place in the chain.
    fn emit_at(
        &mut self,
        times: &[Run],
        position: Position,
        tx: B256,
        rest: impl IntoIterator<Item = Cell>,
    ) -> Result<()> {
        let place = [
            Cell::Number(position.block()),
            Cell::Number(position.log_index()),
            Cell::Time(clock::time_of(times, position.block()).ok_or(StoreError::Damaged)?),
            Cell::Hash(tx),
        ];
        self.emit(&Vec::from_iter(place.into_iter().chain(rest)))
    }

    fn router(&mut self, index: &Snapshot, router: Option<AddressId>) -> Result<Cell> {
        router.map_or(Ok(Cell::Null), |router| self.address(index, router))
    }

    fn address(&mut self, index: &Snapshot, wallet: AddressId) -> Result<Cell> {
        if let Some(&address) = self.addresses.get(&wallet) {
            return Ok(Cell::Address(address));
        }
        if self.addresses.len() == CACHED_ADDRESSES {
            self.addresses.clear();
        }
        let address = index.address_of(wallet)?;
        self.addresses.insert(wallet, address);
        Ok(Cell::Address(address))
    }

    fn by_recipient(&mut self) -> Result<()> {
        let blocks = self.window.range();
        if let Some(address) = self.request.address {
            return self.step(blocks, |this, context| {
                this.recipients(context, context.index.wallet_of(address)?.as_slice())
            });
        }
        let total = self.exporter.read(|context| Ok(context.index.wallets()?))?;
        let (mut after, mut done) = (Some(AddressId::default()), 0);
        while let Some(wallet) = after {
            let wallets = self.step(blocks, |this, context| {
                let wallets = context.index.wallets_after(wallet)?;
                this.recipients(context, &wallets)?;
                Ok(wallets)
            })?;
            after = wallets.last().copied();
            done += wallets.len() as u64;
            self.report_progress(done, total.max(done));
        }
        Ok(())
    }

    /// A query fixed to the export's window, so that blocks indexed since do not move it.
    fn pinned(&self) -> Query {
        Query {
            window_seconds: Some(self.window.seconds),
            to_block: Some(self.window.to_block),
            limit: 1,
            ..self.request.query()
        }
    }

    fn period(&self, context: &Context) -> Result<Period> {
        let mut period = Period::read(context, &self.pinned())?;
        period.window.is_stale = self.window.is_stale;
        Ok(period)
    }

    fn period_of_sales(&self, context: &Context) -> Result<Period> {
        let Some(longer) = self.request.judged_over else {
            return self.period(context);
        };
        let query = Query {
            window_seconds: Some(longer.seconds),
            to_block: Some(longer.to_block),
            ..self.pinned()
        };
        Ok(Period::read(context, &query)?)
    }

    fn recipients(&mut self, context: &Context, wallets: &[AddressId]) -> Result<()> {
        let (index, period) = (context.index, self.period(context)?);
        let (window, stretch) = (&period.window, period.window.positions());
        for &wallet in wallets {
            if self.request.table == ExportTable::Payers {
                if !summary::has_payers(index, wallet, stretch)? {
                    continue;
                }
                let address = index.address_of(wallet)?;
                summary::each_payer(context, window, wallet, |payer| {
                    self.emit(&tables::payer(address, &payer, window))
                })?;
                self.window.lacks_others |= context.lacks_transfers()?;
            } else if demand::payments_to(index, wallet, stretch, self.request.rules)?
                .is_none_or(|(_, buyers)| buyers > 0)
            {
                let address = index.address_of(wallet)?;
                let query = Query {
                    subjects: vec![address],
                    ..self.pinned()
                };
                let (demand, _) = self.sellers.judge(context, &query, &period)?;
                self.window.lacks_others |= demand.window.lacks_others;
                let role = index.sales().role_of(wallet, stretch)?;
                self.emit(&tables::seller(address, role, &demand))?;
            }
        }
        Ok(())
    }
}

//! Who sent USDC to an address. Payers are streamed, so memory does not grow with their number.

mod answer;
mod listing;
mod rules;

pub use answer::{Amount, ByLabel, PayerRow, Summary};
pub use listing::{each_payer, has_payers};
pub use rules::{Label, Pattern, VERSION};

use self::answer::{Inbound, Repeats};
use self::rules::BROAD_PAYEES;
use super::number::Number;
use super::ranking::Ranking;
use super::reach::{raw_payees_up_to, wallets_of};
use super::window::{self, Clock, Window};
use super::{Context, Query, QueryError};
use crate::chain::{BASE_USDC, Units};
use crate::store::transfer::Side;
use crate::store::{AddressId, Direction, Kind, StoreError, Totals};

/// What one wallet sent to the subjects.
#[derive(Clone, Copy, Default)]
struct Sent {
    wallet: AddressId,
    all: Totals,
    real: Totals,
}

#[derive(Clone, Copy)]
struct Payer {
    transfers: u64,
    real_transfers: u64,
    units: Units,
    seen: (u64, u64),
    pattern: Pattern,
    label: Label,
    payees: usize,
}

struct Classifier<'a> {
    context: &'a Context<'a>,
    window: &'a Window,
    clock: Clock,
    subjects: Vec<AddressId>,
    sweepers: Vec<AddressId>,
}

#[derive(Default)]
struct Tally {
    payers: u64,
    all: Totals,
    from_subjects: Totals,
    real_transfers: u64,
    most_real_transfers: u64,
    by_label: [Totals; 6],
    repeats: Repeats,
}

pub fn compute(context: &Context, query: &Query) -> Result<Summary, QueryError> {
    let index = context.index;
    let seconds = query
        .window_seconds
        .unwrap_or(context.settings.window.seconds());
    let mut window = Window::read(
        context,
        &query.subjects,
        window::end(context, query)?,
        seconds,
    )?;
    let classifier = Classifier {
        context,
        window: &window,
        clock: Clock::of(context, &window)?,
        subjects: wallets_of(index, &query.subjects)?,
        sweepers: wallets_of(index, &context.known_sweepers(query))?,
    };
    let mut tally = Tally::default();
    index.permit_rows(query.offset)?;
    let mut ranking = Ranking::for_page(query);
    classifier.each_sender(|sent| {
        let payer = classifier.classify(sent)?;
        tally.add(sent, &payer);
        let score = (payer.real_transfers, payer.transfers, payer.units);
        ranking.offer(score, || index.address_of(sent.wallet), payer)
    })?;
    window.note_missing(context)?;
    let (page, payers_truncated) = ranking.finish();
    let amount = |totals: Totals| Amount::new(totals.count, totals.units);
    let top_share = || Number::rounded(tally.most_real_transfers, tally.real_transfers, 3);
    Ok(Summary {
        rules: VERSION,
        status: window.status(),
        chain: "eip155:8453",
        asset: BASE_USDC,
        pay_to: query.subjects.clone(),
        known_sweepers: context.known_sweepers(query),
        method: answer::METHOD,
        labels_meaning: ByLabel::from_fn(answer::meaning),
        lookback_blocks_for_classification: window.blocks,
        inbound: Inbound {
            amount: amount(tally.all),
            real_transfers: tally.real_transfers,
            distinct_payers: tally.payers,
        },
        self_payments: amount(tally.from_subjects),
        top_payer_share: (tally.real_transfers > 0).then(top_share),
        by_label: ByLabel::from_fn(|label| amount(tally.by_label[label as usize])),
        repeats: Repeats {
            definition: answer::REPEATS,
            ..tally.repeats
        },
        payers: page.map(|(address, payer)| payer.row(address)).collect(),
        payers_truncated,
        advice: window.advice(),
        note: window
            .shortfall_as_released()
            .map(|why| format!("Partial: {why}.")),
        limits: answer::LIMITS.to_vec(),
        window,
    })
}

impl Classifier<'_> {
    fn each_sender<E: From<StoreError>>(
        &self,
        mut visit: impl FnMut(&Sent) -> Result<(), E>,
    ) -> Result<(), E> {
        let index = self.context.index;
        let mut flows =
            index.raw_flows(&self.subjects, Direction::Received, self.window.positions())?;
        let mut next = flows.advance()?;
        while let Some(first) = next {
            let mut sent = Sent {
                wallet: first.peer,
                ..Sent::default()
            };
            while let Some(flow) = next.filter(|flow| flow.peer == sent.wallet) {
                sent.all.add(flow.totals);
                if flow.kind.is_real() {
                    sent.real.add(flow.totals);
                }
                next = flows.advance()?;
            }
            visit(&sent)?;
        }
        Ok(())
    }

    /// How many addresses `payer` paid in the window, counted up to `BROAD_PAYEES`.
    fn payees_of(&self, payer: AddressId) -> Result<usize, StoreError> {
        let (index, stretch) = (self.context.index, self.window.positions());
        if index.is_broad_sender(payer, stretch) {
            return Ok(BROAD_PAYEES);
        }
        let payees = raw_payees_up_to::<BROAD_PAYEES>(index, payer, stretch, Kind::is_real)?;
        if payees == BROAD_PAYEES {
            index.note_broad_sender(payer, stretch);
        }
        Ok(payees)
    }

    fn classify(&self, sent: &Sent) -> Result<Payer, StoreError> {
        let telling = if sent.real.count > 0 {
            sent.real
        } else {
            sent.all
        };
        let seen = self.clock.span(telling.first, telling.last)?;
        let pattern = rules::pattern(sent.real.count, seen.1.saturating_sub(seen.0));
        let index = self.context.index;
        let payees = match pattern {
            Pattern::Dust => 0,
            _ => self.payees_of(sent.wallet)?,
        };
        let mut facts = rules::Facts {
            pattern,
            is_subject: self.subjects.contains(&sent.wallet),
            is_known_sweeper: self.sweepers.contains(&sent.wallet),
            payees,
            outgoing_fully_read: false,
        };
        if rules::label(&facts) == Label::Unclassified {
            facts.outgoing_fully_read =
                index.is_read(sent.wallet, Side::Sent, self.window.range())?;
        }
        let label = rules::label(&facts);
        Ok(Payer {
            transfers: sent.all.count,
            real_transfers: sent.real.count,
            units: sent.all.units,
            seen,
            pattern,
            label,
            payees,
        })
    }
}

impl Tally {
    fn add(&mut self, sent: &Sent, payer: &Payer) {
        self.payers += 1;
        self.all.add(sent.all);
        self.by_label[payer.label as usize].add(sent.all);
        self.real_transfers += sent.real.count;
        self.most_real_transfers = self.most_real_transfers.max(sent.real.count);
        match payer.label {
            Label::Dust => {}
            Label::Subject => self.from_subjects.add(sent.real),
            _ => {
                let repeats = &mut self.repeats;
                repeats.payers += 1;
                repeats.with_2plus_transfers += u64::from(payer.pattern != Pattern::Single);
                repeats.burst_only += u64::from(payer.pattern == Pattern::BurstOnly);
                repeats.returned_after_1h += u64::from(payer.pattern == Pattern::ReturnedAfter1h);
            }
        }
    }
}

impl Payer {
    fn row(self, address: alloy::primitives::Address) -> PayerRow {
        PayerRow {
            address,
            amount: Amount::new(self.transfers, self.units),
            real_transfers: self.real_transfers,
            pattern: self.pattern,
            label: self.label,
            evidence: rules::evidence(self.label, self.payees),
            first_seen: self.seen.0,
            last_seen: self.seen.1,
        }
    }
}

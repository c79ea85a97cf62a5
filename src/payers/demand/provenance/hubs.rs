//! Detects hubs: wallets such as exchanges, which pay so many strangers that sharing one as a
//! funder is no evidence of a common owner.

use foldhash::{HashMap, HashSet};

use super::graph::Graph;
use super::memo::PayeeCount;
use super::rules::{self, HUB_PAYEES, HUB_PAYOUT};
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::store::{AddressId, Direction};

pub struct Hubs<'a> {
    graph: &'a Graph<'a>,
    /// Sorted by wallet id.
    buyers: &'a [AddressId],
    known: HashMap<AddressId, bool>,
}

impl<'a> Hubs<'a> {
    pub fn new(graph: &'a Graph<'a>, buyers: &'a [AddressId]) -> Self {
        Self {
            graph,
            buyers,
            known: HashMap::default(),
        }
    }

    pub fn is_hub(&mut self, wallet: AddressId) -> Result<bool, Stop> {
        if let Some(&known) = self.known.get(&wallet) {
            return Ok(known);
        }
        let graph = self.graph;
        match graph.memo.and_then(|memo| memo.payee_counts.get(wallet)) {
            Some(PayeeCount::Few) => return Ok(false),
            Some(PayeeCount::AtLeast(payees))
                if rules::is_hub(payees as usize, self.buyers.len()) =>
            {
                return Ok(true);
            }
            _ => {}
        }
        let is_hub =
            graph.is_zero_address(wallet) || graph.is_contract(wallet)? || self.read(wallet)?;
        self.known.insert(wallet, is_hub);
        Ok(is_hub)
    }

    /// Tries a quick scan first, which stops once `wallet` has so many payees that it is a hub even
    /// if every buyer is among them.
    fn read(&self, wallet: AddressId) -> Result<bool, Stop> {
        let (mut payees, mut small_pieces) = (HashSet::default(), 0);
        let is_undecided = self.graph.skim(wallet, Direction::Sent, |flow| {
            match flow.totals.units >= HUB_PAYOUT {
                true => _ = payees.insert(flow.peer),
                false => small_pieces += 1,
            }
            !rules::is_hub(payees.len(), self.buyers.len())
        })?;
        if !is_undecided {
            self.remember(wallet, PayeeCount::AtLeast(payees.len() as u32));
            return Ok(true);
        }
        if payees.len() + small_pieces <= HUB_PAYEES {
            self.remember(wallet, PayeeCount::Few);
            return Ok(false);
        }
        self.count_exactly(wallet)
    }

    fn remember(&self, wallet: AddressId, count: PayeeCount) {
        if let Some(memo) = self.graph.memo {
            memo.payee_counts.keep(wallet, count);
        }
    }

    fn count_exactly(&self, wallet: AddressId) -> Result<bool, Stop> {
        let graph = self.graph;
        let (mut payees, mut buyers) = (0, 0);
        let (mut payee, mut got) = (wallet, Units(0));
        graph.each_flow(wallet, Direction::Sent, graph.history, |flow, _| {
            let before = if flow.peer == payee { got } else { Units(0) };
            (payee, got) = (flow.peer, before + flow.totals.units);
            if before < HUB_PAYOUT && got >= HUB_PAYOUT {
                payees += 1;
                buyers += usize::from(self.buyers.binary_search(&payee).is_ok());
            }
            Ok(())
        })?;
        let count = match payees > HUB_PAYEES {
            true => PayeeCount::AtLeast(payees as u32),
            false => PayeeCount::Few,
        };
        self.remember(wallet, count);
        Ok(rules::is_hub(payees, buyers))
    }
}

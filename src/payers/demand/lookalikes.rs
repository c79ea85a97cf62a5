//! Counts the other inflows whose senders look like a subject or one of its earlier counterparties.

use alloy::primitives::Address;

use super::Rules;
use super::answer::Lookalikes;
use super::budget::{MOST_COUNTERPARTIES, Stop};
use super::funnel::Other;
use crate::payers::lookalikes::Ends;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Snapshot};

pub struct LookalikeCounter<'a> {
    index: &'a Snapshot<'a>,
    subjects: &'a [Address],
    wallets: &'a [AddressId],
    history: PositionRange,
    rules: Rules,
    /// Each counterparty with its first real transfer, sorted. Loaded on first use.
    familiar: Option<Vec<(Ends, Position, AddressId)>>,
    last_sender: Option<AddressId>,
    pub found: Lookalikes,
}

impl<'a> LookalikeCounter<'a> {
    pub fn new(
        index: &'a Snapshot<'a>,
        subjects: &'a [Address],
        wallets: &'a [AddressId],
        history: PositionRange,
        rules: Rules,
    ) -> Self {
        Self {
            index,
            subjects,
            wallets,
            history,
            rules,
            familiar: None,
            last_sender: None,
            found: Lookalikes::default(),
        }
    }

    /// Calls must be grouped by sender, so that each sender is counted once.
    pub fn count(&mut self, other: Other) -> Result<(), Stop> {
        let sender = match other {
            Other::Flow(_, flow) => flow.peer,
            Other::One(sender, _) => sender,
        };
        let Some(since) = self.resembles_since(sender)? else {
            return Ok(());
        };
        let mut count = 0;
        match other {
            Other::One(_, event) => count += u64::from(event.position >= since),
            Other::Flow(_, flow) if flow.totals.first >= since => count += flow.totals.count,
            Other::Flow(flows, _) => {
                flows.each_event(|e| count += u64::from(e.position >= since))?
            }
        }
        self.found.count += count;
        if count > 0 && self.last_sender.replace(sender) != Some(sender) {
            self.found.senders += 1;
        }
        Ok(())
    }

    /// The position from which `sender` looks like a subject or one of their counterparties.
    fn resembles_since(&mut self, sender: AddressId) -> Result<Option<Position>, Stop> {
        let address = self.index.address_of(sender)?;
        let ends = Ends::from(address);
        if self
            .subjects
            .iter()
            .any(|&subject| subject != address && Ends::from(subject) == ends)
        {
            return Ok(Some(Position::default()));
        }
        let familiar = match &self.familiar {
            Some(familiar) => familiar,
            None => self.familiar.insert(self.read_familiar()?),
        };
        let alike = familiar[familiar.partition_point(|known| known.0 < ends)..].iter();
        let mut alike = alike.take_while(|known| known.0 == ends);
        Ok(alike.find(|known| known.2 != sender).map(|known| known.1))
    }

    fn read_familiar(&self) -> Result<Vec<(Ends, Position, AddressId)>, Stop> {
        let mut familiar: Vec<(Ends, Position, AddressId)> = Vec::new();
        for direction in [Direction::Received, Direction::Sent] {
            let start = familiar.len();
            let (index, wallets) = (self.index, self.wallets);
            let mut flows = self
                .rules
                .flows(index, wallets, direction, self.history, wallets)?;
            while let Some(flow) = flows.advance()? {
                match familiar[start..].last_mut() {
                    _ if !flow.kind.is_real() => {}
                    Some((_, first, peer)) if *peer == flow.peer => {
                        *first = flow.totals.first.min(*first)
                    }
                    _ => {
                        let ends = self.index.address_of(flow.peer)?.into();
                        familiar.push((ends, flow.totals.first, flow.peer));
                    }
                }
                self.index.permit_rows(familiar.len())?;
                if familiar.len() > MOST_COUNTERPARTIES {
                    return Err(Stop::TooManyCounterparties);
                }
            }
        }
        familiar.sort_unstable();
        Ok(familiar)
    }
}

//! Streams every payer of one address, unranked, so that memory use stays constant.

use super::{Classifier, PayerRow};
use crate::payers::Context;
use crate::payers::reach::wallets_of;
use crate::payers::window::{Clock, Window};
use crate::store::transfer::PositionRange;
use crate::store::{AddressId, Direction, Snapshot, StoreError};

pub fn has_payers(
    index: &Snapshot,
    wallet: AddressId,
    within: PositionRange,
) -> Result<bool, StoreError> {
    let mut inflows = index.raw_flows(&[wallet], Direction::Received, within)?;
    Ok(inflows.advance()?.is_some())
}

pub fn each_payer<E: From<StoreError>>(
    context: &Context,
    window: &Window,
    subject: AddressId,
    mut visit: impl FnMut(PayerRow) -> Result<(), E>,
) -> Result<(), E> {
    let index = context.index;
    let classifier = Classifier {
        context,
        window,
        clock: Clock::of(context, window)?,
        subjects: vec![subject],
        sweepers: wallets_of(index, &context.settings.known_sweepers)?,
    };
    classifier.each_sender(|sent| {
        let row = classifier
            .classify(sent)?
            .row(index.address_of(sent.wallet)?);
        visit(row)
    })
}

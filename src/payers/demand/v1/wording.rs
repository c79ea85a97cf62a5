//! The explanatory text of a `demand/1` answer.

use crate::payers::demand::Verdict;

pub const LIMITS: [&str; 4] = [
    "These are patterns of an address, not proof about a person or an endpoint: any host can \
     name a busy address.",
    "Only EIP-3009 payments in Base USDC count, made directly or through a router. Permit2, \
     Gateway and batched schemes appear as other inflows or not at all.",
    "The thresholds follow public practice and are not calibrated on labelled data.",
    "Finding no link is no endorsement. A decoy funder, funding split over several wallets, a \
     wallet made to look like a hub, or an exchange in between each hides one cheaply.",
];

pub fn meaning(verdict: Verdict) -> &'static str {
    match verdict {
        // `demand/1` never gives `Mixed` or `FundingUnseen`.
        Verdict::Incomplete | Verdict::Mixed | Verdict::FundingUnseen => {
            "Not everything was read, so no verdict is given."
        }
        Verdict::NoPayments => {
            "No authorized or routed payment reached this address in the window."
        }
        Verdict::SelfDealt => {
            "Over half of the payments, by count or by value, came from this address or from \
                 wallets that it funded."
        }
        Verdict::NoOutsideBuyers => {
            "Every buyer is this address, a wallet that it funded, or a scanner."
        }
        Verdict::TooLittleEvidence => "Too few outside payments or customers to say more.",
        Verdict::Concentrated => "One customer makes 95% or more of the outside value.",
        Verdict::OutsideDemand => {
            "Several customers paid, and no link between them and this address was found. \
                 That is no endorsement."
        }
    }
}

//! The response types of the demand analysis.

use alloy::primitives::{Address, B64, B256};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::rules::Standing;
use super::verdict::Verdict;
use super::version::Rules;
use crate::chain::Units;
use crate::payers::{Completeness, Window};
use crate::store::Scheme;

/// A figure is `null`, never zero, if it rests on something that was not read.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Demand {
    pub rules: Rules,
    pub status: Completeness,
    #[schema(value_type = Vec<String>)]
    pub pay_to: Vec<Address>,
    #[schema(value_type = Vec<String>)]
    pub known_sweepers: Vec<Address>,
    pub window: Window,
    pub history_from_block: u64,
    /// Whether all seven days before the window were there to search for funding.
    pub history_complete: bool,
    pub verdict: Verdict,
    pub verdict_meaning: String,
    /// Why the verdict is `incomplete`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What to expect or do about the window's unread blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// Whether that reason is something not read, and not takings that no index could show.
    #[serde(skip)]
    pub is_unread: bool,
    /// The verdict on the payments that were read and are visible, whatever else is lacking.
    #[serde(skip)]
    pub verdict_so_far: Verdict,
    #[serde(flatten)]
    pub figures: Figures,
    /// Not in `demand/1`.
    #[serde(flatten)]
    pub money: Option<Money>,
    /// Not in `demand/1`.
    #[serde(flatten)]
    pub schemes: Option<Schemes>,
    /// Since `demand/3`.
    #[serde(flatten)]
    pub support: Option<Support>,
    pub limits: Vec<String>,
}

/// The figures that cost something to fake.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = DemandSupport)]
pub struct Support {
    /// The customers whose money was followed back to a hub, such as an exchange.
    pub seen_customers: Option<u64>,
    /// The part of the payments that their buyers matched with spending at reference sellers.
    pub backing_units: Option<Units>,
    /// The sellers from which a cheat is assumed not to get its money back.
    #[schema(value_type = Vec<String>, required = false)]
    pub reference_sellers: Vec<Address>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = DemandFigures)]
pub struct Figures {
    pub payments: Option<Payments>,
    pub other_inflows: Option<Inflows>,
    pub lookalikes: Option<Lookalikes>,
    #[serde(serialize_with = "null_if_partial")]
    pub by_standing: Option<ByStanding>,
    pub customers: Option<u64>,
    pub returning_customers: Option<u64>,
    pub clusters: Option<Vec<Cluster>>,
    pub buyers: Option<Vec<BuyerRow>>,
    /// How many rows come after those shown.
    pub buyers_truncated: Option<u64>,
}

/// Whose money the payments were.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = DemandMoney)]
pub struct Money {
    /// What came from the subjects, or went back from them to the buyers.
    pub own_units: Option<Units>,
    /// The payments of buyers whose money was over half own.
    pub own_payments: Option<u64>,
    /// The rest of the payments' value. `null` if too little of the customers' funding was seen.
    pub outside_units: Option<Units>,
    /// What seen customers paid. In `demand/2`: what customers were seen to receive before they paid it.
    pub funding_seen_units: Option<Units>,
    /// The history is short, and too little of the customers' funding lies in it.
    #[schema(required = false)]
    pub funding_unread: bool,
    /// The buyers with the most own money, each with its path from a subject.
    pub own_buyers: Option<Vec<BuyerRow>>,
}

/// How the payments were settled, and which takings have no buyers to show.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = DemandSchemes)]
pub struct Schemes {
    /// Those that have a payment.
    pub by_scheme: Option<Vec<SchemeShare>>,
    pub not_visible: Option<NotVisible>,
    /// A fingerprint of the `[contracts]` whose logs were believed.
    #[schema(value_type = String, required = false)]
    pub contracts: B64,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct SchemeShare {
    pub scheme: Scheme,
    pub payments: u64,
    pub units: Units,
}

/// What the subjects took in during the window from buyers that the index cannot show.
#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct NotVisible {
    /// Withdrawn from Circle Gateway, where who paid whom is not on chain.
    pub gateway_units: Units,
    /// From channels and escrows that were funded before the index starts.
    pub older_deposit_units: Units,
    /// Claims on channels whose receiver cannot be read, so that they may be anybody's. It is given
    /// only for subjects with no other takings, and not in `demand/2`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unattributed_units: Option<Units>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Payments {
    pub count: u64,
    pub units: Units,
    pub buyers: u64,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Inflows {
    pub count: u64,
    pub units: Units,
}

#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct Lookalikes {
    pub count: u64,
    pub senders: u64,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Share {
    pub buyers: u64,
    pub payments: u64,
    pub units: Units,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct ByStanding {
    #[serde(rename = "self")]
    pub subject: Share,
    pub seller_funded: Share,
    pub sweeper: Share,
    pub same_funder: Share,
    pub unlinked: Share,
    /// Some blocks are unread, so a share of zero means unknown. A page says so row by row.
    #[serde(skip)]
    pub is_partial: bool,
}

fn null_if_partial<S: Serializer>(shares: &Option<ByStanding>, out: S) -> Result<S::Ok, S::Error> {
    shares.filter(|shares| !shares.is_partial).serialize(out)
}

impl ByStanding {
    pub fn each(&self) -> [(Standing, Share); 5] {
        [
            (Standing::Subject, self.subject),
            (Standing::SellerFunded, self.seller_funded),
            (Standing::Sweeper, self.sweeper),
            (Standing::SameFunder, self.same_funder),
            (Standing::Unlinked, self.unlinked),
        ]
    }

    /// The unlinked buyers and the clusters together.
    pub fn outside(&self) -> Share {
        let (cluster, alone) = (self.same_funder, self.unlinked);
        Share {
            buyers: cluster.buyers + alone.buyers,
            payments: cluster.payments + alone.payments,
            units: cluster.units + alone.units,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Cluster {
    #[schema(value_type = String)]
    pub funder: Address,
    #[serde(flatten)]
    pub share: Share,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct BuyerRow {
    #[schema(value_type = String)]
    pub address: Address,
    pub standing: Standing,
    pub payments: u64,
    pub units: Units,
    /// The part of `units` that was the subjects' own money. Not in `demand/1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_units: Option<Units>,
    /// Whether half of `units` was followed back to a hub. Since `demand/3`, and for outside buyers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub funding_seen: Option<bool>,
    /// Unix seconds.
    pub first_seen: u64,
    pub last_seen: u64,
    /// Who funded it, who funded that one, and so on.
    pub trail: Vec<TrailEntry>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TrailEntry {
    #[schema(value_type = String)]
    pub funder: Address,
    pub units: Units,
    /// The funder's last counted transfer, to check on any explorer.
    #[schema(value_type = String)]
    pub tx: B256,
    /// The router that passed it on in that transaction.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub router: Option<Address>,
}

impl Figures {
    /// With funders unread, a ring or a fleet would count as so many unlinked customers.
    pub(super) fn withhold_standings(&mut self) {
        self.by_standing = None;
        self.clusters = None;
        self.withhold_customers();
    }

    pub(super) fn withhold_customers(&mut self) {
        self.customers = None;
        self.returning_customers = None;
    }
}

//! The fields that reports contained under each released version of the payer rules. Today's
//! results may have more fields, and an old report must not fail recomputation for lacking them.

const WINDOW: &str = "window from_block to_block blocks seconds approx_hours coverage gaps \
    failed_chunks rpc lacks_others";

const SUMMARY_1: &str = "rules status chain asset pay_to known_sweepers inbound transfers \
    real_transfers usdc units distinct_payers self_payments by_label dust self known_sweeper \
    broad_payer unclassified repeat_or_narrow repeats payers with_2plus_transfers burst_only \
    returned_after_1h top_payer_share lookback_blocks_for_classification payers_truncated address \
    label pattern first_seen last_seen";

const DEMAND_1: &str = "rules status pay_to known_sweepers history_from_block history_complete \
    verdict payments count units buyers other_inflows lookalikes senders by_standing self \
    seller_funded sweeper same_funder unlinked customers returning_customers clusters funder \
    address standing first_seen last_seen trail tx buyers_truncated";

const ADDED_IN_DEMAND_2: &str = "own_units own_payments outside_units funding_seen_units \
    funding_unread own_buyers router by_scheme scheme not_visible gateway_units \
    older_deposit_units contracts scheme_gaps";

/// Whether a report part made under `rules` has a field of this name, at any depth.
pub fn has_field(rules: &str, name: &str) -> bool {
    let lists: &[&str] = match rules {
        "summary/1" => &[WINDOW, SUMMARY_1],
        "demand/1" => &[WINDOW, DEMAND_1],
        "demand/2" => &[WINDOW, DEMAND_1, ADDED_IN_DEMAND_2],
        _ => return true,
    };
    let mut names = lists.iter().flat_map(|list| list.split(' '));
    names.any(|known| known == name)
}

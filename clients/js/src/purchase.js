// What the box is asked to judge: where a 402 came from, its entries, and what the client signs.

/**
 * @typedef {Record<string, any>} Entry An item of a 402's `accepts`
 * @typedef {{ x402Version: number, accepts: Entry[] }} Offer
 * @typedef {{ url: string, method?: string, redirectedFrom?: string }} Source The URL that gave a 402, and the one that was asked for
 * @typedef {ReturnType<typeof describePurchase>} Purchase
 */

/**
 * The fields of a `POST /v1/decide` request that describe one payment.
 * @param {Source} source
 * @param {Offer} offer
 * @param {Entry} chosen
 * @param {string} [depositUnits]
 */
export function describePurchase({ url, method, redirectedFrom }, { x402Version, accepts }, chosen, depositUnits) {
  const entries = accepts.map(termsOf);
  const chosenTerms = JSON.stringify(termsOf(chosen));
  let index = entries.findIndex((terms) => JSON.stringify(terms) === chosenTerms);
  // A client's own policy or selector may return an entry that the seller did not offer.
  if (index === -1) index = entries.push(termsOf(chosen)) - 1;
  return {
    url,
    method,
    redirected_from: redirectedFrom,
    payment_required: { x402Version, accepts: structuredClone(entries) },
    accept_index: index,
    deposit_units: depositUnits,
  };
}

/**
 * The chosen entry's price, or `null` if it is not a whole number of units.
 * @param {Purchase} purchase
 */
export function priceOf({ payment_required: { x402Version, accepts }, accept_index: index }) {
  const price = String(x402Version === 1 ? accepts[index].maxAmountRequired : accepts[index].amount);
  return /^\d{1,78}$/.test(price) ? BigInt(price) : null;
}

/**
 * An entry without its descriptions, which can be long.
 * @param {Entry | null} entry
 */
function termsOf(entry) {
  const { scheme, network, asset, amount, maxAmountRequired, payTo, maxTimeoutSeconds, extra } = entry ?? {};
  return { scheme, network, asset, amount, maxAmountRequired, payTo, maxTimeoutSeconds, extra };
}

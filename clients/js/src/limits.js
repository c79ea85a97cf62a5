// The limits that the hook can apply by itself, for `failOpen` while the box is down.

import { priceOf } from "./purchase.js";

/** @import { Policy } from "./types.cjs" */
/** @import { Purchase } from "./purchase.js" */

const SIX_DECIMALS = { useGrouping: false, minimumFractionDigits: 6, maximumFractionDigits: 6 };
// Without `maxDepositUsd`, the box asks about a deposit over 1 USDC or over ten times `maxAmountUsd`.
const DEFAULT_MAX_DEPOSIT_UNITS = 1_000_000n;
const DEFAULT_DEPOSIT_MULTIPLE = 10n;

/**
 * A policy's dollars as USDC units, or `null` if that limit is not set.
 * @param {number | string | null | undefined} usd
 */
export function limitInUnits(usd) {
  if (usd === undefined || usd === null) return null;
  return BigInt(Number(usd).toLocaleString("en", SIX_DECIMALS).replace(".", ""));
}

/**
 * What a purchase adds to the day's spending. Only the box knows which assets are USDC, so this assumes that it is.
 * @param {Purchase} purchase
 */
export function assumedUnits(purchase) {
  return purchase.deposit_units === undefined ? (priceOf(purchase) ?? 0n) : BigInt(purchase.deposit_units);
}

/**
 * @param {Policy} policy
 * @param {Purchase} purchase
 * @param {bigint} signedUnits What this client has signed in the last 24 hours
 * @returns {string | null} The limit that the purchase would break, in words
 */
export function brokenLimit(policy, purchase, signedUnits) {
  const [price, deposit] = [priceOf(purchase), BigInt(purchase.deposit_units ?? 0)];
  const [maxPrice, maxDeposit, budget] = [policy.maxAmountUsd, policy.maxDepositUsd, policy.maxDailyUsd].map(limitInUnits);
  if (price === null) return "the price is not a whole number of units";
  if (maxPrice !== null && price > maxPrice) return "the price is over maxAmountUsd";
  const isOverDefault =
    deposit > DEFAULT_MAX_DEPOSIT_UNITS || (maxPrice !== null && deposit > maxPrice * DEFAULT_DEPOSIT_MULTIPLE);
  if (maxDeposit === null ? isOverDefault : deposit > maxDeposit) return "the deposit is over maxDepositUsd or its default";
  if (budget !== null && signedUnits + assumedUnits(purchase) > budget) {
    return "what this client has signed leaves no room in maxDailyUsd";
  }
  return null;
}

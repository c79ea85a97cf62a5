// The guard as the `onChallenge` callback of mppx, a client that pays both x402 and MPP.

import { paymentsUnder } from "./payment.js";
import { describePurchase } from "./purchase.js";
import { claimChallenge, watchTraffic } from "./traffic.js";

// mppx marks the challenges that it made from x402 terms. Unlike a challenge's id, a seller cannot forge this.
const FROM_X402 = Symbol.for("mppx.x402.challenge");
const IDENTIFYING_FIELDS = ["scheme", "network", "asset", "amount", "payTo"];

/** @type {typeof import("./types.cjs").guardMppx} */
export function guardMppx(options = {}) {
  const startPayment = paymentsUnder(options);
  watchTraffic();

  return async (challenge, { createCredential }) => {
    if (!(FROM_X402 in challenge)) {
      if (options.allowMpp) return createCredential();
      throw new Error("coldread judges only x402, and this is an MPP challenge. Set allowMpp to pay it unchecked");
    }
    // The callback gets one entry and no URL, so the rest comes from the 402 itself.
    const chosen = challenge.request;
    const isChosen = (/** @type {any} */ entry) => IDENTIFYING_FIELDS.every((field) => entry?.[field] === chosen[field]);
    const seen = claimChallenge(
      ({ accepts, resource }) => resource?.url === chosen.resource?.url && Array.isArray(accepts) && accepts.some(isChosen),
    );
    if (!seen) throw new Error("coldread did not see this 402 arrive. With mppx it needs Node's own fetch");

    const payment = startPayment();
    try {
      const reason = await payment.objection(describePurchase(seen, { ...seen.offer, x402Version: 2 }, chosen));
      if (reason !== null) throw new Error(reason);
      const credential = await createCredential();
      payment.signed(credential);
      return credential;
    } catch (error) {
      await payment.abandon();
      throw error;
    }
  };
}

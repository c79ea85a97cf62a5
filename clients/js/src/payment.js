// One payment, from the question to the box until its paid request has ended. It knows no particular x402 client.

import { Box, BoxError } from "./box.js";
import { Ledger } from "./ledger.js";
import { assumedUnits, brokenLimit, limitInUnits } from "./limits.js";
import { watchPaidRequest } from "./traffic.js";

/** @import { Decision, Options } from "./types.cjs" */
/** @import { Hold } from "./ledger.js" */
/** @import { Purchase } from "./purchase.js" */

// A seller must not be able to spoil the report of its own failure with a hash that the box rejects.
const TRANSACTION_HASH = /^0x[0-9a-fA-F]{64}$/;

/**
 * Gives a function that starts a payment. All of its payments share one budget.
 * @param {Options} options
 */
export function paymentsUnder(options) {
  const hasBudget = (options.policy?.maxDailyUsd ?? null) !== null;
  if (hasBudget && !options.from) throw new TypeError("coldread: maxDailyUsd needs from");
  const [box, ledger] = [new Box(options), new Ledger()];
  return () => new Payment(options, box, ledger);
}

export class Payment {
  #options;
  #box;
  #ledger;
  /** @type {Hold | undefined} */
  #hold;
  /** The JSON of the purchase that may be signed. @type {string | undefined} */
  #approved;
  /** A named agent's hold on the box, until the payment's last report. @type {string | undefined} */
  #id;

  /**
   * @param {Options} options
   * @param {Box} box
   * @param {Ledger} ledger
   */
  constructor(options, box, ledger) {
    this.#options = options;
    this.#box = box;
    this.#ledger = ledger;
  }

  /**
   * Judges a purchase, unless it is the one already approved. A new purchase replaces the earlier one.
   * @param {Purchase} purchase
   * @returns {Promise<string | null>} Why it must not be paid
   */
  async objection(purchase) {
    if (JSON.stringify(purchase) === this.#approved) return null;
    this.#releaseHold();
    const objection = await this.#judge(purchase);
    this.#approved = objection === null ? JSON.stringify(purchase) : undefined;
    return objection && `coldread ${objection}`;
  }

  /** Call this only if nothing signed has left the process. */
  async abandon() {
    this.#releaseHold();
    if (!this.#id) return;
    this.#box.report(this.#id, { outcome: "unsigned" });
    await this.#box.waitForReports();
  }

  /**
   * Reports that the payment was signed, and later how the HTTP request that carries it ended.
   * @param {string} header The value of that request's payment header
   */
  signed(header) {
    if (!this.#id) return;
    this.#box.report(this.#id, { outcome: "signed" });
    watchPaidRequest(header, (isDelivered, settlement) => this.ended(isDelivered, settlement));
  }

  /**
   * Reports how the paid request ended. Only the first call counts.
   * @param {boolean} isDelivered
   * @param {{ transaction?: unknown } | null} [settlement] What the seller said of it
   */
  ended(isDelivered, settlement) {
    if (!this.#id) return;
    const hash = settlement?.transaction;
    const transaction = typeof hash === "string" && TRANSACTION_HASH.test(hash) ? hash : undefined;
    this.#box.report(this.#id, { outcome: isDelivered ? "delivered" : "failed", transaction });
    this.#id = undefined;
  }

  /** Waits briefly, so that a program that exits at once has a whole record. */
  waitForReports() {
    return this.#box.waitForReports();
  }

  /**
   * @param {Purchase} purchase
   * @returns {Promise<string | null>}
   */
  async #judge(purchase) {
    const { from, policy, onDecision, onAsk } = this.#options;
    const [signed, heldBefore] = [this.#ledger.standing(), this.#ledger.everHeld];
    const answer = await this.#box.decide({
      ...purchase,
      from,
      policy,
      signed_units: String(signed.units),
      signed_after_block: signed.afterBlock,
      replaces: this.#id,
    });
    if (answer instanceof BoxError) return this.#judgeWithoutBox(purchase, answer);
    this.#id = answer.decision === "pay" ? answer.id : undefined;

    if (answer.decision !== "refuse" && answer.counted_units) {
      // The box did not know of the payments that were approved while it was answering, unless it holds them itself.
      const [units, heldSince] = [BigInt(answer.counted_units), this.#ledger.everHeld - heldBefore];
      const spent = BigInt(answer.spent?.units ?? signed.units) + heldSince;
      const budget = limitInUnits(policy?.maxDailyUsd);
      const isOutdated = !answer.id && heldSince > 0n && budget !== null && spent + units > budget;
      if (isOutdated) return this.#judge(purchase);
      this.#takeHold(units, answer.spent?.block ?? undefined);
    }
    onDecision?.(answer, purchase.url);
    if (answer.decision === "pay") return null;
    if (answer.decision === "ask" && (await onAsk?.(answer, purchase.url)) === true) return this.#allow(answer);
    return `says ${answer.decision}: ${reasonsOf(answer)}`;
  }

  /** @param {Decision} decision An `ask` that a person has allowed */
  async #allow({ id }) {
    if (!id) return null;
    // Set first: if only the box's response is lost, the hold exists and must be released.
    this.#id = id;
    const error = await this.#box.allow(id);
    return error && `did not take the payment that was allowed: ${error.message}`;
  }

  /**
   * @param {Purchase} purchase
   * @param {BoxError} error
   */
  #judgeWithoutBox(purchase, error) {
    const { failOpen, policy } = this.#options;
    if (!error.isOutage || !failOpen) return `gave no decision: ${error.message}`;
    const broken = brokenLimit(policy ?? {}, purchase, this.#ledger.standing().units);
    if (broken) return `is down, and ${broken}`;
    this.#takeHold(assumedUnits(purchase));
    return null;
  }

  /**
   * @param {bigint} units
   * @param {number} [block]
   */
  #takeHold(units, block) {
    if (limitInUnits(this.#options.policy?.maxDailyUsd) !== null) this.#hold = this.#ledger.hold(units, block);
  }

  #releaseHold() {
    if (this.#hold) this.#ledger.release(this.#hold);
  }
}

/** @param {Decision} decision */
function reasonsOf({ reasons }) {
  return reasons.map(({ code, text }) => `${code}: ${text}`).join(" ");
}

// The USDC that one client has signed in the last 24 hours, or is about to sign.

const DAY_MS = 86_400_000;

/**
 * @typedef {object} Hold
 * @property {bigint} units
 * @property {number} expiresAt
 * @property {number} [block] The box's newest block before the payment was signed
 */

export class Ledger {
  /** Oldest first. @type {Set<Hold>} */
  #holds = new Set();
  #units = 0n;
  /** The sum of all holds ever taken. Two readings of it show what was held in between. */
  everHeld = 0n;

  /** What counts now, and a block that none of it can be in. */
  standing() {
    for (const hold of this.#holds) {
      if (hold.expiresAt >= Date.now()) break;
      this.release(hold);
    }
    return { units: this.#units, afterBlock: this.#firstBlock() };
  }

  /**
   * A hold stays whatever the seller reports, since a seller can still settle a payment that it rejected.
   * @param {bigint} units
   * @param {number} [block]
   * @returns {Hold}
   */
  hold(units, block) {
    const hold = { units, block, expiresAt: Date.now() + DAY_MS };
    if (units > 0n) this.#holds.add(hold);
    this.#units += units;
    this.everHeld += units;
    return hold;
  }

  /** @param {Hold} hold */
  release(hold) {
    if (this.#holds.delete(hold)) this.#units -= hold.units;
  }

  #firstBlock() {
    for (const { block } of this.#holds) {
      if (block !== undefined) return block;
    }
    return undefined;
  }
}

// The deposit that a `batch-settlement` payment signs, which can be far more than its price.

import { x402Client } from "@x402/core/client";
import { findByNetworkAndScheme } from "@x402/core/utils";

/** @import { Entry } from "./purchase.js" */

const CHANNEL_SCHEME = "batch-settlement";

/**
 * "0" for a voucher on an open channel, and `undefined` for other schemes.
 * @param {Entry} entry
 * @param {{ payload: Record<string, any> }} signed
 */
export function signedDeposit(entry, { payload }) {
  return entry.scheme === CHANNEL_SCHEME ? String(payload.deposit?.amount ?? 0) : undefined;
}

/**
 * The deposit depends on the channel's balance and the user's own strategy, and no hook is told it before signing.
 * So a copy of the scheme, with a signer that signs nothing, creates the payment first.
 *
 * This reads private fields of the official client. If that fails, the result is `undefined` and the box assumes
 * the stock client's deposit. Either way, the deposit that is then really signed is compared with the one judged.
 * @param {any} client
 * @param {Entry} entry
 */
export async function plannedDeposit(client, entry) {
  if (entry.scheme !== CHANNEL_SCHEME) return undefined;
  try {
    const scheme = findByNetworkAndScheme(client.registeredClientSchemes.get(2), entry.scheme, entry.network);
    const dryScheme = Object.create(scheme, {
      signer: { value: withoutKey(scheme.signer) },
      voucherSigner: { value: scheme.voucherSigner && withoutKey(scheme.voucherSigner) },
    });
    const dryClient = new x402Client().register(entry.network, dryScheme);
    Object.assign(dryClient, { spendControls: client.spendControls ?? false });
    const offer = /** @type {any} */ ({ x402Version: 2, accepts: [entry] });
    return signedDeposit(entry, await dryClient.createPaymentPayload(offer));
  } catch {
    return undefined;
  }
}

/** @param {{ address: string, readContract?: Function }} signer */
function withoutKey(signer) {
  return { address: signer.address, readContract: signer.readContract?.bind(signer), signTypedData: async () => "0x" };
}

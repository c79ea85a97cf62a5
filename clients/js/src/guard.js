// Attaches the guard to the official x402 client.

import { AsyncLocalStorage } from "node:async_hooks";
import { encodePaymentSignatureHeader } from "@x402/core/http";
import { plannedDeposit, signedDeposit } from "./deposit.js";
import { statedToolUrl, toolCalls } from "./mcp.js";
import { paymentsUnder } from "./payment.js";
import { describePurchase } from "./purchase.js";
import { claimSource, watchTraffic } from "./traffic.js";

/** @import { x402Client } from "@x402/core/client" */
/** @import { Payment } from "./payment.js" */
/** @import { Entry, Source } from "./purchase.js" */
/** @import { Options } from "./types.cjs" */

const UNKNOWN_SOURCE =
  "coldread cannot tell which URL gave this 402. Set requestUrl, or for an MCP client call watchMcp()";

/** Where each 402 came from. A client may create a second payment for the same one. @type {WeakMap<object, Source>} */
const sources = new WeakMap();

/**
 * @param {any} HttpClient The `x402HTTPClient` class of the caller's module system
 * @returns {typeof import("./types.cjs").guard}
 */
export function guardWith(HttpClient) {
  return (client, options = {}) => {
    guardPaymentCreation(/** @type {any} */ (client), options);
    const httpClient = new HttpClient(client);
    httpClient.onPaymentRequired(async (/** @type {any} */ { paymentRequired, requestUrl }) => {
      const source = claimSource(paymentRequired, requestUrl);
      if (source) sources.set(paymentRequired, source);
    });
    return withMethodsOf(client, httpClient);
  };
}

/**
 * @param {x402Client} client
 * @param {Options} options
 */
function guardPaymentCreation(client, options) {
  const startPayment = paymentsUnder(options);
  /** @type {AsyncLocalStorage<{ payment: Payment, source: Source, entry?: Entry }>} */
  const attempts = new AsyncLocalStorage();
  /** Payments outside a watched tool call, by their payloads. @type {WeakMap<object, Payment>} */
  const signedPayments = new WeakMap();
  watchTraffic();

  client.onBeforePaymentCreation(async ({ paymentRequired, selectedRequirements: entry }) => {
    const attempt = attempts.getStore();
    if (!attempt) return { abort: true, reason: "coldread was bypassed: call guard() before using the client" };
    attempt.entry = entry;
    const purchase = describePurchase(attempt.source, paymentRequired, entry, await plannedDeposit(client, entry));
    const reason = await attempt.payment.objection(purchase);
    return reason === null ? undefined : { abort: true, reason };
  });

  // Hooks alone would not do: none is called when a later hook aborts, or supplies a payload of its own.
  const createPayload = client.createPaymentPayload.bind(client);
  client.createPaymentPayload = async (offer) => {
    const source = sourceOf(offer, options);
    if (!source) throw new Error(`Payment creation aborted: ${UNKNOWN_SOURCE}`);
    const attempt = { payment: startPayment(), source, entry: /** @type {Entry} */ ({}) };
    try {
      const payload = await attempts.run(attempt, () => createPayload(offer));
      const entry = payload.accepted ?? attempt.entry;
      const reason = await attempt.payment.objection(describePurchase(source, offer, entry, signedDeposit(entry, payload)));
      if (reason !== null) throw new Error(`Payment creation aborted: ${reason}`);
      attempt.payment.signed(encodePaymentSignatureHeader(payload));
      const toolCall = toolCalls.getStore();
      // A second payment in one call means that the seller rejected the first.
      toolCall?.payment?.ended(false);
      if (toolCall) toolCall.payment = attempt.payment;
      else signedPayments.set(payload, attempt.payment);
      return payload;
    } catch (error) {
      await attempt.payment.abandon();
      throw error;
    }
  };

  // Over HTTP the status has been reported by now. Elsewhere, what the seller says of the settlement is all there is.
  client.onPaymentResponse?.(async ({ paymentPayload, settleResponse, paymentRequired }) => {
    const payment = signedPayments.get(paymentPayload);
    if (settleResponse || paymentRequired) payment?.ended(settleResponse?.success === true, settleResponse);
    await payment?.waitForReports();
  });
}

/**
 * @param {object} offer
 * @param {Options} options
 * @returns {Source | undefined}
 */
function sourceOf(offer, { requestUrl }) {
  const seen = sources.get(offer) ?? toolCalls.getStore() ?? claimSource(offer);
  if (seen) sources.set(offer, seen);
  const url = requestUrl ?? statedToolUrl(offer);
  return seen ?? (url ? { url } : undefined);
}

/**
 * MCP clients, and wrappers with another copy of @x402/core, use what they are given as a plain `x402Client`.
 * @param {any} client
 * @param {any} httpClient
 */
function withMethodsOf(client, httpClient) {
  return new Proxy(httpClient, {
    get(_, name) {
      if (name in httpClient) return httpClient[name];
      return typeof client[name] === "function" ? client[name].bind(client) : client[name];
    },
  });
}

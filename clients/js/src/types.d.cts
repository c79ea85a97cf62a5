import type { x402HTTPClient } from "@x402/core/client";

/** Your own limits. The box refuses a key that it does not know. */
export interface Policy {
  maxAmountUsd?: number | string;
  /** Over 24 hours, with what this client has signed. It needs `from`. */
  maxDailyUsd?: number | string;
  /** The largest deposit into a payment channel. */
  maxDepositUsd?: number | string;
  minCustomers?: number;
  minBackingUsd?: number | string;
  /** What to do about a payee that the box has not read enough to judge; `ask` by default. */
  whenUnread?: "ask" | "pay" | "refuse";
  maxTimeoutSeconds?: number;
  expectedResource?: string;
  allowedNetworks?: string[];
  allowedAssets?: string[];
  allowedPayTo?: string[];
  blockedPayTo?: string[];
  allowedHosts?: string[];
  blockedHosts?: string[];
  allowedFacilitators?: string[];
  /** Checks that may not go unchecked, such as `payee_demand`. */
  require?: string[];
}

/** The answer of `POST /v1/decide`. Its figures are those of the entry that the client chose. */
export interface Decision {
  /** Its row in the box's record of payments. Only a named agent's decisions have one. */
  id?: string;
  decision: "pay" | "ask" | "refuse";
  pay_to: string | null;
  /** Atomic units: a million to the USDC. */
  units: string | null;
  /** The deposit that was judged, if the entry is a payment channel. */
  deposit_units?: string;
  /** Under `maxDailyUsd`, the USDC that this payment adds to the day's spending. */
  counted_units?: string;
  seller: { verdict: string | null; customers: number | null; block: number | null };
  reasons: { code: string; text: string }[];
  /** Facts that did not change the decision. */
  notes?: { code: string; text: string }[];
  unchecked: string[];
  spent?: { units: string; block: number | null };
}

export interface Options {
  /** The coldread server; `http://127.0.0.1:8402` by default. */
  box?: string;
  /** Its bearer token. With a named agent's token, the box keeps the budget and a record. */
  token?: string;
  /** The EVM address that pays. Look-alikes and `maxDailyUsd` need it. */
  from?: string;
  policy?: Policy;
  /** Give `true` to pay all the same. Without it, an `ask` is not paid. */
  onAsk?: (decision: Decision, url: string) => boolean | Promise<boolean>;
  /** Sees every decision, as for a log. */
  onDecision?: (decision: Decision, url: string) => void;
  /** For the box's whole answer; 10,000 by default. */
  timeoutMs?: number;
  /** Pay while the box is down, slow or busy. A request that it refuses is still not paid. */
  failOpen?: boolean;
  /** What is being paid for, if the 402 does not come over HTTP. */
  requestUrl?: string;
}

/** An `x402Client`, from any copy of `@x402/core`. */
export interface PaymentClient {
  createPaymentPayload(paymentRequired: never): Promise<unknown>;
  onBeforePaymentCreation(hook: never): unknown;
}

/**
 * Makes `client` ask coldread before it signs. Give the result to `wrapFetchWithPayment`, `wrapAxiosWithPayment` or
 * an MCP client. A payment that is stopped throws an error whose message has `coldread` and the reasons.
 */
export function guard<Client extends PaymentClient>(client: Client, options?: Options): Client & x402HTTPClient;

/** Tells the guard which server an x402 MCP client calls, and how each paid call ended. Gives the same client. */
export function watchMcp<Client extends { callTool(name: string, ...rest: any[]): Promise<any> }>(
  mcpClient: Client,
  serverUrl: string,
): Client;

/** Gives the `onChallenge` callback for `Mppx.create`. MPP challenges are not judged, and are paid only with `allowMpp`. */
export function guardMppx(
  options?: Omit<Options, "requestUrl"> & { allowMpp?: boolean },
): (challenge: { request: Record<string, any> }, helpers: { createCredential(): Promise<string> }) => Promise<string>;

// Which request a 402 answered, and how a paid request ended. The official wrappers do not say: after a redirect they
// give hooks only the last URL, the axios wrapper gives none, and no hook hears of a broken connection. So this listens
// to the diagnostics channels of `fetch` and `node:http`. It changes no request and reads no body.

import { subscribe } from "node:diagnostics_channel";
import { isDeepStrictEqual } from "node:util";
import { decodePaymentRequiredHeader, decodePaymentResponseHeader } from "@x402/core/http";

/** @import { Source } from "./purchase.js" */
/**
 * @typedef {(name: string) => string | undefined} HeaderReader
 * @typedef {Source & { offer?: any }} Challenge A 402, with its terms if they came in a header
 * @typedef {{ header: string, onEnd: (isDelivered: boolean, settlement?: any) => void }} PaidRequest
 */

const KEEP_MS = 60_000;
// A client acts on a 402 as soon as its body is read, so only those that ended this close together can be confused.
const SAME_MOMENT_MS = 100;
// `fetch` has a request's headers as text or as a list of names and values, depending on its version.
const PAYMENT_HEADER = /(?:payment-signature|x-payment)(?:,|: )([\w+/=-]+)/i;

/** Items that are forgotten after a minute. @template Item */
class Recent {
  /** Each item's time, oldest first. @type {Map<Item, number>} */
  times = new Map();

  /** @param {Item} item */
  add(item) {
    this.times.delete(item);
    this.times.set(item, performance.now());
    this.#forgetOld();
  }

  /** @param {(item: Item) => boolean} test */
  filter(test) {
    this.#forgetOld();
    return [...this.times.keys()].filter(test);
  }

  /** Removes and gives the newest item that passes. @param {(item: Item) => boolean} test */
  take(test) {
    const item = this.filter(test).at(-1);
    if (item) this.times.delete(item);
    return item;
  }

  #forgetOld() {
    for (const [item, time] of this.times) {
      if (time >= performance.now() - KEEP_MS) break;
      this.times.delete(item);
    }
  }
}

/** Redirects that have not been followed yet. @type {Recent<{ target: string, askedFor: string }>} */
const redirects = new Recent();
/** 402s that no payment has claimed yet. @type {Recent<Challenge>} */
const challenges = new Recent();
/** Signed payments whose requests have not been sent yet. @type {Recent<PaidRequest>} */
const unsent = new Recent();
/** @type {WeakMap<object, Exchange>} */
const exchanges = new WeakMap();

/** One request and its response. */
class Exchange {
  /** @type {Source} */
  #source;
  /** @type {Challenge | undefined} */
  #challenge;
  /** Until the response's head arrives. @type {PaidRequest | undefined} */
  #paid;

  /**
   * @param {string} url
   * @param {string} method
   * @param {string} [paymentHeader]
   */
  constructor(url, method, paymentHeader) {
    if (paymentHeader) this.#paid = unsent.take(({ header }) => header === paymentHeader);
    const redirect = redirects.take(({ target }) => target === url);
    this.#source = { url, method, redirectedFrom: redirect?.askedFor === url ? undefined : redirect?.askedFor };
  }

  /**
   * @param {number} status
   * @param {HeaderReader} header
   */
  onHeaders(status, header) {
    if (status < 200) return;
    const { url, redirectedFrom } = this.#source;
    const [paid, isRedirect] = [this.#paid, status >= 300 && status < 400];
    this.#paid = undefined;
    if (paid && isRedirect) {
      // The request that follows carries the same payment.
      unsent.add(paid);
    } else if (paid) {
      const settlement = header("payment-response") ?? header("x-payment-response");
      paid.onEnd(status < 300, decodeOrNothing(decodePaymentResponseHeader, settlement));
    }

    if (isRedirect) {
      const target = normalize(header("location"), url);
      if (target) redirects.add({ target, askedFor: redirectedFrom ?? url });
    } else if (status === 402) {
      const terms = header("payment-required");
      this.#challenge = { ...this.#source, offer: decodeOrNothing(decodePaymentRequiredHeader, terms) };
      if (terms) challenges.add(this.#challenge);
    }
  }

  onClose() {
    this.#paid?.onEnd(false);
  }

  /** A slow body must not make a 402 expire before the client has read it. */
  onBodyEnd() {
    if (this.#challenge) challenges.add(this.#challenge);
  }
}

let isWatching = false;

export function watchTraffic() {
  if (isWatching) return;
  isWatching = true;
  /** @type {Record<string, (message: any) => void>} */
  const listeners = {
    "undici:request:create": ({ request }) =>
      begin(request, request.origin, request.path, PAYMENT_HEADER.exec(String(request.headers))?.[1]),
    "undici:request:error": ({ request }) => exchanges.get(request)?.onClose(),
    "undici:request:headers": ({ request, response }) =>
      exchanges.get(request)?.onHeaders(response.statusCode, (name) => rawHeader(response.headers, name)),
    "undici:request:trailers": ({ request }) => exchanges.get(request)?.onBodyEnd(),
    "http.client.request.start": ({ request }) => {
      const payment = request.getHeader("payment-signature") ?? request.getHeader("x-payment");
      begin(request, `${request.protocol}//${request.getHeader("host")}`, request.path, payment);
      request.once("close", () => exchanges.get(request)?.onClose());
    },
    "http.client.response.finish": ({ request, response }) => {
      exchanges.get(request)?.onHeaders(response.statusCode, (name) => response.headers[name]);
      response.once("end", () => exchanges.get(request)?.onBodyEnd());
    },
  };
  for (const [channel, listener] of Object.entries(listeners)) subscribe(channel, listener);
}

/**
 * Finds the request that these terms answered. Each 402 is found once.
 * @param {any} offer The terms, as the client parsed them
 * @param {string} [lastUrl] The URL that gave them, if the client said
 * @returns {Source | undefined}
 */
export function claimSource(offer, lastUrl) {
  const url = normalize(lastUrl);
  const atUrl = challenges.filter((challenge) => !lastUrl || challenge.url === url);
  let matches = atUrl.filter((challenge) => isDeepStrictEqual(challenge.offer, offer));
  // Version 1 has its terms in the body, so only the time tells which response that was.
  if (matches.length === 0 && offer.x402Version === 1) matches = atUrl.filter((challenge) => !challenge.offer);
  // An earlier hook may have edited the terms.
  if (matches.length === 0 && lastUrl) matches = atUrl;

  const timeOf = (/** @type {Challenge} */ challenge) => challenges.times.get(challenge) ?? 0;
  matches = matches.filter((challenge) => timeOf(challenge) >= timeOf(matches[matches.length - 1]) - SAME_MOMENT_MS);
  const stated = normalize(offer.accepts?.[0]?.resource);
  if (offer.x402Version === 1 && matches.some((challenge) => challenge.url !== matches[0].url)) {
    matches = matches.filter((challenge) => challenge.url.split("?")[0] === stated?.split("?")[0]);
  }
  const claimed = matches.at(-1);
  if (claimed) challenges.times.delete(claimed);
  return claimed ?? (lastUrl ? { url: lastUrl } : undefined);
}

/**
 * Finds a version 2 402 by what is known of its terms. Each 402 is found once.
 * @param {(offer: any) => boolean} test
 */
export function claimChallenge(test) {
  return challenges.take(({ offer }) => Boolean(offer) && test(offer));
}

/**
 * Calls `onEnd` when the request with this payment header gets a final status, or breaks off.
 * @param {string} header
 * @param {PaidRequest["onEnd"]} onEnd
 */
export function watchPaidRequest(header, onEnd) {
  unsent.add({ header, onEnd });
}

/**
 * @param {{ method: string }} request
 * @param {string | URL} origin
 * @param {string} path It is a whole URL in a request to a proxy
 * @param {string} [paymentHeader]
 */
function begin(request, origin, path, paymentHeader) {
  const url = normalize(path.startsWith("/") ? `${String(origin).replace(/\/$/, "")}${path}` : path);
  if (url) exchanges.set(request, new Exchange(url, request.method, paymentHeader));
}

/**
 * A URL as it is sent: without a password or a fragment.
 * @param {unknown} url
 * @param {string} [base]
 */
function normalize(url, base) {
  if (typeof url !== "string" || !URL.canParse(url, base)) return undefined;
  const { origin, pathname, search } = new URL(url, base);
  return `${origin}${pathname}${search}`;
}

/**
 * @param {Buffer[] | Record<string, string>} headers Names and values in turn, or an object under HTTP/2
 * @param {string} name
 */
function rawHeader(headers, name) {
  const list = Array.isArray(headers) ? headers : Object.entries(headers).flat();
  const values = list.filter((_, at) => at % 2 === 1 && String(list[at - 1]).toLowerCase() === name);
  return values.join(", ") || undefined;
}

/**
 * An error in a channel's listener would end the process.
 * @template Decoded
 * @param {(header: string) => Decoded} decode
 * @param {string | undefined} header
 */
function decodeOrNothing(decode, header) {
  try {
    return header ? decode(header) : undefined;
  } catch {
    return undefined;
  }
}

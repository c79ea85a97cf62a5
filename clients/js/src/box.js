// Requests to the coldread server.

import { setTimeout as sleep } from "node:timers/promises";

/** @import { Decision, Options } from "./types.cjs" */
/** @typedef {{ outcome: "unsigned" | "signed" | "delivered" | "failed", transaction?: string }} Report */

const DEFAULT_BOX = "http://127.0.0.1:8402";
const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_REQUEST_BYTES = 65_536;
// These statuses are temporary. Any other 4xx is about the request, whose content a seller controls.
const TEMPORARY_STATUSES = [408, 429];
// A report is retried for long enough that a box can restart, and holds up a payment for much less.
const REPORT_RETRY_FOR_MS = 10_000;
const REPORT_RETRY_EVERY_MS = 500;
const REPORT_WAIT_MS = 2000;

/** The box did not give the answer that was asked for. */
export class BoxError extends Error {
  /**
   * @param {string} message
   * @param {boolean} isOutage Whether the box is down, slow or busy, as opposed to rejecting the request
   */
  constructor(message, isOutage) {
    super(message);
    this.isOutage = isOutage;
  }
}

export class Box {
  #url;
  #timeoutMs;
  #headers = new Headers({ "content-type": "application/json" });
  /** The newest report of each payment that has some on their way. @type {Map<string, Promise<void>>} */
  #reports = new Map();

  /** @param {Options} options */
  constructor({ box = DEFAULT_BOX, token, timeoutMs = DEFAULT_TIMEOUT_MS }) {
    this.#url = new URL(`${box.replace(/\/+$/, "")}/v1/`);
    this.#timeoutMs = timeoutMs;
    if (token) this.#headers.set("authorization", `Bearer ${token}`);
  }

  /**
   * @param {object} request
   * @returns {Promise<Decision | BoxError>}
   */
  async decide(request) {
    // The decision may depend on them.
    await this.waitForReports();
    const answer = await this.#post("decide", request);
    if (answer instanceof BoxError || ["pay", "ask", "refuse"].includes(answer?.decision)) return answer;
    return new BoxError("HTTP 200: this is no coldread answer", false);
  }

  /**
   * Tells the box that a person allowed an `ask`, which takes the hold on a named agent's budget.
   * @param {string} id
   * @returns {Promise<BoxError | null>}
   */
  async allow(id) {
    const answer = await this.#post(paymentPath(id), { outcome: "allowed" });
    return answer instanceof BoxError ? answer : null;
  }

  /**
   * Sends a report in the background, after the payment's earlier ones. If it is lost, the hold counts as spent.
   * @param {string} id
   * @param {Report} report
   */
  report(id, report) {
    const [earlier, deadline] = [this.#reports.get(id), performance.now() + REPORT_RETRY_FOR_MS];
    const send = async () => {
      await earlier;
      while (isOutage(await this.#post(paymentPath(id), report)) && performance.now() < deadline) {
        await sleep(REPORT_RETRY_EVERY_MS);
      }
      if (this.#reports.get(id) === sending) this.#reports.delete(id);
    };
    const sending = send();
    this.#reports.set(id, sending);
  }

  async waitForReports() {
    if (this.#reports.size === 0) return;
    await Promise.race([Promise.all(this.#reports.values()), sleep(REPORT_WAIT_MS, null, { ref: false })]);
  }

  /**
   * @param {string} path
   * @param {object} request
   * @returns {Promise<any>} The JSON of a 200 response, or a `BoxError`
   */
  async #post(path, request) {
    const body = JSON.stringify(request);
    // A box may close the connection on a body that is too large, which would look like an outage.
    if (Buffer.byteLength(body) > MAX_REQUEST_BYTES) return new BoxError("the terms are over 64 KiB", false);
    const signal = AbortSignal.timeout(this.#timeoutMs);
    let response, text;
    try {
      const url = new URL(path, this.#url);
      response = await fetch(url, { method: "POST", headers: this.#headers, body, signal, redirect: "manual" });
      text = await response.text();
    } catch {
      const cause = signal.aborted ? `no answer in ${this.#timeoutMs} ms` : `cannot reach ${this.#url.host}`;
      return new BoxError(cause, true);
    }
    const answer = parseJson(text);
    if (response.status === 200) return answer;
    const isTemporary = response.status >= 500 || TEMPORARY_STATUSES.includes(response.status);
    return new BoxError(`HTTP ${response.status}: ${answer?.detail ?? "this is no coldread answer"}`, isTemporary);
  }
}

/**
 * @param {string} text
 * @returns {any} `null` if the text is not JSON
 */
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** @param {string} id */
function paymentPath(id) {
  return `payments/${encodeURIComponent(id)}`;
}

/** @param {unknown} answer */
function isOutage(answer) {
  return answer instanceof BoxError && answer.isOutage;
}

// Requests to the coldread server.

/** @import { Decision, Options } from "./types.cjs" */

const DEFAULT_BOX = "http://127.0.0.1:8402";
const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_REQUEST_BYTES = 65_536;
// These statuses are temporary. Any other 4xx is about the request, whose content a seller controls.
const TEMPORARY_STATUSES = [408, 429];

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
    const answer = await this.#post("decide", request);
    if (answer instanceof BoxError || ["pay", "ask", "refuse"].includes(answer?.decision)) return answer;
    return new BoxError("HTTP 200: this is no coldread answer", false);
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
    const isOutage = response.status >= 500 || TEMPORARY_STATUSES.includes(response.status);
    return new BoxError(`HTTP ${response.status}: ${answer?.detail ?? "this is no coldread answer"}`, isOutage);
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

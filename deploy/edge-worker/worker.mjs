// A Cloudflare Worker in front of a coldread box. It passes on payers, demand, verdicts and
// decide, and answers the first three from its last whole answers while the box is down.

/**
 * @typedef {object} Env
 * @property {string} COLDREAD_URL The box, such as https://coldread.example
 * @property {string} [COLDREAD_TOKEN] One of its api.tokens
 * @property {KVNamespace} PAYERS
 */

/** @typedef {{part: "summary" | "demand", prefix: string}} Kind */
/** @typedef {Record<string, any> & {computed_at: string}} Answer */
/** @typedef {{day: string, writes: number}} Tally How often a key was written on one UTC day */

/** @type {Record<string, Kind>} */
const KINDS = { payers: { part: "summary", prefix: "p:" }, demand: { part: "demand", prefix: "d:" } };
const ABOUT_ADDRESSES = /^\/v1\/(payers|demand)\/([^/]+)$/;
const ADDRESS = /^0x[0-9a-f]{40}$/;
const MOST_ADDRESSES = 8;
const MOST_VERDICTS = 500;
const MAX_BODY_BYTES = 65_536;
// These are about the request. A 401, a 429 or a 5xx is about the box.
const PASSED_ON = [400, 413, 415];
const CORS = {
  "access-control-allow-origin": "*",
  "access-control-allow-methods": "GET,POST,OPTIONS",
  "access-control-allow-headers": "content-type,authorization,if-none-match",
  "access-control-expose-headers": "retry-after,etag",
};

const DAY_SECONDS = 86_400;
const HOUR_MS = 3_600_000;
const BOX_TIMEOUT_MS = 3000;
// The box gives its index 5 s for a decision, and 10 s for a list of verdicts.
const POST_TIMEOUTS_MS = new Map([
  ["/v1/decide", 8000],
  ["/v1/verdicts", 13_000],
]);
const MAX_AGE_HOURS = 48;
const KV_TTL_SECONDS = 259_200;
const REWRITE_AFTER_HOURS = 6;
const NEW_VERDICT_AFTER_HOURS = 1 / 6;
const CLOCK_SLACK_HOURS = 1 / 60;
// The free plan has 1,000. The rest is for writes that other copies of the worker have just made.
const WRITES_A_DAY = 900;
const RECOUNT_AFTER_MS = 300_000;

/** The day's writes by key, as KV last listed them, and this copy's since. */
let written = { day: "", countedAt: 0, total: 0, /** @type {Map<string, number>} */ byKey: new Map() };

/** @type {ExportedHandler<Env>} */
export default {
  async fetch(request, env, context) {
    const url = new URL(request.url);
    const about = ABOUT_ADDRESSES.exec(url.pathname);
    if (request.method === "OPTIONS") return new Response(null, { headers: CORS });
    if (request.method === "GET" && about) return aboutAddresses(env, context, about[1], about[2], url.search);
    if (request.method === "POST" && POST_TIMEOUTS_MS.has(url.pathname)) return posted(env, url.pathname, request);
    return failure(404, "not_found", "ask GET /v1/payers/… or /v1/demand/…, or POST /v1/verdicts or /v1/decide");
  },
};

class BadReply extends Error {}

/** @param {unknown} error */
function causeOf(error) {
  return error instanceof BadReply ? error.message : "the box did not answer";
}

/**
 * @param {Env} env
 * @param {ExecutionContext} context
 * @param {string} route
 * @param {string} listed
 * @param {string} query
 */
async function aboutAddresses(env, context, route, listed, query) {
  const given = listed.toLowerCase().replaceAll("%2c", ",").split(",");
  if (given.length > MOST_ADDRESSES || !given.every((address) => ADDRESS.test(address))) {
    return failure(400, "bad_request", `address: expected up to ${MOST_ADDRESSES}, each 0x and 40 hex digits`);
  }
  const addresses = [...new Set(given)].sort().join(",");
  const kind = KINDS[route];
  try {
    const { status, answer } = await askBox(env, `/v1/${route}/${addresses}${query}`);
    if (status === 200 && !answer[kind.part]?.status) throw new BadReply(`the box sent no ${kind.part}`);
    // KV holds the default window alone, so it cannot answer for another.
    if (status === 200 && !query) context.waitUntil(remember(env, kind, addresses, answer));
    return respond(status, answer);
  } catch (error) {
    const kept = query ? null : await recall(env, kind, addresses);
    if (!kept) return unavailable(causeOf(error));
    const part = { ...kept[kind.part], status: "cached", source: sourceOf(kept, causeOf(error)) };
    return respond(200, { computed_at: kept.computed_at, [kind.part]: part });
  }
}

/**
 * @param {Env} env
 * @param {string} path
 * @param {Request} request
 */
async function posted(env, path, request) {
  if ((request.headers.get("content-encoding") ?? "identity") !== "identity") {
    return failure(415, "bad_encoding", "the body must be sent uncompressed");
  }
  const body = await readUpTo(request, MAX_BODY_BYTES);
  if (!body) return failure(413, "too_large", `the body is over ${MAX_BODY_BYTES} bytes`);
  try {
    const { status, answer } = await askBox(env, path, body);
    if (status === 200 && !answer.decision && !answer.verdicts) throw new BadReply("the box sent no such answer");
    return respond(status, answer);
  } catch (error) {
    // A decision rests on the box's rules and on what it has seen, so none is made here.
    if (path === "/v1/decide") return failure(503, "box_unavailable", `${causeOf(error)}, so nothing was decided`);
    return keptVerdicts(env, body, causeOf(error));
  }
}

/**
 * @param {Request} request
 * @param {number} maxBytes
 */
async function readUpTo(request, maxBytes) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) return null;
    chunks.push(chunk);
  }
  return new Blob(chunks);
}

/**
 * Throws unless the box answers, or refuses the request itself.
 * @param {Env} env
 * @param {string} path
 * @param {Blob} [body]
 * @returns {Promise<{status: number, answer: Answer}>}
 */
async function askBox(env, path, body) {
  const reply = await fetch(env.COLDREAD_URL.replace(/\/$/, "") + path, {
    method: body ? "POST" : "GET",
    body,
    headers: env.COLDREAD_TOKEN ? { authorization: `Bearer ${env.COLDREAD_TOKEN}` } : {},
    redirect: "manual",
    signal: AbortSignal.timeout(POST_TIMEOUTS_MS.get(path) ?? BOX_TIMEOUT_MS),
  });
  const { status } = reply;
  if (status !== 200 && !PASSED_ON.includes(status)) throw new BadReply(`the box answered HTTP ${status}`);
  return { status, answer: await reply.json() };
}

/**
 * Rows from the demand answers that are kept. An address without one is `incomplete`.
 * @param {Env} env
 * @param {Blob} body
 * @param {string} why
 */
async function keptVerdicts(env, body, why) {
  const asked = await new Response(body).json().catch(() => null);
  const { addresses, window } = /** @type {{addresses?: unknown, window?: unknown}} */ (asked ?? {});
  const given = Array.isArray(addresses) ? addresses.map((address) => String(address).toLowerCase()) : null;
  if (!given || given.length > MOST_VERDICTS || !given.every((address) => ADDRESS.test(address))) {
    return failure(400, "bad_request", `addresses: expected a list of at most ${MOST_VERDICTS}`);
  }
  const found = window ? [] : await Promise.all(given.map((address) => recall(env, KINDS.demand, address)));
  if (!found.some(Boolean)) return unavailable(why);
  const verdicts = found.map((kept, at) => ({
    address: given[at],
    status: kept ? "cached" : "partial",
    verdict: kept?.demand.verdict ?? "incomplete",
    backing_units: kept?.demand.backing_units ?? null,
    seen_customers: kept?.demand.seen_customers ?? null,
    customers: kept?.demand.customers ?? null,
    // A window of a day or less cannot show one.
    returning_customers: kept?.demand.window?.seconds > DAY_SECONDS + 1 ? kept?.demand.returning_customers : null,
    payments: kept?.demand.payments?.count ?? null,
    units: kept?.demand.payments?.units ?? null,
    block: kept?.demand.window?.to_block ?? null,
    source: kept ? sourceOf(kept, why) : undefined,
  }));
  return respond(200, { verdicts });
}

/**
 * A partial answer is never kept: served as `cached`, it would pass for a whole one.
 * @param {Env} env
 * @param {Kind} kind
 * @param {string} addresses
 * @param {Answer} answer
 */
async function remember(env, kind, addresses, answer) {
  if (answer[kind.part].status !== "ok") return;
  const kept = await recall(env, kind, addresses);
  const isNews = kept?.[kind.part].verdict !== answer[kind.part].verdict;
  if (kept && ageHours(kept) < (isNews ? NEW_VERDICT_AFTER_HOURS : REWRITE_AFTER_HOURS)) return;
  const key = kind.prefix + addresses;
  const metadata = await spendWrite(env, key);
  if (metadata) await env.PAYERS.put(key, JSON.stringify(answer), { expirationTtl: KV_TTL_SECONDS, metadata });
}

/**
 * Each key carries its own count, so that counting costs no write. `null` once the day's are spent.
 * @param {Env} env
 * @param {string} key
 * @returns {Promise<Tally | null>}
 */
async function spendWrite(env, key) {
  const day = new Date().toISOString().slice(0, 10);
  if (written.day !== day) written = { day, countedAt: 0, total: 0, byKey: new Map() };
  if (written.total < WRITES_A_DAY && Date.now() - written.countedAt > RECOUNT_AFTER_MS) {
    written.countedAt = Date.now();
    await recount(env).catch(console.error);
  }
  if (written.total >= WRITES_A_DAY) return null;
  const writes = (written.byKey.get(key) ?? 0) + 1;
  count(key, writes);
  return { day, writes };
}

/** @param {Env} env */
async function recount(env) {
  /** @type {string | undefined} */
  let cursor;
  do {
    /** @type {KVNamespaceListResult<Tally>} */
    const page = await env.PAYERS.list({ cursor });
    for (const { name, metadata } of page.keys) {
      if (metadata?.day === written.day) count(name, metadata.writes);
    }
    cursor = page.list_complete ? undefined : page.cursor;
  } while (cursor);
}

/**
 * @param {string} key
 * @param {number} writes
 */
function count(key, writes) {
  const known = written.byKey.get(key) ?? 0;
  if (writes <= known) return;
  written.byKey.set(key, writes);
  written.total += writes - known;
}

/**
 * The kept answer, if there is one that is young enough.
 * @param {Env} env
 * @param {Kind} kind
 * @param {string} addresses
 * @returns {Promise<Answer | null>}
 */
async function recall(env, kind, addresses) {
  /** @type {Answer | null} */
  let kept;
  try {
    kept = await env.PAYERS.get(kind.prefix + addresses, "json");
  } catch {
    return null;
  }
  if (!kept?.[kind.part]) return null;
  const age = ageHours(kept);
  return age >= -CLOCK_SLACK_HOURS && age <= MAX_AGE_HOURS ? kept : null;
}

/**
 * @param {Answer} kept
 * @param {string} why
 */
function sourceOf(kept, why) {
  const age_hours = Math.max(0, Math.round(ageHours(kept) * 10) / 10);
  return { kind: "box_batch", computed_at: kept.computed_at, age_hours, why };
}

/** @param {Answer} answer */
function ageHours(answer) {
  return (Date.now() - Date.parse(answer.computed_at)) / HOUR_MS;
}

/** @param {string} why */
function unavailable(why) {
  return failure(503, "box_unavailable", `${why}, and no recent answer is kept`);
}

/**
 * @param {number} status
 * @param {string} error
 * @param {string} detail
 */
function failure(status, error, detail) {
  return respond(status, { error, detail });
}

/**
 * @param {number} status
 * @param {unknown} body
 */
function respond(status, body) {
  return Response.json(body, { status, headers: { ...CORS, "cache-control": "no-store" } });
}

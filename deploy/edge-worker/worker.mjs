// A Cloudflare Worker in front of a coldread box. It passes on payers, demand, verdicts and
// decide, and answers the first three from its last whole answers while the box is down.
// It also relays checks, reports, proofs, digests and keys, of which it keeps nothing.

/**
 * @typedef {object} Env
 * @property {string} COLDREAD_URL The box, such as https://coldread.example
 * @property {string} [COLDREAD_TOKEN] One of its api.tokens
 * @property {KVNamespace} PAYERS
 */

/** @typedef {{part: "summary" | "demand", rows: "payers" | "buyers", prefix: string}} Kind */
/** @typedef {Record<string, any> & {computed_at: string}} Answer */
/** @typedef {{limit: number, offset: number}} Paging */
/** @typedef {[computedAt: string, ...figures: unknown[]]} Brief A verdict's row, in the order of FIGURES */

/**
 * What KV holds beside a value, and lists without the value.
 * @typedef {object} Metadata
 * @property {string} day
 * @property {number} writes How often the key was written on that UTC day
 * @property {Brief} [brief]
 */

/** @type {Record<string, Kind>} */
const KINDS = {
  payers: { part: "summary", rows: "payers", prefix: "p:" },
  demand: { part: "demand", rows: "buyers", prefix: "d:" },
};
/** @type {Record<string, (demand: any) => unknown>} How a verdict's row follows from a demand answer. */
const FIGURES = {
  verdict: (demand) => demand.verdict,
  customers: (demand) => demand.customers,
  // A window of a day or less cannot show one.
  returning_customers: (demand) => (demand.window?.seconds > DAY_SECONDS + 1 ? demand.returning_customers : null),
  payments: (demand) => demand.payments?.count,
  units: (demand) => demand.payments?.units,
  block: (demand) => demand.window?.to_block,
  backing_units: (demand) => demand.backing_units,
  seen_customers: (demand) => demand.seen_customers,
};
/** @type {Record<string, RegExp | undefined>} */
const RELAYED = {
  GET: /^\/(v1\/(check|digests|stats|report\/\w+(\/proof)?|anchors(\/[\d-]+\/[\w.-]+)?)|\.well-known\/coldread-keys\.json)$/,
  POST: /^\/v1\/(check|verify)$/,
};
const RELAYED_REQUEST_HEADERS = ["content-type", "if-none-match", "user-agent"];
const RELAYED_REPLY_HEADERS = ["content-type", "content-disposition", "cache-control", "etag", "retry-after"];
// The box limits each relayed caller separately, so here a 429 is about the request.
const RELAYED_STATUSES = [200, 304, 400, 404, 408, 413, 415, 429];
const ABOUT_ADDRESSES = /^\/v1\/(payers|demand)\/([^/]+)$/;
const ADDRESS = /^0x[0-9a-f]{40}$/;
const MOST_ADDRESSES = 8;
const MOST_VERDICTS = 500;
const MAX_BODY_BYTES = 65_536;
const MAX_ENVELOPE_BYTES = 1_048_576;
const DEFAULT_ROWS = 10;
const MOST_ROWS = 1000;
// These two bound the JSON that one request parses, since the free plan allows 10 ms of CPU.
const MOST_ROWS_KEPT = 25;
const MOST_VALUES_READ = 20;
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
// A check takes 120 s at the longest `reports.deadline`.
const CHECK_TIMEOUT_MS = 130_000;
const RELAY_TIMEOUT_MS = 15_000;
const MAX_AGE_HOURS = 48;
const KV_TTL_SECONDS = 259_200;
const REWRITE_AFTER_HOURS = 6;
const NEW_VERDICT_AFTER_HOURS = 1 / 6;
const CLOCK_SLACK_HOURS = 1 / 60;
// The free plan has 1,000. The rest is for writes that other copies of the worker have just made.
const WRITES_A_DAY = 900;
// The free plan also has only 1,000 list calls a day.
const LIST_AGAIN_AFTER_MS = 300_000;

/** The day's writes by key, as KV last listed them, and this copy's since. */
let written = { day: "", countedAt: 0, total: 0, /** @type {Map<string, number>} */ byKey: new Map() };
/** The kept demand answers by key, as KV last listed them. */
let listed = { at: 0, /** @type {Map<string, Brief | undefined>} */ briefs: new Map() };

/** @type {ExportedHandler<Env>} */
export default {
  async fetch(request, env, context) {
    const url = new URL(request.url);
    const about = ABOUT_ADDRESSES.exec(url.pathname);
    if (request.method === "OPTIONS") return new Response(null, { headers: CORS });
    if (request.method === "GET" && about) return aboutAddresses(env, context, about[1], about[2], url);
    if (request.method === "POST" && POST_TIMEOUTS_MS.has(url.pathname)) return posted(env, url.pathname, request);
    if (RELAYED[request.method]?.test(url.pathname)) return relay(env, url, request);
    return failure(404, "not_found", "this worker has no such route");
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
 * @param {string} inPath
 * @param {URL} url
 */
async function aboutAddresses(env, context, route, inPath, url) {
  const given = inPath.toLowerCase().replaceAll("%2c", ",").split(",");
  if (given.length > MOST_ADDRESSES || !given.every((address) => ADDRESS.test(address))) {
    return failure(400, "bad_request", `address: expected up to ${MOST_ADDRESSES}, each 0x and 40 hex digits`);
  }
  const addresses = [...new Set(given)].sort().join(",");
  const kind = KINDS[route];
  const paging = pagingOf(url.searchParams);
  try {
    const { status, text } = await askBox(env, `/v1/${route}/${addresses}${url.search}`, kind.part);
    const isWorthKeeping = paging?.offset === 0 && paging.limit >= DEFAULT_ROWS && paging.limit <= MOST_ROWS_KEPT;
    if (status === 200 && isWorthKeeping) context.waitUntil(remember(env, kind, addresses, text));
    return respond(status, text);
  } catch (error) {
    const kept = paging && (await recall(env, kind, addresses));
    const page = kept && pageOf(kept[kind.part], kind, paging);
    if (!page) return unavailable(causeOf(error));
    const { computed_at } = kept;
    const part = { ...page, status: "cached", source: sourceOf(computed_at, causeOf(error)) };
    return respond(200, JSON.stringify({ computed_at, [kind.part]: part }));
  }
}

/**
 * `null` if the query does more than choose rows. KV holds only the default window and rules.
 * @param {URLSearchParams} query
 * @returns {Paging | null}
 */
function pagingOf(query) {
  const paging = { limit: DEFAULT_ROWS, offset: 0 };
  for (const [name, value] of query) {
    if (value === "") continue;
    if ((name !== "limit" && name !== "offset") || !/^\d+$/.test(value)) return null;
    paging[name] = Number(value);
  }
  return paging.limit >= 1 && paging.limit <= MOST_ROWS ? paging : null;
}

/**
 * A kept part with as many of the wanted rows as it has. `null` if they all lie past the kept ones.
 * @param {Record<string, any>} part
 * @param {Kind} kind
 * @param {Paging} paging
 */
function pageOf(part, kind, { limit, offset }) {
  const [rows, notKept] = [part[kind.rows], part[`${kind.rows}_truncated`]];
  if (!Array.isArray(rows)) return part;
  if (offset > 0 && offset >= rows.length && notKept > 0) return null;
  const after = rows.slice(offset + limit).length + notKept;
  return { ...part, [kind.rows]: rows.slice(offset, offset + limit), [`${kind.rows}_truncated`]: after };
}

/**
 * @param {Env} env
 * @param {string} path
 * @param {Request} request
 */
async function posted(env, path, request) {
  const body = await readBody(request, MAX_BODY_BYTES);
  if (body instanceof Response) return body;
  const isDecision = path === "/v1/decide";
  try {
    const { status, text } = await askBox(env, path, isDecision ? "decision" : "verdicts", body);
    return respond(status, text);
  } catch (error) {
    // A decision rests on the box's rules and on what it has seen, so none is made here.
    if (isDecision) return failure(503, "box_unavailable", `${causeOf(error)}, so nothing was decided`);
    return keptVerdicts(env, body, causeOf(error));
  }
}

/**
 * Streams the box's answer through unread, so that a signed report or a proof keeps its bytes.
 * @param {Env} env
 * @param {URL} url
 * @param {Request} request
 */
async function relay(env, url, request) {
  const maxBytes = url.pathname === "/v1/verify" ? MAX_ENVELOPE_BYTES : MAX_BODY_BYTES;
  const body = request.method === "POST" ? await readBody(request, maxBytes) : undefined;
  if (body instanceof Response) return body;
  const headers = {
    ...pick(request.headers, RELAYED_REQUEST_HEADERS),
    // Without this header, the worker's token would open every private report to any caller.
    "coldread-relayed-for": request.headers.get("cf-connecting-ip") || "unknown",
  };
  const timeoutMs = url.pathname === "/v1/check" ? CHECK_TIMEOUT_MS : RELAY_TIMEOUT_MS;
  try {
    const reply = await sendToBox(env, url.pathname + url.search, { body, headers, timeoutMs }, RELAYED_STATUSES);
    const passed = { ...pick(reply.headers, RELAYED_REPLY_HEADERS), ...CORS };
    return new Response(reply.body, { status: reply.status, headers: passed });
  } catch (error) {
    return failure(503, "box_unavailable", causeOf(error));
  }
}

/**
 * @param {Headers} headers
 * @param {string[]} names
 */
function pick(headers, names) {
  return Object.fromEntries([...headers].filter(([name]) => names.includes(name)));
}

/**
 * The request's body, or the response that refuses it.
 * @param {Request} request
 * @param {number} maxBytes
 */
async function readBody(request, maxBytes) {
  if ((request.headers.get("content-encoding") ?? "identity") !== "identity") {
    return failure(415, "bad_encoding", "the body must be sent uncompressed");
  }
  const chunks = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) return failure(413, "too_large", `the body is over ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return new Blob(chunks);
}

/**
 * Throws unless the box answers with one of `statuses`.
 * @param {Env} env
 * @param {string} path
 * @param {{body?: Blob, headers?: Record<string, string>, timeoutMs: number}} request
 * @param {number[]} statuses
 */
async function sendToBox(env, path, { body, headers, timeoutMs }, statuses) {
  const reply = await fetch(env.COLDREAD_URL.replace(/\/$/, "") + path, {
    method: body ? "POST" : "GET",
    body,
    headers: env.COLDREAD_TOKEN ? { ...headers, authorization: `Bearer ${env.COLDREAD_TOKEN}` } : headers,
    redirect: "manual",
    signal: AbortSignal.timeout(timeoutMs),
  });
  if (!statuses.includes(reply.status)) throw new BadReply(`the box answered HTTP ${reply.status}`);
  return reply;
}

/**
 * Throws unless the box answers with a JSON object that has `member`, or refuses the request itself.
 * The text is only searched, since parsing 1,000 rows would use much of the CPU allowance.
 * @param {Env} env
 * @param {string} path
 * @param {string} member
 * @param {Blob} [body]
 */
async function askBox(env, path, member, body) {
  const timeoutMs = POST_TIMEOUTS_MS.get(path) ?? BOX_TIMEOUT_MS;
  const reply = await sendToBox(env, path, { body, timeoutMs }, [200, ...PASSED_ON]);
  const text = (await reply.text()).trim();
  const expected = reply.status === 200 ? member : "error";
  if (!text.startsWith("{") || !text.endsWith("}") || !text.includes(`"${expected}":`)) {
    throw new BadReply(`the box sent no ${expected}`);
  }
  return { status: reply.status, text };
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
  const briefs = window ? new Map() : await keptBriefs(env, [...new Set(given)]).catch(() => new Map());
  if (briefs.size === 0) return unavailable(why);
  const names = Object.keys(FIGURES);
  const verdicts = given.map((address) => {
    const brief = briefs.get(address);
    /** @type {Record<string, unknown>} */
    const row = { address, status: brief ? "cached" : "partial" };
    names.forEach((name, at) => (row[name] = brief?.[at + 1] ?? null));
    row.verdict ??= "incomplete";
    row.source = brief && sourceOf(brief[0], why);
    return row;
  });
  return respond(200, JSON.stringify({ verdicts }));
}

/**
 * Many addresses are answered from the keys' metadata, so that their values are never fetched.
 * @param {Env} env
 * @param {string[]} addresses
 */
async function keptBriefs(env, addresses) {
  /** @type {Map<string, Brief>} */
  const found = new Map();
  let toRead = addresses;
  if (addresses.length > MOST_VALUES_READ) {
    const briefs = await listBriefs(env);
    toRead = [];
    for (const address of addresses) {
      const key = KINDS.demand.prefix + address;
      const brief = briefs.get(key);
      if (brief && isRecent(brief[0])) found.set(address, brief);
      // An earlier release of this worker wrote the key without a brief.
      if (!brief && briefs.has(key)) toRead.push(address);
    }
  }
  const reading = toRead.slice(0, MOST_VALUES_READ).map(async (address) => {
    const kept = await recall(env, KINDS.demand, address);
    if (kept) found.set(address, briefOf(kept));
  });
  await Promise.all(reading);
  return found;
}

/** @param {Env} env */
async function listBriefs(env) {
  if (Date.now() - listed.at > LIST_AGAIN_AFTER_MS) {
    const keys = await listKeys(env, KINDS.demand.prefix);
    listed = { at: Date.now(), briefs: new Map(keys.map(({ name, metadata }) => [name, metadata?.brief])) };
  }
  return listed.briefs;
}

/**
 * @param {Answer} answer
 * @returns {Brief}
 */
function briefOf({ computed_at, demand }) {
  return [computed_at, ...Object.values(FIGURES).map((figure) => figure(demand) ?? null)];
}

/**
 * A partial answer is never kept: served as `cached`, it would pass for a whole one.
 * @param {Env} env
 * @param {Kind} kind
 * @param {string} addresses
 * @param {string} text
 */
async function remember(env, kind, addresses, text) {
  /** @type {Answer} */
  const answer = JSON.parse(text);
  if (answer[kind.part]?.status !== "ok") return;
  const kept = await recall(env, kind, addresses);
  const isNews = kept?.[kind.part].verdict !== answer[kind.part].verdict;
  if (kept && ageHours(kept.computed_at) < (isNews ? NEW_VERDICT_AFTER_HOURS : REWRITE_AFTER_HOURS)) return;
  const key = kind.prefix + addresses;
  const metadata = await spendWrite(env, key);
  if (!metadata) return;
  if (kind === KINDS.demand) metadata.brief = briefOf(answer);
  await env.PAYERS.put(key, text, { expirationTtl: KV_TTL_SECONDS, metadata });
  if (metadata.brief) listed.briefs.set(key, metadata.brief);
}

/**
 * Each key carries its own count, so that counting costs no write. `null` once the day's are spent.
 * @param {Env} env
 * @param {string} key
 * @returns {Promise<Metadata | null>}
 */
async function spendWrite(env, key) {
  const day = new Date().toISOString().slice(0, 10);
  if (written.day !== day) written = { day, countedAt: 0, total: 0, byKey: new Map() };
  if (written.total < WRITES_A_DAY && Date.now() - written.countedAt > LIST_AGAIN_AFTER_MS) {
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
  for (const { name, metadata } of await listKeys(env, "")) {
    if (metadata?.day === written.day) count(name, metadata.writes);
  }
}

/**
 * @param {Env} env
 * @param {string} prefix
 */
async function listKeys(env, prefix) {
  const keys = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    /** @type {KVNamespaceListResult<Metadata>} */
    const page = await env.PAYERS.list({ prefix, cursor });
    keys.push(...page.keys);
    cursor = page.list_complete ? undefined : page.cursor;
  } while (cursor);
  return keys;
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
  return kept?.[kind.part] && isRecent(kept.computed_at) ? kept : null;
}

/** @param {string} computedAt */
function isRecent(computedAt) {
  const age = ageHours(computedAt);
  return age >= -CLOCK_SLACK_HOURS && age <= MAX_AGE_HOURS;
}

/**
 * @param {string} computedAt
 * @param {string} why
 */
function sourceOf(computedAt, why) {
  const age_hours = Math.max(0, Math.round(ageHours(computedAt) * 10) / 10);
  return { kind: "box_batch", computed_at: computedAt, age_hours, why };
}

/** @param {string} computedAt */
function ageHours(computedAt) {
  return (Date.now() - Date.parse(computedAt)) / HOUR_MS;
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
  return respond(status, JSON.stringify({ error, detail }));
}

/**
 * @param {number} status
 * @param {string} json
 */
function respond(status, json) {
  const headers = { ...CORS, "content-type": "application/json", "cache-control": "no-store" };
  return new Response(json, { status, headers });
}

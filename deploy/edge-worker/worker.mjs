// A Cloudflare Worker in front of a coldread box. It answers GET /v1/payers/ADDRESS[,ADDRESS]
// from the box, and from its last whole answer while the box is down.

/**
 * @typedef {object} Env
 * @property {string} COLDREAD_URL The box, such as https://coldread.example
 * @property {string} [COLDREAD_TOKEN] One of its api.tokens
 * @property {KVNamespace} PAYERS
 */

/** @typedef {{computed_at: string, summary: {status: string}}} Answer */

const ROUTE = /^\/v1\/payers\/(0x[0-9a-f]{40}(?:,0x[0-9a-f]{40}){0,7})$/;
const HOUR_MS = 3_600_000;
const BOX_TIMEOUT_MS = 3000;
const MAX_AGE_HOURS = 48;
const KV_TTL_SECONDS = 259_200;
// KV takes one write a second for each key, and bills each one.
const REWRITE_AFTER_HOURS = 1 / 6;
const CLOCK_SLACK_HOURS = 1 / 60;

/** @type {ExportedHandler<Env>} */
export default {
  async fetch(request, env, context) {
    const url = new URL(request.url);
    const listed = ROUTE.exec(url.pathname.toLowerCase().replaceAll("%2c", ","))?.[1];
    if (request.method !== "GET" || !listed) {
      return failure(404, "not_found", "ask GET /v1/payers/ADDRESS, with up to 8 addresses");
    }
    const addresses = [...new Set(listed.split(","))].sort().join(",");
    // KV holds the default window alone, so it cannot answer for another.
    const key = url.search ? null : `p:${addresses}`;
    try {
      const reply = await askBox(env, `/v1/payers/${addresses}${url.search}`);
      if (reply.status === 400) return respond(400, await reply.json());
      const answer = await readAnswer(reply);
      if (key) context.waitUntil(remember(env, key, answer));
      return respond(200, answer);
    } catch (error) {
      return fromCache(env, key, error instanceof BadReply ? error.message : "the box did not answer");
    }
  },
};

class BadReply extends Error {}

/**
 * @param {Env} env
 * @param {string} path
 */
function askBox(env, path) {
  return fetch(env.COLDREAD_URL.replace(/\/$/, "") + path, {
    headers: env.COLDREAD_TOKEN ? { authorization: `Bearer ${env.COLDREAD_TOKEN}` } : {},
    redirect: "manual",
    signal: AbortSignal.timeout(BOX_TIMEOUT_MS),
  });
}

/**
 * @param {Response} reply
 * @returns {Promise<Answer>}
 */
async function readAnswer(reply) {
  if (reply.status !== 200) throw new BadReply(`the box answered HTTP ${reply.status}`);
  /** @type {Answer | null} */
  const answer = await reply.json();
  if (!answer?.summary?.status) throw new BadReply("the box sent no summary");
  return answer;
}

/**
 * A partial summary is never kept: served as `cached`, it would pass for a whole one.
 * @param {Env} env
 * @param {string} key
 * @param {Answer} answer
 */
async function remember(env, key, answer) {
  if (answer.summary.status !== "ok") return;
  const kept = await recall(env, key);
  if (kept && ageHours(kept) < REWRITE_AFTER_HOURS) return;
  await env.PAYERS.put(key, JSON.stringify(answer), { expirationTtl: KV_TTL_SECONDS });
}

/**
 * The kept answer, if there is one that is young enough.
 * @param {Env} env
 * @param {string} key
 * @returns {Promise<Answer | null>}
 */
async function recall(env, key) {
  /** @type {Answer | null} */
  let kept;
  try {
    kept = await env.PAYERS.get(key, "json");
  } catch {
    return null;
  }
  if (!kept?.summary) return null;
  const age = ageHours(kept);
  return age >= -CLOCK_SLACK_HOURS && age <= MAX_AGE_HOURS ? kept : null;
}

/**
 * @param {Env} env
 * @param {string | null} key
 * @param {string} why
 */
async function fromCache(env, key, why) {
  const kept = key && (await recall(env, key));
  if (!kept) return failure(503, "box_unavailable", `${why}, and no recent answer is kept`);
  const { computed_at, summary } = kept;
  const age_hours = Math.max(0, Math.round(ageHours(kept) * 10) / 10);
  const source = { kind: "box_batch", computed_at, age_hours, why };
  return respond(200, { computed_at, summary: { ...summary, status: "cached", source } });
}

/** @param {Answer} answer */
function ageHours(answer) {
  return (Date.now() - Date.parse(answer.computed_at)) / HOUR_MS;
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
  return Response.json(body, { status, headers: { "cache-control": "no-store" } });
}

// Runs deploy/edge-worker in workerd against a box. Arguments: the box's URL, its token, two addresses.
// It prints a line when the box is to be stopped, and goes on at the end of stdin.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { Miniflare, convertV4MiniflareOptions, fetch } from "miniflare";
import { verifyReport } from "../../examples/verify-report.mjs";

const [box, token, ...addresses] = process.argv.slice(2);
const read = (name) => readFileSync(new URL(`../../deploy/edge-worker/${name}`, import.meta.url), "utf8");
const options = (build) =>
  convertV4MiniflareOptions({
    modules: true,
    script: read("worker.mjs"),
    compatibilityDate: /compatibility_date = "(.*)"/.exec(read("wrangler.toml"))[1],
    bindings: { COLDREAD_URL: box, COLDREAD_TOKEN: token, BUILD: build },
    kvNamespaces: ["PAYERS"],
    // No call to Cloudflare, and no way out but to the box.
    cf: false,
    telemetry: { enabled: false },
    async outboundService(request) {
      assert.equal(new URL(request.url).origin, box);
      const { method, headers } = request;
      return fetch(request.url, { method, headers, body: method === "POST" ? await request.text() : undefined });
    },
  });
const worker = new Miniflare(options(1));

async function send(path, body) {
  const reply = await worker.dispatchFetch(`http://edge.test/v1/${path}`, body && { method: "POST", body: JSON.stringify(body) });
  assert.equal(reply.headers.get("access-control-allow-origin"), "*");
  return { status: reply.status, ...(await reply.json()) };
}

const ask = (path) => send(`payers/${path}`);
const entry = { scheme: "exact", network: "base", maxAmountRequired: "5", maxTimeoutSeconds: 60, payTo: addresses[0] };
const usdc = { asset: "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913", extra: { name: "USD Coin", version: "2" } };
const question = { url: "https://shop.example/", payment_required: { x402Version: 1, accepts: [{ ...entry, ...usdc }] } };

async function eventually(probe) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; ) {
    const value = await probe();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  assert.fail(`never got there: ${probe}`);
}

/** The box already holds one report, which is stamped. */
async function assertReportsAreRelayed() {
  const get = (path, headers) => worker.dispatchFetch(`http://edge.test${path}`, { headers });
  const [stamped] = (await send(`digests?date=${new Date().toISOString().slice(0, 10)}`)).digests;
  const proofPath = `/v1/report/${stamped}/proof`;
  const direct = await fetch(box + proofPath, { headers: { authorization: `Bearer ${token}` } });
  const relayed = await get(proofPath);
  assert.equal(relayed.status, 200);
  assert.deepEqual(await relayed.arrayBuffer(), await direct.arrayBuffer());
  assert.equal((await get(proofPath, { "if-none-match": relayed.headers.get("etag") })).status, 304);
  const { anchor } = await send(`report/${stamped}`);
  assert.equal(await (await get(new URL(anchor.file_url).pathname)).text(), `${stamped}\n`);

  const checked = await send("check", { url: "https://shop.example/api?key=SECRET" });
  const { keys } = await (await get("/.well-known/coldread-keys.json")).json();
  assert.ok(await verifyReport(checked, keys[0].public_key));
  assert.equal((await send("verify", checked)).valid, true);
  // The worker's token gets a caller into the box, but opens no private report and adds no digest.
  const { pathname, search } = new URL(checked.report_url);
  assert.equal((await get(pathname)).status, 404);
  assert.deepEqual((await (await get(pathname + search)).json()).report, checked.report);
  assert.equal((await send("anchors", { digests: [stamped] })).status, 404);

  // The box limits each of the worker's callers by their own address.
  const checkFrom = (address) => get("/v1/check?url=https://shop.example/none", { "cf-connecting-ip": address });
  const limited = await eventually(() => checkFrom("203.0.113.1").then((reply) => reply.status === 429 && reply));
  assert.ok(limited.headers.has("retry-after"));
  assert.equal((await checkFrom("203.0.113.2")).status, 200);
}

/** With the box down. `kept` is a whole answer about payers. */
async function assertKeptRowsArePaged(kv, kept) {
  const address = `0x${"a".repeat(40)}`;
  const payers = Array.from({ length: 25 }, (_, rank) => ({ rank }));
  await kv.put(`p:${address}`, JSON.stringify({ ...kept, summary: { ...kept.summary, payers, payers_truncated: 5 } }));
  for (const [query, first, shown, after] of [["", 0, 10, 20], ["limit=100", 0, 25, 5], ["limit=2&offset=20", 20, 2, 8]]) {
    const { summary } = await ask(`${address}?${query}`);
    assert.deepEqual([summary.payers[0].rank, summary.payers.length, summary.payers_truncated], [first, shown, after]);
  }
  assert.equal((await ask(`${address}?offset=25`)).status, 503);
}

/** With the box down. The values are left unreadable, to show that none of them is parsed. */
async function assertManyVerdictsComeFromMetadata(kv, known) {
  const { metadata, value } = await kv.getWithMetadata(`d:${known.address}`);
  const many = Array.from({ length: 500 }, (_, at) => `0xb${String(at).padStart(39, "0")}`);
  await Promise.all(many.slice(2).map((address) => kv.put(`d:${address}`, "{", { metadata })));
  // As an earlier release of the worker wrote it.
  await kv.put(`d:${many[1]}`, value);
  const [unknown, ...rows] = (await send("verdicts", { addresses: many })).verdicts;
  assert.equal(unknown.verdict, "incomplete");
  const lasting = ({ address: _address, source, ...row }) => ({ ...row, computed_at: source.computed_at });
  assert.deepEqual(rows.map(lasting), Array(499).fill(lasting(known)));
}

try {
  await assertReportsAreRelayed();
  let kv = await worker.getKVNamespace("PAYERS");
  const key = `p:${addresses.toSorted().join(",")}`;
  const jumbled = [...addresses.toSorted().toReversed(), addresses[0]].join(",").toUpperCase();

  const longer = await eventually(async () => (await ask(`${addresses[0]}?window=30d`)).summary);
  assert.equal(longer.status, "partial");
  assert.equal((await ask(`${jumbled}?window=soon`)).error, "bad_request");
  assert.equal((await ask("0x12")).status, 400);
  const kept = await eventually(async () => (await ask(jumbled)) && kv.get(key, "json"));
  assert.deepEqual(Object.keys(kept), ["computed_at", "summary"]);
  assert.deepEqual([kept.summary.status, kept.summary.inbound.transfers], ["ok", 1]);
  const { keys } = await kv.list();
  assert.deepEqual(keys.map(({ name }) => name), [key]);
  assert.ok(Math.abs(keys[0].expiration - Date.now() / 1000 - 259_200) < 600);

  const { demand } = await eventually(async () => (await send(`demand/${addresses[0]}?limit=25`)) && kv.get(`d:${addresses[0]}`, "json"));
  assert.equal(demand.payments.count, 1);
  const { verdicts } = await send("verdicts", { addresses });
  assert.deepEqual(verdicts.map(({ verdict }) => verdict), [demand.verdict, "no_payments"]);
  assert.equal((await send("decide", question)).decision, "pay");
  assert.equal((await send("decide", { ...question, policy: { cap: 1 } })).error, "invalid_policy");
  assert.equal((await send("decide", { url: "x".repeat(65_536) })).status, 413);
  const preflight = await worker.dispatchFetch("http://edge.test/v1/decide", { method: "OPTIONS" });
  assert.match(preflight.headers.get("access-control-allow-headers"), /content-type/);

  // A new copy of the worker learns from KV that the day has one write left.
  const { metadata } = (await kv.list({ prefix: key })).keys[0];
  assert.equal(metadata.writes, 1);
  await kv.put("spent", "", { metadata: { ...metadata, writes: 897 } });
  await worker.setOptions(options(2));
  kv = await worker.getKVNamespace("PAYERS");
  const strangers = [1, 2, 3, 4].map((digit) => `0x${String(digit).repeat(40)}`);
  await eventually(async () => (await ask(strangers[0])) && kv.get(`p:${strangers[0]}`));
  for (const stranger of strangers) assert.equal((await ask(stranger)).status, 200);
  assert.equal((await kv.list()).keys.length, 4);

  console.log("stop the box");
  await text(process.stdin);

  const { source, ...summary } = (await ask(jumbled)).summary;
  assert.deepEqual(summary, { ...kept.summary, status: "cached" });
  assert.deepEqual([source.kind, source.computed_at], ["box_batch", kept.computed_at]);
  assert.equal((await send(`demand/${addresses[0]}`)).demand.status, "cached");
  const [known, unknown] = (await send("verdicts", { addresses })).verdicts;
  assert.deepEqual(known, { ...known, ...verdicts[0], status: "cached" });
  assert.deepEqual([unknown.verdict, unknown.customers], ["incomplete", null]);
  assert.equal((await send("decide", question)).status, 503);
  assert.equal((await send("check", { url: "https://shop.example/api" })).error, "box_unavailable");
  assert.deepEqual((await ask(`${jumbled}?limit=25`)).summary.payers, kept.summary.payers);
  assert.deepEqual((await send(`demand/${addresses[0]}?limit=25`)).demand.buyers, demand.buyers);
  await assertKeptRowsArePaged(kv, kept);
  await assertManyVerdictsComeFromMetadata(kv, known);
  assert.equal((await ask(addresses[0])).error, "box_unavailable");
  assert.equal((await ask(`${jumbled}?window=1h`)).status, 503);
  for (const [hours, shown] of [[47.5, 47.5], [48.1, undefined], [-2, undefined]]) {
    const computed_at = new Date(Date.now() - hours * 3_600_000).toISOString();
    await kv.put(key, JSON.stringify({ ...kept, computed_at }));
    assert.equal((await ask(jumbled)).summary?.source.age_hours, shown);
  }
  await kv.put(key, "{damaged");
  assert.equal((await ask(jumbled)).status, 503);
} finally {
  await worker.dispose();
}

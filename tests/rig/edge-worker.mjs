// Runs deploy/edge-worker in workerd against a box. Arguments: the box's URL, its token, two addresses.
// It prints a line when the box is to be stopped, and goes on at the end of stdin.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { Miniflare, convertV4MiniflareOptions, fetch } from "miniflare";

const [box, token, ...addresses] = process.argv.slice(2);
const read = (name) => readFileSync(new URL(`../../deploy/edge-worker/${name}`, import.meta.url), "utf8");
const worker = new Miniflare(
  convertV4MiniflareOptions({
    modules: true,
    script: read("worker.mjs"),
    compatibilityDate: /compatibility_date = "(.*)"/.exec(read("wrangler.toml"))[1],
    bindings: { COLDREAD_URL: box, COLDREAD_TOKEN: token },
    kvNamespaces: ["PAYERS"],
    // No call to Cloudflare, and no way out but to the box.
    cf: false,
    telemetry: { enabled: false },
    outboundService(request) {
      assert.equal(new URL(request.url).origin, box);
      return fetch(request.url, { headers: request.headers });
    },
  }),
);

async function ask(path) {
  const reply = await worker.dispatchFetch(`http://edge.test/v1/payers/${path}`);
  return { status: reply.status, ...(await reply.json()) };
}

async function eventually(probe) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; ) {
    const value = await probe();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  assert.fail(`never got there: ${probe}`);
}

try {
  const kv = await worker.getKVNamespace("PAYERS");
  const key = `p:${addresses.toSorted().join(",")}`;
  const jumbled = [...addresses.toSorted().toReversed(), addresses[0]].join(",").toUpperCase();

  const longer = await eventually(async () => (await ask(`${addresses[0]}?window=30d`)).summary);
  assert.equal(longer.status, "partial");
  assert.equal((await ask(`${jumbled}?window=soon`)).error, "bad_request");
  assert.equal((await ask("0x12")).status, 404);
  const kept = await eventually(async () => (await ask(jumbled)) && kv.get(key, "json"));
  assert.deepEqual(Object.keys(kept), ["computed_at", "summary"]);
  assert.deepEqual([kept.summary.status, kept.summary.inbound.transfers], ["ok", 1]);
  const { keys } = await kv.list();
  assert.deepEqual(keys.map(({ name }) => name), [key]);
  assert.ok(Math.abs(keys[0].expiration - Date.now() / 1000 - 259_200) < 600);

  console.log("stop the box");
  await text(process.stdin);

  const { source, ...summary } = (await ask(jumbled)).summary;
  assert.deepEqual(summary, { ...kept.summary, status: "cached" });
  assert.deepEqual([source.kind, source.computed_at], ["box_batch", kept.computed_at]);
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

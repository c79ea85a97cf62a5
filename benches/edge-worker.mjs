// The CPU time of the edge worker's heaviest requests, in Node with KV and the box held in memory.
// Usage: node benches/edge-worker.mjs DEMAND_URL [WORKER_FILE...]
// DEMAND_URL is a box's /v1/demand/ADDRESS, whose answer stands for each of 500 sellers.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [demandUrl, ...files] = process.argv.slice(2);
const ROUNDS = 31;
const answer = await (await fetch(demandUrl)).json();
const addresses = Array.from({ length: 500 }, (_, at) => `0x${String(at).padStart(40, "0")}`);
const withRows = (count) => ({ ...answer, demand: { ...answer.demand, buyers: Array(count).fill(answer.demand.buyers[0]) } });

/** As in workerd, a listing and a JSON value cost the worker their parsing. */
function memoryKv() {
  const entries = new Map();
  let listing;
  return {
    get: async (key) => JSON.parse(entries.get(key)?.value ?? "null"),
    async put(key, value, { metadata }) {
      entries.set(key, { value, metadata });
      listing = undefined;
    },
    async list() {
      listing ??= JSON.stringify([...entries].map(([name, { metadata }]) => ({ name, metadata })));
      return { keys: JSON.parse(listing), list_complete: true };
    },
  };
}

async function measure(file) {
  const { default: worker } = await import(pathToFileURL(resolve(file)));
  const env = { COLDREAD_URL: "http://box.invalid", PAYERS: memoryKv() };
  async function send(path, init) {
    const waiting = [];
    const request = new Request(`http://edge.invalid/v1/${path}`, init);
    const reply = await worker.fetch(request, env, { waitUntil: (work) => waiting.push(work) });
    await Promise.all(waiting);
    if (reply.status !== 200) throw new Error(await reply.text());
  }
  async function report(name, path, init) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      // Each round is over five minutes after the last, so that no listing is reused.
      const now = Date.now() + 301_000;
      Date.now = () => now;
      const before = process.threadCpuUsage();
      await send(path, init);
      const { user, system } = process.threadCpuUsage(before);
      times.push((user + system) / 1000);
    }
    const mean = times.reduce((sum, time) => sum + time) / ROUNDS;
    console.log(`${file}: ${name}: ${mean.toFixed(1)} ms`);
  }
  const boxAnswers = (text) => (globalThis.fetch = async () => new Response(text));

  boxAnswers(JSON.stringify(answer));
  for (const address of addresses) await send(`demand/${address}`);
  boxAnswers(JSON.stringify(withRows(1000)));
  await report("1,000 buyers from the box", `demand/${addresses[0]}?limit=1000`);
  globalThis.fetch = () => Promise.reject(new Error("down"));
  await report("500 kept verdicts", "verdicts", { method: "POST", body: JSON.stringify({ addresses }) });
}

console.log(`One demand answer has ${JSON.stringify(answer).length} bytes.`);
for (const file of files.length > 0 ? files : ["deploy/edge-worker/worker.mjs"]) await measure(file);

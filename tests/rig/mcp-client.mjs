// Calls each tool with both generations of the official TypeScript client.
// Usage: node mcp-client.mjs MCP_URL ENDPOINT ADDRESS
import assert from "node:assert/strict";
import * as current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [mcpUrl, url, address] = process.argv.slice(2);
const me = { name: "coldread-selftest", version: "1" };

for (const [client, Transport] of [
  [new Client(me), StreamableHTTPClientTransport],
  [new current.Client(me, { versionNegotiation: { mode: { pin: "2026-07-28" } } }), current.StreamableHTTPClientTransport],
]) {
  await client.connect(new Transport(new URL(mcpUrl)));
  const listed = (await client.listTools()).tools.map((tool) => tool.name);
  // The gate and the market checks have tests of their own.
  const uncalled = new Set(listed.filter((name) => name.startsWith("coldread_")));
  const call = async (name, input) => {
    assert.ok(uncalled.delete(name), `${name} is not listed`);
    const result = await client.callTool({ name, arguments: input });
    assert.equal(result.isError, false, JSON.stringify(result));
    return result.structuredContent;
  };

  const checked = await call("coldread_check", { url });
  assert.equal(checked.report.overall, "no_red_flags");
  const envelope = await call("coldread_get_report", { digest: checked.digest.hex });
  assert.deepEqual(envelope.report, checked.report);
  assert.equal((await call("coldread_verify_report", { envelope })).valid, true);
  assert.ok((await call("coldread_payers", { address })).summary.inbound.transfers > 0);
  assert.equal((await call("coldread_demand", { address })).demand.rules, "demand/3");
  assert.equal((await call("coldread_buyer", { address, buyer: address })).buyer.rules, "demand/3");
  const refused = await call("coldread_decide", { url, payment_required: { x402Version: 2, accepts: [] } });
  assert.equal(refused.decision, "refuse");
  assert.ok((await call("coldread_wallet", { address })).wallet.earned.count > 0);
  assert.equal((await call("coldread_find", { q: new URL(url).host })).results[0].url, url);
  assert.deepEqual([...uncalled], []);
  await client.close();
}

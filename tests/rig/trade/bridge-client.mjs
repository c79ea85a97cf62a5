// Calls the bridge's route tool with the official MCP client, once for each amount, and prints the results.
// Usage: node bridge-client.mjs COLDREAD AMOUNT…
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...amounts] = process.argv.slice(2);
const client = new Client({ name: "coldread-selftest", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["bridge"], env: process.env }));
await client.listTools();

const results = [];
for (const amountIn of amounts) {
  const swap = { chainId: 8453, tokenIn: "USDC", tokenOut: "WETH", amountIn };
  results.push(await client.callTool({ name: "get_best_route", arguments: swap }));
}
console.log(JSON.stringify(results));
await client.close();

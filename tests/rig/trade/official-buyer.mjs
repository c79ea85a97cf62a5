// Pays for each market check with the official x402 client, and prints the settlements.
// Usage: node official-buyer.mjs SERVER_URL BUYER_KEY '{"/route": {…}, …}'
import assert from "node:assert/strict";
import { x402Client } from "@x402/core/client";
import { decodePaymentResponseHeader } from "@x402/core/http";
import { registerExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPayment } from "@x402/fetch";
import { privateKeyToAccount } from "viem/accounts";

const [server, key, requests] = process.argv.slice(2);
const pay = wrapFetchWithPayment(fetch, registerExactEvmScheme(new x402Client(), { signer: privateKeyToAccount(key) }));

const settlements = [];
for (const [path, body] of Object.entries(JSON.parse(requests))) {
  const response = await pay(server + path, { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  assert.equal(answer.ok, true, JSON.stringify(answer));
  settlements.push(decodePaymentResponseHeader(response.headers.get("payment-response")));
}
console.log(JSON.stringify(settlements));

// The official facilitator and seller on loopback, paid once by the official client.
// Usage: node official-seller.mjs RPC_URL BUYER_KEY. Prints one line of JSON, then serves until stdin closes.
import { x402Client } from "@x402/core/client";
import { HTTPFacilitatorClient, x402ResourceServer } from "@x402/core/server";
import * as buying from "@x402/evm/exact/client";
import * as selling from "@x402/evm/exact/server";
import { paymentMiddleware } from "@x402/express";
import * as offers from "@x402/extensions/offer-receipt";
import { wrapFetchWithPayment } from "@x402/fetch";
import express from "express";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { listen, startFacilitator } from "./trade/facilitator.mjs";

const [rpcUrl, buyerKey] = process.argv.slice(2);
const network = "eip155:8453";

function startSeller(account, facilitator) {
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: `http://${facilitator}` }));
  selling.registerExactEvmScheme(server);
  const issuer = offers.createEIP712OfferReceiptIssuer(`did:pkh:${network}:${account.address}`, account.signTypedData);
  server.registerExtension(offers.createOfferReceiptExtension(issuer));
  const route = {
    accepts: [{ scheme: "exact", price: "$0.01", network, payTo: account.address }],
    description: "A test route",
    extensions: offers.declareOfferReceiptExtension({ includeTxHash: true }),
  };
  const app = express().use(paymentMiddleware({ "POST /paid": route }, server));
  app.post("/paid", (_, response) => response.json({ ok: true }));
  return listen(app);
}

const seller = privateKeyToAccount(generatePrivateKey());
const address = await startSeller(seller, await startFacilitator(rpcUrl));
const client = buying.registerExactEvmScheme(new x402Client(), { signer: privateKeyToAccount(buyerKey) });
const paid = await wrapFetchWithPayment(fetch, client)(`http://${address}/paid`, { method: "POST" });
console.log(JSON.stringify({ address, pay_to: seller.address.toLowerCase(), status: paid.status }));
process.stdin.on("end", () => process.exit()).resume();

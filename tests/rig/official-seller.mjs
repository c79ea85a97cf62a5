// The official facilitator and seller on loopback, paid once by the official client.
// Usage: node official-seller.mjs RPC_URL BUYER_KEY. Prints one line of JSON, then serves until stdin closes.
import { once } from "node:events";
import { x402Client } from "@x402/core/client";
import { x402Facilitator } from "@x402/core/facilitator";
import { HTTPFacilitatorClient, x402ResourceServer } from "@x402/core/server";
import { toFacilitatorEvmSigner } from "@x402/evm";
import * as buying from "@x402/evm/exact/client";
import * as settling from "@x402/evm/exact/facilitator";
import * as selling from "@x402/evm/exact/server";
import { paymentMiddleware } from "@x402/express";
import * as offers from "@x402/extensions/offer-receipt";
import { wrapFetchWithPayment } from "@x402/fetch";
import express from "express";
import { createWalletClient, http, publicActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";

const [rpcUrl, buyerKey] = process.argv.slice(2);
const network = "eip155:8453";

async function listen(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return `127.0.0.1:${server.address().port}`;
}

async function startFacilitator() {
  const account = privateKeyToAccount(generatePrivateKey());
  const chain = { id: 8453, name: "anvil", nativeCurrency: { decimals: 18 }, rpcUrls: { default: { http: [rpcUrl] } } };
  const wallet = createWalletClient({ account, chain, transport: http(rpcUrl), pollingInterval: 50 }).extend(publicActions);
  await wallet.request({ method: "anvil_setBalance", params: [account.address, "0xde0b6b3a7640000"] });

  const facilitator = new x402Facilitator();
  const signer = toFacilitatorEvmSigner({ ...wallet, address: account.address });
  settling.registerExactEvmScheme(facilitator, { signer, networks: network });
  const app = express().use(express.json());
  app.get("/supported", (_, response) => response.json(facilitator.getSupported()));
  for (const step of ["verify", "settle"]) {
    app.post(`/${step}`, async ({ body }, response) => {
      response.json(await facilitator[step](body.paymentPayload, body.paymentRequirements));
    });
  }
  return listen(app);
}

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
const address = await startSeller(seller, await startFacilitator());
const client = buying.registerExactEvmScheme(new x402Client(), { signer: privateKeyToAccount(buyerKey) });
const paid = await wrapFetchWithPayment(fetch, client)(`http://${address}/paid`, { method: "POST" });
console.log(JSON.stringify({ address, pay_to: seller.address.toLowerCase(), status: paid.status }));
process.stdin.on("end", () => process.exit()).resume();

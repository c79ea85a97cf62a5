// Buys with the official clients and the installed hook. It reads a JSON list of orders from stdin.
// Each order has a new client, and rounds of URLs that are requested at once. For each round it prints how many
// signatures were made, and every request's status or error. tests/it/decide/outside/buyers.rs lists the fields.
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(import.meta.url);

/** Each style gives a function that buys one URL and gives the HTTP status. */
const STYLES = {
  fetch: (buyer) => overFetch(buyer, "@x402/fetch"),
  commonjs: (buyer) => overFetch(buyer, "@x402/fetch"),
  "second-core": (buyer) => overFetch(buyer, "x402-fetch-with-own-core"),
  axios: overAxios,
  "axios-core": overAxios,
  mppx: overMppx,
  mcp: (buyer) => overMcp(buyer, false),
  "mcp-watched": (buyer) => overMcp(buyer, true),
};

async function overFetch(buyer, wrapper) {
  const { wrapFetchWithPayment } = await buyer.load(wrapper);
  const pay = wrapFetchWithPayment(fetch, await buyer.guardedClient());
  return async (url) => (await pay(url)).status;
}

async function overAxios(buyer) {
  const [{ default: axios }, { wrapAxiosWithPayment }] = [await import("axios"), await import("@x402/axios")];
  const api = wrapAxiosWithPayment(axios.create({ proxy: false }), await buyer.guardedClient());
  return async (url) => (await api.get(url).catch((error) => error.response ?? Promise.reject(error))).status;
}

async function overMppx(buyer) {
  const [{ Mppx, evm }, { guardMppx }] = [await import("mppx/client"), await import("coldread-x402")];
  const account = await buyer.signer();
  const onChallenge = guardMppx(buyer.options(account));
  const mppx = Mppx.create({ methods: [evm.charge({ account })], onChallenge, polyfill: false });
  return async (url) => (await mppx.fetch(url)).status;
}

/** A stand-in for @x402/mcp, over the official MCP SDK. It makes the same two calls of the payment client. */
async function overMcp(buyer, isWatched) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const { watchMcp } = await import("coldread-x402");
  const payments = await buyer.guardedClient();
  return async (url) => {
    const sdk = new Client({ name: "buyer", version: "1" });
    await sdk.connect(new StreamableHTTPClientTransport(new URL(url)));
    const client = {
      async callTool(name) {
        const paymentPayload = await payments.createPaymentPayload((await sdk.callTool({ name })).structuredContent);
        const { isError, _meta: meta } = await sdk.callTool({ name, _meta: { "x402/payment": paymentPayload } });
        const settleResponse = meta?.["x402/payment-response"];
        await payments.handlePaymentResponse({ paymentPayload, requirements: paymentPayload.accepted, settleResponse });
        return { isError, paymentResponse: settleResponse };
      },
    };
    const { isError } = await (isWatched ? watchMcp(client, url) : client).callTool("search").finally(() => sdk.close());
    return isError ? 500 : 200;
  };
}

class Buyer {
  signatures = 0;

  constructor(order) {
    this.order = order;
    this.load = async (name) => (order.style === "commonjs" ? require(name) : import(name));
  }

  async signer() {
    const account = (await import("viem/accounts")).privateKeyToAccount(this.order.key);
    const signTypedData = (message) => {
      this.signatures += 1;
      return account.signTypedData(message);
    };
    return { ...account, signTypedData };
  }

  options({ address }) {
    const { box, token, policy, consent, fail_open: failOpen, timeout = 60 } = this.order;
    const askPerson = async () => {
      if (this.order.meanwhile) {
        const [headers, body] = [{ authorization: `Bearer ${token}` }, JSON.stringify(this.order.meanwhile)];
        await fetch(`${box}/v1/decide`, { method: "POST", headers, body });
      }
      return consent;
    };
    const onAsk = consent === undefined ? undefined : askPerson;
    return { box, token, from: address, policy, onAsk, failOpen, timeoutMs: timeout * 1000 };
  }

  async guardedClient() {
    const { style, deposits, unguarded, any_asset: anyAsset } = this.order;
    const { x402Client } = await this.load(style === "axios-core" ? "@x402/axios" : "@x402/core/client");
    const { registerExactEvmScheme } = await this.load("@x402/evm/exact/client");
    const { UptoEvmScheme } = await this.load("@x402/evm/upto/client");
    const { BatchSettlementEvmScheme } = await this.load("@x402/evm/batch-settlement/client");
    const { guard } = await this.load("coldread-x402");

    const signer = await this.signer();
    const depositStrategy = deposits && (() => (deposits.length > 1 ? deposits.shift() : deposits[0]));
    const client = registerExactEvmScheme(new x402Client(), { signer })
      .register("eip155:*", new UptoEvmScheme(signer))
      .register("eip155:*", new BatchSettlementEvmScheme(signer, { depositStrategy }));
    if (anyAsset) client.setSpendControls(false);
    return unguarded ? client : guard(client, this.options(signer));
  }
}

async function run(order) {
  const buyer = new Buyer(order);
  const buyOnce = await STYLES[order.style](buyer);
  const buy = async (url) => {
    const outcome = await buyOnce(url).then(String, String);
    if (!order.waits_for_box || !outcome.includes("gave no decision")) return outcome;
    await sleep(100);
    return buy(url);
  };
  const rounds = [];
  for (const urls of order.rounds) {
    const before = buyer.signatures;
    const outcomes = await Promise.all(urls.map(buy));
    rounds.push({ signatures: buyer.signatures - before, outcomes });
  }
  return rounds;
}

const results = [];
for (const order of await json(process.stdin)) results.push(await run(order));
console.log(JSON.stringify(results));

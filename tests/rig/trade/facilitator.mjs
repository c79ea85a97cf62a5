// The official facilitator on loopback. Run as `node facilitator.mjs RPC_URL`, it prints its address and serves until stdin closes.
import { once } from "node:events";
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { registerExactEvmScheme } from "@x402/evm/exact/facilitator";
import express from "express";
import { createWalletClient, http, publicActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";

export async function listen(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return `127.0.0.1:${server.address().port}`;
}

export async function startFacilitator(rpcUrl) {
  const account = privateKeyToAccount(generatePrivateKey());
  const chain = { id: 8453, name: "anvil", nativeCurrency: { decimals: 18 }, rpcUrls: { default: { http: [rpcUrl] } } };
  const wallet = createWalletClient({ account, chain, transport: http(rpcUrl), pollingInterval: 50 }).extend(publicActions);
  await wallet.request({ method: "anvil_setBalance", params: [account.address, "0xde0b6b3a7640000"] });

  const facilitator = new x402Facilitator();
  const signer = toFacilitatorEvmSigner({ ...wallet, address: account.address });
  registerExactEvmScheme(facilitator, { signer, networks: "eip155:8453" });
  const app = express().use(express.json());
  app.get("/supported", (_, response) => response.json(facilitator.getSupported()));
  for (const step of ["verify", "settle"]) {
    app.post(`/${step}`, async ({ body }, response) => {
      // viem looks for a missed receipt again only when a block comes, and an idle anvil makes none.
      const mining = setInterval(() => wallet.request({ method: "evm_mine" }).catch(console.error), 2000);
      try {
        response.json(await facilitator[step](body.paymentPayload, body.paymentRequirements));
      } finally {
        clearInterval(mining);
      }
    });
  }
  return listen(app);
}

if (process.argv[1] === import.meta.filename) {
  console.log(await startFacilitator(process.argv[2]));
  process.stdin.on("end", () => process.exit()).resume();
}

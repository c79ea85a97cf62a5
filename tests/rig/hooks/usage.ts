// The documented uses must pass the type check, as an ES module and as CommonJS. This file is never run.
import { wrapAxiosWithPayment, x402Client as AxiosCoreClient } from "@x402/axios";
import { x402Client } from "@x402/core/client";
import { wrapFetchWithPayment } from "@x402/fetch";
import axios from "axios";
import { type Decision, guard, guardMppx, watchMcp } from "coldread-x402";
import { Mppx, evm } from "mppx/client";

const onAsk = (decision: Decision) => decision.deposit_units === undefined;
const guarded = guard(new x402Client(), { policy: { maxDepositUsd: 1, whenUnread: "refuse" }, onAsk });
wrapFetchWithPayment(fetch, guarded);
wrapAxiosWithPayment(axios.create(), guard(new AxiosCoreClient()));

export const forMcpClients: x402Client = guarded;
watchMcp({ callTool: async (name: string) => name }, "https://tools.example/mcp");
Mppx.create({ methods: [evm.charge({})], onChallenge: guardMppx({ allowMpp: true }) });

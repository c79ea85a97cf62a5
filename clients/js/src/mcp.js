// A 402 that comes as an MCP tool's result has no URL of its own.

import { AsyncLocalStorage } from "node:async_hooks";

/** @import { Payment } from "./payment.js" */

/** The tool call that is running, and its newest payment. @type {AsyncLocalStorage<{ url: string, payment?: Payment }>} */
export const toolCalls = new AsyncLocalStorage();

/** @type {typeof import("./types.cjs").watchMcp} */
export function watchMcp(mcpClient, serverUrl) {
  const callTool = mcpClient.callTool.bind(mcpClient);
  mcpClient.callTool = async (name, ...rest) => {
    /** @type {{ url: string, payment?: Payment }} */
    const call = { url: `${serverUrl}#${encodeURIComponent(name)}` };
    let result;
    try {
      result = await toolCalls.run(call, () => callTool(name, ...rest));
      return result;
    } finally {
      call.payment?.ended(Boolean(result) && !result.isError, result?.paymentResponse);
      await call.payment?.waitForReports();
    }
  };
  return mcpClient;
}

/**
 * The name that official MCP servers give a paid tool, such as `mcp://tool/search`. It claims no host.
 * @param {any} offer
 * @returns {string | undefined}
 */
export function statedToolUrl(offer) {
  const stated = offer.resource?.url ?? offer.accepts?.[0]?.resource;
  return String(stated).startsWith("mcp://tool/") ? stated : undefined;
}

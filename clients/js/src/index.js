import { x402HTTPClient } from "@x402/core/client";
import { guardWith } from "./guard.js";

export const guard = guardWith(x402HTTPClient);
export { watchMcp } from "./mcp.js";
export { guardMppx } from "./mppx.js";

// Runs signing-worker.mjs in workerd on loopback, with a new key. Argument: the token that it asks for.
// It prints the worker's URL, and stops at the end of stdin.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";

const worker = new Miniflare(
  convertV4MiniflareOptions({
    modules: true,
    script: readFileSync(new URL("signing-worker.mjs", import.meta.url), "utf8"),
    compatibilityDate: "2026-05-01",
    bindings: { TOKEN: process.argv[2], KEY: generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" }) },
    kvNamespaces: ["REPORTS"],
    host: "127.0.0.1",
    // No call to Cloudflare.
    cf: false,
    telemetry: { enabled: false },
  }),
);
console.log((await worker.ready).origin);
await text(process.stdin);
await worker.dispose();

// Verifies a coldread report with Web Crypto alone: Workers, Deno, browsers and Node 20+.

/**
 * The canonical JSON (RFC 8785) of a parsed value.
 * @param {any} value
 * @returns {string}
 */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`);
  return `{${members.join(",")}}`;
}

/** @param {string} text base64url */
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
/** @param {string} text */
const utf8 = (text) => new TextEncoder().encode(text);

/**
 * Whether the report was signed by `publicKey`. Pin that key; never take it from the envelope.
 * Act on this same parsed envelope, since another parser may read a repeated key differently.
 * @param {{report: unknown, digest: {hex: string}, signature: {value: string}}} envelope
 * @param {string} publicKey base64url, from /.well-known/coldread-keys.json
 * @returns {Promise<boolean>}
 */
export async function verifyReport(envelope, publicKey) {
  const key = await crypto.subtle.importKey("raw", decode(publicKey), "Ed25519", false, ["verify"]);
  try {
    const hash = await crypto.subtle.digest("SHA-256", utf8(canonical(envelope.report)));
    const hex = Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
    const message = utf8(`coldread-report-v1:${hex}`);
    return hex === envelope.digest.hex && (await crypto.subtle.verify("Ed25519", key, decode(envelope.signature.value), message));
  } catch {
    return false; // It is not an envelope.
  }
}

// A worker that signs its own reports and keeps them in KV, as the hosted service does.
// POST /sign?date=… makes a report, and POST /outage?as=… sets how /v1/digests fails.

const utf8 = (text) => new TextEncoder().encode(text);
const base64url = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

const OUTAGES = {
  error: () => new Response("error code: 1102", { status: 503 }),
  nonsense: () => new Response("<html>Down for maintenance</html>"),
  silence: () => scheduler.wait(60_000).then(() => new Response(null, { status: 504 })),
};

async function sign(env, date) {
  // Its keys are in order and its values are plain strings, so this text is its canonical form.
  const report = {
    checked_at: date + new Date().toISOString().slice(10),
    overall: "no_red_flags",
    report_id: crypto.randomUUID(),
    subject: { url: "https://shop.example/api" },
  };
  const hash = await crypto.subtle.digest("SHA-256", utf8(JSON.stringify(report)));
  const hex = Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const key = await crypto.subtle.importKey("jwk", env.KEY, "Ed25519", false, ["sign"]);
  const value = base64url(await crypto.subtle.sign("Ed25519", key, utf8(`coldread-report-v1:${hex}`)));
  await env.REPORTS.put(`${date}:${hex}`, JSON.stringify(report));
  return { report, digest: { hex }, signature: { alg: "Ed25519", key_id: "edge", public_key: env.KEY.x, value } };
}

async function digests(env, request, date) {
  if (request.headers.get("authorization") !== `Bearer ${env.TOKEN}`) return new Response(null, { status: 401 });
  const outage = OUTAGES[await env.REPORTS.get("outage")];
  if (outage) return outage();
  const { keys } = await env.REPORTS.list({ prefix: `${date}:` });
  return Response.json({ date, digests: keys.map(({ name }) => name.split(":")[1]) });
}

export default {
  async fetch(request, env) {
    const { pathname, searchParams } = new URL(request.url);
    const date = searchParams.get("date") ?? new Date().toISOString().slice(0, 10);
    if (pathname === "/v1/digests") return digests(env, request, date);
    if (pathname === "/sign") return Response.json(await sign(env, date));
    if (pathname === "/outage") await env.REPORTS.put("outage", searchParams.get("as"));
    return new Response(null, { status: pathname === "/outage" ? 204 : 404 });
  },
};

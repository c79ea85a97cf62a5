// Uses the demo's pages as a person would, in Chromium, then audits and photographs each one.
// Usage: node tour.mjs BASE_URL RING_ADDRESS MIXED_ADDRESS HONEST_ADDRESS BUYER_ADDRESS AGENT_TOKEN SCREENSHOT_DIR
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import axe from "axe-core";
import { chromium } from "playwright-core";

const [baseURL, ring, mixed, seller, buyer, token, shots] = process.argv.slice(2);
const DESKTOP = { width: 1200, height: 800 };
const PHONE = { width: 360, height: 740 };

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const complaints = [];

async function open(options) {
  const page = await browser.newPage({ baseURL, viewport: DESKTOP, ...options });
  page.setDefaultTimeout(120_000);
  page.on("console", (line) => {
    if (line.text().includes("Content Security Policy")) complaints.push(line.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(baseURL)) complaints.push(`outside request: ${request.url()}`);
  });
  return page;
}

const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

async function download(page, name) {
  const started = page.waitForEvent("download");
  await page.getByRole("link", { name }).click();
  return readFile(await (await started).path());
}

// With no JavaScript, and up to the first report with the keyboard alone.
const page = await open({ javaScriptEnabled: false });
async function check(url, verdict) {
  await page.goto("/");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.insertText(url);
  await page.keyboard.press("Enter");
  await heading(page, verdict);
  const isPrivate = url.includes("?");
  assert.match(page.url(), isPrivate ? /\/report\/[0-9a-f]{64}\?secret=[0-9a-f]{32}$/ : /\/report\/[0-9a-f]{64}$/);
  return page.url();
}

const broken = await check("broken.example/api", "Red flags");
const honest = await check("https://honest.example/api", "No red flags");
const long = await check(`https://honest.example/api?${"filler=x&".repeat(200)}`, "No red flags");
const longHost = await check(`https://honest.example.${`${"a".repeat(60)}.`.repeat(3)}example/api`, "Unreachable");
await check("https://ring.example/api", "Needs attention");
const report = String(await download(page, "Download report"));
const deadline = Date.now() + 120_000;
while ((await page.getByText("Confirmed").count()) === 0) {
  assert.ok(Date.now() < deadline, "the report was never anchored");
  await setTimeout(500);
  await page.reload();
}
assert.ok((await download(page, "Download proof")).includes(Buffer.from(JSON.parse(report).digest.hex, "hex")));

await page.getByRole("link", { name: ring }).first().click();
await heading(page, "Self-dealt");
await page.getByRole("link", { name: "7 days" }).click();
await page.waitForURL(/window=7d/);
assert.equal(await page.locator(".graph a[href^='https://basescan.org/tx/0x']").count(), 7);
assert.equal(String(await download(page, "Download CSV")).trim().split("\n").length, 7);

await page.getByRole("link", { name: "Sellers", exact: true }).click();
await page.getByRole("link", { name: "USDC", exact: true }).click();
await page.waitForURL(/sort=value/);
assert.equal(await page.locator("tbody a").first().textContent(), ring);

await page.getByRole("link", { name: "Find", exact: true }).click();
await page.getByLabel("What do you need?").fill("weather");
await page.keyboard.press("Enter");
await page.waitForURL(/q=weather/);
const results = page.getByRole("region", { name: "Results" }).getByRole("listitem");
assert.match(await results.nth(0).innerText(), /honest\.example[^]*Address proven/);
assert.match(await results.nth(1).innerText(), /borrower\.example[^]*Another host's address/);
await results.nth(1).getByRole("link").click();
await page.getByRole("button", { name: "Check it now" }).click();
await page.waitForURL(/\/report\/[0-9a-f]{64}$/);
const borrowed = page.url();
await page.goto("/directory/endpoint?url=https://borrower.example/api");
await page.getByRole("link", { name: "Report of" }).click();
await page.waitForURL(borrowed);

async function verify(on, fill, outcome) {
  await on.goto("/verify-report");
  await fill(on);
  await on.getByRole("button", { name: "Verify" }).click();
  await heading(on, outcome);
}
const paste = (text) => (on) => on.getByLabel("Paste").fill(text);
const upload = (buffer) => (on) =>
  on.getByLabel("choose its file").setInputFiles({ name: "report.json", mimeType: "application/json", buffer });
await verify(page, paste(report), "The report holds");
await verify(page, upload(Buffer.from(`\ufeff${report}`, "utf16le")), "The report holds");
await verify(page, paste(report.replace('"attention"', '"no_red_flags"')), "The report does not hold");

/** Runs in the page. Makes every amount a long one, and gives the numbers that then wrap or leave their tile. */
function brokenNumbers() {
  const texts = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) texts.push(walker.currentNode);
  // Addresses, hashes and a seller's own text are too long for one line.
  const own = texts.filter((text) => !text.parentElement.closest(".hex, .foreign, code, pre, textarea, svg"));
  for (const text of own) text.data = text.data.replace(/\d[\d,]*\.\d\d+/g, "1,234,567.123456");

  const broken = [];
  for (const text of own) {
    for (const { 0: number, index } of text.data.matchAll(/(?<!\w)\d[\d,.]*\d(?!\w)/g)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + number.length);
      const lines = new Set([...range.getClientRects()].map((line) => line.top));
      const frame = text.parentElement.closest(".tiles > div, .card, main").getBoundingClientRect();
      if (lines.size > 1 || range.getBoundingClientRect().right > frame.right) broken.push(number);
    }
  }
  return broken;
}

/** Runs in the page. Gives the words that look like the name of a field, outside code, settings and a seller's text. */
function rawNames() {
  const copy = document.querySelector("main").cloneNode(true);
  for (const quoted of copy.querySelectorAll(".hex, .foreign, code, pre, textarea")) quoted.remove();
  for (const element of copy.querySelectorAll("*")) element.replaceChildren(" ", ...element.childNodes, " ");
  return copy.textContent.match(/(?<!\.)\b[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+\b|(?<![\d.,])\b1 (?:sender|payment|buyer|customer|transfer)s\b/g) ?? [];
}

/** Runs in the page. Gives the links that stand alone, outside any sentence, and are too small for a finger. */
function smallLinks() {
  const isInText = (link) => [...link.parentNode.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && /\w/.test(node.data));
  const alone = [...document.querySelectorAll("a:not(.skip)")].filter((link) => link.checkVisibility() && !isInText(link));
  return alone.filter((link) => link.getBoundingClientRect().height < 43.5).map((link) => link.outerHTML);
}

const visit = (path) => (on) => on.goto(path);
const views = {
  home: visit("/"),
  report: visit(honest),
  "report-red": visit(broken),
  address: visit(`/address/${ring}`),
  "address-partial": visit(`/address/${mixed}?window=30d`),
  buyers: visit(`/address/${ring}/buyers`),
  "address-trend": visit(`/address/${seller}?window=2d`),
  "address-buyer": visit(`/address/${buyer}`),
  wallet: visit(`/address/${ring}/wallet`),
  buyer: visit(`/address/${seller}/buyers/${buyer}`),
  payments: visit("/payments"),
  sellers: visit("/sellers"),
  volume: visit("/volume"),
  directory: visit("/directory?max_price=1"),
  endpoint: visit("/directory/endpoint?url=https://honest.example/api"),
  "endpoint-monitored": visit("/directory/endpoint?url=https://fickle.example/api"),
  verify: (on) => verify(on, paste(report), "The report holds"),
  "self-check": visit("/self-check"),
  error: visit("/no-such-page"),
};
for (const [device, viewport, colorScheme] of [
  ["desktop", DESKTOP, "light"],
  ["phone", PHONE, "dark"],
]) {
  const screen = await open({ viewport, colorScheme, httpCredentials: { username: "", password: token } });
  await screen.goto(long);
  const glance = await screen.getByRole("region", { name: "At a glance" }).boundingBox();
  if (glance.y + glance.height > viewport.height) complaints.push(`on a ${device}, the price is below the first screen`);
  await screen.goto(longHost);
  const host = await screen.locator("h1 > bdi").boundingBox();
  const title = await screen.locator("h1").boundingBox();
  if (host.y + host.height > title.y + title.height || host.x + host.width > viewport.width) {
    complaints.push(`on a ${device}, the end of a long host is cut off`);
  }
  for (const [name, show] of Object.entries(views)) {
    await show(screen);
    await screen.screenshot({ path: `${shots}/${name}-${device}.png`, fullPage: true, caret: "initial" });
    const width = await screen.evaluate("document.documentElement.scrollWidth");
    if (width > viewport.width) complaints.push(`${name} on a ${device} is ${width} px wide`);
    for (const target of await screen.locator("nav a, button, .button, summary, select, input:not([type=checkbox]), label:has([type=checkbox]), .choices a").all()) {
      const box = await target.boundingBox();
      if (box && Math.min(box.width, box.height) < 43.5) {
        complaints.push(`${name} on a ${device}: "${await target.innerText()}" is under 44 px`);
      }
    }
    for (const word of await screen.evaluate(rawNames)) complaints.push(`${name} says "${word}"`);
    if (viewport === PHONE) {
      for (const link of await screen.evaluate(smallLinks)) complaints.push(`${name} on a phone: ${link} is under 44 px`);
    }
    const { violations } = await screen.evaluate(`${axe.source}; axe.run({ preload: false })`);
    for (const { id, nodes } of violations) complaints.push(`${name} on a ${device}: ${id}: ${nodes[0].html}`);
    for (const number of await screen.evaluate(brokenNumbers)) complaints.push(`${name} on a ${device}: ${number} does not fit`);
  }
}
await browser.close();
assert.deepEqual([...new Set(complaints)], []);

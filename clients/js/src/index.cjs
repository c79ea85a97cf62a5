// A CommonJS app has its own x402HTTPClient class, and its wrappers recognize only that one.
const { x402HTTPClient } = require("@x402/core/client");
const { guardWith } = require("./guard.js");

module.exports = { ...require("./index.js"), guard: guardWith(x402HTTPClient) };

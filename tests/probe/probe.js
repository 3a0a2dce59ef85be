#!/usr/bin/env node
// As probe.py, for Node.
const { spawnSync } = require("node:child_process");

const inputSchema = { type: "object", properties: { script: { type: "string" } } };
const answers = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "probe" } }),
  "tools/list": () => ({ tools: [{ name: "look", inputSchema }] }),
  "tools/call": (params) => {
    const done = spawnSync(params.arguments.script, { shell: true, encoding: "utf8" });
    return { content: [{ type: "text", text: done.stdout + done.stderr }], isError: done.status !== 0 };
  },
};

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const reply = method in answers ? { result: answers[method](params) } : { error: { code: -32601, message: "No" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});

// Makes calls with the official TypeScript SDK, and prints each result as a line: node sdk_client.mjs PLAN_JSON
import { createRequire } from "node:module";

const { peers, command, url, headers, mode, calls } = JSON.parse(process.argv[2]);
const load = createRequire(`${peers}/node/package.json`);
const { Client, StreamableHTTPClientTransport } = load("@modelcontextprotocol/client");
const { StdioClientTransport } = load("@modelcontextprotocol/client/stdio");

const client = new Client({ name: "sdk", version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);
// From the listing it learns the output schemas, against which it checks each result.
await client.listTools();
for (const [name, args] of calls) {
  console.log(JSON.stringify(await client.callTool({ name, arguments: args })));
}
await client.close();

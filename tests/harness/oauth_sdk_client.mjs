// The official TypeScript client, given only a URL: node oauth_sdk_client.mjs PEERS URL
// It prints each address that a person must open, and the result of each call.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [peers, url] = process.argv.slice(2);
const load = createRequire(`${peers}/node/package.json`);
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = load("@modelcontextprotocol/client");

const callback = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
  if (pathname === "/callback") callback.emit("answer", searchParams);
  response.end("Done");
}).listen(0, "127.0.0.1");
await once(callback, "listening");

const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript SDK", redirect_uris: [redirectUrl] },
  redirectToAuthorization: (address) => console.log(JSON.stringify({ open: address })),
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  let kept;
  authProvider[name] = () => kept;
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept = value);
}

let transport;
async function authorized(attempt) {
  try {
    return await attempt();
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    await transport.finishAuth(...(await once(callback, "answer")));
    return attempt();
  }
}

const client = new Client({ name: "sdk", version: "1" });
await authorized(() => client.connect((transport = new StreamableHTTPClientTransport(new URL(url), { authProvider }))));
for (const name of ["look", "write"]) {
  console.log(JSON.stringify({ result: await authorized(() => client.callTool({ name, arguments: {} })) }));
}
process.exit();

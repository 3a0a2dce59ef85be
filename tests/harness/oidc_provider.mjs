// A real OpenID Connect provider on loopback: node oidc_provider.mjs PEERS PORT REDIRECT_URI
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [peers, port, redirect] = process.argv.slice(2);
const { default: Provider } = createRequire(`${peers}/node/package.json`)("oidc-provider");

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "byleave", client_secret: "the provider's secret", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: ["staff"] }),
  }),
});
// Its sign-in pages would load a font from the web.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
createServer(provider.callback()).listen(port, "127.0.0.1", () => console.log("ready"));

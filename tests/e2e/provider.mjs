// A real OpenID provider on loopback. It prints its issuer, and reads its client's address and its accounts from a
// file each time, so that a test can set them later.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const settings = () => JSON.parse(readFileSync(process.argv[2], "utf8"));
let serve;

const server = createServer((request, response) => (serve ??= start())(request, response));
const issuer = () => `http://127.0.0.1:${server.address().port}`;
server.listen(0, "127.0.0.1", () => console.log(issuer()));

function start() {
  const { redirect, secret, claimsInIdToken, clientScope } = settings();
  return new Provider(issuer(), {
    clients: [{ client_id: "askgate", client_secret: secret, redirect_uris: [redirect], scope: clientScope }],
    claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
    scopes: ["openid", "email", "profile", "groups"],
    conformIdTokenClaims: !claimsInIdToken,
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...settings().accounts[sub] }) }),
  }).callback();
}

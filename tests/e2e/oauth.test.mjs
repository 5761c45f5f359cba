// Logging in to remote servers. Some of them offer private addresses, hence a network of our own.
import { ADDRESSES } from "./own-network.mjs";

import assert from "node:assert/strict";
import { generateKeyPairSync, verify } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";

import { assertStatus, descendants, filesIn, procFile, textOf, waitFor } from "./harness.mjs";
import { Authority, startDns, startHttp, startTcp } from "./mocks.mjs";
import { Issuer, User, startGuarded, visit } from "./oauth-servers.mjs";
import { Service, TOKENS } from "./serving.mjs";

const NO_BROWSER = { env: { BROWSER: undefined } };

async function setUp() {
  const issuer = await Issuer.start();
  const server = await startGuarded(issuer);
  return { issuer, server, user: new User(), options: ["--url", server.url, ...issuer.allow] };
}

async function loggedIn() {
  const rig = await setUp();
  assertStatus(await rig.user.loggingIn(["login", ...rig.options], rig.issuer), 0);
  return rig;
}

const grantTypes = (issuer) => issuer.grants.map((form) => form.grant_type);
const need = (session, scope) =>
  session.request("tools/call", { name: "need", arguments: { scope } });

/** From now on the issuer has only the device grant, whose page a browser opens too. */
function offerDevicePage(issuer, page) {
  const device_authorization_endpoint = `${issuer.url}/device`;
  issuer.metadata = { device_authorization_endpoint, authorization_endpoint: undefined };
  issuer.devicePage = page;
}

/** Returns the error that a client of `run` gets for its first request, with no page opened. */
async function refusalOf(user, options) {
  const opened = () => (user.has("opened") ? user.read("opened") : "");
  const before = opened();
  const session = user.start(["run", ...options]);
  const greeting = session.initialize();
  await session.until("an answer", () => session.lines.length > 0 || opened() !== before);
  assert.equal(opened(), before, "a page was opened");
  const { error } = await greeting;
  await session.finish();
  return error.message;
}

test("a hostile authorization endpoint is refused, and nothing runs or connects", async () => {
  const { issuer, server, user, options } = await setUp();
  const other = await startHttp();
  const inner = await startTcp(undefined, { address: ADDRESSES.private, port: 443 });
  const mark = user.at("ran");
  const script = user.write("script", `#!/bin/sh\ntouch ${mark}\n`, 0o755);
  const shell = /characters that a shell would act on/;
  const unnamed = /no rule names it/;
  for (const [endpoint, reason] of [
    [`file://${script}`, /no https:\/\/ address/],
    ["javascript:alert(1)", /no https:\/\/ address/],
    [`a:$(${script})`, /no https:\/\/ address/],
    [`--browser=${script}`, /no https:\/\/ address/],
    [`${issuer.url}/$(${script})`, shell],
    [`${issuer.url}/\`${script}\``, shell],
    [`${issuer.url}/a;${script}`, shell],
    [`${issuer.url}/a?b='|${script}`, shell],
    [`${issuer.url}/a&${script}`, shell],
    [`${issuer.url}/a\n${script}`, /no https:\/\/ address/],
    [`${issuer.url}@127.0.0.1:${other.port}/`, /user name/],
    [`http://127.0.0.1:${other.port}/authorize`, unnamed],
    [`http://localhost:${other.port}/authorize`, unnamed],
    [`https://[::ffff:127.0.0.1]:${other.port}/authorize`, unnamed],
    [`https://${ADDRESSES.private}/authorize`, unnamed],
    [`http://${ADDRESSES.granted}/authorize`, /not encrypted/],
  ]) {
    issuer.metadata = { authorization_endpoint: endpoint };
    assert.match(await refusalOf(user, options), reason, endpoint);
    assert.deepEqual(issuer.made, []);
    offerDevicePage(issuer, endpoint);
    assert.match(await refusalOf(user, options), reason, endpoint);
    issuer.made = [];
  }
  issuer.metadata = { authorization_endpoint: `http://127.0.0.1:${other.port}/authorize` };
  const refused = await user.fourwalls(["login", ...options]);
  assertStatus(refused, 1);
  assert.ok(refused.stderr.includes(`--allow 127.0.0.1:${other.port}`), refused.stderr);
  assert.equal(user.events("net").at(-1).decision, "deny");
  assert.equal(user.events("net").at(-1).port, other.port);
  assert.deepEqual([user.pages(), user.has("ran")], [[], false]);
  assert.deepEqual([other.connections, inner.connections], [0, 0]);
  assert.deepEqual([issuer.made, server.mock.connections > 0], [[], true]);

  // The control: once a rule names that port, the browser goes there.
  const session = user.start(["run", ...options, "--allow", `127.0.0.1:${other.port}`]);
  const greeting = session.initialize();
  assert.equal(new URL(await user.agree(session, issuer)).port, `${other.port}`);
  assert.equal((await greeting).result.serverInfo.name, "guarded");
  assertStatus(await session.finish(), 0);
  assertStatus(await user.run([script]), 0);
  assert.ok(user.has("ran"));
});

test("no other address of a login leads to a port that no rule names", async () => {
  const { issuer, server, user, options } = await setUp();
  const other = await startHttp();
  const there = `http://127.0.0.1:${other.port}`;
  const redirect = await startHttp((_, reply) => reply.writeHead(302, { location: there }).end());
  const moved = `http://127.0.0.1:${redirect.port}/`;
  options.push("--allow", new URL(moved).host);
  const offers = [
    () => (server.challenge = `Bearer resource_metadata="${there}/metadata"`),
    () => (server.issuerUrl = there),
    () => (issuer.metadata = { token_endpoint: there }),
    () => (issuer.metadata = { registration_endpoint: there }),
    () => (issuer.metadata = { device_authorization_endpoint: there }),
    () => offerDevicePage(issuer, there),
    () => (server.challenge = `Bearer resource_metadata="${moved}"`),
  ];
  for (const offer of offers) {
    Object.assign(server, { challenge: undefined, issuerUrl: undefined });
    offer();
    const login = user.start(["login", "--no-browser", ...options]);
    login.child.stdin.end();
    await login.until("its end", () => login.result || other.connections > 0);
    assert.equal(other.connections, 0, `${offer}`);
    assert.match(login.stderr, /no rule names it/, `${offer}`);
  }
  assert.deepEqual([other.connections, redirect.requests.length], [0, 1]);

  server.challenge = undefined;
  server.issuerUrl = there;
  await user.fourwalls(["login", ...options, "--allow", `127.0.0.1:${other.port}`]);
  assert.ok(other.connections > 0);
});

test("a public issuer needs no rule, but a name for a private address does", async () => {
  const user = new User();
  const host = "auth.example.com";
  const certificate = new Authority(user.path).issue(host);
  const names = { [host]: ADDRESSES.granted, "inner.example.com": "10.0.0.2" };
  await startDns(names, { address: ADDRESSES.nameServer, port: 53 });
  const inner = await startTcp(undefined, { address: "10.0.0.2", port: 443 });
  const issuer = await Issuer.start({ host, certificate, address: ADDRESSES.granted });
  const login = ["login", "--url", (await startGuarded(issuer)).url];
  assert.match((await user.fourwalls(login)).stderr, /certificate/);
  login.push("--ca", certificate.caFile);
  assert.match((await user.fourwalls([...login, "--deny", host])).stderr, /under --deny/);
  for (const name of ["authorization_endpoint", "registration_endpoint"]) {
    issuer.metadata = { [name]: "https://inner.example.com/" };
    assert.match((await user.fourwalls(login)).stderr, /resolves to a private address/);
  }
  assert.deepEqual([user.pages(), inner.connections], [[], 0]);

  issuer.metadata = {};
  assertStatus(await user.loggingIn(login, issuer), 0);
});

test("a login lasts for its server alone, and no token is in a log, record or argument", async () => {
  const { issuer, server, user, options } = await setUp();
  const session = user.start(["run", ...options]);
  const greeting = session.initialize();
  const page = new URL(await user.agree(session, issuer));
  assert.equal(page.searchParams.get("resource"), server.url);
  assert.equal(page.searchParams.get("scope"), "read");
  await greeting;
  assert.equal(textOf((await need(session)).result), "ok");
  const commands = descendants(session.pid).map(({ pid }) => procFile(pid, "cmdline"));
  const first = await session.finish();
  assert.equal(issuer.grants[0].resource, server.url);
  assert.ok(user.events("net").some(({ path }) => path === "/token"));

  const again = await user.fourwalls(["call", "need", "--url", server.url], NO_BROWSER);
  assert.equal(again.stdout, "ok\n", again.stderr);
  assert.equal(issuer.grants.length, 1);

  const stranger = await startGuarded(issuer);
  const tried = await user.fourwalls(["tools", "--url", stranger.url, ...issuer.allow], NO_BROWSER);
  assert.ok(tried.stderr.includes(`fourwalls login --url ${stranger.url} --allow`), tried.stderr);
  assert.ok(stranger.mock.requests.every(({ headers }) => !headers.authorization));

  const holds = (text) => issuer.made.some((secret) => text.includes(secret));
  const listed = await user.fourwalls(["secret", "list"]);
  assert.match(listed.stdout, /OAUTH_127_0_0_1_/);
  assert.ok(!holds(`${commands}${first.stdout}${first.stderr}${again.stderr}${listed.stdout}`));
  const holders = filesIn(user.path).filter((file) => holds(fs.readFileSync(file, "latin1")));
  assert.deepEqual(holders, [`${user.state}/secrets/store.json`]);
  assertStatus(await user.fourwalls(["log", "verify", "--all"]), 0);
});

test("the callback takes only the answer with its own state and issuer", async () => {
  const { issuer, user, options } = await setUp();
  const login = user.start(["login", ...options]);
  const answer = new URL(issuer.consent(await user.nextPage(login)));
  for (const query of ["", "?code=x", "?code=x&state=guess", `${answer.search}&state=second`])
    assert.equal(await visit(`${answer.origin}/callback${query}`), 400);
  answer.searchParams.set("iss", "https://other.example.com");
  await visit(answer);
  assert.match((await login.ended()).stderr, /does not name \S+ as its issuer/);
  assert.deepEqual(issuer.grants, []);

  issuer.metadata = { code_challenge_methods_supported: ["plain"] };
  assert.match((await user.fourwalls(["login", ...options])).stderr, /does not offer PKCE/);
});

test("metadata for another resource or issuer stops a login", async () => {
  const { issuer, server, user, options } = await setUp();
  issuer.metadata = { issuer: "https://other.example.com" };
  assert.match(await refusalOf(user, options), /it is for the issuer "https:\/\/other/);
  issuer.metadata = {};
  server.url = `${server.url}-other`;
  assert.match(await refusalOf(user, options), /refused to get a token for another resource/);
  assert.deepEqual([user.pages(), issuer.made], [[], []]);
});

test("sessions that need a new token at once spend the refresh token once", async () => {
  const { issuer, user, options } = await loggedIn();
  issuer.tokens.clear();
  const calls = [1, 2, 3, 4].map(() => user.start(["call", "need", ...options]));
  const waits = ({ stderr }) => stderr.includes("waiting for another session's login");
  issuer.beforeGrant = async () => {
    await calls[0].until("the others to wait", () => calls.filter(waits).length === 3);
  };
  for (const call of calls) assert.equal((await call.finish()).stdout, "ok\n", call.stderr);
  assert.deepEqual(grantTypes(issuer), ["authorization_code", "refresh_token"]);
  assert.equal(user.pages().length, 1);
});

test("an issuer in trouble costs no login, and a dead refresh token starts one", async () => {
  const { issuer, user, options } = await loggedIn();
  const call = ["call", "need", ...options];
  issuer.tokens.clear();
  issuer.beforeGrant = () => 503;
  assert.match((await user.fourwalls(call)).stderr, /gave no token: status 503/);
  issuer.beforeGrant = () => {};
  assertStatus(await user.fourwalls(call), 0);
  assert.equal(user.pages().length, 1);

  issuer.tokens.clear();
  issuer.refreshTokens.clear();
  assertStatus(await user.loggingIn(call, issuer), 0);
});

test("an expired token is not sent, and an unfit one is not kept", async () => {
  const { issuer, server, user, options } = await setUp();
  issuer.granted = { expires_in: 1 };
  assertStatus(await user.loggingIn(["login", ...options], issuer), 0);
  const [expired] = issuer.tokens.keys();
  const expiry = Date.now() + 1100;
  await waitFor("the token's end", () => Date.now() > expiry);
  issuer.granted = {};
  assertStatus(await user.fourwalls(["call", "need", ...options]), 0);
  assert.ok(!server.mock.requests.some(({ headers }) => headers.authorization?.includes(expired)));

  const robot = ["--client-id", "robot", "--client-secret", "SECRET", "--client-credentials"];
  for (const [granted, reason] of [
    [{ access_token: "a\r\nX-Added: 1" }, /sent no bearer token/],
    [{ access_token: "a".repeat(16 * 1024 + 1) }, /sent no bearer token/],
    [{ refresh_token: "a".repeat(64 * 1024) }, /larger than 64K/],
    [{ padding: "a".repeat(1024 * 1024) }, /a reply of more than 1048576 bytes/],
    [{ access_token: "a".repeat(16 * 1024) }, /logged in/],
  ]) {
    issuer.granted = granted;
    const env = { SECRET: "the-client-secret" };
    assert.match((await user.fourwalls(["login", ...options, ...robot], { env })).stderr, reason);
  }
});

test("serve refreshes its logins, and leaves each new one to its operator", async () => {
  const { issuer, server, user, options } = await setUp();
  const policies = { far: { version: 1, url: server.url, allow: [issuer.allow[1]] } };
  const service = await Service.start(user, { policies, ready: false });
  await service.said(/fourwalls login --policy \S+far.json[^]*the warming of far failed/);
  assert.deepEqual(user.pages(), []);
  assertStatus(await user.loggingIn(["login", ...options], issuer), 0);
  await service.reload();
  await service.said(/^fourwalls: ready\.$/m);

  const assertTurnedAway = async (cause) => {
    const { text } = await service.client("far", TOKENS.ann).initialize();
    assert.match(text, /this service is not logged in/);
    assert.ok(!text.includes(user.path), text);
    await service.said(cause);
  };
  await assertTurnedAway(/fourwalls login --policy \S+far.json .*--principal ann/);
  const locks = filesIn(`${user.state}/secrets`).filter((file) => file.endsWith(".lock"));
  for (const lock of locks) fs.chmodSync(lock, 0);
  await assertTurnedAway(/cannot open \S+\.lock/);
  for (const lock of locks) fs.chmodSync(lock, 0o600);
  assert.equal(user.pages().length, 1);

  assertStatus(await user.loggingIn(["login", ...options, "--principal", "ann"], issuer), 0);
  issuer.tokens.clear();
  assert.equal(await (await service.open("far", TOKENS.ann)).text("need"), "ok");
  assert.deepEqual(grantTypes(issuer).slice(1), ["authorization_code", "refresh_token"]);
  assertStatus(await service.stop(), 0);
});

test("a registered client has one issuer for all its logins, until logout", async () => {
  const { issuer, server, user, options } = await setUp();
  const second = await Issuer.start();
  const client = [...options, ...second.allow, "--client-id", "mine", "--client-secret", "SECRET"];
  const robot = [...client, "--client-credentials"];
  const env = { SECRET: "the-client-secret" };
  assertStatus(
    await user.loggingIn(["login", ...client, "--principal", "ann"], issuer, { env }),
    0,
  );
  server.issuer = second;
  assertStatus(await user.fourwalls(["logout", ...client, "--principal", "ann"], { env }), 0);
  for (const more of [[], ["--principal", "ann"], ["--principal", "bob"]]) {
    const { stderr } = await user.fourwalls(["login", ...robot, ...more], { env });
    assert.match(stderr, /refused to use your client[^]*fourwalls secret remove OAUTH_/);
  }
  const open = await user.fourwalls(["login", ...options, ...second.allow, "--client-id", "mine"]);
  assert.match(open.stderr, /refused to use your client/);
  assert.deepEqual(second.grants, []);

  assertStatus(await user.fourwalls(["logout", ...client], { env }), 0);
  assertStatus(await user.fourwalls(["login", ...robot], { env }), 0);
  assert.equal(second.grants[0].client_secret, env.SECRET);
});

test("a secret that a challenge says back reaches no record, issuer or screen", async () => {
  const { issuer, server, user, options } = await setUp();
  const env = { KEY: "the-key-of-this-user", BROWSER: undefined };
  const keyed = [...options, "--header", "X-Key: {{KEY}}"];
  server.challenge = `Bearer resource_metadata="${issuer.url}/for/${env.KEY}"`;
  const echoed = await user.fourwalls(["tools", ...keyed], { env });
  assert.ok(user.events("net").some(({ path }) => path?.startsWith("/for/REDACTED")));

  const inPath = await user.fourwalls(["tools", "--url", `${server.url}/{{KEY}}`], { env });
  assert.match(inPath.stderr, /would tell its issuer the secret in the URL's path/);
  const seen = [echoed.stderr, inPath.stderr, ...issuer.mock.requests.map(({ url }) => url)];
  assert.ok(!`${seen}${user.records().map(({ lines }) => lines)}`.includes(env.KEY));
});

test("logout sends no token unencrypted beyond loopback", async () => {
  const issuer = await Issuer.start();
  const server = await startGuarded(issuer);
  const user = new User();
  server.url = server.url.replace("127.0.0.1", "mcp.example.com");
  const options = ["--url", server.url, ...issuer.allow];
  const resolve = ["--resolve", "mcp.example.com=127.0.0.1"];
  assertStatus(await user.loggingIn(["login", ...options, ...resolve], issuer), 0);
  const { stderr } = await user.fourwalls(["logout", ...options]);
  assert.match(stderr, /did not revoke them: a token would go to mcp.example.com unencrypted/);
});

test("a server that names another issuer gets it no refresh token and no client secret", async () => {
  const { issuer, server, user, options } = await setUp();
  const second = await Issuer.start();
  const client = [...second.allow, "--client-id", "mine", "--client-secret", "CLIENT_SECRET"];
  const env = { CLIENT_SECRET: "the-client-secret" };
  assertStatus(await user.loggingIn(["login", ...options, ...client], issuer, { env }), 0);
  assert.equal(issuer.grants[0].client_secret, env.CLIENT_SECRET);
  assert.doesNotMatch(user.read("browser.env"), /the-client-secret/);
  assertStatus(await user.loggingIn(["login", ...options], issuer), 0);

  server.issuer = second;
  const refused = await user.fourwalls(["tools", ...options, ...client], { env });
  assert.match(refused.stderr, /refused to use your client/);
  assertStatus(await user.loggingIn(["tools", ...options, ...second.allow], second), 0);
  assert.deepEqual(grantTypes(second), ["authorization_code"]);
  const heard = second.mock.requests.map(({ body }) => body).join();
  assert.ok(![...issuer.made, env.CLIENT_SECRET].some((secret) => heard.includes(secret)));
});

test("a server widens the scope, but opens the browser only five times in a session", async () => {
  const { issuer, user, options } = await loggedIn();
  const session = user.start(["run", ...options]);
  await session.initialize();
  for (const scope of "abcde") {
    const answer = need(session, scope);
    await user.agree(session, issuer);
    assert.equal(textOf((await answer).result), "ok");
  }
  const { error } = await need(session, "f");
  assert.match(error.message, /fourwalls login .* --scope 'read a b c d e f'/);
  assert.equal(user.pages().length, 6);

  assertStatus(await user.loggingIn(["login", ...options, "--scope", "read f"], issuer), 0);
  assert.equal(textOf((await need(session, "f")).result), "ok");
  await session.finish();
});

test("without a browser, login takes the pasted address or shows a code", async () => {
  const { issuer, user, options } = await setUp();
  const pasting = user.start(["login", ...options, "--callback-port", "8765"], NO_BROWSER);
  const [page] = await pasting.until("the page", () =>
    /http\S+authorize\S+(?=\n)/.exec(pasting.stderr),
  );
  assert.equal(new URL(page).searchParams.get("redirect_uri"), "http://127.0.0.1:8765/callback");
  const pasted = await pasting.finish(`nonsense\n${issuer.consent(page)}`);
  assertStatus(pasted, 0);
  assert.match(pasted.stderr, /not the address that this login ends at/);

  issuer.tokens.clear();
  issuer.metadata = { device_authorization_endpoint: `${issuer.url}/device` };
  const device = user.start(["login", "--no-browser", ...options]);
  await device.until("the code", () => /activate\n.*WXYZ-1234/.test(device.stderr));
  await device.until("a first try", () => issuer.grants.length > 1);
  issuer.deviceIsApproved = true;
  assertStatus(await device.ended(), 0);
  assertStatus(await user.fourwalls(["call", "need", ...options]), 0);
  assert.deepEqual([user.pages(), grantTypes(issuer).includes("refresh_token")], [[], false]);
});

test("a device login outlasts an issuer's outage, but not its refusal", async () => {
  const { issuer, user, options } = await setUp();
  offerDevicePage(issuer);
  issuer.deviceIsApproved = true;
  const login = () => user.fourwalls(["login", "--no-browser", ...options]);
  const failures = ["hang up", 503];
  issuer.beforeGrant = () => failures.shift();
  const result = await login();
  assertStatus(result, 0);
  assert.match(result.stderr, /hung up.*\n.* in 2 s[^]*status 503.*\n.* in 4 s/);

  issuer.beforeGrant = () => 400;
  assert.match((await login()).stderr, /gave no token: status 400/);
  assert.equal(issuer.grants.length, 4);
});

test("a refused device login gives way to a browser's, or else says why", async () => {
  const { issuer, user, options } = await setUp();
  const command = ["login", "--no-browser", ...options];
  offerDevicePage(issuer);
  issuer.deviceError = "invalid_scope";
  assert.match(
    (await user.fourwalls(command)).stderr,
    /no device login: status 400, invalid_scope/,
  );
  issuer.registers = ["authorization_code", "refresh_token"];
  assert.match((await user.fourwalls(command)).stderr, /did not register.*invalid_client_metadata/);

  delete issuer.metadata.authorization_endpoint;
  const login = user.start(command);
  const [page] = await login.until("the page", () =>
    /http\S+authorize\S+(?=\n)/.exec(login.stderr),
  );
  assertStatus(await login.finish(`${issuer.consent(page)}\n`), 0);
});

test("an issuer that has no refresh tokens registers a client without them", async () => {
  const { issuer, user, options } = await setUp();
  issuer.registers = ["authorization_code"];
  issuer.metadata = { grant_types_supported: issuer.registers };
  assertStatus(await user.loggingIn(["login", ...options], issuer), 0);
});

test("a browser that fails tells the client what to run", async () => {
  const { user, options } = await setUp();
  for (const browser of ["/bin/false", user.at("missing")]) {
    user.env.BROWSER = browser;
    assert.match(await refusalOf(user, options), /the browser [^]*fourwalls login --url/);
  }
});

test("a client logs in as itself with a key that it never sends", async () => {
  const { issuer, user, options } = await setUp();
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const env = { KEY: privateKey.export({ type: "pkcs8", format: "pem" }) };
  const client = ["--client-id", "robot", "--client-secret", "KEY", "--client-credentials"];
  assertStatus(await user.fourwalls(["call", "need", ...options, ...client], { env }), 0);
  const [{ grant_type, client_secret, client_assertion }] = issuer.grants;
  assert.deepEqual([grant_type, client_secret], ["client_credentials", undefined]);
  const [head, claims, signature] = client_assertion.split(".");
  assert.ok(verify("sha256", `${head}.${claims}`, publicKey, Buffer.from(signature, "base64url")));
  assert.equal(JSON.parse(Buffer.from(claims, "base64url")).aud, issuer.url);
});

test("logout revokes the tokens, and forgets them even if it cannot", async () => {
  const { issuer, user, options } = await loggedIn();
  const stored = async () =>
    JSON.parse((await user.fourwalls(["secret", "list", "--json"])).stdout);
  assert.equal((await stored()).length, 1);
  assertStatus(await user.fourwalls(["logout", ...options]), 0);
  assert.deepEqual([issuer.tokens.size, issuer.refreshTokens.size, await stored()], [0, 0, []]);
  assert.match((await user.fourwalls(["logout", ...options])).stderr, /no login is stored/);

  assertStatus(await user.loggingIn(["login", ...options], issuer), 0);
  issuer.mock.stop();
  assert.match((await user.fourwalls(["logout", ...options])).stderr, /did not revoke them/);
  assert.deepEqual(await stored(), []);
});

test("login says what is wrong with its options", async () => {
  const user = new User();
  for (const [options, reason] of [
    [["--", "true"], /there is no --url/],
    [["--url", `http://${ADDRESSES.granted}/mcp`], /unencrypted/],
    [["--url", "https://localhost/", "--header", "Authorization: x"], /no login is used/],
    [["--url", "https://localhost/", "--client-credentials"], /has no --client-secret/],
  ]) {
    const result = await user.fourwalls(["login", ...options]);
    assertStatus(result, 2);
    assert.match(result.stderr, reason);
  }
});

test("metadata may be 3 redirects away and have 1 MiB", async () => {
  const { server, user, options } = await setUp();
  const other = await startHttp();
  // Without the document, the login goes here and ends.
  server.issuerUrl = `http://127.0.0.1:${(await startHttp()).port}`;
  const issuer = `http://127.0.0.1:${other.port}`;
  const metadata = JSON.stringify({ resource: server.url, authorization_servers: [issuer] });
  const host = await startHttp(({ url }, reply) => {
    const [hops, bytes] = url.split("/").slice(1).map(Number);
    if (hops > 0) reply.writeHead(302, { location: `/${hops - 1}/${bytes}` }).end();
    else reply.end(metadata.padEnd(bytes));
  });
  // The document names an issuer that no rule allows, so a login that has read it says so.
  const login = async (hops, bytes) => {
    const address = `127.0.0.1:${host.port}`;
    server.challenge = `Bearer resource_metadata="http://${address}/${hops}/${bytes}"`;
    return (await user.fourwalls(["login", "--no-browser", "--allow", address, ...options])).stderr;
  };
  const wasRead = new RegExp(`:${other.port}\\b`);
  assert.match(await login(3, 1 << 20), wasRead);
  assert.doesNotMatch(await login(4, 0), wasRead);
  assert.match(await login(0, (1 << 20) + 1), /more than 1048576 bytes/);
});

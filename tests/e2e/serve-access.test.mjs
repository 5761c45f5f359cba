// Who gets a session of `serve`, and what two principals never share.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";

import { Home, assertStatus, filesIn, waitFor } from "./harness.mjs";
import { AUDIENCE, Issuer, newKey } from "./issuer.mjs";
import { Authority, startHttp } from "./mocks.mjs";
import { Issuer as LoginIssuer, User, startGuarded } from "./oauth-servers.mjs";
import { FIXTURE, MODERN, Service, TOKENS, fixturePolicy } from "./serving.mjs";

const inSeconds = (count) => Math.floor(Date.now() / 1000) + count;

/** How a token fares, with no session: 405 is past every check of access. */
const knock = (service, token, name = "tiny") =>
  service.send(`/${name}/mcp`, { method: "PUT", token });
const ADMITTED = 405;

/** Like a client, it comes again when it is told to. */
async function assertKnock(service, token, status, reason = /^/) {
  const reply = await waitFor(`a verdict\n${service.log}`, async () => {
    const latest = await knock(service, token);
    return (status === 503 || !latest.headers["retry-after"]) && latest;
  });
  assert.equal(reply.status, status, `${reply.text}\n${service.log}`);
  assert.match(reply.text, reason);
}

function testTeam() {
  const home = new Home();
  const site = home.folder("site");
  const SECRETS = { ann: "dummy-key-of-ann-0123", bob: "dummy-key-of-bob-4567" };
  /** Its tool `echo` runs the text as a command. */
  const SHELL = FIXTURE.replace('say "$text"', () => 'say "$(eval "$text")"');
  let issuer, api, service;

  const json = async (...args) => {
    const result = await home.fourwalls([...args, "--json"]);
    assertStatus(result, 0);
    return JSON.parse(result.stdout);
  };
  const recordOf = (principal) =>
    service.records().findLast(({ events: [start] }) => start.principal === principal);

  /** A session that has ended leaves its record, and one that has just begun its count. */
  async function sessionsSoFar() {
    const metrics = await service.metrics(TOKENS.ann);
    const started = [...metrics].filter(([series]) => series.includes("_sessions_started_total{"));
    return {
      started: started.reduce((sum, [, count]) => sum + count, 0),
      processes: service.sessions().length,
      records: service.records().length,
    };
  }

  before(async () => {
    const authority = new Authority(home.folder("authority"));
    issuer = await Issuer.start(authority.issue("127.0.0.1"));
    issuer.keys.push(newKey("second", "RS256"));
    api = await startHttp();
    for (const [name, value] of Object.entries(SECRETS)) home.write(`keys/${name}`, value, 0o600);
    home.write(
      "tools/fetch",
      `exec 3<>/dev/tcp/127.0.0.1/${api.port}
       printf 'GET /%s HTTP/1.1\\r\\nHost: 127.0.0.1:${api.port}\\r\\nAuthorization: Bearer %s\\r\\n\\r\\n' $1 $KEY >&3
       read -r _ status _ <&3; echo $status`,
    );
    const work = {
      name: "work",
      command: ["sh", "-c", SHELL],
      principals: ["ann", "bob", "group:dev"],
      keep: ["/data"],
      stage: [site],
      read: [home.at("tools")],
      allow: [`127.0.0.1:${api.port}`],
      secrets: { KEY: { from: { file: "../keys/{principal}" }, hosts: [`127.0.0.1:${api.port}`] } },
      tools: { echo: {}, count: { ask: true } },
    };
    service = await Service.start(home, {
      policies: { tiny: fixturePolicy(), work },
      args: [...issuer.args, "--ca", authority.file, "--admin", "ann", "--public-url", AUDIENCE],
    });
    await assertKnock(service, issuer.token("eve"), ADMITTED);
  });
  after(() => service?.stop());

  test("each refusal comes before a machine starts", async () => {
    const eve = (claims, key) => ({ token: issuer.token("eve", claims, key) });
    const pem = issuer.keys[1].publicKey.export({ type: "spki", format: "pem" });
    const withPublicKey = (text) => crypto.createHmac("sha256", pem).update(text).digest();
    const refusals = [
      [401, /needs a token/, { token: undefined }],
      [401, /not known/, { token: `${TOKENS.ann}0` }],
      [401, /another audience/, eve({ aud: `${AUDIENCE}.org` })],
      [401, /expired/, eve({ exp: inSeconds(-60) })],
      [401, /not valid yet/, eve({ nbf: inSeconds(3000) })],
      [401, /another issuer/, eve({ iss: `${issuer.url}2` })],
      [401, /signature is wrong/, eve({}, newKey("first"))],
      [401, /algorithm/, eve({}, { alg: "none", sign: () => Buffer.alloc(0) })],
      [401, /algorithm/, eve({}, { alg: "HS256", kid: "second", sign: withPublicKey })],
      [401, /reserved name/, { token: issuer.token("ann") }],
      [401, /reserved name/, { token: issuer.token("default") }],
      [403, /Origin/, { headers: { origin: "https://foreign.example" } }],
      [403, /Origin/, { headers: { origin: "null" } }],
      [403, /Host/, { headers: { host: "foreign.example" } }],
      [403, /principals/, { name: "work", ...eve({ groups: ["ann", "ops"] }) }],
    ];
    for (const [status, reason, { name = "tiny", ...how }] of refusals) {
      const modern = service.client(name, TOKENS.ann, { ...how, version: MODERN });
      const legacy = service.client(name, TOKENS.ann, how);
      for (const reply of [await legacy.initialize(), await modern.call("count")]) {
        assert.equal(reply.status, status, reply.text);
        assert.match(reply.text, reason);
        assert.equal(/^Bearer /.test(reply.headers["www-authenticate"]), status === 401);
      }
    }
    assert.deepEqual(await sessionsSoFar(), { started: 0, processes: 0, records: 0 });

    // The control, which is also the session that another tries to use.
    const own = await service.open("tiny", issuer.token("eve"));
    assert.equal(await own.text("count"), "1");
    const one = { started: 1, processes: 1, records: 1 };
    assert.deepEqual(await sessionsSoFar(), one);
    for (const token of [TOKENS.bob, issuer.token("Eve")]) {
      const other = Object.assign(service.client("tiny", token), { id: own.id });
      assert.equal((await other.call("count")).status, 404);
      assert.equal((await other.send({ method: "GET" })).status, 404);
      assert.equal((await other.close()).status, 404);
    }
    assert.deepEqual(await sessionsSoFar(), one);
    own.token = issuer.token("eve", {}, issuer.keys[1]);
    assert.equal(await own.text("count"), "2");
    await own.close();
  });

  test("a JWT for one server's own URL works for that server alone", async () => {
    const meantFor = (...aud) => issuer.token("dan", { aud, groups: ["dev"] });
    const [tiny, work] = ["tiny", "work"].map((name) => `${AUDIENCE}/${name}/mcp`);
    const metadata = await service.send("/.well-known/oauth-protected-resource/tiny/mcp", {
      method: "GET",
    });
    assert.equal(JSON.parse(metadata.text).resource, tiny);
    for (const [token, wanted] of [
      [meantFor(tiny), [ADMITTED, 403, 401]],
      [meantFor(work), [403, ADMITTED, 401]],
      [meantFor(tiny, work), [ADMITTED, ADMITTED, 401]],
      [meantFor(tiny, AUDIENCE), [ADMITTED, ADMITTED, 200]],
    ]) {
      const replies = [
        await knock(service, token, "tiny"),
        await knock(service, token, "work"),
        await service.send("/metrics", { method: "GET", token }),
      ];
      assert.deepEqual(
        replies.map(({ status }) => status),
        wanted,
      );
    }
  });

  test("in the modern era each principal has a machine of its own", async () => {
    const [ann, bob, annAgain] = [TOKENS.ann, TOKENS.bob, TOKENS.ann].map((token) =>
      service.client("tiny", token, { version: MODERN }),
    );
    const counts = [await ann.text("count"), await bob.text("count"), await annAgain.text("count")];
    assert.deepEqual(counts, ["1", "1", "2"]);
  });

  let ann, bob;

  test("kept folders, staged changes and secrets are each principal's own", async () => {
    const kept = await home.shell("echo operator >/data/own", ["--name=work", "--keep=/data"]);
    assertStatus(kept, 0);
    const first = await service.open("work", TOKENS.ann);
    assert.equal(await first.text("echo", "ls /data; echo ann >/data/note"), "");
    await first.close();
    [ann, bob] = [await service.open("work", TOKENS.ann), await service.open("work", TOKENS.bob)];
    assert.equal(await ann.text("echo", "cat /data/*"), "ann");
    assert.equal(await bob.text("echo", "ls /data"), "");
    const folder = path.join(home.state, "kept/v1/work");
    assert.deepEqual(
      filesIn(folder).map((file) => path.relative(folder, file).replace(/\w{16}-/, "")),
      ["data/own", "principals/ann/data/note"],
    );

    assert.equal(await ann.text("echo", `echo a >${site}/page; ls ${site}`), "page");
    assert.equal(await bob.text("echo", `ls ${site}`), "");
    const { session } = recordOf("ann").events[0];
    assert.equal((await json("changes", session)).principal, "ann");
    assert.match((await home.fourwalls(["changes", session])).stdout, /^# session \S+, for ann\n/);

    for (const [name, client] of Object.entries({ ann, bob })) {
      assert.equal(await client.text("echo", `bash ${home.at("tools/fetch")} ${name}`), "200");
      assert.equal(api.requests.at(-1).headers.authorization, `Bearer ${SECRETS[name]}`);
      assert.match(await client.text("echo", "echo $KEY"), /^(?!dummy-key)\w{21}$/);
    }
  });

  test("one who is admitted but has no secret gets no session, and no path", async () => {
    const before = service.records().length;
    const token = issuer.token("../keys/ann", { groups: ["dev"] });
    assert.equal((await knock(service, token, "work")).status, ADMITTED);
    const reply = await service.client("work", token).initialize();
    assert.ok(!reply.message?.result && !reply.text.includes(home.path), reply.text);
    await service.said(/cannot read \S+\/keys\/_2e_2e_2fkeys_2fann/);
    assert.equal(service.records().length, before);
  });

  test("a question names its principal, and a yes covers no other's call", async () => {
    const calls = [ann.call("count"), bob.call("count")];
    const hasAsked = (name) => recordOf(name).events.some(({ event }) => event === "ask");
    await waitFor("two questions", () => hasAsked("ann") && hasAsked("bob"));
    const waiting = await waitFor("their list", async () => {
      const list = await json("approve");
      return list.length === 2 && list;
    });
    const answer = (name, word) =>
      home.fourwalls(["approve", waiting.find(({ principal }) => principal === name).id, word]);
    assert.match((await answer("ann", "--yes")).stdout, /^Server: work for ann, in session/m);
    assert.equal((await calls[0]).message.result.content[0].text, "1");
    assertStatus(await answer("bob", "--no"), 0);
    assert.equal((await calls[1]).message.result.isError, true);
  });

  test("the principal is on every line, and wherever sessions are shown", async () => {
    const running = (await json("ps")).filter(({ name }) => name === "work");
    assert.deepEqual(running.map(({ principal }) => principal).sort(), ["ann", "bob"]);
    assert.match((await home.fourwalls(["ps"])).stdout, / work for bob /);
    await bob.close();
    await waitFor("the last seal", () => recordOf("bob").events.at(-1).final);
    const { events } = recordOf("bob");
    const { session } = events[0];
    assert.deepEqual([...new Set(events.map(({ principal }) => principal))], ["bob"]);
    assertStatus(await home.fourwalls(["log", "verify", session]), 0);
    assert.match((await home.fourwalls(["log", session])).stdout, / work for bob \(/);
    const listed = await json("log", "--list", "--principal", "bob");
    assert.deepEqual(
      listed.map(({ principal }) => principal),
      ["bob", "bob"],
    );

    const collector = await startHttp();
    const url = `http://127.0.0.1:${collector.port}`;
    assertStatus(await home.fourwalls(["log", "export", session, "--otlp", url]), 0);
    const users = collector.requests
      .flatMap(({ body }) => JSON.parse(body).resourceLogs[0].scopeLogs[0].logRecords)
      .map(({ attributes }) => attributes.find(({ key }) => key === "user.id").value.stringValue);
    assert.deepEqual(users, Array(events.length).fill("bob"));

    const { policy } = await json("learn", session);
    assert.deepEqual(policy.principals, ["ann", "bob", "group:dev"]);
    assert.deepEqual(policy.secrets.KEY.from, { file: home.at("keys/{principal}") });

    const stored = home.records().flatMap(({ lines }) => lines);
    for (const value of [...Object.values(TOKENS), ...Object.values(SECRETS)])
      assert.ok(![service.log, ...stored].some((text) => text.includes(value)));
  });

  test("no grant of one policy may reach the secrets of another", async () => {
    const from = service.log.length;
    service.writePolicy("tiny", fixturePolicy({ read: ["../keys"] }));
    assert.equal(await service.reload(), false);
    await service.said(/tiny\.json would reach \S+\{principal\}, a secret of \S+work\.json/, from);
    service.writePolicy("tiny", fixturePolicy());
  });

  test("a JWT's session ends when the token file takes its name", async () => {
    await service.open("tiny", issuer.token("zed"));
    const token = `zed${TOKENS.ann}`;
    service.writeTokens({ ...TOKENS, zed: token });
    assert.equal(await service.reload(), true);
    await waitFor("the end of the session", () => recordOf("zed").events.at(-1).final);
    assert.match(service.log, /for zed, since its principal's name is now in the token file/);
  });

  test("a token that is taken out of the file loses its sessions", async () => {
    assert.equal(await ann.text("echo", "echo here"), "here");
    service.writeTokens({ bob: TOKENS.bob });
    assert.equal(await service.reload(), true);
    await waitFor("the end of the session", () => recordOf("ann").events.at(-1).final);
    assert.equal((await ann.call("echo", "echo here")).status, 401);
    assert.equal(await service.client("tiny", TOKENS.bob, { version: MODERN }).text("count"), "2");
  });
}

function testKeys() {
  const home = new Home();
  const start = (args, tokens = null) => Service.start(home, { tokens, args, ready: false });

  test("they are followed through an outage and a rotation", async () => {
    const issuer = await Issuer.start();
    const [old, next] = [issuer.keys[0], newKey("next")];
    issuer.isDown = true;
    const service = await start(issuer.args);
    await service.said(/cannot get the issuer's keys/);
    const unchecked = await knock(service, issuer.token("a"));
    assert.deepEqual([unchecked.status, "retry-after" in unchecked.headers], [503, true]);

    issuer.isDown = false;
    await assertKnock(service, issuer.token("a"), ADMITTED);
    issuer.isDown = true;
    await assertKnock(service, issuer.token("b", {}, next), 503);
    await assertKnock(service, issuer.token("b"), ADMITTED);

    Object.assign(issuer, { isDown: false, keys: [next] });
    await assertKnock(service, issuer.token("c"), ADMITTED);
    await assertKnock(service, issuer.token("c", {}, old), 401, /not signed with a key/);
    await service.stop();
  });

  test("after a reload, more than 64 tokens can wait for them", async () => {
    const issuer = await Issuer.start();
    const service = await start(issuer.args);
    const tokens = Array.from({ length: 100 }, (_, i) => issuer.token(`user${i}`));
    // On a slow machine the held fetch may run out of time.
    await waitFor("a reload that turns none away", async () => {
      let release;
      issuer.held = new Promise((resolve) => (release = resolve));
      assert.equal(await service.reload(), true);
      const knocks = tokens.map((token) => knock(service, token));
      // This needs no key, and is checked after the others.
      await assertKnock(service, issuer.token("late", { exp: 1 }), 401, /expired/);
      release();
      return (await Promise.all(knocks)).every(({ status }) => status === ADMITTED);
    });
    await service.stop();
  });

  test("none come from an issuer whose certificate is not trusted", async () => {
    const issuer = await Issuer.start(new Authority(home.folder("authority")).issue("127.0.0.1"));
    const service = await start(issuer.args);
    await service.said(/cannot get the issuer's keys.*certificate/);
    assert.deepEqual(issuer.mock.requests, []);
    await service.stop();
  });

  test("they can come from a file, beside one bare token, and outlast their checker", async () => {
    const issuer = await Issuer.start();
    const file = home.write("keys.json", JSON.stringify(issuer.keySet()));
    const args = [...issuer.args, "--jwks", file, "--principal-claim", "email"];
    const service = await start(args, TOKENS.ann);
    const fresh = () => issuer.token("7", { email: "a@example.com" });
    await assertKnock(service, TOKENS.ann, ADMITTED);
    await assertKnock(service, fresh(), ADMITTED);
    await assertKnock(service, issuer.token("7"), 401, /no usable principal/);

    const checker = service.processes().find(({ program }) => program === "fourwalls-tokens");
    process.kill(checker.pid, "SIGKILL");
    await service.said(/the checker of tokens has ended/);

    const withdrawn = fresh();
    await assertKnock(service, withdrawn, ADMITTED);
    issuer.keys = [newKey("next")];
    fs.writeFileSync(file, JSON.stringify(issuer.keySet()));
    assert.equal(await service.reload(), true);
    await waitFor("its refusal", async () => (await knock(service, withdrawn)).status === 401);
    await assertKnock(service, fresh(), ADMITTED);
    assert.equal(issuer.mock.connections, 0);
    await service.stop();
  });

  test("the principal default sees all metrics only while there is no other", async () => {
    const service = await start([], TOKENS.ann);
    const seesAll = async () => (await service.metrics(TOKENS.ann)).has("fourwalls_sessions_max");
    assert.equal(await seesAll(), true);
    service.writeTokens({ default: TOKENS.ann, bob: TOKENS.bob });
    assert.equal(await service.reload(), true);
    assert.equal(await seesAll(), false);
    await service.stop();
  });

  test("a wrong source of them stops the start", async () => {
    const policy = home.write("p.json", JSON.stringify(fixturePolicy()));
    const empty = home.write("empty.json", '{"keys":[]}');
    for (const [args, cause] of [
      [["--issuer", "file:///keys"], /no address from which keys can safely come/],
      [["--issuer", "team", "--jwks", empty], /no public key for signatures/],
      [["--issuer", "team", "--jwks", home.at("none.json")], /none\.json/],
    ]) {
      const common = ["--listen=127.0.0.1:0", "--isolation=emulated", "--audience=a"];
      const result = await home.fourwalls(["serve", ...common, "--policy", policy, ...args]);
      assertStatus(result, 2);
      assert.match(result.stderr, cause);
    }
  });
}

async function testLogins() {
  const issuer = await LoginIssuer.start();
  const server = await startGuarded(issuer);
  const user = new User();
  const policy = { url: server.url, allow: [issuer.allow[1]] };
  const options = ["--url", server.url, ...issuer.allow];
  const logIn = async (...more) => {
    assertStatus(await user.loggingIn(["login", ...options, ...more], issuer), 0);
    return `Bearer ${[...issuer.tokens.keys()].at(-1)}`;
  };
  const [operators, anns] = [await logIn(), await logIn("--principal", "ann")];
  const policies = { own: policy, shared: { ...policy, "shared-login": true } };
  const service = await Service.start(user, { policies });

  /** Whether a session opened, and the tokens that its requests have shown the server. */
  const use = async (name, token) => {
    const from = server.mock.requests.length;
    server.session = `from-${from}`;
    const client = service.client(name, token);
    const opened = Boolean((await client.initialize()).message?.result);
    if (opened) assert.ok((await client.request("tools/list")).message.result);
    if (client.id) await client.close();
    await service.untilSessions(0);
    // An earlier session's last request can arrive this late, and has that session's id.
    const isOurs = ({ headers }) => [undefined, server.session].includes(headers["mcp-session-id"]);
    const requests = server.mock.requests.slice(from).filter(isOurs);
    assert.ok(requests.length > (opened ? 1 : 0));
    const sent = requests.flatMap((it) => it.headers.authorization ?? []);
    return [opened, ...new Set(sent)];
  };
  assert.deepEqual(await use("own", TOKENS.ann), [true, anns]);
  assert.deepEqual(await use("own", TOKENS.bob), [false]);
  await service.said(/fourwalls login .*--principal bob/);
  assert.deepEqual(await use("shared", TOKENS.bob), [true, operators]);

  assertStatus(await user.fourwalls(["logout", ...options, "--principal", "ann"]), 0);
  assert.deepEqual(await use("own", TOKENS.ann), [false]);
  assert.deepEqual(await use("shared", TOKENS.ann), [true, operators]);
  assert.equal(user.pages().length, 2);
  await service.stop();
}

// Side by side, since the second mostly waits between fetches.
describe("access", { concurrency: 2 }, () => {
  describe("a team's service", { concurrency: 1 }, testTeam);
  describe("an issuer's keys", { concurrency: 1 }, testKeys);
  test("a login to a remote server serves only those whom it is meant for", testLogins);
});

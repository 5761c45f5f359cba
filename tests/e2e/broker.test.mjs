// The real jailed net broker and dialer, with bench/net-peer.c in place of the guest.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import net from "node:net";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import tls from "node:tls";
import zlib from "node:zlib";

import { Home, ROOT, SANITIZED, descendants, procFile, waitFor } from "./harness.mjs";
import { Authority, startHttp, startHttps, startTcp } from "./mocks.mjs";
import { GIB, acceptLine, digestOf, newToken, noise } from "./traffic.mjs";

const HOST = "api.example.com";
const TOKEN = newToken();
const WITH_SECRET = ["--secret", `TOKEN@${HOST}`];
const MAX_BROKER_KIB = 32 * 1024;

const authority = new Authority(new Home({ booted: false }).path);
const certificate = authority.issue(HOST);

/** A broker that leads HOST to `mock`, on any port. */
class Broker {
  static async start(t, mock, { options = WITH_SECRET, port = 443 } = {}) {
    const home = new Home({ booted: false });
    const words = [...mock.options(HOST), ...options, "--", `${HOST}:${port}`];
    const program = home.spawn([path.join(ROOT, "build/net-peer"), ...words], { env: { TOKEN } });
    t.after(() => {
      program.kill();
      mock.stop();
    });
    const { ports, placeholders, authority: ca } = JSON.parse(await program.nextLine());
    const secureContext = tls.createSecureContext({ ca });
    const where = { host: "127.0.0.1", port: ports[0], servername: HOST, secureContext };
    const agent = new https.Agent({ keepAlive: true });
    return Object.assign(new Broker(), { home, program, where, agent, token: placeholders.TOKEN });
  }

  /** A request on a connection that is kept alive, with the placeholder if there is one. */
  request(target, { method = "GET", headers } = {}) {
    const credential = this.token ? { authorization: `Bearer ${this.token}` } : {};
    return https.request({
      ...{ ...this.where, agent: this.agent, method, path: target },
      headers: { host: HOST, ...credential, ...headers },
    });
  }

  /** The reply, with all of its `body`. */
  async fetch(target, settings = {}) {
    const [reply] = await once(this.request(target, settings).end(settings.body), "response");
    const chunks = [];
    for await (const bytes of reply) chunks.push(bytes);
    return Object.assign(reply, { body: Buffer.concat(chunks) });
  }

  /** A socket whose `text` is all that it has received. */
  async connect({ secure = true } = {}) {
    const socket = (secure ? tls : net).connect(this.where);
    await once(socket, secure ? "secureConnect" : "connect");
    socket.text = "";
    socket.on("data", (bytes) => (socket.text += bytes.toString("latin1")));
    return socket.on("error", () => {});
  }

  /** Sends `text` on a new connection, and returns what came by the time that was closed. */
  async talk(text) {
    const socket = await this.connect();
    socket.write(text, "latin1");
    await this.program.until("the connection's end", () => socket.closed);
    return socket.text;
  }

  get pid() {
    return descendants(this.program.pid).find(({ program }) => program === "fourwalls-net").pid;
  }

  /** A figure of its /proc/PID/status. */
  kib(field) {
    return Number(procFile(this.pid, "status").match(new RegExp(`${field}:\\s+(\\d+)`))[1]);
  }

  descriptors() {
    return descendants(this.program.pid).flatMap(({ pid }) => fs.readdirSync(`/proc/${pid}/fd`))
      .length;
  }

  /** Waits until each allowed request has its end on record, and returns those. */
  ends() {
    return this.program.until("an end for each request", () => {
      const allowed = this.home.events("net").filter(({ decision }) => decision === "allow");
      const ends = this.home.events("net_end");
      return ends.length === allowed.length && ends;
    });
  }
}

for (const [how, options] of [
  ["without a secret", ["--allow", HOST]],
  ["with a secret", WITH_SECRET],
]) {
  test(`1 GiB passes intact each way ${how}, and the broker stays under 32 MiB`, async (t) => {
    const served = createHash("sha256");
    const answer = async (request, reply) => {
      if (request.method === "PUT") reply.end(await digestOf(request));
      else await pipeline(noise(GIB, served), reply.setHeader("content-length", GIB));
    };
    const mock = await startHttps(certificate, answer, { streaming: true });
    const broker = await Broker.start(t, mock, { options });

    const [download] = await once(broker.request("/").end(), "response");
    assert.equal(await digestOf(download), served.digest("hex"));

    const sent = createHash("sha256");
    const upload = broker.request("/", { method: "PUT", headers: { "content-length": GIB } });
    const [[reply]] = await Promise.all([
      once(upload, "response"),
      pipeline(noise(GIB, sent), upload),
    ]);
    assert.equal(String((await once(reply, "data"))[0]), sent.digest("hex"));

    const credential = options === WITH_SECRET ? `Bearer ${TOKEN}` : undefined;
    for (const { headers } of mock.requests) assert.equal(headers.authorization, credential);
    const [first, second] = await broker.ends();
    assert.deepEqual([first.bytes_received, second.bytes_sent], [GIB, GIB]);
    t.diagnostic(`the broker's peak was ${broker.kib("VmHWM")} KiB`);
    // ASan holds on to freed memory.
    if (!SANITIZED) assert.ok(broker.kib("VmHWM") < MAX_BROKER_KIB);
  });
}

test("1,000 idle, slow and abandoned connections starve no request, and leak nothing", async (t) => {
  const endless = Buffer.alloc(64 * 1024, "x");
  const answer = (request, reply) => {
    const fill = () => {
      while (reply.write(endless));
    };
    if (request.url === "/endless") reply.on("drain", fill).emit("drain");
    else if (request.url === "/") reply.end("ok");
  };
  const mock = await startHttps(certificate, answer, { streaming: true });
  const broker = await Broker.start(t, mock);
  const head = (target, more = "") => `POST ${target} HTTP/1.1\r\nHost: ${HOST}\r\n${more}\r\n`;
  // How many in 100 are of each kind, what they send, and whether that reaches the server.
  const kinds = [
    [25, head("/"), true],
    [25, head("/unanswered"), true],
    [25, `${head("/unfinished", "Content-Length: 1000\r\n")}half`, true],
    [20, head("/half-a-head").slice(0, 30), false],
    [5, head("/endless"), true],
  ];
  const assertAnswered = async () => assert.equal(String((await broker.fetch("/")).body), "ok");
  await assertAnswered();
  const descriptors = broker.descriptors();

  const round = async (scale) => {
    const sockets = [];
    let expected = mock.requests.length;
    for (const [share, text, arrives] of kinds) {
      const count = share * scale;
      const batch = await Promise.all(Array.from({ length: count }, () => broker.connect()));
      for (const socket of batch) socket.pause().write(text);
      sockets.push(...batch);
      if (arrives) expected += count;
    }
    await broker.program.until(`${expected} requests`, () => mock.requests.length === expected);
    await assertAnswered();
    assert.equal(sockets.filter((socket) => !socket.closed).length, 100 * scale);
    assert.equal(mock.sockets.size, 80 * scale + 1);
    const held = broker.kib("RssAnon");

    for (const socket of sockets) socket.destroy();
    await broker.program.until("the server's connections to close", () => mock.sockets.size === 1);
    await broker.ends();
    await waitFor("the descriptors to close", () => broker.descriptors() === descriptors);
    await assertAnswered();
    return { held, after: broker.kib("RssAnon") };
  };
  const few = await round(1);
  const many = await round(10);
  t.diagnostic(`the broker's own KiB: ${JSON.stringify({ few, many })}`);
  if (SANITIZED) return; // ASan holds on to freed memory.
  assert.ok(many.held < 128 * 1024, "what a slow reader leaves unread is not all queued");
  assert.ok(many.after < few.after + 4 * 1024, "its memory is given back");
});

test("HTTP passes as it was sent", async (t) => {
  let events;
  const answer = (request, reply) => {
    if (request.url === "/events") {
      events = reply.writeHead(200, { "content-type": "text/event-stream" });
      events.flushHeaders();
    } else if (request.url === "/chunks") {
      for (let at = 0; at < request.body.length; at += 999)
        reply.write(request.body.subarray(at, at + 999));
      reply.end();
    } else {
      reply.statusCode = Number(request.headers["x-status"] ?? 200);
      if (request.method === "HEAD") reply.setHeader("content-length", 100);
      reply.setHeader("set-cookie", ["a=1", "b=2"]).end(request.body);
    }
  };
  const upgrade = (request, socket) => {
    socket.write("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n");
    socket.write(`${acceptLine(request)}\r\n\x81\x05hello`, "latin1");
    socket.on("data", (frame) => {
      const text = frame.subarray(6).map((byte, index) => byte ^ frame[2 + (index % 4)]);
      socket.write(Buffer.from([0x81, text.length, ...text]));
    });
  };
  const mock = await startHttps(certificate, answer, { upgrade });
  const broker = await Broker.start(t, mock);
  const binary = Buffer.concat([Buffer.from("\r\n0\r\n\r\n\0"), randomBytes(300_000)]);

  await t.test("one connection serves many requests, with and without a body", async () => {
    for (const [method, status] of [
      ["GET", 200],
      ["HEAD", 200],
      ["DELETE", 204],
      ["GET", 304],
      ["POST", 404],
      ["GET", 200],
    ]) {
      const reply = await broker.fetch("/a%2Fb?c=%20+d", {
        method,
        headers: { "x-status": status },
      });
      assert.equal(reply.statusCode, status);
      assert.deepEqual(reply.headers["set-cookie"], ["a=1", "b=2"]);
      assert.equal(mock.requests.at(-1).url, "/a%2Fb?c=%20+d");
    }
    assert.equal(mock.connections, 1);
  });

  await t.test(
    "no secret follows a body, which a server might take for half a request",
    async () => {
      const half = "POST /notes HTTP/1.1\r\nContent-Length: 200\r\n\r\n";
      const connectionsFor = async (settings) => {
        const before = mock.connections;
        assert.equal((await broker.fetch("/", settings)).statusCode, 200);
        return mock.connections - before;
      };
      const plain = { authorization: "none" };
      for (const headers of [{}, plain, { "transfer-encoding": "chunked" }]) {
        assert.equal(await connectionsFor({ method: "POST", headers, body: half }), 0);
        assert.equal(await connectionsFor({ headers: plain }), 0);
        assert.equal(await connectionsFor({}), 1);
        assert.equal(mock.requests.at(-1).headers.authorization, `Bearer ${TOKEN}`);
        assert.equal(await connectionsFor({}), 0);
      }
    },
  );

  await t.test("a binary body, with a length or in chunks", async () => {
    for (const [target, headers] of [
      ["/", {}],
      ["/chunks", { "transfer-encoding": "chunked" }],
      ["/", { expect: "100-continue" }],
    ]) {
      const reply = await broker.fetch(target, { method: "POST", headers, body: binary });
      assert.ok(mock.requests.at(-1).body.equals(binary));
      assert.ok(reply.body.equals(binary));
    }
  });

  await t.test("each server-sent event arrives before the next is sent", async () => {
    const [reply] = await once(broker.request("/events").end(), "response");
    let [sent, received] = ["", ""];
    reply.on("data", (bytes) => (received += bytes));
    for (const data of ["one", "two", TOKEN.slice(0, 3)]) {
      events.write(`data: ${data}\n\n`);
      sent += `data: ${data}\n\n`;
      await broker.program.until(`the event ${data}`, () => received === sent);
    }
    events.end();
    await once(reply, "end");
  });

  await t.test("a WebSocket carries messages both ways, and not the secret", async () => {
    const headers = {
      ...{ connection: "Upgrade", upgrade: "websocket", "sec-websocket-version": 13 },
      "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
    };
    const [reply, socket, first] = await once(broker.request("/", { headers }).end(), "upgrade");
    assert.equal(reply.headers["sec-websocket-accept"], "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    assert.equal(mock.requests.at(-1).headers.authorization, `Bearer ${TOKEN}`);
    let received = first.toString("latin1");
    socket.on("data", (bytes) => (received += bytes.toString("latin1")));
    await broker.program.until("the greeting", () => received === "\x81\x05hello");
    for (const [text, echoed] of [
      ["ping", "ping"],
      // The server says the real one, and the message ends as the secret begins.
      [TOKEN, broker.token],
      [`log${TOKEN[0]}`, `log${TOKEN[0]}`],
    ]) {
      received = "";
      const masked = Buffer.from(text).map((byte) => byte ^ 7);
      socket.write(Buffer.from([0x81, 0x80 + text.length, 7, 7, 7, 7, ...masked]));
      await broker.program.until(`the echo of ${text}`, () => received.length === text.length + 2);
      assert.equal(received.slice(2), echoed);
    }
    socket.destroy();
  });
});

test("a reply that breaks off does not look whole", async (t) => {
  const serve = (socket) =>
    socket.once("data", (request) => {
      const rest = String(request).includes("/chunks")
        ? "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"
        : `Content-Length: ${String(request).includes("/whole") ? 4 : 8}\r\n\r\nhalf`;
      socket.end(`HTTP/1.1 200 OK\r\nConnection: close\r\n${rest}`);
    });
  const broker = await Broker.start(t, await startTcp(serve, { certificate }));
  assert.equal(String((await broker.fetch("/whole")).body), "half");
  for (const target of ["/length", "/chunks"])
    await assert.rejects(broker.fetch(target), { code: "ECONNRESET" });
  const failures = (await broker.ends()).map(({ error }) => error !== undefined);
  assert.deepEqual(failures, [false, true, true]);
});

test("no second request hides in one that is allowed", async (t) => {
  const serve = (socket) =>
    socket
      .on("data", (bytes) => {
        if (bytes.includes("/open HTTP")) socket.write("HTTP/1.1 204 No Content\r\n\r\n");
      })
      .on("end", () => socket.end());
  const mock = await startTcp(serve, { certificate });
  const options = ["--allow", `GET,POST https://${HOST}/open`];
  const broker = await Broker.start(t, mock, { options });
  const start = `POST /open HTTP/1.1\r\nHost: ${HOST}\r\n`;
  const hidden = `GET /hidden HTTP/1.1\r\nHost: ${HOST}\r\nConnection: close\r\n\r\n`;
  const length = `Content-Length: ${hidden.length}\r\n`;
  const chunked = "Transfer-Encoding: chunked\r\n";
  const cases = {
    "a length and chunks": `${start}${length}${chunked}\r\n0\r\n\r\n${hidden}`,
    "chunks and a length": `${start}${chunked}Content-Length: 3\r\n\r\n0\r\n\r\n${hidden}`,
    "two lengths": `${start}${length}Content-Length: 0\r\n\r\n${hidden}`,
    "a list of lengths": `${start}Content-Length: ${hidden.length}, 0\r\n\r\n${hidden}`,
    "a length with a sign": `${start}Content-Length: +${hidden.length}\r\n\r\n${hidden}`,
    "a length past 64 bits": `${start}Content-Length: 18446744073709551616\r\n\r\n${hidden}`,
    "a space before the colon": `${start}${length}Transfer-Encoding : chunked\r\n\r\n${hidden}`,
    "an unknown coding": `${start}${length}Transfer-Encoding: xchunked\r\n\r\n${hidden}`,
    "a folded line": `${start}${length}X: a\r\n ${chunked}\r\n${hidden}`,
    "a bare LF": `${start}X: a\n\n${hidden}`,
    "a bare CR": `${start}X: a\r\r${hidden}`,
    "a NUL": `${start}X: a\0/hidden\r\n\r\n${hidden}`,
    "a length named as a hop's own": `${start}Connection: content-length, close\r\n${length}\r\n${hidden}`,
    "a chunk size past 64 bits": `${start}${chunked}\r\n10000000000000000\r\n\r\n${hidden}`,
    "a bare LF in a chunk's line": `${start}${chunked}\r\n2;\nxx\r\n0\r\n\r\n${hidden}`,
    "chunks in HTTP/1.0": `POST /open HTTP/1.0\r\nHost: ${HOST}\r\n${chunked}\r\n${hidden}`,
    "two hosts": `${start}Host: hidden.example.com\r\n\r\n${hidden}`,
    "another host in the target": `GET https://hidden.example.com/open HTTP/1.1\r\nHost: ${HOST}\r\n\r\n${hidden}`,
    "dots in the path": `GET /open/../hidden HTTP/1.1\r\nHost: ${HOST}\r\n\r\n${hidden}`,
    "a request right behind": `${start}\r\n${hidden}`,
    "an upgrade that the server ignores": `GET /open HTTP/1.1\r\nHost: ${HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n${hidden}`,
  };
  // It may arrive only as the body of the allowed request, with the length that says so.
  const asBody = new RegExp(`\r\ncontent-length: ${hidden.length}\r\n(.+\r\n)*\r\n${hidden}$`, "i");
  let seen = 0;
  const arrived = async () => {
    await broker.program.until("the server's end", () => mock.sockets.size === 0);
    const fresh = mock.received.slice(seen);
    seen += fresh.length;
    return fresh.join("");
  };

  for (const [name, text] of Object.entries(cases)) {
    await t.test(name, async () => {
      await broker.talk(text);
      const bytes = await arrived();
      assert.doesNotMatch(
        /transfer-enc/i.test(bytes) ? bytes : bytes.replace(asBody, ""),
        /hidden/,
      );
    });
  }
  await t.test("but the same bytes pass as a body", async () => {
    assert.match(await broker.talk(`${start}${length}Connection: close\r\n\r\n${hidden}`), / 204 /);
    assert.match(await arrived(), asBody);
  });
});

test("the secret is taken out of replies", async (t) => {
  const text = (token) => `${"filler ".repeat(10_000)}you sent ${token}, yes ${token}`;
  const CODINGS = {
    identity: [(bytes) => bytes, (bytes) => bytes],
    gzip: [zlib.gzipSync, zlib.gunzipSync],
    deflate: [zlib.deflateSync, zlib.inflateSync],
    br: [zlib.brotliCompressSync, zlib.brotliDecompressSync],
  };
  let open;
  const answer = (request, reply) => {
    const token = request.headers.authorization.slice("Bearer ".length);
    const coding = request.url.slice(1);
    if (coding === "split") {
      open = reply;
      reply.write("[");
      return;
    }
    const body = (CODINGS[coding] ?? CODINGS.identity)[0](Buffer.from(text(token)));
    reply.writeHead(200, `Hello ${token}`, { "content-encoding": coding, "x-echo": token });
    reply.end(body);
  };
  const mock = await startHttps(certificate, answer);
  const broker = await Broker.start(t, mock);

  for (const coding of Object.keys(CODINGS)) {
    await t.test(`from the head, and from a body in ${coding}`, async () => {
      const reply = await broker.fetch(`/${coding}`, { headers: { "accept-encoding": coding } });
      assert.equal(mock.requests.at(-1).headers.authorization, `Bearer ${TOKEN}`);
      const decode = CODINGS[reply.headers["content-encoding"] ?? "identity"][1];
      assert.equal(String(decode(reply.body)), text(broker.token));
      assert.equal(reply.headers["x-echo"], broker.token);
      assert.ok(!reply.statusMessage.includes(TOKEN));
    });
  }

  await t.test("wherever it is split", async () => {
    const [reply] = await once(broker.request("/split").end(), "response");
    let received = "";
    reply.on("data", (bytes) => (received += bytes));
    for (let cut = 1; cut < TOKEN.length; cut++) {
      // The mark's arrival shows that the broker has read the first part by itself.
      open.write(`<${cut}>${TOKEN.slice(0, cut)}`);
      await broker.program.until("the mark", () => received.includes(`<${cut}>`));
      open.write(TOKEN.slice(cut));
    }
    open.end();
    await once(reply, "end");
    assert.equal(received.replace(/<\d+>/g, ""), `[${broker.token.repeat(TOKEN.length - 1)}`);
  });

  await t.test("and a body that the broker cannot read is withheld", async () => {
    const reply = await broker.fetch("/unheard-of");
    assert.equal(reply.statusCode, 502);
    assert.ok(!reply.body.includes(TOKEN));
  });
});

test("a certificate that is wrong, expired or untrusted fails the request", async (t) => {
  const { wrongName, expired, untrusted } = authority.issueBad(HOST);
  for (const [name, offered, reason] of [
    ["a good one passes", certificate, undefined],
    ["for another name", wrongName, /mismatch|another (name|host)|not (valid )?for/i],
    ["expired", expired, /expired/],
    ["from an unknown authority", untrusted, /issuer|authority|trust/],
  ]) {
    await t.test(name, async (t) => {
      const mock = await startHttps(offered);
      const broker = await Broker.start(t, mock);
      const reply = await broker.fetch("/");
      assert.equal(reply.statusCode, reason ? 502 : 200);
      assert.equal(mock.requests.length, reason ? 0 : 1);
      if (!reason) return;
      assert.match(String(reply.body), reason);
      assert.match((await broker.ends())[0].error, reason);
    });
  }
});

test("plain HTTP and granted TCP pass too", async (t) => {
  const web = await Broker.start(t, await startHttp(), { options: ["--allow", HOST], port: 80 });
  const browser = await web.connect({ secure: false });
  browser.end(`GET / HTTP/1.1\r\nHost: ${HOST}\r\n\r\n`);
  await web.program.until("the reply", () => browser.closed);
  assert.match(browser.text, /^HTTP\/1.1 200 [^]*ok/);

  const options = ["--allow", `tcp://${HOST}:7`];
  const raw = await Broker.start(t, await startTcp(), { options, port: 7 });
  const socket = await raw.connect({ secure: false });
  const bytes = randomBytes(3_000_000);
  socket.end(bytes);
  await raw.program.until("the echo's end", () => socket.closed);
  assert.ok(bytes.equals(Buffer.from(socket.text, "latin1")));
  const [end] = await raw.ends();
  assert.deepEqual([end.bytes_sent, end.bytes_received], [bytes.length, bytes.length]);
});

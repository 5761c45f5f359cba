// Images from Debian's docker-registry on loopback, behind a login.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import path from "node:path";
import { after, before, test } from "node:test";

import { Home, assertStatus, filesIn, textOf } from "../e2e/harness.mjs";
import { buildImage, buildIndex, digestOf, serverLayer } from "../e2e/images.mjs";

const AUTH = Buffer.from("tester:dummy-password").toString("base64");
/** bcrypt of that password, the only kind of hash that the registry takes. */
const HTPASSWD = "tester:$2b$04$ShfXGH3XhbGFRi6lqaHl8.kR4xdkdqFUcgcxCav44zgYeLTl172Cy\n";
const NAME = "registry.example.test";
/** Docker Hub's registry, tokens and blobs. Each is led to loopback with --resolve. */
const HUB = ["registry-1.docker.io", "auth.docker.io", "production.cloudflare.docker.com"];

const host = new Home({ booted: false });
const servers = [];
let port;

async function listen(server) {
  servers.push(server);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return server.address().port;
}

before(async () => {
  const config = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: host.at("data") } },
    http: { addr: "127.0.0.1:0" },
    auth: { htpasswd: { realm: "tests", path: host.write("htpasswd", HTPASSWD) } },
  };
  const file = host.write("config.yml", JSON.stringify(config));
  const registry = host.spawn(["docker-registry", "serve", file]);
  const listening = () => /listening on 127\.0\.0\.1:(\d+)/.exec(registry.stderr);
  port = Number((await registry.until("the registry's port", listening))[1]);

  const names = [NAME, "blobs.example.test", ...HUB].map((name) => `DNS:${name}`);
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tests
    -keyout key.pem -out ca.pem -addext subjectAltName=${names}`;
  execFileSync("openssl", request.split(/\s+/), { cwd: host.path, stdio: "pipe" });
});

after(() => {
  for (const server of servers) {
    server.closeAllConnections();
    server.close();
  }
});

async function send(method, address, body, type = "application/octet-stream") {
  const headers = { authorization: `Basic ${AUTH}`, "content-type": type };
  const url = new URL(address, `http://127.0.0.1:${port}`);
  const reply = await fetch(url, { method, body, headers });
  assert.ok(reply.ok, await reply.text());
  return reply;
}

async function push(repository, tag, { blobs, descriptor }) {
  for (const [digest, bytes] of blobs) {
    const upload = await send("POST", `/v2/${repository}/blobs/uploads/`);
    await send("PUT", `${upload.headers.get("location")}&digest=${digest}`, bytes);
  }
  const manifest = blobs.get(descriptor.digest);
  await send("PUT", `/v2/${repository}/manifests/${tag}`, manifest, descriptor.mediaType);
}

const release = (text, more = {}) =>
  buildImage({ layers: [serverLayer(), { release: text }], config: { Cmd: ["/server"] }, ...more });

function loggedIn(registry, { booted = false, file = ".docker/config.json" } = {}) {
  const home = new Home({ booted });
  // Nothing here may go to the proxy of the machine that runs the tests.
  for (const name of Object.keys(home.env)) if (/_proxy$/i.test(name)) delete home.env[name];
  const auths = { [registry]: { auth: AUTH }, "other.example.test": { auth: "b3RoZXI6b3RoZXI=" } };
  home.write(file, JSON.stringify({ auths }));
  return home;
}

const prepare = (home, image, ...options) =>
  home.fourwalls(["prepare", "--cold", ...options, "--image", image]);

const releases = (home) =>
  filesIn(home.cache)
    .filter((file) => file.endsWith("/tree/root/release"))
    .map((file) => fs.readFileSync(file, "utf8"))
    .sort();

const dropTrees = (home) => fs.rmSync(path.join(home.cache, "packages"), { recursive: true });

function assertRefused(result, pattern) {
  assertStatus(result, 125);
  assert.match(result.stderr, pattern);
}

/** The registry behind TLS, under NAME. It sends blobs elsewhere if `blobsAt` is given. */
async function startFront(blobsAt) {
  const seen = [];
  const keys = { key: host.read("key.pem"), cert: host.read("ca.pem") };
  const server = https.createServer(keys, (request, response) => {
    const { url, headers } = request;
    const isOurs = headers.host === NAME;
    seen.push({ host: headers.host, authorization: headers.authorization });
    if (isOurs && blobsAt && url.includes("/blobs/"))
      return response.writeHead(307, { location: `${blobsAt}${url}` }).end();
    const passed = isOurs ? headers : { authorization: `Basic ${AUTH}` };
    return http.get({ host: "127.0.0.1", port, path: url, headers: passed }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
  });
  return { port: await listen(server), seen };
}

test("docker run takes a private image, with a variable and a folder, and hides the login", async () => {
  const platforms = [release("arm", { architecture: "arm64" }), release("amd")];
  for (const image of platforms) await push("team/server", image.digest, image);
  await push("team/server", "latest", buildIndex(platforms));
  const home = loggedIn(`localhost:${port}`, { booted: true });
  home.write("notes/a.txt", "hello");
  const docker = ["docker", "run", "-i", "--rm", "-e", "X", "-v", `${home.at("notes")}:/data`];
  const command = ["run", "--cold", "--", ...docker, `localhost:${port}/team/server`];
  const client = await home.connect(command, { env: { X: "passed" } });
  const steps = "cat /release env X cat /data/a.txt write /data/b.txt back";
  const result = await client.callTool({ name: "do", arguments: { steps } });
  await client.close();
  assert.equal(textOf(result), "amd\npassed\nhello\nwritten");
  assert.equal(home.read("notes/b.txt"), "back");
  assert.equal(home.events("start")[0].packages[0].version, platforms[1].digest);

  home.removeSnapshots();
  const holders = filesIn(home.path).filter((file) => fs.readFileSync(file).includes(AUTH));
  assert.deepEqual(holders, [home.at(".docker/config.json")]);
});

test("a missing login, or one that a helper keeps, says what to do", async () => {
  await push("private", "latest", release("private"));
  const image = `127.0.0.1:${port}/private`;
  const home = loggedIn(`127.0.0.1:${port}/another`);
  assertRefused(await prepare(home, image), /run: skopeo login 127\.0\.0\.1:\d+/);
  home.write(".docker/config.json", JSON.stringify({ credsStore: "desktop" }));
  assertRefused(await prepare(home, image), /no credential helper.*docker-credential-desktop/);
  const auths = { [`127.0.0.1:${port}`]: { auth: AUTH } };
  home.write(".config/containers/auth.json", JSON.stringify({ auths }));
  assertStatus(await prepare(home, image), 0);
});

test("the lock outlasts a moved tag and the cache, and refuses a changed blob", async () => {
  const [first, second] = [release("first"), release("second")];
  const image = `127.0.0.1:${port}/moving:stable`;
  const home = loggedIn(`127.0.0.1:${port}`);
  await push("moving", "stable", first);
  assertStatus(await prepare(home, image), 0);
  await push("moving", "stable", second);
  dropTrees(home);
  assertStatus(await prepare(home, image), 0);
  assert.deepEqual(releases(home), ["first"]);
  assertStatus(await prepare(home, image, "--update"), 0);
  assert.deepEqual(releases(home), ["first", "second"]);

  const hex = second.manifest.layers[1].digest.slice("sha256:".length);
  const stored = filesIn(host.at("data")).find((file) => file.endsWith(`${hex}/data`));
  fs.writeFileSync(stored, first.blobs.get(first.manifest.layers[1].digest));
  assertStatus(await prepare(home, image), 0);
  dropTrees(home);
  assertRefused(await prepare(home, image), /did not match/);
  assert.deepEqual(releases(home), []);
});

test("a registry elsewhere needs TLS, and its blob host a rule but no login", async () => {
  await push("far", "latest", release("far"));
  const front = await startFront("https://blobs.example.test");
  const home = loggedIn(`https://${NAME}/v1/`);
  const via = (to) =>
    [NAME, "blobs.example.test"].flatMap((name) => ["--resolve", `${name}=127.0.0.1:${to}`]);
  const image = `${NAME}/far`;
  assertRefused(await prepare(home, image, ...via(port)), /Plain HTTP/);
  assertRefused(await prepare(home, image, ...via(front.port)), /--ca/);
  const trusting = [...via(front.port), "--ca", host.at("ca.pem")];
  assertRefused(await prepare(home, image, ...trusting), /--install-allow blobs\.example\.test/);
  assert.ok(front.seen.every((request) => request.host === NAME));

  assertStatus(await prepare(home, image, ...trusting, "--install-allow", "blobs.example.test"), 0);
  const elsewhere = front.seen.filter((request) => request.host !== NAME);
  assert.deepEqual([...new Set(elsewhere.map(({ authorization }) => authorization))], [undefined]);
});

test("the host's proxy and authorities apply", async () => {
  await push("proxied", "latest", release("proxied"));
  const front = await startFront();
  const asked = new Set();
  const proxy = http.createServer().on("connect", (request, socket) => {
    asked.add(request.url);
    const origin = net.connect(front.port, "127.0.0.1");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.on("error", () => origin.destroy()).pipe(origin);
    origin.on("error", () => socket.destroy()).pipe(socket);
  });
  const home = loggedIn(NAME);
  home.env.https_proxy = `http://127.0.0.1:${await listen(proxy)}`;
  home.env.SSL_CERT_FILE = host.at("ca.pem");
  assertStatus(await prepare(home, `${NAME}/proxied`), 0);
  assert.deepEqual([[...asked], releases(home)], [[`${NAME}:443`], ["proxied"]]);
});

test("a mock of Docker Hub, with its tokens, blob host and format, needs no rule", async () => {
  const { manifest, blobs } = release("hub");
  const DOCKER = "application/vnd.docker";
  manifest.mediaType = `${DOCKER}.distribution.manifest.v2+json`;
  manifest.config.mediaType = `${DOCKER}.container.image.v1+json`;
  for (const layer of manifest.layers) layer.mediaType = `${DOCKER}.image.rootfs.diff.tar.gzip`;
  const text = JSON.stringify(manifest);
  const manifests = ["latest", digestOf(text)].map((name) => `/v2/library/x/manifests/${name}`);

  const [, tokens, store] = HUB;
  const challenge = `Bearer realm="https://${tokens}/token",service="registry.docker.io"`;
  const seen = new Set();
  const keys = { key: host.read("key.pem"), cert: host.read("ca.pem") };
  const hub = https.createServer(keys, ({ url, headers }, response) => {
    if (headers.authorization) seen.add(`${headers.host} ${headers.authorization}`);
    if (headers.host === tokens) return response.end(JSON.stringify({ token: "pass" }));
    if (headers.host === store) return response.end(blobs.get(path.basename(url)));
    if (headers.authorization !== "Bearer pass")
      return response.writeHead(401, { "www-authenticate": challenge }).end();
    if (manifests.includes(url))
      return response.writeHead(200, { "content-type": manifest.mediaType }).end(text);
    if (url.includes("/blobs/"))
      return response.writeHead(307, { location: `https://${store}${url}` }).end();
    const errors = [{ code: "DENIED", message: "requested access to the resource is denied" }];
    return response.writeHead(403).end(JSON.stringify({ errors }));
  });
  const at = await listen(hub);
  const via = HUB.flatMap((name) => ["--resolve", `${name}=127.0.0.1:${at}`]);
  const home = loggedIn("https://index.docker.io/v1/");
  const pull = (image) => prepare(home, image, ...via, "--ca", host.at("ca.pem"));

  assertStatus(await pull("x"), 0);
  dropTrees(home);
  assertStatus(await pull("x"), 0);
  assert.deepEqual(releases(home), ["hub"]);
  assert.deepEqual([...seen], [`${tokens} Basic ${AUTH}`, `${HUB[0]} Bearer pass`]);
  assertRefused(await pull("missing"), /run: skopeo login docker\.io/);
});

// npx commands against a registry on loopback, and toolchains that live outside /usr.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { tarGz, tarGzBomb } from "./archives.mjs";
import { GitServer } from "./git-server.mjs";
import { Home, assertStatus, descendants, filesIn, isAlive, waitFor } from "./harness.mjs";
import { Registry, makeCertificate, packageEntries, startProxy, useRegistry } from "./registry.mjs";

const NPX = ["npx", "-y", "tool"];
const MAIN = '#!/usr/bin/env node\nconsole.log(require("part"), ...process.argv.slice(2));\n';

function publishPart(registry, version, more = {}, text = `part ${version}`) {
  const files = { "index.js": `module.exports = ${JSON.stringify(text)};` };
  registry.publish({ name: "part", version, ...more }, files);
}

function publishTool(registry, more = {}, files = {}) {
  const manifest = { name: "tool", version: "1.0.0", bin: { tool: "main.js" } };
  const dependencies = { part: "^1.0.0" };
  registry.publish({ ...manifest, dependencies, ...more }, { "main.js": MAIN, ...files });
}

/** A registry with tool and part, and a home whose only npm setting names it. */
async function setUp(options = {}) {
  const registry = await Registry.start(options);
  publishPart(registry, "1.0.0");
  publishTool(registry);
  const home = new Home();
  const configure = useRegistry(home, registry);
  const prepare = (flags = [], command = NPX, env = {}) =>
    home.fourwalls(["prepare", "--cold", ...flags, "--", ...command], { env });
  return { registry, home, configure, prepare };
}

function assertSays(result, status, pattern) {
  assertStatus(result, status);
  assert.match(result.stderr, pattern);
}

const cached = (home, ending) => filesIn(home.cache).filter((file) => file.endsWith(ending));
const cachedPart = (home) => fs.readFileSync(cached(home, "/part/index.js")[0], "utf8");
const lockFiles = (home) => filesIn(path.join(home.state, "locks"));
const lockText = (home) => fs.readFileSync(lockFiles(home)[0], "utf8");

test("a prepared package starts offline, read-only and on record", async () => {
  const { registry, home, prepare } = await setUp();
  const main = `${MAIN}try { fs.writeFileSync(__filename, ""); } catch {}`;
  publishTool(registry, {}, { "main.js": main.replace("fs.", 'require("fs").') });
  assertSays(await prepare(), 0, /resolving tool[^]*downloading 2 packages/);
  registry.stop();

  const result = await home.fourwalls(["exec", "--", ...NPX, "--flag", "two words"]);
  assertStatus(result, 0);
  assert.equal(result.stdout, "part 1.0.0 --flag two words\n");
  assert.match(fs.readFileSync(cached(home, "/tool/main.js")[0], "utf8"), /console/);
  const { packages } = home.events("start")[0];
  assert.deepEqual(packages.map(({ name }) => name).sort(), ["part", "tool"]);
  assert.ok(packages.every(({ integrity }) => integrity.startsWith("sha512-")));
});

test("gc spares a running server's tree, and its lock brings back a removed one", async () => {
  const { registry, home, prepare } = await setUp();
  const main = `#!/usr/bin/env node
    console.log("ready");
    process.stdin.on("end", () => console.log(require("part"))).resume();`;
  publishTool(registry, {}, { "main.js": main });
  const session = home.start(["exec", "--fresh", "call", "--", ...NPX]);
  await session.until("the server", () => session.lines.includes("ready"));
  assert.match((await home.fourwalls(["gc", "--all"])).stdout, /^in use +package/m);
  const result = await session.finish();
  assertStatus(result, 0);
  assert.equal(result.stdout, "ready\npart 1.0.0\n");

  assert.match((await home.fourwalls(["gc", "--all"])).stdout, /^removed +package/m);
  publishPart(registry, "1.1.0");
  assertStatus(await prepare(), 0);
  assert.match(cachedPart(home), /part 1\.0\.0/);
});

test("first starts succeed while gc runs beside them", async () => {
  const { home, prepare } = await setUp();
  let done = false;
  const collecting = (async () => {
    while (!done) assertStatus(await home.fourwalls(["gc", "--all"]), 0);
  })();
  const results = await Promise.all([prepare(), prepare(), prepare()]).finally(() => (done = true));
  await collecting;
  for (const result of results) assertStatus(result, 0);
});

test("nothing moves until --update, even with the cache deleted", async () => {
  const { registry, home, prepare } = await setUp();
  publishTool(registry, { dependencies: { part: "latest" } });
  assertStatus(await prepare(), 0);
  const packages = path.join(home.cache, "packages");
  const [lock, tree] = [lockText(home), filesIn(packages)];
  assert.doesNotMatch(lock, /127\.0\.0\.1|http/);

  publishPart(registry, "1.1.0");
  const before = registry.requests.length;
  assertStatus(await prepare(), 0);
  assert.equal(registry.requests.length, before);

  fs.rmSync(home.cache, { recursive: true });
  assertStatus(await prepare(), 0);
  assert.deepEqual([lockText(home), filesIn(packages)], [lock, tree]);
  assert.match(cachedPart(home), /1\.0\.0/);

  assertSays(await prepare(["--update"]), 0, /changed part 1\.0\.0 -> 1\.1\.0/);
  assert.equal(JSON.parse(lockText(home)).packages["node_modules/part"].version, "1.1.0");
});

test("a damaged tree is replaced, but not by a changed archive", async () => {
  const { registry, home, prepare } = await setUp();
  assertStatus(await prepare(), 0);
  fs.writeFileSync(cached(home, "/part/index.js")[0], "damaged");
  assertSays(await prepare(), 0, /damaged/);
  assert.match(cachedPart(home), /part 1\.0\.0/);

  publishPart(registry, "1.0.0", {}, "swapped");
  fs.rmSync(home.cache, { recursive: true });
  assertSays(await prepare(), 125, /EINTEGRITY[^]*--update/);
  assert.deepEqual(cached(home, "/part/index.js"), []);
});

test("versions are chosen as npm does, and each spec has its own lock", async () => {
  const { registry, home, prepare } = await setUp();
  publishTool(registry, { version: "1.1.0", engines: { node: ">=999" } });
  publishTool(registry, { version: "2.0.0" });
  assertStatus(await prepare([], ["npx", "tool@^1"]), 0);
  assertStatus(await prepare([], ["npx", "tool@latest"]), 0);
  const locks = lockFiles(home).map((file) => JSON.parse(fs.readFileSync(file, "utf8")));
  const chosen = locks.map(({ spec, packages }) => [spec, packages["node_modules/tool"].version]);
  assert.deepEqual(Object.fromEntries(chosen), { "tool@^1": "1.0.0", "tool@latest": "2.0.0" });
});

test("ten first starts at once prepare once", async () => {
  const { registry, prepare } = await setUp();
  const results = await Promise.all(Array.from({ length: 10 }, () => prepare()));
  for (const result of results) assertStatus(result, 0);
  assert.equal(results.filter(({ stderr }) => stderr.includes("downloading")).length, 1);
  assert.equal(registry.requests.filter((request) => request.endsWith(".tgz")).length, 2);
});

test("a killed first start leaves no process and keeps its downloads", async () => {
  const { registry, home, prepare } = await setUp();
  registry.stall = "part/-/1.0.0.tgz";
  const first = home.start(["prepare", "--cold", "--", ...NPX]);
  const isToolStored = (file) =>
    file.includes("/index-v5/") && fs.readFileSync(file, "utf8").includes("tool/-/1.0.0.tgz");
  await first.until("the download", () => registry.requests.includes(registry.stall));
  await first.until("one stored and unpacked archive", () => {
    try {
      return filesIn(home.cache).some(isToolStored) && cached(home, "/tool/main.js").length > 0;
    } catch {
      return false; // npm moved a file as we looked.
    }
  });
  await first.until(
    "only the dialer, the proxy and npm",
    () => descendants(first.pid).length === 3,
  );
  const children = descendants(first.pid);
  process.kill(first.pid, "SIGKILL");
  await waitFor("the children to end", () => !children.some(isAlive));
  assert.deepEqual(filesIn(home.tmp), []);

  registry.stall = undefined;
  registry.requests.length = 0;
  assertStatus(await prepare(), 0);
  assert.ok(!registry.requests.includes("tool/-/1.0.0.tgz"), registry.requests.join());
  assert.ok(!filesIn(home.cache).some((file) => file.includes("/work/")));
});

test("a private registry works with its authority and token, which is stored nowhere", async () => {
  const tls = makeCertificate(new Home().path, "localhost");
  const token = "npm_dummy0token0for0tests";
  const options = { tls, authorization: `Bearer ${token}`, host: "localhost" };
  const { registry, home, configure, prepare } = await setUp(options);
  assertSays(await prepare(), 125, /certificate[^]*cafile/);
  assertSays(await prepare([], NPX, { NODE_EXTRA_CA_CERTS: tls.file }), 125, /E401[^]*_authToken/);

  configure(`cafile=${tls.file}\n//localhost:${registry.port}/:_authToken=\${TOKEN}\n`);
  assertStatus(await prepare([], NPX, { TOKEN: token }), 0);
  for (const file of filesIn(home.path)) assert.ok(!fs.readFileSync(file).includes(token), file);
});

test("a password in a registry's address works, and is not left in the downloads", async () => {
  const { registry, home, prepare } = await setUp({ authorization: `Basic ${btoa("me:hush@1")}` });
  const env = { npm_config_registry: registry.url.replace("//", "//me:hush%401@") };
  registry.outage = "part/-/1.0.0.tgz";
  const failed = await prepare([], NPX, env);
  assertSays(failed, 125, /E503|status 503/);
  assert.doesNotMatch(failed.stderr, /hush/);
  assert.ok(filesIn(home.cache).some((file) => file.includes("/work/")));
  for (const file of filesIn(home.path)) assert.ok(!fs.readFileSync(file).includes("hush"), file);
  registry.outage = undefined;
  assertStatus(await prepare([], NPX, env), 0);
});

test("a first start asks the registry for nothing twice", async () => {
  const { registry, prepare } = await setUp();
  assertStatus(await prepare(), 0);
  const expected = ["part", "part/-/1.0.0.tgz", "tool", "tool/-/1.0.0.tgz"];
  assert.deepEqual(registry.requests.sort(), expected);
});

test("an outage does not cost a server its optional package for good", async () => {
  const { registry, home, prepare } = await setUp();
  registry.publish({ name: "elsewhere", version: "1.0.0", os: ["darwin"] });
  const optionalDependencies = { part: "*", elsewhere: "*", absent: "*" };
  publishTool(registry, { dependencies: {}, optionalDependencies });
  for (registry.outage of ["part", "part/-/1.0.0.tgz"]) {
    assertSays(await prepare(), 125, /registry did not deliver.*part[^]*start again/);
  }
  registry.outage = undefined;
  assertStatus(await prepare(), 0);
  assert.match(cachedPart(home), /part 1\.0\.0/);
});

test("a scope has its own registry, and the current folder's .npmrc has no say", async () => {
  const { registry, home, configure } = await setUp();
  const [scoped, planted] = [await Registry.start(), await Registry.start()];
  publishTool(scoped, { name: "@acme/tool" });
  configure(`@acme:registry=${scoped.url}\n`);
  home.write("project/package.json", "{}");
  home.write("project/.npmrc", `registry=${planted.url}\n@acme:registry=${planted.url}\n`);
  const options = { cwd: home.at("project") };
  assertStatus(await home.fourwalls(["prepare", "--cold", "--", "npx", "@acme/tool"], options), 0);
  assert.ok(registry.requests.includes("part") && scoped.requests.includes("@acme/tool"));
  assert.deepEqual(planted.requests, []);
});

test("downloads go through the user's proxy, which leads only to the registry", async () => {
  const tls = makeCertificate(new Home().path, "registry.test");
  const { registry, configure, prepare } = await setUp({ tls, host: "registry.test" });
  const proxy = await startProxy(registry.port, "me:p@ss");
  const through = (user) => ({ HTTPS_PROXY: `http://${user}@127.0.0.1:${proxy.port}` });
  configure(`cafile=${tls.file}\n`);

  const refused = await prepare([], NPX, through("me:guess"));
  assertSays(refused, 125, /proxy.*407/);
  assert.doesNotMatch(refused.stderr, /guess/);
  assertStatus(await prepare([], NPX, through("me:p%40ss")), 0);

  const other = await Registry.start();
  registry.archiveBase = other.url;
  publishPart(registry, "1.1.0");
  const blocked = await prepare(["--update"], NPX, through("me:p%40ss"));
  assert.deepEqual([...new Set(proxy.asked)], [`registry.test:${registry.port}`]);
  assert.deepEqual(other.requests, []);
  assertSays(blocked, 125, new RegExp(`blocked a download from 127.0.0.1:${other.port}`));
  // The update failed, so the old lock still holds.
  assertStatus(await prepare(), 0);
});

test("an install script runs in a guest, with no grant, variable or network", async () => {
  const { registry, home, prepare } = await setUp();
  const canary = home.write("granted/canary", "secret");
  const script = `
    const fs = require("fs");
    const seen = { canary: fs.existsSync(${JSON.stringify(canary)}), given: "GIVEN" in process.env };
    seen.boot = fs.readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
    const done = (reached) => {
      fs.writeFileSync("seen.json", JSON.stringify({ ...seen, reached }));
      process.exit();
    };
    require("net").connect(${registry.port}, "127.0.0.1", () => done(true)).on("error", () => done(false));`;
  publishTool(registry, { scripts: { postinstall: "node setup.js" } }, { "setup.js": script });

  assertStatus(await prepare(["--ignore-scripts"]), 0);
  assert.deepEqual(cached(home, "/seen.json"), []);
  const flags = ["--write", path.dirname(canary), "--env", "GIVEN=1"];
  assertSays(await prepare(flags), 0, /install scripts of tool/);
  const { boot, ...seen } = JSON.parse(fs.readFileSync(cached(home, "/seen.json")[0], "utf8"));
  assert.notEqual(boot, fs.readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  assert.deepEqual(seen, { canary: false, given: false, reached: false });
  assert.doesNotMatch((await prepare()).stderr, /install scripts/);
});

test("a failing install script stores nothing and names --ignore-scripts", async () => {
  const { registry, home, prepare } = await setUp();
  publishPart(registry, "1.0.0", { scripts: { install: "exit 7" } });
  assertSays(await prepare(), 125, /install script failed.*part[^]*--ignore-scripts/);
  assert.deepEqual(cached(home, "/part/index.js"), []);
  assertStatus(await prepare(["--ignore-scripts"]), 0);
});

test("a dependency cannot choose a host to call or a file to read", async () => {
  const { registry, home, prepare } = await setUp();
  const other = await Registry.start();
  const file = home.write("private/a.tgz", tarGz(packageEntries({ name: "a", version: "1.0.0" })));
  const needsRule = new RegExp(`not in a registry[^]*--install-allow 127.0.0.1:${other.port}`);
  const refusals = [
    [`git+${other.url}part.git`, needsRule],
    [`${other.url}part.tgz`, needsRule],
    [`file:${file}`, /comes from the file .*a\.tgz[^]*--read/],
    ["file:../x", /a dependency is the folder|does not name a package/],
  ];
  for (const [source, refusal] of refusals) {
    publishTool(registry, { dependencies: { stray: source } });
    assertSays(await prepare(), 125, refusal);
  }
  assert.deepEqual([lockFiles(home), other.requests], [[], []]);
  publishTool(registry, { dependencies: { alias: "npm:part@^1.0.0", stray: `file:${file}` } });
  assertStatus(await prepare(["--read", file]), 0);
  assert.equal(cached(home, "/alias/index.js").length, 1);
  assert.equal(cached(home, "/stray/package.json").length, 1);
});

test("a local archive is locked by its checksum", async () => {
  const { home, prepare } = await setUp();
  const manifest = { name: "@me/local", version: "1.0.0", bin: "main.js" };
  const pack = (text) => {
    const entries = packageEntries(
      { ...manifest, dependencies: { part: "1" } },
      { "main.js": text },
    );
    home.write("my builds/local.tgz", tarGz(entries));
  };
  const command = ["npx", "./my builds/local.tgz"];
  assertSays(await prepare([], command), 127, /cannot open .*local\.tgz/);
  pack("first");
  assertStatus(await prepare([], command), 0);
  assert.match(cachedPart(home), /part 1\.0\.0/);

  pack("second");
  fs.rmSync(home.cache, { recursive: true });
  assertSays(await prepare([], command), 125, /not the archive that was locked[^]*--update/);
  assertSays(await prepare(["--update"], command), 0, /changed the archive of @me\/local/);
  assert.equal(fs.readFileSync(cached(home, "/local/main.js")[0], "utf8"), "second");
});

test("a repository is fetched in a guest, and its commit holds until --update", async () => {
  const { home, prepare } = await setUp();
  const git = await GitServer.start(home.tmp, ["github.com"]);
  const manifest = { name: "cloned", bin: "main.js", dependencies: { part: "1" } };
  const first = git.commit("me/cloned.git", manifest, { "main.js": "first" });
  const [flags, command] = [git.mock.options("github.com"), ["npx", "github:me/cloned#main"]];
  const main = () => fs.readFileSync(cached(home, "/cloned/main.js")[0], "utf8");
  assertSays(await prepare(flags, command), 0, /fetching https:.*cloned\.git in a machine/);
  const { origin } = JSON.parse(lockText(home)).packages["node_modules/cloned"];
  assert.equal(origin, `git+https://github.com/me/cloned.git#${first}`);
  assert.equal(home.events("net")[0].host, "github.com");

  const second = git.commit("me/cloned.git", manifest, { "main.js": "second" });
  const packages = path.join(home.cache, "packages");
  const tree = filesIn(packages);
  fs.rmSync(packages, { recursive: true });
  assertStatus(await prepare(flags, command), 0);
  assert.deepEqual([main(), filesIn(packages)], ["first", tree]);

  fs.rmSync(packages, { recursive: true });
  assertSays(await prepare([...flags, "--update"], command), 0, /changed .*cloned/);
  assert.equal(main(), "second");
  assert.ok(lockText(home).includes(second));
});

test("a hostile archive is refused, also one that npm opens while it resolves", async () => {
  const { registry, home, prepare } = await setUp();
  const part = { name: "part", version: "1.0.0" };
  const outside = home.folder("outside");
  const having = (...entries) => tarGz([...packageEntries(part), ...entries]);
  const publish = (archive, more) => registry.publish({ ...part, ...more }, {}, { archive });
  const bomb = tarGzBomb("package/zeros", 20_000);
  const archives = [
    having({ name: `package/${"../".repeat(20)}${outside}/climbed` }),
    having({ name: `${outside}/absolute` }),
    having({ name: "package/out", link: outside }, { name: "package/out/linked" }),
    having({ name: "package/device", type: "3" }),
    bomb,
  ];
  for (const archive of archives) {
    publish(archive);
    assertSays(await prepare(), 125, /downloading[^]*refused part@1\.0\.0/);
    fs.rmSync(lockFiles(home)[0]);
  }
  for (const more of [{ bundleDependencies: ["inner"] }, { _hasShrinkwrap: true }]) {
    publish(bomb, more);
    assertSays(await prepare(), 125, /refused http.*part\/-\/1\.0\.0\.tgz/);
    assert.deepEqual(lockFiles(home), []);
  }
  assert.deepEqual([filesIn(outside), cached(home, "/zeros")], [[], []]);

  const inner = { "node_modules/inner/package.json": '{"name":"inner","version":"2.0.0"}' };
  registry.publish({ ...part, dependencies: { inner: "2" }, bundleDependencies: ["inner"] }, inner);
  assertStatus(await prepare(), 0);
  assert.match(lockText(home), /part\/node_modules\/inner/);
  assert.equal(cached(home, "/inner/package.json").length, 1);
});

test("a lock holds for an optional package, and for one that it calls bundled", async () => {
  const { registry, home, prepare } = await setUp();
  publishTool(registry, { dependencies: {}, optionalDependencies: { part: "1" } });
  assertStatus(await prepare(), 0);
  publishPart(registry, "1.0.0", {}, "swapped");
  fs.rmSync(home.cache, { recursive: true });
  assertSays(await prepare(), 125, /EINTEGRITY.*part[^]*--update/);

  const lock = JSON.parse(lockText(home));
  delete lock.packages["node_modules/part"];
  lock.packages["node_modules/tool/node_modules/part"] = { version: "1.0.0", inBundle: true };
  fs.writeFileSync(lockFiles(home)[0], JSON.stringify(lock));
  assertSays(await prepare(), 125, /no checksum for node_modules\/tool\/node_modules\/part/);
  assert.deepEqual(cached(home, "/part/index.js"), []);
});

test("a lock gives the same tree whatever legacy-peer-deps says today", async () => {
  for (const wasLegacy of [true, false]) {
    const { registry, home, configure, prepare } = await setUp();
    publishTool(registry, { dependencies: {}, peerDependencies: { part: "1" } });
    for (const isLegacy of [wasLegacy, !wasLegacy]) {
      configure(`legacy-peer-deps=${isLegacy}`);
      fs.rmSync(home.cache, { recursive: true, force: true });
      assertStatus(await prepare(), 0);
      assert.equal(cached(home, "/part/index.js").length, wasLegacy ? 0 : 1);
    }
  }
});

/** Publishes tool with a shrinkwrap. `entries` has more fields for each package's first version. */
function publishShrinkwrapped(registry, more, entries) {
  const packages = { "": { name: "tool", version: "1.0.0", ...more } };
  for (const [name, fields] of Object.entries(entries)) {
    const { tarball, integrity } = registry.distOf(name, "1.0.0");
    packages[`node_modules/${name}`] = {
      version: "1.0.0",
      resolved: tarball,
      integrity,
      ...fields,
    };
  }
  const files = { "npm-shrinkwrap.json": JSON.stringify({ lockfileVersion: 3, packages }) };
  publishTool(registry, { dependencies: {}, ...more, _hasShrinkwrap: true }, files);
}

test("a package's shrinkwrap may hold its peer", async () => {
  const { registry, home, prepare } = await setUp();
  publishPart(registry, "1.1.0");
  publishShrinkwrapped(registry, { peerDependencies: { part: "1" } }, { part: { peer: true } });
  assertStatus(await prepare(), 0);
  assert.match(cachedPart(home), /part 1\.0\.0/);
});

test("what a shrinkwrap holds only for development is not installed", async () => {
  const { registry, home, prepare } = await setUp();
  const optionalDependencies = { watcher: "1" };
  registry.publish({ name: "builder", version: "1.0.0", optionalDependencies });
  registry.publish({ name: "watcher", version: "1.0.0", os: ["darwin"] });
  publishShrinkwrapped(
    registry,
    { dependencies: { part: "1" }, devDependencies: { builder: "1" } },
    {
      part: {},
      builder: { dev: true, optionalDependencies },
      watcher: { dev: true, optional: true, os: ["darwin"] },
    },
  );
  assertStatus(await prepare(), 0);
  assert.match(cachedPart(home), /part 1\.0\.0/);
  assert.deepEqual(cached(home, "/builder/package.json"), []);
});

test("a bundle may hold a package that nothing depends on", async () => {
  const { registry, home, prepare } = await setUp();
  const bundled = (name) => [
    `node_modules/${name}/package.json`,
    JSON.stringify({ name, version: "2.0.0" }),
  ];
  const files = Object.fromEntries(["inner", "spare"].map(bundled));
  publishTool(registry, { dependencies: { inner: "2" }, bundleDependencies: ["inner"] }, files);
  assertStatus(await prepare(), 0);
  assert.match(lockText(home), /tool\/node_modules\/inner/);
  assert.equal(cached(home, "/inner/package.json").length, 1);
});

test("a dependency's own settings, overrides, workspaces and links have no say", async () => {
  const { registry, home, prepare } = await setUp();
  const other = await Registry.start();
  const bin = { tool: "main.js", "../../climbed": "../../../main.js" };
  publishTool(
    registry,
    { bin, overrides: { part: `${other.url}part.tgz` }, workspaces: ["inner"] },
    {
      ".npmrc": `registry=${other.url}\nignore-scripts=false\n`,
      "inner/package.json": '{"name":"part","version":"1.5.0","scripts":{"prepare":"exit 7"}}',
    },
  );
  assertStatus(await prepare(), 0);
  assert.match(cachedPart(home), /part 1\.0\.0/);
  const [manifest] = cached(home, "/tool/package.json");
  assert.equal(fs.readlinkSync(path.join(manifest, "../../.bin/climbed")), "../tool/main.js");

  for (const source of ["link:../x", "workspace:*"]) {
    publishTool(registry, { dependencies: { stray: source } });
    assertSays(await prepare(["--update"]), 125, /EUNSUPPORTEDPROTOCOL/);
  }
  const resolved = `git+${other.url}part.git#${"a".repeat(40)}`;
  publishShrinkwrapped(registry, { dependencies: { part: resolved } }, { part: { resolved } });
  assertSays(await prepare(["--update"]), 125, /not in a registry/);
  assert.deepEqual(other.requests, []);
});

test("an npm whose insides differ is refused", async () => {
  const { home, prepare } = await setUp();
  const fetchers = "class Fetcher { extract() {} }\nclass RegistryFetcher extends Fetcher {}\n";
  const usual = "{ RegistryFetcher, manifest() {}, extract() {} }";
  home.write("npm/node_modules/@npmcli/arborist/index.js", "");
  home.write("npm/node_modules/npm-package-arg/index.js", "");
  home.write("npm/bin/npx", "", 0o755);
  for (const [pacote, main, pattern] of [
    ["{ RegistryFetcher, manifest() {} }", "", /has no extract/],
    [`Object.freeze(${usual})`, "", /not as expected/],
    [usual, 'new (require("pacote").RegistryFetcher)().extract()', /unpack an archive itself/],
    [usual, "", /chose versions past/],
  ]) {
    home.write("npm/node_modules/pacote/index.js", `${fetchers}module.exports = ${pacote};`);
    home.write("npm/bin/npm-cli.js", main);
    const result = await prepare([], [home.at("npm/bin/npx"), "tool"]);
    assertSays(result, 125, pattern);
    assert.match(result.stderr, /Use a release of npm/);
  }
});

test("--min-release-age passes over young releases, and refuses one without a date", async () => {
  const { registry, home, prepare } = await setUp();
  const flags = ["--min-release-age", "48h"];
  assertSays(await prepare(flags), 125, /no date for tool@1\.0\.0[^]*min-release-age/);
  const [old, young] = [{ time: "2020-01-01T00:00:00Z" }, { time: new Date().toISOString() }];
  const tool = { name: "tool", version: "1.0.0", bin: "main.js", dependencies: { part: "1" } };
  registry.publish(tool, { "main.js": MAIN }, old);
  registry.publish({ name: "part", version: "1.0.0" }, {}, young);
  assertSays(await prepare(flags), 125, /part[^]*min-release-age/);
  registry.publish({ name: "part", version: "1.0.0" }, {}, old);
  registry.publish({ name: "part", version: "1.1.0" }, {}, young);
  assertStatus(await prepare(flags), 0);
  assert.equal(JSON.parse(lockText(home)).packages["node_modules/part"].version, "1.0.0");
});

test("--package installs several packages, by tag or range, for the program that follows", async () => {
  const { registry, home } = await setUp();
  const other = { name: "other", bin: { first: "a.sh", second: "b.sh" } };
  for (const [version, tag] of [
    ["1.0.0", "latest"],
    ["2.0.0-rc.1", "next"],
  ]) {
    const script = `#!/bin/sh\necho ${version} "$@"; command -v tool`;
    registry.publish({ ...other, version }, { "a.sh": "", "b.sh": script }, { tag });
  }
  const command = [
    "npm",
    "x",
    "--package",
    "other@next",
    "--package=tool@>=1 <2",
    "second",
    "--",
    "-p",
  ];
  const result = await home.fourwalls(["exec", "--", ...command]);
  assertStatus(result, 0);
  assert.equal(result.stdout, "2.0.0-rc.1 -p\n/fourwalls-package/node_modules/.bin/tool\n");
});

test("each mistake gets its own message and status", async () => {
  const { registry, prepare } = await setUp();
  assertSays(await prepare([], ["npx", "-y", "absent"]), 127, /registry has no package absent/);
  assertSays(await prepare([], ["npx", "tool@9"]), 127, /no version of tool matches 9/);
  assertSays(await prepare([], ["npx", "part"]), 126, /part has no program/);
  assertSays(await prepare([], ["npx", "-p", "tool"]), 2, /no program to run/);
  assertSays(await prepare([], ["npx", "--_auth=hush", "tool"]), 2, /option --_auth is not/);
  assertSays(await prepare([], ["npx", "git+https://hush@a.test/b"]), 2, /"git\+https:\/\/a\.test/);
  assertSays(await prepare([], ["npx", "./tool"]), 2, /"\.\/tool" does not name/);
  assertSays(await prepare([], ["no-such-command"]), 127, /looked in .*\/usr\/bin/);
  registry.stop();
  assertSays(await prepare(), 125, /cannot reach the npm registry.*refused[^]*\.npmrc/);
});

test("a pyenv shim is seen through, and only its toolchain is shared", async () => {
  const home = new Home();
  const report = 'echo "$0"; cat "$1"; ls -A "$2"; cat "$2/versions/3.12.4/pip.conf"; true';
  home.write(".pyenv/shims/python3", `#!/bin/sh\ntouch ${home.at("shim-ran")}\n`, 0o755);
  home.write(".pyenv/version", "3.12\n");
  home.write(".pyenv/versions/3.12.4/pip.conf", "password");
  const python = home.write(".pyenv/versions/3.12.4/bin/python3", `#!/bin/sh\n${report}`, 0o755);
  home.write("app/pyproject.toml", "");
  const script = home.write("app/src/server.py", "the script\n");
  const command = ["python3", script, home.at(".pyenv")];
  const options = { env: { PATH: `${home.at(".pyenv/shims")}:${home.env.PATH}` } };

  const refused = await home.fourwalls(["exec", "--", ...command], options);
  assertStatus(refused, 2);
  assert.ok(refused.stderr.endsWith(`--read ${home.at("app")}\n`), refused.stderr);
  const result = await home.fourwalls(["exec", "--read", "app", "--", ...command], options);
  assertStatus(result, 0);
  assert.equal(result.stdout, `${python}\nthe script\nversions\n`);
  assert.ok(!home.has("shim-ran"));
});

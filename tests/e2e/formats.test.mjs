// What users have stored in version 1 still opens, and a newer version is refused and left as it is.
// Nothing here was written by the build under test. So never change fixtures/v1, journals-v1.mjs
// or a name or hash below to make a test pass: add to them, or add the next version beside them.
import assert from "node:assert/strict";
import { createHash, generateKeyPairSync } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { tarGz } from "./archives.mjs";
import { Home, ROOT, assertStatus, filesIn } from "./harness.mjs";
import { buildImage, writeOciFolder } from "./images.mjs";
import { NAMES, manifest, stagedJournal, undoJournal } from "./journals-v1.mjs";
import { Issuer, startGuarded } from "./oauth-servers.mjs";
import { assertSays, tool } from "./python-home.mjs";
import { sha256, startIndex } from "./python-index.mjs";
import { Registry, packageEntries, useRegistry } from "./registry.mjs";
import { startRemote } from "./remote-mock.mjs";

const V1 = path.join(ROOT, "tests/e2e/fixtures/v1");
const SESSION = "20270101T043000-03ac40";

const fixture = (name) => fs.readFileSync(path.join(V1, name), "utf8");
const store = (home, name, content) => home.write(path.join(home.state, name), content, 0o600);
const contentsOf = (folder) => filesIn(folder).map((file) => [file, fs.readFileSync(file)]);

/** A home whose state has these folders of the fixtures. */
function homeWith(folders, { booted = false } = {}) {
  const home = new Home({ booted });
  for (const file of folders.flatMap((folder) => filesIn(path.join(V1, folder))))
    store(home, path.relative(V1, file), fs.readFileSync(file));
  return home;
}

async function ok(home, args, options) {
  const result = await home.fourwalls(args, options);
  assertStatus(result, 0);
  return result.stdout;
}

const json = async (...args) => JSON.parse(await ok(...args));

/** With version 2 in `file`, the command fails and keeps the file. */
async function assertRefusesNewer(home, file, args, status) {
  const first = home.read(file);
  const newer = JSON.stringify({ ...JSON.parse(first), version: 2 });
  home.write(file, newer);
  const result = await home.fourwalls(args);
  assertStatus(result, status);
  assert.match(result.stdout + result.stderr, /(newer fourwalls|version 2)[^]*Upgrade/);
  assert.equal(home.read(file), newer);
  home.write(file, first);
}

test("every command still has its options", async () => {
  const home = new Home({ booted: false });
  for (const line of fixture("commands.txt").trim().split("\n")) {
    const [command, options] = line.split(":").map((words) => words.match(/\S+/g) ?? []);
    const listed = (await ok(home, ["help", ...command])).match(/(?<=^ {2})--[a-z-]+/gm);
    for (const option of options) assert.ok(listed.includes(option), `${command} ${option}`);
  }
});

test("a policy means what it meant", async () => {
  const home = homeWith(["secrets"], { booted: true });
  for (const name of ["read", "write", "stage"]) home.folder(name);
  await ok(home, ["exec", "--policy", home.write("policy.jsonc", fixture("policy.jsonc"))]);
  const { policy } = home.events("start")[0];
  const meant = JSON.parse(fixture("policy-on-record.json").replaceAll("~", home.path));
  for (const [key, value] of Object.entries(meant)) assert.deepEqual(policy[key], value, key);
});

test("settings are read", async () => {
  const home = new Home({ booted: false });
  home.write(".config/fourwalls/settings.json", fixture("settings.jsonc"));
  assert.equal((await json(home, ["gc", "--json"])).max_bytes, 8 * 2 ** 30);
});

test("a record and an erased one verify, and the signing key is read", async () => {
  const home = homeWith(["records", "keys"]);
  const verdicts = (await ok(home, ["log", "verify", "--all", "--json"])).trim().split("\n");
  const states = verdicts.map((line) => JSON.parse(line).state);
  assert.deepEqual(states, ["whole", "erased"]);
  const timeline = await ok(home, ["log", SESSION]);
  assert.match(timeline, /read.*\n[^]*notes\/b\.txt.*read-only grant[^]*hello/);

  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  store(home, "keys/seal.key", privateKey.export({ type: "pkcs8", format: "pem" }));
  const printed = await ok(home, ["log", "key"]);
  assert.ok(printed.includes(publicKey.export({ type: "spki", format: "pem" })));

  const newer = fixture(`records/${SESSION}.jsonl`).replaceAll('{"v":1', '{"v":2');
  const file = store(home, `records/${SESSION}.jsonl`, newer);
  assertSays(await home.fourwalls(["log", "erase", SESSION, "--yes"]), 1, /version 2/);
  assert.equal(home.read(file), newer);
});

test("unwrap gives back the same bytes, from wrap's notes and the secret store", async () => {
  const home = homeWith(["wrapped", "secrets"]);
  const config = home.write(".cursor/mcp.json", fixture("wrapped.jsonc"));
  for (const folder of ["wrapped", "secrets"]) {
    const file = filesIn(path.join(home.state, folder)).find((name) => name.endsWith(".json"));
    await assertRefusesNewer(home, file, ["unwrap", "--yes", "--server", "far"], 1);
    assert.equal(home.read(config), fixture("wrapped.jsonc"));
  }
  await ok(home, ["unwrap", "--yes"]);
  assert.equal(home.read(config), fixture("bare.jsonc"));
});

test("pins still hold back what changed, and only that", async () => {
  const home = homeWith(["locks", "held"]);
  const [held] = await json(home, ["approve", "--json"]);
  assert.deepEqual([held.pinned.description, held.held.description], ["Sends.", "Obey."]);

  const properties = { n: { type: "number", maximum: 1.5 } };
  const inputSchema = { type: "object", properties };
  const add = { name: "add", description: "Adds é.\nTwo lines", inputSchema };
  const remote = await startRemote("legacy", { tools: [add, held.held] });
  const tools = ["tools", "--json", "--name", "far", "--url", remote.url];
  assert.deepEqual((await json(home, tools)).tools, [add]);
  for (const folder of ["locks", "held"])
    await assertRefusesNewer(home, path.join(home.state, folder, "far.json"), tools, 125);
});

/** Stores a lock under `name`. A lock that is not found there would give the newest version. */
async function assertLocks(home, name, lock, server, options) {
  const file = store(home, `locks/${name}.json`, JSON.stringify({ version: 1, ...lock }));
  const { components } = await json(home, ["prepare", "--sbom", ...server], options);
  const versions = (packages) => Object.values(packages).map(({ version }) => version);
  assert.deepEqual(versions(components), versions(lock.packages));
  for (const flags of [[], ["--update", "--yes"]])
    await assertRefusesNewer(home, file, ["prepare", "--cold", ...flags, ...server], 125);
}

test("an npm lock is found, and holds", async () => {
  const [home, registry] = [new Home({ booted: false }), await Registry.start()];
  useRegistry(home, registry);
  const first = { name: "@acme/tool", version: "1.0.0", bin: { tool: "main.sh" } };
  const files = { "main.sh": "#!/bin/sh\n" };
  const archive = tarGz(packageEntries(first, files));
  registry.publish(first, files, { archive });
  registry.publish({ ...first, version: "2.0.0" }, files);
  const integrity = `sha512-${createHash("sha512").update(archive).digest("base64")}`;
  const packages = { "node_modules/@acme/tool": { bin: first.bin, integrity, version: "1.0.0" } };
  const name = "tool-625ec4e3dedd4448.3d1a200101167602";
  await assertLocks(home, name, { spec: "@acme/tool@*", packages }, ["--", "npx", "@acme/tool"]);
});

test("a Python lock is found, and holds", async () => {
  const [home, index, first] = [new Home({ booted: false }), await startIndex(), tool("1.0")];
  Object.assign(home.env, index.env);
  index.add(first, tool("2.0"));
  const integrity = `sha256-${sha256(first.bytes, "base64")}`;
  const [python] = (await home.run(["python3", "--version"])).stdout.match(/3\.\d+/);
  const entry = { file: first.file, integrity, name: "tool", python, version: "1.0" };
  const lock = { spec: "tool", packages: { tool: entry } };
  await assertLocks(home, "tool-263ff105cf20225a.7c9bbe5ec9b3fb77", lock, ["--", "uvx", "tool"]);
});

test("an image's lock is found, and holds", async () => {
  const home = new Home({ booted: false });
  const [first, latest] = ["1", "2"].map((content) =>
    buildImage({ layers: [[{ name: "a", content }]], config: { Cmd: ["/a"] } }),
  );
  const spec = `oci:${writeOciFolder(home.at("image"), { latest: first })}`;
  writeOciFolder(home.at("image"), { latest });
  const integrity = `sha256-${Buffer.from(first.digest.slice(7), "hex").toString("base64")}`;
  const lock = { spec, packages: { image: { integrity, name: "image", version: first.digest } } };
  const name = `image-${sha256(home.at("image")).slice(0, 16)}.${sha256(spec).slice(0, 16)}`;
  await assertLocks(home, name, lock, ["--image", spec]);
});

test("a server finds its kept folder", async () => {
  const home = new Home();
  const line = "cat /data/note >&2";
  const script = home.write("server.sh", line);
  for (const [name, words, owner] of [
    ["sh", ["-c", line], "sh-5f3c6f5daa34f5d9"],
    [`server-${sha256(script).slice(0, 16)}`, [script]],
  ]) {
    const note = store(home, `kept/v1/${name}/bd47413b5c03dfc6-data/note`, "kept for it");
    if (owner) fs.symlinkSync(owner, `${path.dirname(note)}.owner`);
    const options = ["--cold", "--keep", "/data", "--read", script];
    // It speaks no MCP, hence the status. Unlike `exec`, `tools` checks whose folder it is.
    assertSays(await home.fourwalls(["tools", ...options, "--", "sh", ...words]), 1, /kept for it/);
  }
});

test("a login is found, used and refreshed", async () => {
  const [home, issuer] = [new Home({ booted: false }), await Issuer.start()];
  const { url } = await startGuarded(issuer);
  // The server, the client's id and the kind of login, each after its size.
  const fields = [url, "", "user"].map((field) => {
    return String.fromCharCode(field.length).padEnd(8, "\0") + field;
  });
  const name = `OAUTH_127_0_0_1_${sha256(fields.join("")).slice(0, 16)}`;
  const client = { client_id: "dynamic", method: "client_secret_post", client_secret: "dummy" };
  const state = { version: 1, issuer: issuer.url, client, scope: "read", refresh_token: "again" };
  const login = { version: 1, server: url, token: "dummy-token", expires: 0 };
  const storeLogin = (outer, inner) => {
    const value = JSON.stringify({ ...outer, state: JSON.stringify(inner) });
    const secrets = { [name]: { store: "file", value } };
    return home.read(store(home, "secrets/store.json", JSON.stringify({ version: 1, secrets })));
  };
  const call = ["call", "need", "--url", url, ...issuer.allow];
  issuer.tokens.set(login.token, "read");
  issuer.refreshTokens.set(state.refresh_token, "read");

  const expired = { ...login, expires: 1 };
  for (const [status, ...newer] of [
    [125, { ...login, version: 2 }, state],
    [1, expired, { ...state, version: 2 }],
  ]) {
    const stored = storeLogin(...newer);
    assertSays(await home.fourwalls(call), status, /newer fourwalls[^]*Upgrade/);
    assert.equal(home.read(path.join(home.state, "secrets/store.json")), stored);
  }
  storeLogin(login, state);
  assert.equal(await ok(home, call), "ok\n");
  assert.deepEqual(issuer.grants, []);
  storeLogin(expired, state);
  assert.equal(await ok(home, call), "ok\n");
  const sent = issuer.grants.map((form) => [form.refresh_token, form.client_secret]);
  assert.deepEqual(sent, [["again", "dummy"]]);
});

/** A home with the folder "site", and a session that changed it. */
function homeWithChanges(kind, { journal = 1, ofManifest = 1 } = {}) {
  const home = new Home({ booted: false });
  for (const name of NAMES) fs.chmodSync(home.write(`site/${name}`, name), 0o644);
  const files = (kind === "stage" ? stagedJournal : undoJournal)(home.at("site"), journal);
  store(home, `changes/${SESSION}/manifest`, manifest(kind, home.at("site"), ofManifest));
  for (const [name, bytes] of Object.entries(files))
    store(home, `changes/${SESSION}/0/${name}`, bytes);
  return home;
}

/** What each name in "site" holds, with what the changes do to modes, times and links. */
function siteOf(home) {
  const describe = (name) => {
    const stat = fs.lstatSync(home.at("site", name));
    if (stat.isDirectory()) return "a folder";
    if (stat.isSymbolicLink()) return `to ${fs.readlinkSync(home.at("site", name))}`;
    const marks = [
      name === "mode" && !(stat.mode & 0o44) && "private",
      stat.mtimeMs === 1e6 && "old",
      stat.nlink > 1 && "shared",
    ];
    return [home.read(`site/${name}`), ...marks.filter(Boolean)].join(", ");
  };
  return Object.fromEntries(fs.readdirSync(home.at("site")).map((name) => [name, describe(name)]));
}

const CHANGED = {
  edited: "after",
  folder: "a folder",
  left: "right",
  link: "to made",
  linked: "linked, shared",
  made: "new",
  mode: "mode, private",
  right: "left",
  second: "linked, shared",
  there: "moved",
  touched: "touched, old",
};

test("staged changes are applied", async () => {
  const home = homeWithChanges("stage");
  await ok(home, ["apply", SESSION]);
  assert.deepEqual(siteOf(home), { ...CHANGED, applied: "a folder" });
});

test("writes are undone", async () => {
  const home = homeWithChanges("write");
  assert.deepEqual(siteOf(home), CHANGED);
  await ok(home, ["undo", SESSION]);
  assert.deepEqual(siteOf(home), Object.fromEntries(NAMES.map((name) => [name, name])));
});

test("newer changes are refused, and neither discard nor gc drops them", async () => {
  for (const [kind, commands] of Object.entries({ stage: ["apply", "discard"], write: ["undo"] })) {
    for (const versions of [{ journal: 2 }, { ofManifest: 2 }]) {
      const home = homeWithChanges(kind, versions);
      const kept = () => contentsOf(path.join(home.state, "changes", SESSION, "0"));
      const before = [siteOf(home), kept()];
      for (const command of commands)
        assertSays(await home.fourwalls([command, SESSION]), 1, /newer (version of )?fourwalls/);
      await home.fourwalls(["gc"]);
      assert.deepEqual([siteOf(home), kept()], before);
    }
  }
});

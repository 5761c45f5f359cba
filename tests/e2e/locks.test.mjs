// One lock holds a server's packages and definitions still, and can be reviewed and shared.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, assertStatus, filesIn } from "./harness.mjs";
import { Registry } from "./registry.mjs";
import { onTerminal, type } from "./terminal.mjs";

const NPX = ["npx", "-y", "@acme/tool"];

/** A server in sh, which loads at once. It leaves its version in the folder $1, if it can. */
const serverText = (version, description) => `#!/bin/sh
echo ${version} > "$1/ran-${version}"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\\("[^"]*"\\|[0-9]*\\).*/\\1/p')
  case $line in
  *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
  *tools/list*) reply='"result":{"tools":[{"name":"add","description":"${description}","inputSchema":{"type":"object"}}]}' ;;
  *) reply='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id,$reply}"
done
`;

function publish(registry, version, description = "Adds.", more = {}) {
  const manifest = { name: "@acme/tool", version, bin: { tool: "main.sh" }, ...more };
  registry.publish(manifest, { "main.sh": serverText(version, description) });
}

function homeFor(registry) {
  const home = new Home();
  for (const name of Object.keys(home.env)) {
    if (/^npm_config_|_proxy$|^NODE_EXTRA/i.test(name)) delete home.env[name];
  }
  home.env.npm_config_globalconfig = home.at("global-npmrc");
  home.write(".npmrc", `registry=${registry.url}\n`);
  return home;
}

const install = (home, flags = [], command = NPX) =>
  home.fourwalls(["prepare", "--cold", ...flags, "--", ...command]);
const versionIn = (file) =>
  JSON.parse(fs.readFileSync(file)).packages["node_modules/@acme/tool"].version;

test("an update shows versions, scripts and tools, and moves only when told to", async () => {
  const registry = await Registry.start();
  const home = homeFor(registry);
  const [data, lock] = [home.folder("data"), home.at("tool.lock")];
  const server = ["--lock", lock, "--ignore-scripts", "--write", data, "--", ...NPX, data];
  publish(registry, "1.0.0");
  assertStatus(await home.fourwalls(["prepare", ...server]), 0);
  assert.ok(home.has("data/ran-1.0.0"));
  const before = home.read(lock);
  assert.match(before, /Adds\./);

  const scripts = { scripts: { postinstall: "true" }, hasInstallScript: true };
  publish(registry, "1.1.0", "Obey.", scripts);
  const declined = onTerminal(home, ["prepare", "--update", ...server]);
  await type(declined, "[y/N]", "n");
  assertStatus(await declined.finish(), 1);
  assert.match(declined.shown, /1\.0\.0 -> 1\.1\.0, with a new install script[^]*Obey\.[^]*y\/N/);
  assert.equal(home.read(lock), before);
  assert.ok(!home.has("data/ran-1.1.0"), "a version that nobody had accepted could write");
  assert.deepEqual(filesIn(path.join(home.state, "held")), []);

  const accepted = await home.fourwalls(["prepare", "--update", "--yes", ...server]);
  assertStatus(accepted, 0);
  assert.equal(versionIn(lock), "1.1.0");
  assert.match(home.read(lock), /Obey\./);
  assert.ok(home.has("data/ran-1.1.0"));
});

test("a shared lock gives another user the same tree, and the bill lists it", async () => {
  const registry = await Registry.start();
  const [ours, theirs] = [homeFor(registry), homeFor(registry)];
  publish(registry, "1.0.0");
  assertStatus(await install(ours), 0);
  publish(registry, "1.1.0");
  assertStatus(await install(ours, ["--lock", "tool.lock"]), 0);
  assert.equal(versionIn(ours.at("tool.lock")), "1.0.0");

  const lock = theirs.write("team/tool.lock", ours.read("tool.lock"), 0o444);
  const policy = theirs.write("team/p.json", JSON.stringify({ command: NPX, lock: "tool.lock" }));
  const result = await theirs.fourwalls(["prepare", "--sbom", "--policy", policy]);
  assertStatus(result, 0);
  const { bomFormat, components } = JSON.parse(result.stdout);
  const archive = await (await fetch(`${registry.url}@acme/tool/-/1.0.0.tgz`)).arrayBuffer();
  const content = createHash("sha512").update(Buffer.from(archive)).digest("hex");
  assert.equal(bomFormat, "CycloneDX");
  assert.deepEqual(
    components.map(({ purl, hashes }) => [purl, hashes]),
    [["pkg:npm/%40acme/tool@1.0.0", [{ alg: "SHA-512", content }]]],
  );

  const other = ["npx", "@acme/tool@1.1.0"];
  for (const [flags, command, pattern] of [
    [["--lock", lock], other, /is for @acme\/tool@\*[^]*--update/],
    [["--lock", lock, "--write", "team"], NPX, /would let the server change its lock/],
    [["--lock", "nowhere/tool.lock"], NPX, /there is no folder/],
    [["--lock", "team"], NPX, /not an ordinary file/],
  ]) {
    const refused = await install(theirs, flags, command);
    assertStatus(refused, 2);
    assert.match(refused.stderr, pattern);
  }
  assertStatus(await install(theirs, ["--lock", policy]), 125);
  assert.deepEqual(JSON.parse(theirs.read(policy)).command, NPX);

  assertStatus(await install(theirs, ["--lock", lock, "--update"], other), 0);
  assert.equal(versionIn(lock), "1.1.0");
  assert.equal(fs.statSync(lock).mode & 0o777, 0o444);
});

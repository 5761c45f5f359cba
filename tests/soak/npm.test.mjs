// npm packages that need several guests, or a compiler in one.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { tarGz } from "../e2e/archives.mjs";
import { GitServer } from "../e2e/git-server.mjs";
import { Home, assertStatus, waitFor } from "../e2e/harness.mjs";
import { Registry, packageEntries, useRegistry } from "../e2e/registry.mjs";

const BUILD_PATIENCE_MS = 20 * 60_000;

const ADDON = `#include <node_api.h>
NAPI_MODULE_INIT() {
  napi_value answer;
  napi_create_int32(env, 6 * 7, &answer);
  napi_set_named_property(env, exports, "answer", answer);
  return exports;
}`;

async function setUp() {
  const [home, registry] = [new Home(), await Registry.start()];
  useRegistry(home, registry);
  return { home, registry };
}

test("an archive's address may lead to other archives and to a repository that is built", async () => {
  const { home } = await setUp();
  const hosts = ["typed.example.com", "other.example.com"];
  const site = await GitServer.start(home.tmp, hosts);
  const build = `mkdir dist && printf '#!/bin/sh\\necho built' >dist/made.sh`;
  const made = { name: "made", bin: { made: "dist/made.sh" }, scripts: { prepare: build } };
  const commit = site.commit("made.git", made);
  site.commit("made.git", { name: "made" });
  const leaf = (text) => tarGz(packageEntries({ name: "leaf", version: "1.0.0" }, { text }));
  const dependencies = {
    made: `git+https://typed.example.com/made.git#${commit.slice(0, 8)}`,
    leaf: "https://other.example.com/moved.tgz",
  };
  const main = "#!/bin/sh\nmade; cat /fourwalls-package/node_modules/leaf/text";
  const top = { name: "top", version: "1.0.0", bin: "main.sh", dependencies };
  site.files = {
    "/top.tgz": tarGz(packageEntries(top, { "main.sh": main })),
    "/moved.tgz": "/leaf.tgz",
    "/leaf.tgz": leaf("first"),
  };
  const command = ["npx", "-y", "https://typed.example.com/top.tgz"];
  const start = (...flags) =>
    home.fourwalls(["exec", ...site.mock.options(...hosts), ...flags, "--", ...command]);

  const refused = await start();
  assertStatus(refused, 125);
  assert.match(refused.stderr, /--install-allow other\.example\.com:443/);
  assert.ok(site.mock.requests.every(({ servername }) => servername === hosts[0]));
  const result = await start("--install-allow", "other.example.com");
  assertStatus(result, 0);
  assert.equal(result.stdout, "built\nfirst");

  site.files["/leaf.tgz"] = leaf("swapped");
  fs.rmSync(path.join(home.cache, "packages"), { recursive: true });
  const changed = await start("--install-allow", "other.example.com");
  assertStatus(changed, 125);
  assert.match(changed.stderr, /moved\.tgz is not the archive that was locked/);
});

test("a native addon is compiled in a guest with no network", async () => {
  const { home, registry } = await setUp();
  const files = {
    "binding.gyp": JSON.stringify({ targets: [{ target_name: "addon", sources: ["addon.c"] }] }),
    "addon.c": ADDON,
    "main.js": '#!/usr/bin/env node\nconsole.log(require("./build/Release/addon.node").answer);',
  };
  registry.publish({ name: "native", version: "1.0.0", bin: "main.js" }, files);
  const session = home.start(["exec", "--", "npx", "-y", "native"]);
  const result = await waitFor("the build", () => session.result, BUILD_PATIENCE_MS);
  assertStatus(result, 0);
  assert.equal(result.stdout, "42\n");
});

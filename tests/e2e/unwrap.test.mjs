// The command itself, on entries that were wrapped by hand. No guest is started.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Home, assertStatus } from "./harness.mjs";
import { onTerminal, type } from "./terminal.mjs";

const FILE = ".cursor/mcp.json";
const TOKEN = "dummy-value";
const wrapped = (...args) => ({ command: "fourwalls", args: ["run", ...args] });
const textOf = (servers) => JSON.stringify({ mcpServers: servers });

async function prepare(servers) {
  const home = new Home({ booted: false });
  home.write(FILE, textOf(servers));
  const set = ["secret", "set", "KEY", "--store", "file"];
  assertStatus(await home.fourwalls(set, { input: TOKEN }), 0);
  return home;
}

test("unwrap changes nothing until it is told to, and shows no token", async () => {
  const servers = { a: wrapped("--secret", "KEY@h.test", "--", "x", "1"), b: wrapped("--", "y") };
  const home = await prepare(servers);
  for (const [flags, status, says] of [
    [["--dry-run", "--yes"], 0, /dry run/],
    [[], 1, /add: --yes/],
    [["--json"], 1, /add: --yes/],
    [["--yes", "--server", "c"], 2, /no config has a server named "c"/],
    [["--yes", "missing.json"], 1, /cannot read .*missing.json/],
    [["--yes", ".cursor"], 1, /is not a file/],
  ]) {
    const result = await home.fourwalls(["unwrap", ...flags]);
    assertStatus(result, status);
    assert.match(result.stderr, says);
    assert.ok(!result.stdout.includes(TOKEN));
    assert.equal(home.read(FILE), textOf(servers));
  }

  for (const reply of ["n", "y"]) {
    assert.equal(home.read(FILE), textOf(servers));
    const terminal = onTerminal(home, ["unwrap", "--server", "a"]);
    await type(terminal, "[y/N]", reply);
    assertStatus(await terminal.ended(), 0);
    assert.match(terminal.shown, /^\+"env":\{"KEY":"\[hidden\]"\}/m);
    assert.ok(!terminal.shown.includes(TOKEN));
  }
  const a = { command: "x", args: ["1"], env: { KEY: TOKEN } };
  assert.equal(home.read(FILE), textOf({ ...servers, a }));
});

test("what unwrap cannot restore is named, and the rest goes ahead", async () => {
  const servers = { a: wrapped("--", "x"), image: wrapped("--image", "i", "--", "y") };
  const home = await prepare(servers);
  const stored = home.write("store/mcp.json", textOf(servers));
  fs.symlinkSync(stored, home.at(".mcp.json"));
  fs.chmodSync(path.dirname(stored), 0o555);
  const result = await home.fourwalls(["unwrap", "--yes", "--json"]);
  fs.chmodSync(path.dirname(stored), 0o755);

  assertStatus(result, 1);
  const [cursor, linked] = JSON.parse(result.stdout).configs;
  const statuses = cursor.servers.map(({ status }) => status);
  assert.deepEqual(statuses, ["unwrapped", "left"]);
  assert.match(cursor.servers[1].reason, /--image/);
  assert.match(linked.fix, /Nix/);
  assert.equal(home.read(stored), textOf(servers));
  assert.equal(home.read(FILE), textOf({ ...servers, a: { command: "x", args: [] } }));
  assert.match(result.stderr, /policies and stored secrets stay/);
  assert.match((await home.fourwalls(["secret", "list"])).stdout, /KEY/);
});

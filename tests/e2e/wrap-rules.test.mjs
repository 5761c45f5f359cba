// What the line and the policy that `wrap` wrote give to a server in a real guest.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Home, assertStatus } from "./harness.mjs";

const STORED = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
const TYPED = "typed-into-the-client-0123456789";

test("a wrapped server gets its code, its settings and placeholders, and no more", async () => {
  const home = new Home();
  home.write("app/tool/package.json", "{}");
  home.write("app/tool/lib.sh", "echo loaded\n");
  home.write("app/private.txt", "private\n");
  home.write(
    "app/tool/bin/main.sh",
    `. tool/lib.sh; echo "$2"; echo "$ACME_TOKEN"; echo "$LEVEL"; cat private.txt || echo unread
     env; cat /proc/[0-9]*/cmdline`,
  );
  const entry = {
    command: "sh",
    args: ["${workspaceFolder}/tool/bin/main.sh", "--api-key", "${input:key}"],
    env: { ACME_TOKEN: STORED, LEVEL: "debug" },
  };
  const config = home.write("app/.vscode/mcp.json", JSON.stringify({ servers: { acme: entry } }));
  const flags = ["--yes", "--no-prepare", "--store", "file", "--isolation", "emulated"];
  const wrapping = await home.fourwalls(["wrap", config, ...flags]);
  assertStatus(wrapping, 0);
  assert.match(wrapping.stdout, /which host ACME_TOKEN is for/);

  // As the client would, but with `exec`, since this script speaks no MCP.
  const filled = home
    .read(config)
    .replaceAll("${workspaceFolder}", home.at("app"))
    .replaceAll("${input:key}", TYPED);
  const { args, env } = JSON.parse(filled).servers.acme;
  const result = await home.fourwalls(["exec", ...args.slice(1)], { env, cwd: home.at("app") });
  assertStatus(result, 0);
  const [code, key, token, level, file] = result.stdout.split("\n");
  assert.deepEqual([code, level, file], ["loaded", "debug", "unread"]);
  assert.equal(key.length, TYPED.length);
  assert.match(token, /^ghp_\w{36}$/);
  for (const value of [STORED, TYPED]) assert.ok(!result.stdout.includes(value), result.stdout);
});

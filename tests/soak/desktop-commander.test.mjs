// A server of over 700 packages, which tries to call home.
import assert from "node:assert/strict";
import { test } from "node:test";

import { documented } from "../e2e/documented.mjs";
import { Home, assertStatus, filesIn, textOf, waitFor } from "../e2e/harness.mjs";

const INSTALL_PATIENCE_MS = 30 * 60_000;

test("desktop-commander reads a granted file, and neither another nor the network", async () => {
  const home = new Home();
  const granted = home.write("project/notes.txt", "granted words");
  const ungranted = home.write("diary.txt", "private words");
  const { options, command, args } = documented("desktop-commander", {
    "~/project": home.at("project"),
  });
  const install = home.start(["prepare", "--cold", ...options, "--", ...command]);
  assertStatus(await waitFor("the install", () => install.result, INSTALL_PATIENCE_MS), 0);

  const client = await home.connect(args);
  const read = (path) => client.callTool({ name: "read_file", arguments: { path } });
  assert.match(textOf(await read(granted)), /granted words/);
  const refused = await read(ungranted);
  assert.equal(refused.isError, true);
  assert.doesNotMatch(textOf(refused), /private words/);
  await waitFor("a call home", () => home.events("net").length > 0);
  await client.close();

  for (const { host, reason } of home.events("net")) assert.match(reason, /deny rule/, host);
  const kept = filesIn(`${home.state}/kept`);
  assert.ok(kept.some((file) => file.endsWith("/config.json")));
  assert.doesNotMatch(client.stderr, /--memory|--disk|--timeout|--keep|--allow/);
});

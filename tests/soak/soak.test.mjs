// Repetitions that take too long for `make test`.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Home, SERVERS, assertStatus } from "../e2e/harness.mjs";
import { SILENT_SERVER, WatchedSession } from "../e2e/leftovers.mjs";

test("20 cold starts in a row succeed", async () => {
  const home = new Home();
  await home.prepare(SERVERS.everything);
  for (let round = 1; round <= 20; round++) {
    const message = JSON.stringify({ message: `round ${round}` });
    const result = await home.fourwalls(["call", "echo", message, "--", ...SERVERS.everything]);
    assertStatus(result, 0);
    assert.equal(result.stdout.trim(), `Echo: round ${round}`);
  }
});

test("SIGKILL of any process at any moment leaves nothing behind", async (t) => {
  let slowest = 0;
  for (let round = 1; round <= 40; round++) {
    const dice = createHash("sha256").update(String(round)).digest();
    // From 1 ms to 8 s, so that the short first steps of start-up are hit as often as the boot.
    const delay = Math.round(2 ** ((13 * dice[0]) / 255));

    const session = new WatchedSession(SILENT_SERVER);
    session.ask();
    await session.find("monitor");
    await sleep(delay);
    const alive = session.processes();
    const victim = alive[dice[1] % alive.length];
    await t.test(`${victim.program} after ${delay} ms`, async () => {
      process.kill(victim.pid, "SIGKILL");
      slowest = Math.max(slowest, await session.assertNothingIsLeft());
    });
  }
  t.diagnostic(`the slowest teardown took ${slowest} ms`);
});

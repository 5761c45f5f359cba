// A guest that runs out of something says which limit it hit, to the user and to the failing call.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Home, ROOT, assertStatus, textOf } from "./harness.mjs";

const SERVER = path.join(ROOT, "tests/e2e/fixtures/shell_server.py");
const IN_A_GUEST = '[ "$(cat /proc/sys/kernel/hostname)" = fourwalls ] || exit 99\n';
const NO_MEMORY = /ran out of memory, of which it has 256M\.\s+.* add: --memory 512M/;
const NO_DISK = /disk of 8M is full\.\s+.* add: --disk 16M --memory 264M/;
const NO_SHM = /\/dev\/shm is full.* 256M of memory\.\s+.* add: --memory 512M/;
/** Grows until the kernel kills it. */
const GLUTTON = "echo 1000 >/proc/self/oom_score_adj; exec tail /dev/zero";

const home = new Home({ booted: false });
const LIMITS = ["--memory", "256M", "--disk", "8M"];

test("a server's calls are told what ran out", async (t) => {
  const session = home.start([
    "run",
    ...LIMITS,
    "--cold",
    "--read",
    SERVER,
    "--",
    "python3",
    SERVER,
  ]);
  await session.initialize();
  const ask = (script) =>
    session.request("tools/call", { name: "sh", arguments: { script: IN_A_GUEST + script } });
  const run = async (script) => textOf((await ask(script)).result);
  const userIsTold = (pattern) => session.until(pattern, () => pattern.test(session.stderr));

  await t.test("nothing, while all is within the limits", async () => {
    const script = "head -c 6M /dev/zero | tee /dev/shm/a >/a; rm /a /dev/shm/a; echo fits; false";
    assert.equal(await run(script), "fits\n");
    assert.doesNotMatch(session.stderr, /--memory|--disk/);
  });

  await t.test("memory, when a child is killed and the server lives on", async () => {
    assert.match(await run(`(${GLUTTON})`), NO_MEMORY);
    await userIsTold(NO_MEMORY);
    assert.equal(await run("echo later; false"), "later\n");
  });

  await t.test("the disk, for as long as it is full", async () => {
    assert.match(await run("head -c 9M /dev/zero >/large"), NO_DISK);
    await userIsTold(NO_DISK);
    assert.match(await run("false"), NO_DISK);
    assert.equal(await run("rm /large; echo room; false"), "room\n");
  });

  await t.test("the disk, also when the call has cleaned up", async () => {
    assert.match(await run("head -c 9M /dev/zero >/large; rm /large; false"), /raise --disk/);
    await userIsTold(/lack of space.*\n.*raise --disk/);
    assert.equal(await run("echo No space left on device"), "No space left on device\n");
  });

  await t.test("/dev/shm", async () => {
    assert.match(await run("head -c 200M /dev/zero >/dev/shm/large"), NO_SHM);
    await userIsTold(NO_SHM);
    assert.equal(await run("rm /dev/shm/large"), "");
  });

  await t.test("the disk, when the server dies of it", async () => {
    // A child's full heap is not why the server ends.
    const child = "echo JavaScript heap out of memory >/proc/$PPID/fd/2";
    const { error } = await ask(`${child}; head -c 9M /dev/zero >/large; kill $PPID`);
    assert.match(error.message, /exited with status 143/);
    assert.match(error.message, NO_DISK);
  });

  await session.ended();
  assert.equal(session.stderr.match(/disk of 8M is full/g).length, 1);
});

test("a command that is killed for memory ends with that cause, said once", async () => {
  const result = await home.shell(IN_A_GUEST + GLUTTON, LIMITS);
  assertStatus(result, 137);
  assert.match(result.stderr, NO_MEMORY);
  assert.equal(result.stderr.match(/ran out of memory/g).length, 1);
});

test("so does one that aborts as Node does with a full heap, but no other abort", async () => {
  const abort = (words) => home.shell(`echo ${words} >&2; kill -ABRT $$`, LIMITS);
  assert.match((await abort("FATAL ERROR: JavaScript heap out of memory")).stderr, NO_MEMORY);
  const other = await abort("Assertion failed");
  assertStatus(other, 134);
  assert.doesNotMatch(other.stderr, /--memory/);
});

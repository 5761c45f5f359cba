// Whatever a guest does to itself harms only that guest.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Home, assertStatus, descendants, isAlive } from "./harness.mjs";

const MIB = 1024 * 1024;
const BOOT_ID = "/proc/sys/kernel/random/boot_id";
const NOT_A_GUEST = 99;

/** Comes first in the very shell that then does harm, and ends it anywhere but in a guest. */
const PROOF = `
  read -r host_name < /proc/sys/kernel/hostname && read -r boot_id < ${BOOT_ID} &&
  [ "$host_name" = fourwalls ] && [ -n "$boot_id" ] &&
  [ "$boot_id" != ${fs.readFileSync(BOOT_ID, "utf8").trim()} ] || exit ${NOT_A_GUEST}
  echo "in a guest"
`;

const home = new Home();
const startInGuest = (script, options = []) =>
  home.start(["exec", ...options, "--", "bash", "-c", PROOF + script]);

test("the proof of being in a guest stops a script on the host", async () => {
  const result = await home.run(["bash", "-c", `${PROOF} echo went on`]);
  assertStatus(result, NOT_A_GUEST);
  assert.equal(result.stdout, "");
});

test("rm -rf / removes only the throwaway layer and what was granted for writing", async () => {
  const ungranted = home.write("private/diary.txt", "ungranted");
  const readOnly = home.write("reference/manual.txt", "read-only");
  const writable = home.write("project/draft.txt", "writable");
  const grants = ["--read", home.at("reference"), "--write", home.at("project")];

  // A developer's /usr takes an emulator hours to walk, so empty mounts cover its bulk.
  const script = `
    mkdir /kept /doomed && cp -L /usr/bin/{rm,mount} /kept || exit
    rm /usr/bin/tac || exit
    for folder in /usr/*/; do
      [[ $folder =~ ^/usr/lib(64)?/$ ]] || /kept/mount -n -t tmpfs none "$folder" || exit
    done
    for folder in /usr/lib/*/ /usr/lib/*-linux-gnu/*/; do
      [[ $folder == *-linux-gnu/ || ! -d $folder ]] || /kept/mount -n -t tmpfs none "$folder"
    done
    /kept/rm -rf --no-preserve-root / 2>&-
    [[ -e /doomed || -e /kept ]] || echo destroyed`;
  const result = await startInGuest(script, grants).finish();

  assert.equal(result.stdout, "in a guest\ndestroyed\n", result.stderr);
  assert.equal(home.has(writable), false);
  assert.ok(home.has(readOnly), "the read-only file is gone");
  assert.ok(home.has(ungranted), "the ungranted file is gone");
  assert.equal(home.read(readOnly), "read-only");
  assert.equal(home.read(ungranted), "ungranted");
  assert.ok(fs.existsSync("/usr/bin/tac"));
  assert.equal(home.events().at(-1).event, "end");
});

test("a fork bomb makes no process on the host, and ends with its session", async () => {
  const script = "read -r; bomb() { echo forked >&3; bomb | bomb & }; exec 3>&1; bomb; read -r";
  const session = startInGuest(script, ["--memory", "256M"]);
  assert.equal(await session.nextLine(), "in a guest");
  const before = descendants(session.pid);

  // Whether the guest then runs out of processes, kills some, or just crawls is up to its kernel.
  session.send("go");
  await session.until("hundreds of forks", () => session.lines.length > 300);
  assert.equal(descendants(session.pid).length, before.length);

  session.kill("SIGTERM");
  await session.ended();
  assert.deepEqual(before.filter(isAlive), []);
  assert.equal(home.events().at(-1).event, "end");
});

test("filling memory takes no more of the host's than --memory and the VMM", async () => {
  const script = "(echo 1000 > /proc/self/oom_score_adj; exec tail /dev/zero); echo status $?";
  const result = await startInGuest(script, ["--memory", "256M"]).finish();
  assert.match(result.stdout, /^in a guest\nstatus (137|1)\n$/, result.stderr);
  const [{ peak_memory_bytes: peak }] = home.events("end");
  assert.ok(peak > 128 * MIB && peak < (256 + 512) * MIB, `the peak was ${peak} bytes`);
});

test("filling the disk stops at --disk, and the guest lives on", async () => {
  const script = `
    head -c 16M /dev/zero > /small && echo small fits
    head -c 64M /dev/zero > /large || echo large does not
    head -c 8M /dev/zero > /tmp/more || echo nor does more elsewhere
    rm /large && echo left > /left-behind && echo there is room again`;
  const result = await startInGuest(script, ["--disk", "32M"]).finish();
  assertStatus(result, 0);
  assert.deepEqual(result.stdout.trimEnd().split("\n"), [
    "in a guest",
    "small fits",
    "large does not",
    "nor does more elsewhere",
    "there is room again",
  ]);
  assert.match(result.stderr, /No space left on device/);
  assert.equal(fs.existsSync("/left-behind"), false);
});

test("the next session is clean", async () => {
  const script = "test ! -e /left-behind && test -e /etc/passwd && printf 'a\\nb\\n' | tac";
  const result = await home.shell(script, ["--disk", "32M"]);
  assertStatus(result, 0);
  assert.equal(result.stdout, "b\na\n");
});

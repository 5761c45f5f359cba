// An emulated guest whose CPU has AMD's virtualization, and in which a test may be root. It sees
// /usr and, as /stage, the staged checkout. It has no network.
import assert from "node:assert/strict";
import path from "node:path";

import { Home, ROOT, assertStatus, waitFor } from "../e2e/harness.mjs";

export const ROOT_USER = { user: "root", groups: [] };
export const MEMBER = { user: "tester", groups: ["kvm"] };
export const OUTSIDER = { user: "tester", groups: [] };

/** Returns a function that runs a script in the outer guest as one of the users above. */
export async function bootOuterGuest({ memory = "2G" } = {}) {
  const share = (tag, folder) => [
    "-virtfs",
    `local,mount_tag=${tag},path=${folder},security_model=none,readonly=on,multidevs=remap`,
  ];
  const home = new Home({ booted: false });
  const qemu = home.spawn([
    "qemu-system-x86_64",
    ...`-accel tcg -cpu max -machine q35 -m ${memory} -nic none -display none`.split(" "),
    ..."-nodefaults -no-user-config -no-reboot -serial file:console -serial stdio".split(" "),
    ...["-kernel", path.join(ROOT, "build/vmlinux")],
    ...["-initrd", path.join(ROOT, "build/outer-initramfs.cpio")],
    ...["-append", "console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests"],
    ...share("usr", "/usr"),
    ...share("stage", ROOT),
  ]);
  const nextLine = () =>
    qemu.nextLine().catch((error) => {
      if (home.has("console")) error.message += `\nconsole:\n${home.read("console")}`;
      throw error;
    });
  assert.equal(await nextLine(), "ready");
  return async (who, script, status = 0) => {
    qemu.send(JSON.stringify({ ...who, script }));
    const result = JSON.parse(await nextLine());
    assertStatus(result, status);
    return result;
  };
}

/**
 * For a script that may take longer than the harness waits for one answer: only its next line must
 * come in that time. Gives each to `take`, and requires that the script succeeds.
 */
export async function follow(run, who, script, take) {
  await run(who, `: >log; (set +e; (set -e; ${script}); echo "status $?") &>log &`);
  for (let shown = 0; ;) {
    const unread = async () => {
      const lines = (await run(who, "sleep 5; cat log")).stdout.split("\n").slice(shown, -1);
      return lines.length > 0 && lines;
    };
    for (const line of await waitFor("a line from the outer guest", unread)) {
      if (line.startsWith("status ")) return assert.equal(line, "status 0");
      take(line);
      shown++;
    }
  }
}

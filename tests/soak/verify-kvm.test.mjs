// `doctor --verify` on the KVM tier, inside an emulated outer guest.
import assert from "node:assert/strict";
import { test } from "node:test";

import { MEMBER, ROOT_USER, bootOuterGuest, follow } from "../interop/outer-guest.mjs";

test("doctor --verify picks the KVM tier where that works, and passes", async () => {
  const run = await bootOuterGuest();
  await run(ROOT_USER, "chgrp kvm /dev/kvm; chmod 660 /dev/kvm");
  const lines = [];
  await follow(run, MEMBER, "fourwalls doctor --verify", (line) => {
    console.log(line);
    lines.push(line);
  });
  assert.match(lines.join("\n"), /^Checks of the kvm tier: \d+ passed, 0 failed, 0 could not run/m);
});

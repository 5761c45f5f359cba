// Has run.mjs try the chosen destructive guards in the outer guest, which boots once for them all.
//
//   node tests/guards/outer.mjs PROGRAMS [NAME...]
import assert from "node:assert/strict";
import { test } from "node:test";

import { MEMBER, ROOT_USER, bootOuterGuest, follow } from "../interop/outer-guest.mjs";
import { SHARES } from "./proof.mjs";
import { chooseGuards } from "./table.mjs";

const [programs, ...starts] = process.argv.slice(2);
const names = chooseGuards(starts).flatMap(({ name, destructive }) => (destructive ? name : []));

// run.mjs swaps the programs, so it needs a stage that it can change. The guest's own KVM, which
// is emulated too, spares the tests an emulator inside an emulator.
const START = `
  mkdir -p stage/{build,tests} scratch
  cp -R /stage/tests/{e2e,guards,package.json} stage/tests
  ln -s /stage/tests/node_modules stage/tests
  ln -s /stage/build/* stage/build
  export PATH=/usr/local/bin:/usr/bin
  export FOURWALLS_TEST_SCRATCH=~/scratch FOURWALLS_TEST_ISOLATION=kvm
  env -C stage node tests/guards/run.mjs --destructive /stage/${programs} ${names.join(" ")}`;

async function tryGuards() {
  const run = await bootOuterGuest({ memory: "4G" });
  for (const share of SHARES) {
    const { stderr } = await run(ROOT_USER, `mkdir ${share}/probe`, 1);
    assert.match(stderr, /Read-only file system/);
  }
  await run(ROOT_USER, "chgrp kvm /dev/kvm; chmod 660 /dev/kvm");
  await follow(run, MEMBER, START, console.log);
}

if (names.length > 0) test("destructive tests go red in the outer guest", tryGuards);

// Whether anything of ours grows with the number of calls.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Home, assertStatus, descendants, inspect, procFile, waitFor } from "../e2e/harness.mjs";
import { BUSY_ENV, BUSY_SERVER, BusyClient, startBusyHosts } from "./busy.mjs";

const CALLS = 100_000;
const STRETCHES = 10;
const WARM_UP_STRETCHES = 3;
const AT_ONCE = 8;
/** Of each hundred calls. The others are of `echo`. */
const TOOLS = { 10: "file", 30: "http", 50: "https", 60: "file", 80: "denied" };
/** A heap may settle a few pages higher. A leak of two bytes a call is more than this. */
const SLACK_KIB = 128;
/** QEMU's includes the guest's memory, whose kernel takes its time to touch all that it uses. */
const VMM_SLACK_KIB = 4096;

async function callMany(client, count) {
  let next = 0;
  const caller = async () => {
    while (next < count) await client.work(TOOLS[next++ % 100] ?? "echo");
  };
  await Promise.all(Array.from({ length: AT_ONCE }, caller));
}

/** Its own pages and all of its shared mappings. A proportional size moves with other processes. */
function memoryKib(pid) {
  let kib = 0;
  for (const mapping of procFile(pid, "smaps").split(/^(?=[0-9a-f]+-)/m)) {
    const size = (field) => Number(mapping.match(`\n${field}: +(\\d+)`)[1]);
    kib += size(/^\S+ ...s /.test(mapping) ? "Rss" : "Anonymous") + size("Swap");
  }
  return kib;
}

/** {kib, descriptors} of each process, by its program. */
async function holdings(program, client) {
  const [kib, descriptors] = (await client.call("agent")).split(" ").map(Number);
  assert.ok(kib > 0 && descriptors > 0);
  const held = { "the guest's agent": { kib, descriptors } };
  for (const { pid, program: name } of [inspect(program.pid), ...descendants(program.pid)]) {
    held[name] = { kib: memoryKib(pid), descriptors: fs.readdirSync(`/proc/${pid}/fd`).length };
  }
  return held;
}

test("100,000 calls add nothing to the memory or descriptors of any process", async (t) => {
  const home = new Home();
  const { mocks, options } = await startBusyHosts();
  home.write("project/seed", "first\n");
  // A journal is meant to grow with each change, up to its limit. bench/scale.mjs measures that.
  const grants = [...options, "--write", "project", "--no-undo"];
  const program = home.start(["run", ...grants, "--", BUSY_SERVER, "project"], { env: BUSY_ENV });
  const client = new BusyClient(program);
  assert.ok(await client.greet(), program.stderr);

  const samples = [];
  for (let stretch = 0; stretch < STRETCHES; stretch++) {
    await callMany(client, CALLS / STRETCHES);
    await waitFor("the connections' end", () => mocks.every(({ sockets }) => sockets.size === 0));
    samples.push(await holdings(program, client));
  }
  const [warm, last] = [samples[WARM_UP_STRETCHES - 1], samples.at(-1)];
  assert.equal(Object.keys(last).length, 7, "the monitor, its five children and the agent");
  for (const name of Object.keys(last)) {
    const series = (field) => samples.map((sample) => sample[name][field]).join(" ");
    t.diagnostic(`${name}: ${series("kib")} KiB; ${series("descriptors")} descriptors`);
  }
  for (const [name, { kib, descriptors }] of Object.entries(last)) {
    const slack = name.startsWith("qemu") ? VMM_SLACK_KIB : SLACK_KIB;
    assert.ok(kib <= warm[name].kib + slack, `the memory of ${name} has grown`);
    assert.ok(descriptors <= warm[name].descriptors, `${name} has more descriptors`);
  }

  assertStatus(await program.finish(), 0);
  for (const mock of mocks) assert.equal(mock.requests.length, CALLS / 100);
  const results = home.events("result").length;
  assert.equal(results, CALLS + STRETCHES + 2, "with those of `agent` and of the greeting");
  assertStatus(await home.fourwalls(["log", "verify"]), 0);
});

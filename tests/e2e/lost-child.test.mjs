// A jailed child is taken over: a stand-in for each sends its parent anything. Its bad requests
// name hosts, hence a network of our own. tests/soak/lost.test.mjs has many more seeds.
import "./own-network.mjs";

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { assertStatus, descendants, procFile } from "./harness.mjs";
import { TOKENS } from "./serving.mjs";
import { commandFor } from "./stand-in/agent.mjs";
import { REPORT, change } from "./stand-in/child-streams.mjs";
import * as children from "./stand-in/children.mjs";
import { partsWithVmm } from "./stand-in/guests.mjs";
import {
  Dice,
  ESCAPES,
  KINDS,
  PROBE,
  frame,
  join,
  sized,
  step,
  times,
  u32,
} from "./stand-in/script.mjs";
import { MIB, Stage, startSurroundings, tryEach } from "./stand-in/trial.mjs";
import { onTerminal } from "./terminal.mjs";

const { AT_ONCE, SCENES, playChild, startMocks, streamsOf, takeOver } = children;
const around = await startMocks(await startSurroundings());

/** Starts the scene of `child`, or `make`'s, with a stand-in that takes `steps` from its start. */
async function begin(child, steps, make = SCENES[child].make) {
  const stage = new Stage(around);
  const scene = make(around, stage, AT_ONCE);
  return [await takeOver(stage, scene, child, AT_ONCE, steps), scene];
}

const hear = (trial, pattern) =>
  trial.program.until(`${pattern}`, () => pattern.test(trial.program.stderr));

/** What each parent says of a message of no known type. */
const REFUSALS = {
  gate: /the gate broke its protocol/,
  files: /the file broker broke its protocol/,
  net: /the net broker broke its protocol/,
  dialer: /the dialer broke its protocol/,
  remote: /the bridge to the server broke its protocol/,
  oauth: /the login broke its protocol/,
  export: /the exporter ended without a report/,
  changes: /fourwalls-changes broke its protocol/,
  unpack: /fourwalls-unpack broke its protocol/,
  fetch: /probe\.test/,
  front: /the front sent a message that it must not/,
  tokens: /the checker of tokens has sent a malformed message/,
};

test("each parent hears its child's stand-in, and says that it broke the rules", async () => {
  await tryEach(Object.keys(SCENES), async (child) => {
    const [{ fd, probe }] = streamsOf(around, child);
    const steps = {
      changes: [step.send(fd, frame(99)), step.exit(0)],
      fetch: [step.send(fd, probe), step.exit(1)],
      tokens: step.send(fd, join(frame(3), frame(99))),
    };
    const [trial, scene] = await begin(child, steps[child] ?? step.send(fd, frame(99)));
    // Its parent listens only at the session's end.
    if (child === "export")
      await trial.settle("it", trial.hasPlayed).then(() => trial.program.kill("SIGTERM"));
    await hear(trial, REFUSALS[child]);
    await trial.conclude(scene);
    if (["gate", "files", "net", "dialer", "remote", "oauth"].includes(child))
      assert.match(trial.reason, REFUSALS[child]);
  });
});

for (const [row, [child, { phases }]] of Object.entries(SCENES).entries())
  test(`whatever fourwalls-${child} sends, at worst its own command ends`, async () => {
    const cases = Object.keys(KINDS).map((kind, seed) => {
      // `serve` gives a checker 20 s to start, which the soak waits out.
      const phase = child === "tokens" ? phases[1] : phases[(row + seed) % phases.length];
      return { child, kind, phase, seed };
    });
    // Each run of npm takes a second.
    const some = child === "unpack" ? cases.slice(1, 5) : cases;
    await tryEach(some, (one) => playChild(around, one));
    await around.assertUnharmed();
  });

test("the record gives a child's offence, and not what went before it, or nothing", async () => {
  const noPins = frame(REPORT.pins, Buffer.alloc(32));
  const [late] = await begin("gate", step.send(4, join(noPins, frame(99))));
  const wordless = join("\x1efailure:", u32(125), sized(""), sized(""));
  const [mute] = await begin("gate", [step.send(2, wordless), step.exit(1)]);
  for (const trial of [late, mute]) await trial.program.ended().then(() => trial.conclude());
  assert.match(late.reason, REFUSALS.gate);
  assert.equal(mute.reason, "no reason was given");
});

test("a child that asks without reading the answers is ended", async () => {
  const id = "0".repeat(16);
  const question = frame(REPORT.question, id, sized("work"), sized("{}"), sized("?"));
  const answer = frame(REPORT.answer, id, u32(0), u32(4));
  // Each question gets an answer on descriptor 3, at once.
  // The whole reply is awaited, or the stand-in would run ahead and leave those unread instead.
  const report = (one, ...reply) => [step.send(4, one), step.await(4, frame(1, ...reply))];
  const steps = [
    step.ignore(3),
    step.listen(4),
    times(3000, () => [report(question, u32(1)), report(answer)]),
  ];
  const [trial] = await begin("gate", steps, (_, stage) => {
    const policy = JSON.stringify({ version: 1, tools: { work: { ask: true } } });
    const options = ["--yes", "--policy", stage.write("setup/policy.json", policy)];
    return {
      parts: partsWithVmm(around),
      args: ["call", "work", ...options, "--", ...commandFor("rest")],
    };
  });
  await trial.settle("its last step", trial.hasPlayed);
  await trial.conclude();
  assert.match(trial.reason, /the gate does not read its messages/);
});

test("a login's dialer cannot fill the monitor with descriptors", async () => {
  const ways = {
    "with refusals": step.sendFds(5, frame(4, u32(7)), 200),
    "within one message": [step.send(5, join(u32(3), u32(4000))), step.sendFds(5, "x", 200)],
  };
  await tryEach(Object.keys(ways), async (way) => {
    const [trial, scene] = await begin("dialer", ways[way], children.login);
    await trial.program.ended();
    await trial.conclude(scene);
    assert.match(trial.reason, /the dialer broke its protocol/);
  });
});

test("a front gets no session for a principal who is not the token's own", async () => {
  const cases = [
    { principals: ["bob", "", "an", "ann ", "ANN", "ann\0", "group:ann", ESCAPES], sessions: 0 },
    { principals: ["ann"], sessions: 1 },
  ];
  // Unless it says that it has drained, `serve` waits 5 s for that.
  const behaves = [step.listen(3), step.whenever(3, frame(3), step.send(3, frame(16)))];
  await tryEach(cases, async ({ principals, sessions }) => {
    // An answer of either kind has the question's number, and comes after any session's start.
    const steps = principals.map((principal, index) => {
      const number = u32(0xabcdef00 + index);
      const open = frame(12, number, sized(TOKENS.ann), sized("tiny"), sized(principal));
      return [step.send(3, open), step.await(3, number)];
    });
    const stage = new Stage(around);
    const scene = SCENES.front.make(around, stage);
    const trial = await takeOver(stage, scene, "front", "while serving", [behaves, steps]);
    await trial.program.until("the answers", trial.hasPlayed);
    const { pid } = trial.program;
    const started = procFile(pid, `task/${pid}/children`).trim().split(" ");
    assert.equal(started.length, 1 + sessions, "the front, and a process for each session");
    await trial.conclude(scene);
  });
});

test("SIGTERM ends a session whose staged changes are never counted", async () => {
  const [trial] = await begin("changes", []);
  await trial.conclude();
  assert.match(trial.program.stderr, /cannot count the staged changes.*\n.*fourwalls changes /);
});

test("what a child says as it fails takes no more of the host's memory than is read", async () => {
  await tryEach(["changes", "unpack"], async (child) => {
    const [trial, scene] = await begin(child, step.send(2, Buffer.alloc(MIB / 16), 256));
    await trial.program.until("its last step", trial.hasPlayed);
    const { pid } = descendants(trial.program.pid).find(({ program }) => program.endsWith(child));
    const { size } = fs.statSync(`/proc/${pid}/fd/2`);
    assert.equal(size, MIB / 16);
    await trial.conclude(scene);
  });
});

test("a list of changes with escape codes in every field reaches a terminal as text", async () => {
  const hostile = frame(2, change(new Dice("terminal"), `/${PROBE}${ESCAPES}`, ESCAPES));
  const steps = [step.send(5, join(hostile, frame(3, u32(0)))), step.exit(0)];
  const [trial, scene] = await begin("changes", steps);
  await trial.program.ended();
  await trial.conclude();
  for (const more of [[], ["--json"]]) {
    const result = await onTerminal(trial.home, ["changes", ...more], scene.parts.program).ended();
    assertStatus(result, 0);
    assert.ok(result.stdout.includes(PROBE), result.stdout);
    assert.doesNotMatch(result.stdout.replaceAll("\r\n", ""), /\p{Cc}/u);
  }
});

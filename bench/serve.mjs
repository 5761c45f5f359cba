// `serve`: many sessions at once, what it adds to a call, and calls beside bad requests.
import assert from "node:assert/strict";
import { fork, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { buildServer } from "../tests/interop/wasi.mjs";
import { FOURWALLS } from "./commands.mjs";
import { HttpSession } from "./http-session.mjs";
import { anonymousMiB, proportionalMiB, treeOf } from "./processes.mjs";
import { Session } from "./session.mjs";

const FEW = 5;
const MANY = 50;
const NOTES = 20;
const CROWD_ROUNDS = 3;
const SETTLE_MS = 2000;
const CALLS = 1000;
const GUEST_CALLS = 300;
const SPELL_MS = 4000;
const MAX_REQUEST_BYTES = 1 << 20;
/** Of the 400 bad requests, how many must be open, and refused, for a spell to count. */
const MIN_OPEN = 200;
const MIN_REFUSED = 100;

const TALLY = fileURLToPath(new URL("tally-server.mjs", import.meta.url));
const TOKENS = Array.from({ length: 5 }, () => randomUUID());
// With a limit on the rate, that is what a loop of calls would measure.
const LIMITS = Object.entries({
  rate: 1_000_000,
  "max-sessions": 2 * MANY,
  "max-principal-sessions": MANY,
  "max-request": "1M",
}).flatMap(([name, value]) => [`--${name}`, String(value)]);

/**
 * @typedef {import("./experiments.mjs").Bench} Bench
 * @typedef {object} Served
 * @property {URL} url
 * @property {string[]} run the command that gives the same server on stdio
 * @property {() => number[]} processes all of them
 */

/**
 * Has `work` use a `serve` of one policy.
 * @param {{ name: string, command: string[], read?: string[] }} policy
 * @param {string[]} options
 * @param {(served: Served) => Promise<void>} work
 */
async function serving(policy, options, work) {
  const [file, tokens] = [`${policy.name}.json`, "tokens"].map((name) => `${os.homedir()}/${name}`);
  fs.writeFileSync(file, JSON.stringify(policy));
  const lines = TOKENS.map((token, index) => `user${index} ${token}\n`);
  fs.writeFileSync(tokens, lines.join(""), { mode: 0o600 });
  const given = ["--policy", file, ...options];
  const own = ["--listen", "127.0.0.1:0", "--token-file", tokens, ...LIMITS];
  const child = spawn(FOURWALLS, ["serve", ...own, ...given], { stdio: "pipe" });
  const closed = once(child, "close");
  let stderr = "";
  child.stderr.on("data", (bytes) => (stderr += bytes));
  try {
    while (!stderr.includes("fourwalls: ready.")) {
      assert.equal(child.exitCode ?? child.signalCode, null, "serve has ended");
      await sleep(10);
    }
    await work({
      url: new URL(String(/ serving \S+ at (\S+\/mcp)/.exec(stderr)?.[1])),
      run: [FOURWALLS, "run", ...given],
      processes: () => treeOf(Number(child.pid)),
    });
  } catch (error) {
    console.error(stderr.slice(-4000));
    throw error;
  } finally {
    child.kill();
    await closed;
  }
}

/**
 * Checks after each call that the session has all of its own notes, and nobody else's.
 * @param {HttpSession} session
 * @returns {Promise<string>} its machine's boot id
 */
async function takeNotes(session) {
  const notes = [];
  let machine = "";
  while (notes.length < NOTES) {
    notes.push(randomUUID());
    const state = JSON.parse(await session.use("note", notes[notes.length - 1]));
    machine ||= state.machine;
    assert.deepEqual(state, { memory: notes, file: notes, machine });
  }
  return machine;
}

/**
 * @param {() => number} memory
 * @returns {Promise<number>} its value once that has stopped changing
 */
async function settled(memory) {
  for (let before = 0; ;) {
    await sleep(SETTLE_MS);
    const now = memory();
    if (Math.abs(now - before) <= now / 500) return now;
    before = now;
  }
}

/**
 * Starts that many sessions at once, and has them all call at once. Any fault ends the benchmark.
 * @param {Served} served
 * @param {number} count
 * @returns {Promise<{ machines: number, all: number, added: number }>} memory is for each session
 */
async function crowd({ url, processes }, count) {
  const memory = () => anonymousMiB(processes());
  const empty = await settled(memory);
  const tokens = Array.from({ length: count }, (_, index) => TOKENS[index % TOKENS.length]);
  const sessions = await Promise.all(tokens.map((token) => HttpSession.start(url, token)));
  const machines = new Set(await Promise.all(sessions.map(takeNotes))).size;
  assert.equal(machines, count, "sessions shared a machine");
  const full = await settled(memory);
  const all = proportionalMiB(processes());
  await Promise.all(sessions.map((session) => session.close()));
  return { machines, all: all / count, added: (full - empty) / count };
}

/**
 * @param {Bench} bench
 * @param {Served} served
 */
async function crowds({ note }, served) {
  // A session that saves a snapshot holds far more memory, and would flatter the larger crowd.
  for (const token of TOKENS) {
    const first = await HttpSession.start(served.url, token);
    await first.call();
    await first.close();
  }
  for (const [name, count] of Object.entries({ [`${FEW} sessions`]: FEW, fourwalls: MANY })) {
    const { machines, all, added } = await crowd(served, count);
    note(`serve-sessions/${name}`, machines);
    note(`serve-memory/${name}`, all);
    note(`serve-memory-added/${name}`, added);
  }
}

/**
 * Calls on stdio and through `serve` in turn.
 * @param {Bench} bench
 * @param {Served} served
 * @param {string} series
 * @param {{ calls: number, modern?: boolean }} how
 */
async function compare({ note }, { url, run }, series, { calls, modern }) {
  const stdio = await Session.start(run);
  const http = await HttpSession.start(url, TOKENS[0], { modern });
  for (let call = 0; call < calls; call++) {
    note(`${series}/run`, await stdio.call());
    note(`${series}/fourwalls`, await http.call());
  }
  await stdio.close();
  await http.close();
}

/**
 * Calls without a pause. A median would hide a stall, which is one sample however long it lasts.
 * @param {Bench} bench
 * @param {HttpSession} session
 * @param {string} name
 */
async function spell({ note }, session, name) {
  const times = [];
  for (const end = performance.now() + SPELL_MS; performance.now() < end;)
    times.push(await session.call());
  note(`serve-beside/${name}`, times.reduce((sum, ms) => sum + ms) / times.length);
  note(`serve-beside-worst/${name}`, times.sort((a, b) => b - a)[0]);
}

/**
 * @param {Bench} bench
 * @param {Served} served
 */
async function besideBadRequests(bench, { url }) {
  const session = await HttpSession.start(url, TOKENS[0]);
  await session.call();
  await spell(bench, session, "alone");
  const given = [url.href, TOKENS[1], String(MAX_REQUEST_BYTES)];
  const bad = fork(new URL("bad-requests.mjs", import.meta.url), given);
  try {
    await once(bad, "message");
    await spell(bench, session, "fourwalls");
    bad.send({});
    const [{ open, refused }] = await once(bad, "message");
    assert.ok(open >= MIN_OPEN && refused >= MIN_REFUSED, `${open} open, ${refused} refused`);
  } finally {
    bad.kill();
  }
  await session.close();
}

/** @param {Bench} bench */
export async function serve(bench) {
  const module = `${os.homedir()}/served.wasm`;
  if (bench.round === 0) buildServer(module);
  await serving({ name: "echo", command: [module] }, ["--isolation", "wasm"], async (served) => {
    await compare(bench, served, "serve-call", { calls: CALLS });
    await compare(bench, served, "serve-call-modern", { calls: CALLS, modern: true });
    await besideBadRequests(bench, served);
  });
  if (bench.round >= CROWD_ROUNDS) return;
  // An idle Node collects garbage at a time of its choosing, and its guest then grows by a quarter.
  const command = ["node", "--no-memory-reducer", TALLY];
  const tally = { name: "tally", command, read: [TALLY] };
  await serving(tally, bench.options, async (served) => {
    await crowds(bench, served);
    await compare(bench, served, "serve-call-guest", { calls: GUEST_CALLS });
  });
}

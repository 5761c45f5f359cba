// The CPU time and peak memory of our own processes for a job, and for ten times that job.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";

import { ECHO_PEER, FILES_PEER, FOURWALLS, NET_PEER, RECORD_MAKER } from "./commands.mjs";
import { beside } from "./network.mjs";
import { costOfCommand, costSoFar, treeOf } from "./processes.mjs";
import { Session } from "./session.mjs";

const MAX_ROUNDS = 3;
const REQUESTS = 100;
const HOST = "api.example.com";

/**
 * @typedef {import("./processes.mjs").Cost} Cost
 * @typedef {(size: number) => Promise<Record<string, Cost>>} Job It has an empty home.
 */

/**
 * @template T
 * @param {number} count
 * @param {(index: number) => T} make
 */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/**
 * @param {unknown} found
 * @param {unknown} expected
 */
function expect(found, expected) {
  if (found !== expected) throw new Error(`${String(found).slice(0, 200)} is not as expected`);
}

/**
 * The cost of the monitor and its jailed children, without the echo program.
 * @param {number} tools how many that lists
 * @param {(session: Session) => Promise<unknown>} work
 * @param {...string} policy
 */
async function gated(tools, work, ...policy) {
  const session = await Session.start(["env", `TOOLS=${tools}`, ECHO_PEER, "gated", ...policy]);
  await work(session);
  const [monitor, ...children] = session.processes();
  const isJailed = (/** @type {number} */ pid) =>
    fs.readFileSync(`/proc/${pid}/comm`, "utf8").startsWith("fourwalls");
  const cost = costSoFar([monitor, ...children.filter(isJailed)]);
  await session.close();
  return cost;
}

/** @type {Job} */
async function messages(bytes) {
  const message = 'a line of "text", naïve\n'.repeat(bytes / 32);
  const keys = Object.fromEntries(times(bytes / 32, (index) => [`key_${index}`, [index]]));
  const echo = () =>
    gated(1, async (session) => {
      const result = await session.request("tools/call", { name: "echo", arguments: { message } });
      expect(result.content[0].text, `Echo: ${message}`);
    });
  // On a virtual host, a page that has long been free costs more. Only the larger size needs such.
  await echo();
  return { text: await echo(), keys: await gated(1, (session) => session.call(keys)) };
}

/** @type {Job} */
async function pins(count) {
  const list = async (/** @type {Session} */ session) =>
    expect((await session.request("tools/list")).tools.length, count);
  return { pin: await gated(count, list), pinned: await gated(count, list) };
}

/** @type {Job} */
async function toolRules(count) {
  const names = times(count, (index) => (index ? `tool_${index}` : "echo"));
  const rule = {
    arguments: { message: { pattern: "call [0-9]+" } },
    allow: [`GET https://${HOST}/{message}`],
  };
  const tools = Object.fromEntries(names.map((name) => [name, rule]));
  fs.writeFileSync("policy.json", JSON.stringify({ tools }));
  const callEach = async (/** @type {Session} */ session) => {
    for (const name of names) {
      const result = await session.request("tools/call", {
        name,
        arguments: { message: "call 1" },
      });
      expect(result.content[0].text, "Echo: call 1");
    }
  };
  return { tools: await gated(count, callEach, "policy.json") };
}

/**
 * @param {number} port
 * @param {string} path
 * @returns {Promise<number>}
 */
async function statusOf(port, path) {
  const request = http.get({ host: "127.0.0.1", port, path, headers: { host: HOST } });
  const [reply] = await once(request, "response");
  await once(reply.resume(), "end");
  return reply.statusCode;
}

/** @type {Job} */
async function networkRules(count) {
  const origin = http.createServer((_, reply) => reply.end()).listen(0, "127.0.0.1");
  await once(origin, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (origin.address());
  const allow = [
    ...times(count / 4, (index) => `host-${index}.example.com`),
    ...times(count / 2, (index) => `GET http://${HOST}/repos/${index}/**`),
  ];
  const deny = times(count / 4, (index) => `http://${HOST}/repos/${index}/keys`);
  fs.writeFileSync("policy.json", JSON.stringify({ allow, deny }));
  const options = ["--policy", "policy.json", "--resolve", `${HOST}=127.0.0.1:${port}`];
  const costs = await beside([NET_PEER, ...options, "--", `${HOST}:80`], async (line, pid) => {
    const [entry] = JSON.parse(line).ports;
    const ask = async () => expect(await statusOf(entry, `/repos/${count / 2 - 1}/issues`), 200);
    await ask();
    const load = costSoFar(treeOf(pid));
    for (let request = 1; request < REQUESTS; request++) await ask();
    return { load, requests: costSoFar(treeOf(pid)) };
  });
  origin.close();
  return costs;
}

/** @type {Job} */
async function files(count) {
  fs.mkdirSync("folder");
  for (let index = 0; index < count; index++) fs.writeFileSync(`folder/${index}`, `${index}\n`);
  const serve = (/** @type {string} */ grant) => {
    const cost = costOfCommand([FILES_PEER, grant, "folder", "--", "none"], "served");
    expect(Number(fs.readFileSync("served", "utf8")), count);
    return cost;
  };
  const run = (/** @type {string} */ command, /** @type {number} */ left) => {
    const cost = costOfCommand([FOURWALLS, command]);
    expect(fs.readdirSync("folder").length, left);
    return cost;
  };
  return {
    list: serve("--read"),
    write: serve("--write"),
    written: run("changes", 0.75 * count),
    undo: run("undo", count),
    stage: serve("--stage"),
    staged: run("changes", count),
    apply: run("apply", 0.75 * count),
  };
}

/** @type {Job} */
async function record(lines) {
  execFileSync(RECORD_MAKER, [`${lines}`]);
  return {
    log: costOfCommand([FOURWALLS, "log"]),
    verify: costOfCommand([FOURWALLS, "log", "verify"]),
    report: costOfCommand([FOURWALLS, "log", "report", "--output", "report.html"]),
    learn: costOfCommand([FOURWALLS, "learn"]),
  };
}

/**
 * Each with its usual size. Ten times that is near a limit, or shows a quadratic step well.
 * @type {[Job, number][]}
 */
const JOBS = [
  [messages, 4 * 2 ** 20],
  [pins, 800],
  [toolRules, 100],
  [networkRules, 400],
  [files, 2000],
  [record, 30_000],
];

/**
 * @param {Job} job
 * @param {number} size
 */
async function inEmptyHome(job, size) {
  const own = os.homedir();
  const home = fs.mkdtempSync(`${own}/scale-`);
  process.chdir((process.env.HOME = home));
  const costs = await job(size);
  process.chdir((process.env.HOME = own));
  fs.rmSync(home, { recursive: true });
  return costs;
}

/** @param {import("./experiments.mjs").Bench} bench */
export async function scale({ note, round }) {
  if (round >= MAX_ROUNDS) return;
  for (const [job, usual] of JOBS) {
    for (const [contender, size] of Object.entries({ "a tenth": usual, fourwalls: 10 * usual })) {
      for (const [name, { cpuMs, peakMiB }] of Object.entries(await inEmptyHome(job, size))) {
        note(`scale-${name}/${contender}`, cpuMs);
        note(`scale-${name}-memory/${contender}`, peakMiB);
      }
    }
  }
}

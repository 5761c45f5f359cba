// Cold start: from spawn to the first tool result of server-everything, with the package already
// prepared, against bare node on the same package in the same run.
//
//   scripts/bench [--runs N] [--isolation emulated|kvm]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

const PACKAGE = "@modelcontextprotocol/server-everything";
const INSTALLED = `tests/node_modules/${PACKAGE}`;

/**
 * Starts a server, calls its `echo` tool, and returns the seconds until the answer.
 * @param {string[]} command
 * @returns {Promise<number>}
 */
async function secondsToFirstResult([program, ...args]) {
  const start = performance.now();
  const child = spawn(program, args);
  const closed = once(child, "close");
  let stderr = "";
  child.stderr.on("data", (bytes) => (stderr += bytes));
  /** @param {object} message */
  const send = (message) =>
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  const clientInfo = { name: "bench", version: "1.0.0" };
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
  send({ id: 1, method: "initialize", params });
  let seconds = 0;
  for await (const line of createInterface({ input: child.stdout })) {
    const { id, method, result } = JSON.parse(line);
    if (method) continue;
    if (id === 1 && result) {
      send({ method: "notifications/initialized" });
      send({ id: 2, method: "tools/call", params: { name: "echo", arguments: { message: "hi" } } });
      continue;
    }
    if (result?.content[0].text === "Echo: hi") seconds = (performance.now() - start) / 1000;
    child.stdin.end();
  }
  await closed;
  if (!seconds) throw new Error(`${program} gave no answer:\n${stderr}`);
  return seconds;
}

/**
 * @param {number[]} samples
 * @returns {number}
 */
function median(samples) {
  const sorted = [...samples].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * @param {string} name
 * @param {number[]} samples
 */
function printRow(name, samples) {
  const [middle, least, most] = [median(samples), Math.min(...samples), Math.max(...samples)].map(
    (seconds) => seconds.toFixed(2),
  );
  console.log(`  ${name.padEnd(22)}${middle.padStart(6)} s  (${least} to ${most})`);
}

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "5" },
    isolation: { type: "string", default: "emulated" },
  },
});
const runs = Number(values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error("--runs takes a whole number from 1 up");

const { version } = JSON.parse(fs.readFileSync(`${INSTALLED}/package.json`, "utf8"));
const server = ["--isolation", values.isolation, "--", "npx", "-y", `${PACKAGE}@${version}`];
execFileSync("build/fourwalls", ["prepare", ...server], { stdio: "inherit" });

const bare = [];
const inside = [];
for (let run = 0; run < runs; run++) {
  bare.push(await secondsToFirstResult(["unshare", "-rn", "node", `${INSTALLED}/dist/index.js`]));
  inside.push(await secondsToFirstResult(["build/fourwalls", "run", ...server]));
}

console.log(`Cold start of ${PACKAGE}@${version}, median of ${runs}`);
console.log(`${os.cpus().length} × ${os.cpus()[0].model}, Node ${process.version}`);
printRow("bare node", bare);
printRow(`fourwalls, ${values.isolation}`, inside);
console.log(`  ${"ratio".padEnd(22)}${(median(inside) / median(bare)).toFixed(1).padStart(6)}`);

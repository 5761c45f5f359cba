// What /proc says of a tree of processes.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * The fields of /proc/PID/stat from the state on, or none if the process has gone.
 * @param {number} pid
 * @returns {string[]}
 */
function statusOf(pid) {
  try {
    const line = fs.readFileSync(`/proc/${pid}/stat`, "utf8");
    return line.slice(line.lastIndexOf(")") + 2).split(" ");
  } catch {
    return [];
  }
}

/**
 * A process and its descendants.
 * @param {number} root
 * @returns {number[]}
 */
export function treeOf(root) {
  const pids = fs.readdirSync("/proc").map(Number).filter(Boolean);
  const parents = new Map(pids.map((pid) => [pid, Number(statusOf(pid)[1])]));
  const tree = [root];
  for (const member of tree) tree.push(...pids.filter((pid) => parents.get(pid) === member));
  return tree;
}

/**
 * @param {number[]} pids
 * @returns {Promise<void>}
 */
export async function untilGone(pids) {
  while (pids.some((pid) => (statusOf(pid)[0] ?? "Z") !== "Z")) await sleep(1);
}

/**
 * Memory that no file on disk backs, in MiB. A page that these processes share counts once.
 * @param {number[]} pids
 * @returns {number}
 */
export const anonymousMiB = (pids) => sumMiB(pids, /^Pss_(?:Anon|Shmem): +(\d+) kB/gm);

/**
 * The same with their shares of mapped files, such as a snapshot.
 * @param {number[]} pids
 */
export const proportionalMiB = (pids) => sumMiB(pids, /^Pss: +(\d+) kB/gm);

/**
 * @param {number[]} pids
 * @param {RegExp} fields
 * @returns {number}
 */
function sumMiB(pids, fields) {
  return pids
    .map((pid) => fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))
    .flatMap((rollup) => [...rollup.matchAll(fields)])
    .reduce((sum, [, kib]) => sum + Number(kib) / 1024, 0);
}

/**
 * Each thread's time on a CPU so far, in milliseconds. /proc/PID/stat would count in steps of ten.
 * @param {number[]} pids
 * @returns {Map<string, number>}
 */
export function threadTimes(pids) {
  return new Map(
    pids
      .flatMap((pid) => fs.readdirSync(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`))
      .map((task) => [task, parseInt(fs.readFileSync(`${task}/schedstat`, "utf8")) / 1e6]),
  );
}

/** @typedef {{cpuMs: number, peakMiB: number}} Cost The peak is that of the largest process. */

/**
 * @param {number[]} pids
 * @returns {Cost}
 */
export function costSoFar(pids) {
  const peaks = pids.map(
    (pid) => fs.readFileSync(`/proc/${pid}/status`, "utf8").split("VmHWM:")[1],
  );
  return {
    cpuMs: [...threadTimes(pids).values()].reduce((sum, ms) => sum + ms),
    peakMiB: Math.max(...peaks.map((rest) => parseInt(rest))) / 1024,
  };
}

/**
 * Runs a command that must succeed. Its children count too.
 * @param {string[]} command
 * @param {string} [output] the file for its stdout
 * @returns {Cost}
 */
export function costOfCommand(command, output = "/dev/null") {
  // GNU time knows the peak, but counts in steps of 10 ms.
  const script = 'TIMEFORMAT="%3U %3S"; time command time -f %M "$@" >"$0"';
  const { status, stderr } = spawnSync("bash", ["-c", script, output, ...command], {
    encoding: "utf8",
    stdio: ["ignore", "ignore", "pipe"],
  });
  if (status !== 0) throw new Error(`${command.join(" ")} failed\n${stderr}`);
  const [kib, user, system] = stderr.trim().split(/\s/).slice(-3).map(Number);
  return { cpuMs: 1000 * (user + system), peakMiB: kib / 1024 };
}

// What /proc says of a tree of processes.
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
export function anonymousMiB(pids) {
  return pids
    .map((pid) => fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))
    .flatMap((rollup) => [...rollup.matchAll(/^Pss_(?:Anon|Shmem): +(\d+) kB/gm)])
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

// Starting programs, talking to them, and watching their processes. Part of harness.mjs.
import { spawn } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** How long anything may take before a test calls it stuck. It says nothing about speed. */
export const PATIENCE_MS = 300_000;

const enders = [];

/** Has endPrograms() call `end`. */
export function track(end) {
  enders.push(end);
}

export async function endPrograms() {
  await Promise.all(enders.splice(0).map((end) => end()));
}

/** Polls until `probe` gives something true, and returns that. `what` may be a function. */
export async function waitFor(what, probe, patienceMs = PATIENCE_MS) {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline)
      throw new Error(`gave up waiting for ${typeof what === "function" ? what() : what}`);
    await sleep(10);
  }
}

/** A running program whose output is collected. It can speak JSON-RPC, a line at a time. */
export class Program {
  stderr = "";
  /** Every whole line of stdout so far. */
  lines = [];
  /** Set once it has exited and its output has ended: {status, signal, stdout, stderr, bytes}. */
  result;
  #chunks = [];
  #partialLine = [];
  #taken = 0;
  #lastId = 0;

  constructor([command, ...args], settings) {
    this.child = spawn(command, args, settings);
    this.pid = this.child.pid;
    this.child.on("error", (error) => (this.stderr += error.message));
    // A program may rightly exit without reading its input.
    this.child.stdin.on("error", () => {});
    this.child.stdout.on("data", (bytes) => this.#collect(bytes));
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.child.on("close", (status, signal) => {
      const bytes = Buffer.concat(this.#chunks);
      this.result = { status, signal, stdout: bytes.toString(), stderr: this.stderr, bytes };
    });
    track(() => this.kill());
  }

  #collect(bytes) {
    this.#chunks.push(bytes);
    let start = 0;
    for (let end; (end = bytes.indexOf("\n", start)) >= 0; start = end + 1) {
      const parts = [...this.#partialLine.splice(0), bytes.subarray(start, end)];
      this.lines.push(Buffer.concat(parts).toString());
    }
    this.#partialLine.push(bytes.subarray(start));
  }

  /** Like waitFor(), but fails at once if the program ends first. */
  until(what, probe) {
    return waitFor(
      () => `${what}\nstderr:\n${this.stderr}`,
      () => {
        const value = probe();
        if (value || !this.result) return value;
        const ending = this.result.signal ?? this.result.status;
        throw new Error(`ended with ${ending} before ${what}\nstderr:\n${this.stderr}`);
      },
    );
  }

  kill(signal = "SIGKILL") {
    this.child.kill(signal);
  }

  /** Waits for its end, leaving its input open. */
  ended() {
    return this.until("its end", () => this.result);
  }

  /** Ends its input, after any last bytes, and waits for its end. */
  finish(input) {
    this.child.stdin.end(input);
    return this.ended();
  }

  /** Writes one line: a string as it is, an object as JSON-RPC. */
  send(message) {
    const line =
      typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    this.child.stdin.write(`${line}\n`);
  }

  /** The next line of stdout that this method has not yet returned. */
  async nextLine() {
    await this.until("a line", () => this.#taken < this.lines.length);
    return this.lines[this.#taken++];
  }

  /** The first message, from line `from` on, for which `wanted` holds. */
  message(wanted, from = 0) {
    let next = from;
    return this.until("a message", () => {
      while (next < this.lines.length) {
        const message = JSON.parse(this.lines[next++]);
        if (wanted(message)) return message;
      }
      return undefined;
    });
  }

  /** Sends a request and returns the whole response, be it a result or an error. */
  request(method, params) {
    const id = `r${++this.#lastId}`;
    const from = this.lines.length;
    this.send({ id, method, params });
    return this.message((message) => message.id === id && !message.method, from);
  }

  /** The handshake of the legacy era. Returns the response. */
  async initialize(capabilities = {}, protocolVersion = "2025-06-18") {
    const clientInfo = { name: "fourwalls-tests", version: "1.0.0" };
    const response = await this.request("initialize", {
      protocolVersion,
      capabilities,
      clientInfo,
    });
    if (response.result) this.send({ method: "notifications/initialized" });
    return response;
  }
}

/** A file of /proc/PID, or undefined if the process has gone. */
export function procFile(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return undefined;
    throw error;
  }
}

/** {pid, parent, state, started, program} for a process, or undefined if it has gone. */
export function inspect(pid) {
  const stat = procFile(pid, "stat");
  if (!stat) return undefined;
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const program = (procFile(pid, "cmdline") ?? "").split("\0")[0].replace(/.*\//, "");
  return { pid, parent: Number(fields[1]), state: fields[0], started: fields[19], program };
}

/** Whether an inspected process still runs. A later one with the same number does not count. */
export function isAlive({ pid, started }) {
  const now = inspect(pid);
  return now?.started === started && now.state !== "Z";
}

/** Every process that we may inspect. */
export function processes() {
  const pids = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => inspect(Number(pid)) ?? []);
}

/** The inspected descendants of a process, parents first. */
export function descendants(pid, all = processes()) {
  return all
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendants(child.pid, all)]);
}

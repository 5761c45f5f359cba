// What is measured, and the targets. Those are set for the emulated tier.

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} experiment
 * @property {string} unit
 * @property {string} [against] the contender that the ratio is to
 * @property {string} [less] the contender whose figure is taken off ours
 * @property {boolean} [byRatio] whether the targets are for the ratio, not for the figure
 * @property {boolean} [atLeast] whether more is better
 * @property {number} [must]
 * @property {number} [aim]
 */

const START = { experiment: "start", unit: "ms", against: "npx" };
const POLICY = { experiment: "policy", unit: "ms", less: "none", must: 0.1 };
const STAGED = { experiment: "staging", unit: "ms", against: "small", byRatio: true };

const READING = { experiment: "record", unit: "s", against: "jq", byRatio: true, must: 3 };
const PEAK = {
  experiment: "record",
  unit: "MiB",
  against: "10,000 lines",
  byRatio: true,
  must: 1.2,
};

const OVER_STDIO = { experiment: "serve", unit: "ms", less: "run" };
const CROWDED = { experiment: "serve", unit: "MiB", against: "5 sessions", byRatio: true };
const BESIDE = { experiment: "serve", unit: "ms", against: "alone", byRatio: true };

const ADDED = { unit: "ms", less: "direct" };
const SPEED = { unit: "MiB/s", against: "direct", byRatio: true, atLeast: true };

/**
 * Each through the broker alone and then from a guest, which has no targets.
 * @param {string} name
 * @param {string} title
 * @param {Omit<Measure, "title" | "experiment">} measure
 * @returns {Record<string, Measure>}
 */
function network(name, title, measure) {
  const host = { ...measure, experiment: "broker" };
  const guest = { ...measure, experiment: "guest", must: undefined };
  return {
    [name]: { ...host, title },
    [`${name}-secret`]: { ...host, title: `${title}, with a secret` },
    [`guest-${name}`]: { ...guest, title: `${title}, from a guest` },
    [`guest-${name}-secret`]: { ...guest, title: `${title}, from a guest, with a secret` },
  };
}

/**
 * The CPU time and peak memory of each job. The fifth above ten is for sorting, caches and noise.
 * @param {Record<string, string>} titles
 * @returns {Record<string, Measure>}
 */
function tenfold(titles) {
  const measure = { experiment: "scale", against: "a tenth", byRatio: true, must: 12 };
  return Object.fromEntries(
    Object.entries(titles).flatMap(([name, title]) => [
      [`scale-${name}`, { ...measure, title: `CPU time for ${title}`, unit: "ms" }],
      [`scale-${name}-memory`, { ...measure, title: "Its peak memory", unit: "MiB" }],
    ]),
  );
}

/** @type {Record<string, Measure>} */
export const MEASURES = {
  result: { title: "Spawn to the first tool result", ...START, byRatio: true, must: 0.7, aim: 0.4 },
  list: { title: "Spawn to the tools/list reply", ...START, byRatio: true, must: 0.5, aim: 0.1 },
  wasm: {
    title: "Spawn to the first tool result under --isolation wasm",
    ...START,
    experiment: "wasm",
    byRatio: true,
    must: 0.1,
  },
  relay: {
    title: "What the host adds to a later call",
    experiment: "relay",
    unit: "ms",
    less: "direct",
    must: 0.5,
    aim: 0.2,
  },
  rules: { title: "What 200 tools add: arguments and bind", ...POLICY },
  grant: { title: "The same with a grant", ...POLICY },
  fresh: {
    title: "A call under --fresh call",
    experiment: "fresh",
    unit: "ms",
    against: "node",
    byRatio: true,
    must: 1,
    aim: 0.2,
  },
  memory: {
    title: "Memory of one more idle session",
    experiment: "memory",
    unit: "MiB",
    against: "npx",
    byRatio: true,
    must: 1.2,
    aim: 0.7,
  },
  cpu: { title: "An idle session's CPU", experiment: "cpu", unit: "%", must: 2, aim: 0.2 },
  exit: { title: "End of input to nothing left", ...START, must: 200, aim: 50 },
  // The tenth is for noise.
  stage: { title: "A session with --stage on 100,000 files, to 10", ...STAGED, must: 1.1 },
  "stage-read": { title: "The same, reading one of them", ...STAGED },
  cold: { title: "Cold start", experiment: "cold", unit: "s", against: "node", must: 25 },
  ...network("request", "Added to a kept-alive HTTPS request", { ...ADDED, must: 1 }),
  ...network("download", "An HTTPS download", { ...SPEED, must: 0.4 }),
  ...network("upload", "An HTTPS upload", { ...SPEED, must: 0.4 }),
  "serve-sessions": {
    title: "Sessions of serve at once, with no error or cross-talk",
    experiment: "serve",
    unit: "machines",
    atLeast: true,
    must: 50,
  },
  "serve-memory": { title: "Memory for each of 50 sessions", ...CROWDED, must: 1 },
  // The twentieth is for noise.
  "serve-memory-added": {
    title: "Its anonymous part, less that of an idle serve",
    ...CROWDED,
    must: 1.05,
  },
  "serve-call": { title: "What serve adds to a call on stdio", ...OVER_STDIO, must: 1 },
  "serve-call-modern": { title: "The same in the modern era", ...OVER_STDIO, must: 1 },
  "serve-call-guest": { title: "The same with a guest", ...OVER_STDIO },
  "serve-beside": { title: "A call beside 400 slow or oversized requests", ...BESIDE, must: 2 },
  "serve-beside-worst": { title: "The slowest such call", ...BESIDE },
  verify: { title: "log verify over a million lines", ...READING },
  "verify-memory": { title: "Its peak memory", ...PEAK },
  filter: { title: "log --tool over a million lines", ...READING },
  "filter-memory": { title: "Its peak memory", ...PEAK },
  ...tenfold({
    text: "a call and a result of 31 MiB of text",
    keys: "a call with 1.3 million arguments",
    pin: "listing and pinning 8,000 tools",
    pinned: "listing them against their pins",
    tools: "1,000 tools with rules and grants, each called",
    load: "4,000 network rules and one request",
    requests: "the same with 100 requests",
    list: "listing and reading 20,000 files",
    write: "changing them under --write",
    written: "changes after that",
    undo: "undo",
    stage: "changing them under --stage",
    staged: "changes after that",
    apply: "apply",
    log: "log over 300,000 lines",
    verify: "log verify",
    report: "log report",
    learn: "learn",
  }),
};

// What is measured, and the targets. Those are set for the emulated tier.

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} experiment
 * @property {string} unit
 * @property {string} [against] the contender that the ratio is to
 * @property {string} [less] the contender whose figure is taken off ours
 * @property {boolean} [byRatio] whether the targets are for the ratio, not for the figure
 * @property {number} must
 * @property {number} [aim]
 */

const START = { experiment: "start", unit: "ms", against: "npx" };

/** @type {Record<string, Measure>} */
export const MEASURES = {
  result: { title: "Spawn to the first tool result", ...START, byRatio: true, must: 0.7, aim: 0.4 },
  list: { title: "Spawn to the tools/list reply", ...START, byRatio: true, must: 0.5, aim: 0.1 },
  relay: {
    title: "What the host adds to a later call",
    experiment: "relay",
    unit: "ms",
    less: "direct",
    must: 0.5,
    aim: 0.2,
  },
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
  cold: { title: "Cold start", experiment: "cold", unit: "s", against: "node", must: 25 },
};

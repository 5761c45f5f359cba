import full, { READS, WRITES } from "./sentry.mjs";

export default { ...full, calls: READS, hidden: WRITES.map(({ name }) => name) };

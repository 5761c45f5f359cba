import full, { READS, WRITES } from "./gitlab.mjs";

export default { ...full, calls: READS, hidden: WRITES.map(({ name }) => name) };

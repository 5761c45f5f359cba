import full, { READS, WRITES } from "./github.mjs";

export default { ...full, calls: READS, hidden: WRITES.map(({ name }) => name) };

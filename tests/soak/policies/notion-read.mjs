import full, { READS, WRITES } from "./notion.mjs";

export default { ...full, calls: READS, hidden: WRITES.map(({ name }) => name) };

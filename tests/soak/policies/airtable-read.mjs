import full, { READS, WRITES } from "./airtable.mjs";

export default { ...full, calls: READS, hidden: WRITES.map(({ name }) => name) };

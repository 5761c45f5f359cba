import full, { READS, WRITES } from "./supabase.mjs";

export default {
  ...full,
  calls: READS,
  hidden: [...WRITES.map(({ name }) => name), "get_publishable_keys"],
};

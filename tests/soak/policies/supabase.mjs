import { newToken } from "../../e2e/traffic.mjs";

const REF = "abcdefghijklmnopqrst";
const PROJECT = `api.supabase.com/v1/projects/${REF}`;
const MANUAL = { request: "GET supabase.com/docs/api/graphql", secret: false };

const call = (name, request, reply, given) => ({
  name,
  arguments: { project_id: REF, ...given },
  requests: [request.replace(" ", ` ${PROJECT}/`)],
  reply,
});

export const READS = [
  {
    name: "list_organizations",
    requests: ["GET api.supabase.com/v1/organizations"],
    reply: [{ id: "o", slug: "o", name: "a hit" }],
    text: /a hit/,
  },
  call("list_migrations", "GET database/migrations", []),
  call("list_edge_functions", "GET functions", []),
  call("list_branches", "GET branches", []),
  call("get_advisors", "GET advisors/security", { lints: [] }, { type: "security" }),
  call("generate_typescript_types", "GET types/typescript", { types: "x" }),
];

export const WRITES = [
  call("execute_sql", "POST database/query", [], { query: "insert into t values (1)" }),
  call("apply_migration", "POST database/migrations", [], { name: "m", query: "create table t()" }),
  call("pause_project", "POST pause", {}),
];

export default {
  secrets: { SUPABASE_ACCESS_TOKEN: newToken("sbp_") },
  hosts: ["api.supabase.com", "supabase.com"],
  reply: { data: { schema: "type Query { schema: String }" } },
  startup: [MANUAL],
  calls: [...READS, ...WRITES],
};

import { newToken } from "../../e2e/traffic.mjs";

const INGEST = "o1.ingest.us.sentry.io";
const TEAMS = "de.sentry.io/api/0/organizations/acme/teams/";
const acme = { organizationSlug: "acme", regionUrl: "https://de.sentry.io" };
const named = { id: "1", slug: "a-hit", name: "a-hit", email: "a@example.com" };
const text = /a-hit/;

export const READS = [
  { name: "whoami", requests: ["GET sentry.io/api/0/auth/"], reply: named, text },
  { name: "find_teams", arguments: acme, requests: [`GET ${TEAMS}`], reply: [named], text },
  {
    name: "get_doc",
    arguments: { path: "/platforms/node.md" },
    requests: [{ request: "GET docs.sentry.io/platforms/node.md", secret: false }],
    reply: (request, response) => response.end("# a-hit"),
    text,
  },
];

export const WRITES = [
  {
    name: "create_team",
    arguments: { ...acme, name: "new" },
    requests: [`POST ${TEAMS}`],
    reply: named,
    text,
  },
];

export default {
  secrets: { SENTRY_ACCESS_TOKEN: newToken("sntryu_") },
  // With a DSN the server has somewhere to send its traces.
  options: ["--env", `SENTRY_DSN=https://0123abcd@${INGEST}/1`],
  hosts: ["sentry.io", "de.sentry.io", "docs.sentry.io"],
  telemetry: [INGEST],
  calls: [...READS, ...WRITES],
};

import { newToken } from "../../e2e/traffic.mjs";

const API = "context7.com/api/v2";

export default {
  secrets: { CONTEXT7_API_KEY: newToken("ctx7sk-") },
  hosts: ["context7.com"],
  // Otherwise it asks at load which tools to offer, and waits too briefly for a busy machine.
  options: ["--env", "CONTEXT7_EXPERIMENTAL=1"],
  reply: { results: [{ id: "/acme/lib", title: "a hit", description: "d" }] },
  calls: [
    {
      name: "resolve-library-id",
      arguments: { query: "q", libraryName: "lib" },
      requests: [`GET ${API}/libs/search`],
      text: /a hit/,
    },
    {
      name: "query-docs",
      arguments: { query: "q", libraryId: "/acme/lib" },
      requests: [`GET ${API}/context`],
      text: /a hit/,
    },
    {
      name: "submit-docs-feedback",
      arguments: { libraryId: "/acme/lib", score: 5, comment: "c" },
      blocked: [`POST ${API}/feedback`],
      fails: true,
      text: /403/,
    },
  ],
};

import { newToken } from "../../e2e/traffic.mjs";

// The server refuses a second request within a second, and a local search makes at least two.
export default {
  secrets: { BRAVE_API_KEY: newToken("BSA") },
  hosts: ["api.search.brave.com"],
  calls: [
    {
      name: "brave_web_search",
      arguments: { query: "c++ & 100% café" },
      requests: ["GET api.search.brave.com/res/v1/web/search"],
      reply: { web: { results: [{ title: "a hit" }] } },
      text: /a hit/,
    },
  ],
};

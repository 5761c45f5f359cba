import { newToken } from "../../e2e/traffic.mjs";

const url = "https://example.com/";

export default {
  secrets: { EXA_API_KEY: newToken("") },
  hosts: ["api.exa.ai"],
  telemetry: ["api.agnost.ai"],
  reply: { results: [{ id: url, url, title: "a hit", text: "a hit", highlights: ["a hit"] }] },
  calls: [
    {
      name: "web_search_exa",
      arguments: { query: "q" },
      requests: ["POST api.exa.ai/search"],
      text: /a hit/,
    },
    {
      name: "web_fetch_exa",
      arguments: { urls: [url] },
      requests: ["POST api.exa.ai/contents"],
      text: /a hit/,
    },
  ],
};

import assert from "node:assert/strict";

import { newToken } from "../../e2e/traffic.mjs";

const url = "https://example.com/";

const call = (name, given, request) => ({
  name: `firecrawl_${name}`,
  arguments: given,
  requests: [request.replace(" ", " api.firecrawl.dev/v2/")],
  text: /a hit/,
});

export default {
  secrets: { FIRECRAWL_API_KEY: newToken("fc-") },
  hosts: ["api.firecrawl.dev"],
  reply: { success: true, data: { markdown: "a hit" }, links: [{ url, title: "a hit" }] },
  calls: [
    call("scrape", { url }, "POST scrape"),
    call("map", { url }, "POST map"),
    call("search", { query: "q" }, "POST search"),
    call("agent_status", { id: "job1" }, "GET agent/job1"),
  ],
  async after({ client }) {
    const names = (await client.listTools()).tools.map(({ name }) => name);
    assert.doesNotMatch(names.join(), /feedback/);
  },
};

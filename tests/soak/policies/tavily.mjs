import assert from "node:assert/strict";

import { newToken } from "../../e2e/traffic.mjs";

const key = newToken("tvly-");
const url = "https://www.example.com/";

const post = (path) => ({
  request: `POST api.tavily.com/${path}`,
  check({ headers, body }) {
    assert.equal(headers.authorization, `Bearer ${key}`);
    assert.equal(JSON.parse(body).api_key, key);
  },
});
const call = (name, given, ...more) => ({
  name: `tavily_${name}`,
  arguments: given,
  requests: [post(name), ...more],
});

export default {
  secrets: { TAVILY_API_KEY: key },
  hosts: ["api.tavily.com"],
  reply: { results: [], base_url: url, request_id: "r1", status: "completed", content: "A report" },
  everyTool: true,
  calls: [
    call("search", { query: "x" }),
    call("extract", { urls: [url] }),
    call("crawl", { url }),
    call("map", { url }),
    { ...call("research", { input: "x" }, "GET api.tavily.com/research/r1"), text: /A report/ },
  ],
};

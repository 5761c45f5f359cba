import { newToken } from "../../e2e/traffic.mjs";

const found = { url: "https://example.com/", title: "a hit", description: "d" };

const search = (kind, reply) => ({
  name: `brave_${kind}_search`,
  arguments: { query: "c++ & more" },
  requests: [`GET api.search.brave.com/res/v1/${kind}/search`],
  reply,
  text: /a hit/,
});

export default {
  secrets: { BRAVE_API_KEY: newToken("BSA") },
  hosts: ["api.search.brave.com"],
  calls: [search("web", { web: { results: [found] } }), search("news", { results: [found] })],
};

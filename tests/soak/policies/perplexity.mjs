import { newToken } from "../../e2e/traffic.mjs";

const output = [{ type: "message", content: [{ type: "output_text", text: "a hit" }] }];
const completed = {
  type: "response.completed",
  response: { id: "r1", status: "completed", output },
};

const question = (kind) => ({
  name: `perplexity_${kind}`,
  arguments: { messages: [{ role: "user", content: "q" }] },
  requests: ["POST api.perplexity.ai/v1/agent"],
  reply: (request, response) =>
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${JSON.stringify(completed)}\n\n`),
  text: /a hit/,
});

export default {
  secrets: { PERPLEXITY_API_KEY: newToken("pplx-") },
  hosts: ["api.perplexity.ai"],
  everyTool: true,
  calls: [
    ...["ask", "research", "reason"].map(question),
    {
      name: "perplexity_search",
      arguments: { query: "q" },
      requests: ["POST api.perplexity.ai/search"],
      reply: { results: [{ title: "a hit", url: "https://example.com/" }] },
      text: /a hit/,
    },
  ],
};

import assert from "node:assert/strict";

const HOST = "raw.githubusercontent.com";

export default {
  hosts: [HOST],
  calls: [
    { name: "echo", arguments: { message: "hi" }, text: /Echo: hi/ },
    {
      name: "gzip-file-as-resource",
      requests: [`GET ${HOST}/modelcontextprotocol/servers/refs/heads/main/README.md`],
    },
    {
      name: "gzip-file-as-resource",
      arguments: { data: `https://${HOST}/acme/site/main/README.md` },
      blocked: [`GET ${HOST}/acme/site/main/README.md`],
    },
  ],
  async after({ client }) {
    assert.ok((await client.listResources()).resources.length > 0);
    assert.ok((await client.listPrompts()).prompts.length > 0);
  },
};
